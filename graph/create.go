package graph

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// BuildOptions are the settings of Create and Append.
type BuildOptions struct {
	// Type is the relation that the edges belong to. Without it, Create makes
	// node:edge:node and Append adds to the graph's only relation.
	Type EdgeType
	// IDs and NumNodes are the IDs and Count of each of the relation's node types
	// for which Nodes does not set them.
	IDs      IDs
	NumNodes int64
	// Nodes has settings by node type. The name "" stands for the relation's only
	// one.
	Nodes map[string]NodeOptions
	// Undirected adds the reverse of every edge but a self-loop, with its id.
	// Between two node types it means Reverse.
	Undirected bool
	// Interleave makes a new relation undirected as OGB's loader does: a self-loop gets a
	// reverse too, and Graph.Edges lists each reverse right after its edge.
	Interleave bool
	// Reverse keeps the relation Type.Reversed() beside this one, with the same
	// ids, times and weights. Both choices also hold for later edges.
	Reverse bool
	// ReverseName implies Reverse, and names that relation in place of "rev_" and this one's name.
	ReverseName string
	// Alone appends to one relation of a pair and parts the two. It is for a caller that
	// appends to the other as well, and then calls PairReverses.
	Alone bool
	// TimeUnit says what a file's bare numbers count, as in Clock.Unit. Without it
	// they are in the graph's unit, which its first times settle. Numbers that land
	// before 1973, among times that are all later, need the graph's unit here.
	TimeUnit string
	// Overwrite makes Create replace any object of the same name, and Append the
	// edges of the relation, from this version on.
	Overwrite bool
	// TempDir is where a large input is sorted. Empty means the folder of the
	// Ladle file, because the system's temporary folder is often in memory.
	TempDir string
	// Progress, if set, is called often, from one goroutine at a time.
	Progress func(Progress)

	tuning tuning
	// typeByDefault says that the caller of Create gave no Type, so that a file may show two node types.
	typeByDefault bool
}

// Progress says how far one phase of a long job has come.
type Progress struct {
	Phase string // "reading", "sorting" or "writing"
	Done  int64
	Total int64 // 0 if it is unknown
}

// A Summary describes what Create or Append did.
type Summary struct {
	Type EdgeType
	// The Added edges of the source have the ids from FirstID on.
	FirstID, Added int64
	// Choices has the node types that got their first nodes.
	Choices []IDChoice
	// Notes are the other assumptions made about a file, for its user to see.
	Notes []string

	markedNotes []string
}

// MarkedNotes is for Ladle's other front ends. It returns Notes with their options not yet worded.
func (s Summary) MarkedNotes() []string { return s.markedNotes }

// An IDChoice says what the ids of a node type were taken as.
type IDChoice struct {
	NodeType string
	Keyed    bool
	// Reason says why AutoIDs chose so, if it had to choose.
	Reason string
}

// Create builds a graph called name, with one relation. Self-loops and parallel
// edges are kept. Edges are sorted on disk, so there may be more than fit in
// memory, and the same holds for the keys and times of nodes.
// Arrays that a replaced graph has too are not stored again.
func Create(ctx context.Context, tx *store.Tx, name string, edges Source, opts BuildOptions) (Summary, error) {
	exists, err := checkFree(tx, name, opts.Overwrite)
	if err != nil {
		return Summary{}, err
	}
	opts.typeByDefault = opts.Type == EdgeType{}
	opts.Type = cmp.Or(opts.Type, defaultType)
	e := newEdit(ctx, tx, &Graph{specs: newManifestState()}, opts.TempDir, opts.Progress, opts.tuning)
	e.chunks.reuseFrom(name)
	summary, err := e.importEdges(edges, opts)
	if err == nil {
		err = e.create(name, exists)
	}
	if err != nil {
		return Summary{}, err
	}
	return summary, nil
}

// checkFree refuses a name that is taken, unless its object may be replaced.
func checkFree(tx *store.Tx, name string, overwrite bool) (exists bool, err error) {
	if exists, err = tx.Exists(name); exists && !overwrite {
		err = errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
	}
	return exists, err
}

// Append adds edges to a relation of the graph called name, or adds the relation.
// They get the next ids, and may bring new nodes and keys. What is written
// follows the size of the change, but for the one call in many that also folds
// the changes so far into the relation's base. That changes no sample.
func Append(ctx context.Context, tx *store.Tx, name string, edges Source, opts BuildOptions) (Summary, error) {
	g, err := Open(tx, name)
	if err != nil {
		return Summary{}, err
	}
	switch {
	case opts.Type != EdgeType{}:
	case len(g.relations) == 0 && len(g.nodeTypes) == 1:
		opts.Type = EdgeType{Src: g.nodeTypes[0].Name, Name: defaultType.Name, Dst: g.nodeTypes[0].Name}
	case len(g.relations) == 0:
		return Summary{}, errs.New(ErrWhichEdgeType, "%s has several node types and no edge type yet, so the new one must be named", g.object)
	default:
		r, err := g.relation(opts.Type)
		if err != nil {
			return Summary{}, err
		}
		opts.Type = r.edgeType()
	}
	e := newEdit(ctx, tx, g, opts.TempDir, opts.Progress, opts.tuning)
	if opts.Overwrite || g.findRelation(opts.Type) == nil {
		e.chunks.reuseFrom(name)
	}
	summary, err := e.importEdges(edges, opts)
	if err == nil {
		err = e.commit(name)
	}
	if err != nil {
		return Summary{}, err
	}
	return summary, nil
}
