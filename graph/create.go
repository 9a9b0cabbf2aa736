package graph

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/ladle/ladle/internal/edgefile"
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/intern"
	"github.com/ladle/ladle/internal/pack"
	"github.com/ladle/ladle/internal/spill"
	"github.com/ladle/ladle/store"
)

// BuildOptions are the settings of Create.
type BuildOptions struct {
	IDs IDs
	// NumNodes sets the number of nodes, which makes the ids indexes. Zero means
	// the number that the file declares, or one more than the largest index.
	NumNodes int64
	// Undirected adds the reverse of every edge but a self-loop, with its id.
	Undirected bool
	// Overwrite replaces any object of the same name, from this version on.
	Overwrite bool
	// TempDir is where a large input is sorted. Empty means the folder of the
	// Ladle file, because the system's temporary folder is often in memory.
	TempDir string
	// Progress, if set, is called often, from one goroutine at a time.
	Progress func(Progress)

	// Tests shrink these, so that small graphs take the paths of large ones.
	runWords, pagesPerChunk int
}

// Progress says how far one phase of a long job has come.
type Progress struct {
	Phase string // "reading", "sorting" or "writing"
	Done  int64
	Total int64 // 0 if it is unknown
}

// A Summary describes a graph that was built.
type Summary struct {
	Nodes int64
	Edges int64 // added reverses included
	Keyed bool
	// Reason says why AutoIDs chose indexes or keys, if it had to choose.
	Reason string
	// Notes are the other assumptions made about a file, for its user to see.
	Notes []string
}

// Create builds a graph called name. Self-loops and parallel edges are kept.
// Edges are sorted on disk, so there may be more than fit in memory; the keys
// of a keyed graph are held in memory until it is written.
func Create(ctx context.Context, tx *store.Tx, name string, edges Source, opts BuildOptions) (Summary, error) {
	if err := opts.fill(tx, edges); err != nil {
		return Summary{}, err
	}
	exists, err := tx.Exists(name)
	if err != nil {
		return Summary{}, err
	}
	if exists && !opts.Overwrite {
		return Summary{}, errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
	}
	entry, summary, err := build(ctx, tx, edges, opts)
	if err == nil && exists {
		err = tx.Remove(name)
	}
	if err == nil {
		err = tx.Create(name, Kind, entry)
	}
	if err != nil {
		return Summary{}, err
	}
	return summary, nil
}

// fill sets the defaults, then validates.
func (o *BuildOptions) fill(tx *store.Tx, edges Source) error {
	o.IDs = cmp.Or(o.IDs, edges.ids)
	if o.IDs == AutoIDs && o.NumNodes > 0 {
		o.IDs = IndexIDs
	}
	o.TempDir = cmp.Or(o.TempDir, filepath.Dir(tx.Path()))
	o.pagesPerChunk = cmp.Or(o.pagesPerChunk, pagesPerChunk)
	if o.Progress == nil {
		o.Progress = func(Progress) {}
	}
	switch {
	case edges.feed == nil:
		return invalid("the source of edges is empty: make it with FromSlices, FromSeq, FromKeys, FromFile or FromReader")
	case o.IDs < AutoIDs || o.IDs > KeyIDs:
		return invalid("unknown IDs %d", o.IDs)
	case o.NumNodes < 0 || o.NumNodes > maxNodes:
		return invalid("the number of nodes is %d; it must be from 0 to %d", o.NumNodes, int64(maxNodes))
	case o.NumNodes > 0 && o.IDs == KeyIDs:
		return invalid("the number of nodes cannot be set when the ids are keys")
	}
	return nil
}

func build(ctx context.Context, tx *store.Tx, edges Source, opts BuildOptions) (store.Entry, Summary, error) {
	c := &collector{
		ctx: ctx, ids: opts.IDs, limit: cmp.Or(opts.NumNodes, maxNodes), dir: opts.TempDir, progress: opts.Progress,
		pairs: spill.NewPairs(opts.TempDir), largest: -1,
	}
	defer func() { c.pairs.Close() }()
	if opts.IDs == KeyIDs {
		c.keys = new(intern.Table)
	}
	info, err := edges.feed(ctx, c)
	if err != nil {
		return store.Entry{}, Summary{}, err
	}
	summary := Summary{Notes: info.Notes}
	if summary.Reason, err = c.settle(info); err != nil {
		return store.Entry{}, Summary{}, err
	}
	if summary.Nodes, err = countNodes(c, info, opts); err != nil {
		return store.Entry{}, Summary{}, err
	}

	e := &entryWriter{ctx: ctx, tx: tx, pagesPerChunk: opts.pagesPerChunk}
	nodes := nodeTypeSpec{Name: plainNodeType, Count: summary.Nodes}
	if c.keys != nil {
		nodes.Keys, summary.Keyed, c.keys = writeKeys(e, c.keys), true, nil
	}
	opts.Undirected = opts.Undirected || info.Symmetric
	relation, err := writeRelation(e, c.pairs, summary.Nodes, opts)
	if err != nil {
		return store.Entry{}, Summary{}, err
	}
	summary.Edges = relation.Edges.Len
	data, err := pack.Marshal(manifest{NodeTypes: []nodeTypeSpec{nodes}, Relations: []relationSpec{relation}})
	return store.Entry{Data: data, Chunks: e.chunks}, summary, err
}

func countNodes(c *collector, info edgefile.Info, opts BuildOptions) (int64, error) {
	if c.keys != nil {
		return c.keys.Len(), nil
	}
	if opts.NumNodes > 0 {
		if max(info.Nodes[0], info.Nodes[1]) > opts.NumNodes {
			return 0, invalid("the number of nodes is given as %d, but the matrix has %d", opts.NumNodes, max(info.Nodes[0], info.Nodes[1]))
		}
		return opts.NumNodes, nil
	}
	// Every index up to the largest takes space, so a few huge ones are far more
	// likely keys than a wish for a huge file.
	const free, perEdge = 1 << 26, 1024
	switch n := max(c.largest+1, max(info.Nodes[0], info.Nodes[1])); {
	case n > maxNodes:
		return 0, invalid("the graph would have %d nodes; the limit is %d", n, int64(maxNodes))
	case n > free && n/perEdge > c.count():
		return 0, invalid("the graph would have %d nodes for only %d edges: import its ids as keys, or give the number of nodes to confirm it", n, c.count())
	default:
		return n, nil
	}
}
