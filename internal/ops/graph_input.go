package ops

import (
	"io"

	"github.com/ladle/ladle/graph"
)

// An EdgeInput is an edge list of one type, and how to read it.
type EdgeInput struct {
	Type                 string // SRC:REL:DST, or empty
	Edges                Input
	TimeFile, WeightFile *Input
	Format               string // as the command takes it, or "keys" for a list of keys with two for each edge
	Src, Dst             string
	Time, Weight         string // columns of Edges, or of their own files if they have those
	Header               *bool  // nil to detect it
	Separator            string
	DateOrder            string
	// Declared, unless nil, is how many edges there must be.
	Declared *int64
}

// opened keeps the inputs that are in use, and the first error.
type opened struct {
	allowEmpty bool // whether an input may be empty
	releases   []func()
	err        error
}

// open opens a single file at once, so that a missing one fails before any is read. Parts are opened in turn.
func (o *opened) open(in Input, opts graph.FileOptions) graph.SideFile {
	opts.AllowEmpty = o.allowEmpty
	f := graph.SideFile{Name: in.Name, Options: opts}
	if in.files == nil && in.Partitions == nil {
		f.Reader = o.reader(in)
		return f
	}
	for _, file := range filesOf(in) {
		f.Parts = append(f.Parts, graph.Part{Name: file.Name, Open: file.open, Partitions: file.Partitions})
	}
	return f
}

// reader returns nil after an error.
func (o *opened) reader(in Input) io.Reader {
	if o.err != nil {
		return nil
	}
	r, release, err := in.open()
	if err != nil {
		o.err = err
		return nil
	}
	o.releases = append(o.releases, release)
	return r
}

func (o *opened) release() {
	for _, release := range o.releases {
		release()
	}
}

func (in EdgeInput) source(files *opened) graph.Source {
	opts := graph.FileOptions{Format: in.Format, Src: in.Src, Dst: in.Dst, Separator: in.Separator, DateOrder: in.DateOrder}
	if in.Header != nil {
		opts.Header = map[bool]graph.Header{true: graph.HasHeader, false: graph.NoHeader}[*in.Header]
	}
	if in.TimeFile == nil {
		opts.Time = in.Time
	}
	if in.WeightFile == nil {
		opts.Weight = in.Weight
	}
	var s graph.Source
	if in.Format == "keys" {
		s = graph.FromKeys(keyPairs(files.reader(in.Edges), in.Edges.Name, &files.err))
	} else if f := files.open(in.Edges, opts); f.Parts != nil {
		s = graph.FromParts(f.Name, f.Parts, f.Options)
	} else {
		s = graph.FromReader(f.Reader, f.Name, f.Options)
	}
	if in.TimeFile != nil {
		s = s.WithTimeFile(files.open(*in.TimeFile, graph.FileOptions{Time: in.Time, DateOrder: in.DateOrder}))
	}
	if in.WeightFile != nil {
		s = s.WithWeightFile(files.open(*in.WeightFile, graph.FileOptions{Weight: in.Weight}))
	}
	return s
}

// parseEdgeType reads "" as the zero type.
func parseEdgeType(text string) (graph.EdgeType, error) {
	if text == "" {
		return graph.EdgeType{}, nil
	}
	return graph.ParseEdgeType(text)
}

func parseIDs(word string) (graph.IDs, error) {
	ids, ok := map[string]graph.IDs{"": graph.AutoIDs, "auto": graph.AutoIDs, "index": graph.IndexIDs, "key": graph.KeyIDs, "node": graph.NodeIDs}[word]
	if !ok {
		return 0, invalid("ids must be auto, index, key or node, not %q", word)
	}
	return ids, nil
}

func idsName(keyed bool) string {
	if keyed {
		return "key"
	}
	return "index"
}

func (p Progress) ofGraph() func(graph.Progress) {
	if p == nil {
		return nil
	}
	return func(at graph.Progress) { p(at.Phase, at.Done, at.Total) }
}

// relationOf finds the relation that text names, or for "" the graph's only one.
func relationOf(g *graph.Graph, text string) (graph.Relation, error) {
	t, err := parseEdgeType(text)
	if err != nil {
		return graph.Relation{}, err
	}
	return g.Relation(t)
}
