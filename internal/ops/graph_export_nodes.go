package ops

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tables"
	"github.com/ladle/ladle/tensor"
)

// TableFormats lists the formats that hold named columns.
func TableFormats() []string { return []string{"parquet", "csv", "tsv", "jsonl"} }

// GraphExportNodesRequest writes a table with a row for each of some nodes of one type.
type GraphExportNodesRequest struct {
	GraphRef
	TensorOutput
	Type string // empty for the graph's only one
	// Nodes has the numbers of the nodes, or Keys their keys. Without either, all are written in order.
	Nodes *Input
	Keys  wire.IntsOrTexts
	// Times has a time for each row, or one for all, as a sample takes them.
	Times     wire.IntsOrTexts
	DateOrder string
	// Arrays has named arrays, each with a row for each row of the output.
	Arrays *Input
	// Tensors names stored tensors, which are gathered as a sample's node features are.
	Tensors   []string
	NodeOrder bool
	// KeysOf has the columns that hold the numbers of nodes, each with the type of those nodes.
	KeysOf                map[string]string
	KeyColumn, TimeColumn string
	TempDir               string `wire:"-"`
}

// GraphExportNodesReply says what was written.
type GraphExportNodesReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	Type    string        `json:"type"`
	Rows    int64         `json:"rows"`
	Notes   []string      `json:"notes"`
}

// tableOfKeys describes the keys of a node type. A graph stores keys as text, so only a table that the type was imported
// from knows their name and their type.
func tableOfKeys(from store.Reader, graphName, nodeType string) (*tables.Table, error) {
	ts, err := tables.Open(from, graphName)
	if err != nil && !errors.Is(err, tables.ErrNoTables) {
		return nil, err
	}
	if err == nil {
		if table, err := ts.Table(nodeType); err == nil && table.Key != "" {
			return table, nil
		}
	}
	return &tables.Table{Key: "key"}, nil
}

// GraphExportNodes writes values for nodes, such as predictions and embeddings, beside the nodes' keys.
func GraphExportNodes(ctx context.Context, call *Call, req GraphExportNodesRequest) (*GraphExportNodesReply, error) {
	v, err := openView(call, req.At)
	if err != nil {
		return nil, err
	}
	defer v.Close()
	g, err := graph.Open(v, req.Name)
	if err != nil {
		return nil, err
	}
	t, err := g.NodeType(req.Type)
	if err != nil {
		return nil, err
	}
	opts := graph.ExportNodesOptions{Type: t.Name, Format: req.Format, TimeColumn: req.TimeColumn, NodeOrder: req.NodeOrder}
	if opts.Nodes, err = req.nodes(ctx, g); err != nil {
		return nil, err
	}
	if req.Times.Ints != nil || req.Times.Texts != nil {
		times, err := parseTimes(clockOf(g), req.Times, req.DateOrder)
		if err != nil {
			return nil, err
		}
		opts.Times, opts.ZonedTimes = orEmpty(times), slices.ContainsFunc(req.Times.Texts, timestamp.HasZone)
	}

	reader := &tensorReader{TensorReading: TensorReading{TempDir: req.TempDir}}
	if req.Arrays != nil {
		content, release, err := reader.openNamed(ctx, *req.Arrays)
		if err != nil {
			return nil, err
		}
		defer release()
		for _, m := range content.Members {
			opts.Columns = append(opts.Columns, graph.NodeColumn{Name: m.Name, Values: m.Source})
		}
	}
	for _, name := range req.Tensors {
		opts.Columns = append(opts.Columns, graph.NodeColumn{Name: name})
	}
	if err := req.describeKeys(v, g, &opts); err != nil {
		return nil, err
	}

	reply := &GraphExportNodesReply{Version: v.Version(), Name: req.Name, Type: t.Name, Notes: reader.notes.list()}
	err = req.compressed(func(w io.Writer) (err error) {
		reply.Rows, err = g.ExportNodes(ctx, w, opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// nodes returns nil for all of them.
func (req *GraphExportNodesRequest) nodes(ctx context.Context, g *graph.Graph) ([]int64, error) {
	byKeys := req.Keys.Ints != nil || req.Keys.Texts != nil
	switch {
	case byKeys && req.Nodes != nil:
		return nil, invalid("give the keys of the nodes or their numbers, not both")
	case byKeys:
		nodes, err := resolveNodes(g, req.Name, req.Type, req.Keys, nil)
		return orEmpty(nodes), err
	case req.Nodes == nil:
		return nil, nil
	}
	a, err := readIndexes(ctx, *req.Nodes)
	if err != nil {
		return nil, err
	}
	if len(a.Shape) == 0 || int64(len(a.Data)) != 8*a.Shape[0] {
		return nil, invalid("%s has the shape %v, but the nodes must be one list of numbers", req.Nodes.Name, a.Shape)
	}
	nodes, err := tensor.Values[int64](a)
	return orEmpty(nodes), err
}

// describeKeys names the key column, marks the columns that hold nodes, and says which types have integers or UUIDs as keys.
func (req *GraphExportNodesRequest) describeKeys(from store.Reader, g *graph.Graph, opts *graph.ExportNodesOptions) error {
	types := []string{opts.Type}
	for _, name := range slices.Sorted(maps.Keys(req.KeysOf)) {
		i := slices.IndexFunc(opts.Columns, func(c graph.NodeColumn) bool { return c.Name == name })
		if i < 0 {
			return invalid("‹keys_of› names %.100q, which is not among the columns", name)
		}
		t, err := g.NodeType(req.KeysOf[name])
		if err != nil {
			return err
		}
		opts.Columns[i].KeysOf = t.Name
		types = append(types, t.Name)
	}
	opts.KeyColumn = req.KeyColumn
	for _, nodeType := range types {
		table, err := tableOfKeys(from, req.Name, nodeType)
		if err != nil {
			return err
		}
		opts.KeyColumn = cmp.Or(opts.KeyColumn, table.Key) // the rows' own type comes first
		if table.IntegerKeys {
			opts.IntegerKeys = append(opts.IntegerKeys, nodeType)
		}
		if table.UUIDKeys {
			opts.UUIDKeys = append(opts.UUIDKeys, nodeType)
		}
	}
	return nil
}

// IntegerInput makes an input of some integers. Without a shape they have one dimension.
func IntegerInput(name string, values []int64, shape ...int64) *Input {
	return &Input{Name: name, Open: func() (io.Reader, func(), error) {
		r, err := npyOf(tensor.Of(values, shape...))
		return r, func() {}, err
	}}
}
