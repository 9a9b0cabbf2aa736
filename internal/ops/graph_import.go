package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// GraphImportRequest adds edge lists to a graph, or builds it from them.
type GraphImportRequest struct {
	Name      string
	Relations []EdgeInput
	// Nodes has settings by node type. The IDs and Count of "" are the defaults.
	Nodes   map[string]NodeInput
	Tensors []GraphTensor
	// Superseded has the attributes whose values the graph now holds as its times or weights. A tensor
	// of such a name is removed if Overwrite is set, and refused if not.
	Superseded []string
	// These are as in graph.BuildOptions.
	Undirected, Interleave, Reverse bool
	ReverseName                     string
	TimeUnit                        string
	// Without Append or Overwrite, only a new graph or a new edge type is taken.
	// Overwrite replaces the whole object, unless that is a graph and one edge type
	// is named: then only the edges of that type go.
	Append, Overwrite bool
	// New says that the lists are a whole graph, even if an existing graph of that name lacks their edge types.
	New bool
	Write
	TempDir  string `wire:"-"`
	Progress Progress
}

// A NodeInput is the settings of one node type.
type NodeInput struct {
	IDs   string // "auto" or empty, "index", "key" or "node"
	Count int64
	Times *Input
	// Isolated makes a type that no relation of the request has, with Count nodes.
	Isolated bool
}

// GraphImportReply describes the graph as it now is, and what was added.
type GraphImportReply struct {
	GraphSummary
	// Added counts the edges of the input, which have the ids from FirstEdge on.
	Added     int64 `json:"added"`
	FirstEdge int64 `json:"first_edge"`
	// IDsReason says why the ids were taken as indexes or as keys, for each node type where the import had to
	// choose.
	IDsReason ByType[string]  `json:"ids_reason,omitzero"`
	Tensors   []TensorSummary `json:"tensors,omitzero"`
	Notes     []string        `json:"notes"`
}

// GraphImport imports edge lists, with any tensors, in one commit.
func GraphImport(ctx context.Context, call *Call, req GraphImportRequest) (*GraphImportReply, error) {
	if req.Append && (req.Overwrite || req.New) {
		return nil, invalid("an import cannot both append and overwrite")
	}
	if len(req.Relations) == 0 {
		return nil, invalid("there is no edge list to import")
	}
	reply := &GraphImportReply{Notes: []string{}}
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		if err := req.checkTensorNames(tx); err != nil {
			return err
		}
		added := make([]int64, len(req.Relations))
		timed, pairs := map[string]bool{}, req.pairsNamedWhole(tx)
		for i, in := range req.Relations {
			_, alone := pairs[in.Type]
			built, err := req.importRelation(ctx, tx, i, timed, alone)
			if err != nil {
				return err
			}
			added[i] = built.Added
			reply.Added += built.Added
			reply.FirstEdge = built.FirstID
			reply.Notes = append(reply.Notes, built.MarkedNotes()...)
			if req.Append && built.FirstID == 0 {
				reply.Notes = append(reply.Notes, fmt.Sprintf("graph %q had no %s edges to append to, so these are its first", req.Name, built.Type))
			}
			for _, choice := range built.Choices {
				if choice.Reason != "" {
					reply.IDsReason.add(choice.NodeType, choice.Reason)
				}
			}
		}
		if err := req.pairReverses(ctx, tx, pairs); err != nil {
			return err
		}
		if err := req.addIsolated(ctx, tx); err != nil {
			return err
		}
		if err := req.importTensors(ctx, tx, added, reply); err != nil {
			return err
		}
		g, err := graph.Open(tx, req.Name)
		if err == nil {
			reply.GraphSummary = summarize(g, req.Name)
			reply.IDsReason.Flat = isFlat(g)
		}
		return err
	}, append(req.tensorNames(), req.Name)...)
	if err != nil {
		return nil, err
	}
	reply.Version = version
	return reply, nil
}

