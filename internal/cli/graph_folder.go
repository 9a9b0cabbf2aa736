package cli

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/ogb"
	"github.com/ladle/ladle/internal/ops"
)

var graphLayoutCommand = command{
	name:    "graph layout",
	args:    "DIR",
	summary: "Show how the folder of an OGB data set would be imported",
	details: "It reads only the lists of types and counts. The flags are those of graph import.",
	example: "ladle graph layout ogbl_collab --time edge_year",
	setup: func(f *flags) runner {
		var opts ogb.Options
		f.text(&opts.Type, "type", "SRC:REL:DST", "the edge type, for a data set that has none")
		direction := f.direction(new(bool))
		f.BoolVar(&opts.Reverse, "reverse", false, "keep the reverses as an edge type of their own")
		f.text(&opts.Time, "time", "NAME", "the side file of times, such as edge_year")
		f.text(&opts.TimeFile, "time-file", "INPUT", "a file with the time of each edge")
		f.text(&opts.Weight, "weight", "NAME", "the side file of weights, such as edge_weight")
		f.text(&opts.WeightFile, "weight-file", "INPUT", "a file with the weight of each edge")
		opts.NodeTimes = f.nodeTimes()
		f.noFeatures(&opts.NoFeatures)
		return func(e *env, args []string) error {
			opts.Undirected = direction()
			plan, err := e.planFolder(args[0], opts)
			if err != nil {
				return err
			}
			e.redactPlan(plan)
			e.notes(plan.Notes)
			return e.reply(plan, func() { printPlan(e, plan) })
		}
	},
}

// direction declares --undirected and --directed. What it returns gives the user's choice, or nil, once they are parsed.
func (f *flags) direction(undirected *bool) func() *bool {
	f.BoolVar(undirected, "undirected", false, "add the reverse of every edge")
	directed := f.Bool("directed", false, "add no reverses, even to an OGB data set that is undirected")
	f.exclude("undirected", "directed")
	return func() *bool {
		if *directed || f.Changed("undirected") {
			return undirected
		}
		return nil
	}
}

func (f *flags) noFeatures(p *bool) {
	f.BoolVar(p, "no-features", false, "leave out an OGB data set's features, labels and splits")
}

func (e *env) planFolder(dir string, opts ogb.Options) (*ogb.Plan, error) {
	plan, err := ogb.NewPlan(e.files(), dir, opts)
	if errors.Is(err, ogb.ErrOptions) {
		return nil, usagef("%v", err)
	}
	return plan, err
}

// redactPlan hides the secrets of the side files that the user has named.
func (e *env) redactPlan(plan *ogb.Plan) {
	var files []*ogb.File
	for _, r := range plan.Relations {
		files = append(files, r.TimeFile, r.WeightFile)
	}
	for _, n := range plan.Nodes {
		files = append(files, n.Times)
	}
	for _, file := range files {
		if file != nil && e.listed(file.Path) != file.Path {
			*file = ogb.File{Path: e.listed(file.Path)}
		}
	}
}

func printPlan(e *env, plan *ogb.Plan) {
	var rows [][]any
	addFile := func(what string, file *ogb.File) {
		if file != nil {
			rows = append(rows, []any{what, file.Name()})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Nodes)) {
		n, prefix := plan.Nodes[name], when(name != "", name+" ")
		rows = append(rows, []any{prefix + "nodes", grouped(n.Count)})
		addFile(prefix+"node times", n.Times)
	}
	for _, r := range plan.Relations {
		prefix := when(r.Type != "", r.Type+" ")
		rows = append(rows, []any{prefix + "edges", r.Edges.Name() + when(plan.Interleave, ", and their reverses")})
		addFile(prefix+"edge times", r.TimeFile)
		addFile(prefix+"edge weights", r.WeightFile)
	}
	for _, t := range plan.Tensors {
		addFile("tensor "+t.Attribute, &t.Input)
	}
	e.table(rows)
}

// followPlan replaces the one input of req with the files of a plan. The user's other settings stay.
func (e *env) followPlan(req *ops.GraphImportRequest, plan *ogb.Plan) {
	given := req.Relations[0]
	req.Relations = nil
	req.Interleave = plan.Interleave
	req.Superseded = plan.Superseded
	for _, r := range plan.Relations {
		in := given
		in.Type, in.Edges, in.Header, in.Declared = r.Type, *e.plannedInput(&r.Edges), r.Header, r.Declared
		in.Time, in.TimeFile = r.Time, e.plannedInput(r.TimeFile)
		in.Weight, in.WeightFile = r.Weight, e.plannedInput(r.WeightFile)
		req.Relations = append(req.Relations, in)
	}
	for name, planned := range plan.Nodes {
		n := req.Nodes[name]
		n.Count = cmp.Or(n.Count, planned.Count)
		n.Times = e.plannedInput(planned.Times)
		n.Isolated = planned.Isolated
		req.Nodes[name] = n
	}
	for _, t := range plan.Tensors {
		req.Tensors = append(req.Tensors, ops.GraphTensor{
			Attribute: t.Attribute, Input: *e.plannedInput(&t.Input), Rows: t.Rows, Matrix: t.Matrix, By: t.By, Role: t.Role,
		})
	}
}

// plannedInput returns nil for nil.
func (e *env) plannedInput(file *ogb.File) *ops.Input {
	switch {
	case file == nil:
		return nil
	case file.Member == "":
		return e.input(file.Path)
	}
	return &ops.Input{Name: file.Name(), Open: func() (io.Reader, func(), error) {
		r, release, err := e.openMember(file.Path, file.Member)
		if err != nil {
			return nil, nil, errs.New(errs.ErrInvalid, "cannot open %s: %w", file.Name(), err)
		}
		return r, release, nil
	}}
}

// openMember opens one member of a zip file, so that a service is sent no more of a large archive than it needs.
func (e *env) openMember(path, name string) (_ io.Reader, release func(), err error) {
	r, closeFile, err := e.openInput(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			closeFile()
		}
	}()
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil, nil, errors.New("the archive cannot be read by ranges")
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, nil, err
	}
	z, err := npy.OpenZip(file, size)
	if err != nil {
		return nil, nil, err
	}
	if member := z.Members[name]; member != nil {
		r, err := member.Open()
		return r, closeFile, err
	}
	return nil, nil, errors.New("the archive no longer has this array")
}