// importRelation imports the request's relation i. It notes in timed the node types whose times it has read.
func (req *GraphImportRequest) importRelation(ctx context.Context, tx *store.Tx, i int, timed map[string]bool, alone bool) (built graph.Summary, err error) {
	in := req.Relations[i]
	opts := graph.BuildOptions{
		NumNodes: req.Nodes[""].Count, Nodes: map[string]graph.NodeOptions{}, Alone: alone,
		Undirected: req.Undirected, Interleave: req.Interleave, Reverse: req.Reverse, ReverseName: req.ReverseName,
		TimeUnit: req.TimeUnit, Overwrite: req.Overwrite, TempDir: req.TempDir, Progress: req.Progress.ofGraph(),
	}
	if opts.Type, err = parseEdgeType(in.Type); err != nil {
		return built, err
	}
	if opts.IDs, err = parseIDs(req.Nodes[""].IDs); err != nil {
		return built, err
	}
	build := graph.Append
	if i == 0 {
		if build, err = req.chooseBuild(tx); err != nil {
			return built, err
		}
	}
	files := opened{allowEmpty: req.Append}
	defer files.release()
	for name, n := range req.Nodes {
		// The settings of a type that no relation has go to the last relation, which reports the error.
		if n.Isolated || name == "" && n.Times == nil || name != opts.Type.Src && name != opts.Type.Dst && i+1 < len(req.Relations) {
			continue
		}
		o := graph.NodeOptions{Count: n.Count}
		if o.IDs, err = parseIDs(n.IDs); err != nil {
			return built, err
		}
		if n.Times != nil && !timed[name] {
			o.TimeFile = new(files.open(*n.Times, graph.FileOptions{DateOrder: in.DateOrder}))
			timed[name] = true
		}
		opts.Nodes[name] = o
	}
	edges := in.source(&files)
	if files.err != nil {
		return built, files.err
	}
	built, err = build(ctx, tx, req.Name, edges, opts)
	if err = cmp.Or(files.err, err); err == nil && in.Declared != nil && built.Added != *in.Declared {
		err = invalid("the number of edges in %s is %d, but its data set declares %d", in.Edges.Name, built.Added, *in.Declared)
	}
	return built, err
}

// addIsolated brings each isolated node type to its count.
func (req *GraphImportRequest) addIsolated(ctx context.Context, tx *store.Tx) error {
	for _, name := range slices.Sorted(maps.Keys(req.Nodes)) {
		n := req.Nodes[name]
		if !n.Isolated {
			continue
		}
		g, err := graph.Open(tx, req.Name)
		if err != nil {
			return err
		}
		var had int64
		if t, err := g.NodeType(name); err == nil {
			had = t.Count
		}
		if n.Count < had {
			return invalid("the number of %s nodes is given as %d, but there are %d already", name, n.Count, had)
		}
		if had > 0 && n.Count == had {
			continue
		}
		add := GraphAddNodesRequest{Name: req.Name, Type: name, Count: n.Count - had, Times: n.Times, TimeUnit: req.TimeUnit, DateOrder: req.Relations[0].DateOrder}
		if _, err := add.add(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

// pairsNamedWhole returns, by type, the stored relations for which the request appends both to the relation and to
// its opposite.
func (req *GraphImportRequest) pairsNamedWhole(tx *store.Tx) map[string]graph.Relation {
	if !req.Append || len(req.Relations) < 2 {
		return nil
	}
	g, err := graph.Open(tx, req.Name)
	if err != nil {
		return nil // the import makes the graph, or reports this
	}
	named, pairs := map[string]bool{}, map[string]graph.Relation{}
	for _, in := range req.Relations {
		named[in.Type] = true
	}
	for _, r := range g.Relations() {
		if named[r.Type.String()] && named[r.Opposite.String()] {
			pairs[r.Type.String()] = r
		}
	}
	return pairs
}

// pairReverses looks for pairs when a request has given all of a graph's edges, or both halves of some
// pairs. Those that were pairs must still be.
func (req *GraphImportRequest) pairReverses(ctx context.Context, tx *store.Tx, before map[string]graph.Relation) error {
	if len(req.Relations) < 2 {
		return nil
	}
	g, err := graph.Open(tx, req.Name)
	if err != nil || len(before) == 0 && len(g.Relations()) > len(req.Relations) {
		return err
	}
	if err := graph.PairReverses(ctx, tx, req.Name); err != nil {
		return err
	}
	if g, err = graph.Open(tx, req.Name); err != nil {
		return err
	}
	for _, now := range g.Relations() {
		was := before[now.Type.String()]
		if was.Paired && (!now.Paired || was.SharesIDs && !now.SharesIDs || was.Reverse && !now.Reverse) {
			return invalid("graph %q keeps %s and %s as each other's reverses, but the new edges of the two differ in their ends, order, times or weights",
				req.Name, was.Type, was.Opposite)
		}
	}
	return nil
}

type builder = func(context.Context, *store.Tx, string, graph.Source, graph.BuildOptions) (graph.Summary, error)

// chooseBuild decides whether the import starts a graph or adds to one.
func (req *GraphImportRequest) chooseBuild(tx *store.Tx) (builder, error) {
	exists, err := tx.Exists(req.Name)
	switch {
	case err != nil || !exists || req.New:
		return graph.Create, err
	case req.Append:
		return graph.Append, nil
	case req.Relations[0].Type == "" || req.Overwrite && len(req.Relations) > 1:
		return graph.Create, nil
	}
	g, err := graph.Open(tx, req.Name)
	if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrFormat) {
		return graph.Create, nil // it is not a graph
	}
	if err != nil {
		return nil, err
	}
	for _, r := range g.Relations() {
		named := slices.ContainsFunc(req.Relations, func(in EdgeInput) bool { return in.Type == r.Type.String() })
		if named && !req.Overwrite {
			return nil, errs.New(store.ErrExists, "graph %q in %s already has the edge type %s", req.Name, tx.Path(), r.Type)
		}
	}
	return graph.Append, nil
}
