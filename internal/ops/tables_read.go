package ops

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tables"
)

func (ref GraphRef) openTables(call *Call) (ts *tables.Tables, release func(), err error) {
	v, err := openView(call, ref.At)
	if err != nil {
		return nil, nil, err
	}
	if ts, err = tables.Open(v, ref.Name); err != nil {
		v.Close()
		return nil, nil, err
	}
	return ts, v.Close, nil
}

// GraphTablesRequest asks what tables a graph was imported from.
type GraphTablesRequest struct {
	GraphRef
	// Categories asks for every category of each column too.
	Categories bool
}

// GraphTablesReply describes them, in the order of the schema.
type GraphTablesReply struct {
	Version    store.Version `json:"version"`
	StatsUntil string        `json:"stats_until"`
	Tables     []TableInfo   `json:"tables"`
}

// A TableInfo describes one table. It has an EdgeType if its rows are edges.
type TableInfo struct {
	Name        string          `json:"name"`
	Rows        int64           `json:"rows"`
	Key         string          `json:"key"`
	IntegerKeys bool            `json:"integer_keys"`
	Time        string          `json:"time"`
	References  []ReferenceInfo `json:"references"`
	EdgeType    string          `json:"edge_type,omitempty"`
	Columns     []ColumnInfo    `json:"columns"`
	Ignored     []string        `json:"ignored"`
}

// A ReferenceInfo describes a column that holds another table's keys.
type ReferenceInfo struct {
	Column   string `json:"column"`
	Table    string `json:"table"`
	EdgeType string `json:"edge_type"`
}

// A ColumnInfo describes a feature. Its categories are in order of code.
type ColumnInfo struct {
	Name       string          `json:"name"`
	Type       tables.Type     `json:"type"`
	Dim        int             `json:"dim"`
	Categories json.RawMessage `json:"categories,omitempty"`
}

// GraphTables describes a graph's tables.
func GraphTables(_ context.Context, call *Call, req GraphTablesRequest) (*GraphTablesReply, error) {
	ts, release, err := req.openTables(call)
	if err != nil {
		return nil, err
	}
	defer release()
	reply := &GraphTablesReply{Version: ts.Graph().Version(), StatsUntil: ts.StatsUntil()}
	for _, t := range ts.All() {
		info := TableInfo{
			Name: t.Name, Rows: t.Rows, Key: t.Key, IntegerKeys: t.IntegerKeys, Time: t.Time,
			References: []ReferenceInfo{}, Columns: []ColumnInfo{}, Ignored: orEmpty(t.Ignored),
		}
		for i, r := range t.References {
			info.References = append(info.References, ReferenceInfo{r.Column, r.Table, t.Relation(i).String()})
		}
		if t.Edges {
			info.EdgeType = t.Relation(0).String()
		}
		for _, c := range t.Columns {
			column := ColumnInfo{Name: c.Name, Type: c.Type, Dim: c.Dim}
			if req.Categories && (c.Type == tables.Categorical || c.Type == tables.Multicategorical) {
				if column.Categories, err = asJSON(ts.Categories(t.Name, c.Name)); err != nil {
					return nil, err
				}
			}
			info.Columns = append(info.Columns, column)
		}
		reply.Tables = append(reply.Tables, info)
	}
	return reply, nil
}

// GraphColumnStatsRequest asks for the statistics of some tables, or of all.
type GraphColumnStatsRequest struct {
	GraphRef
	Tables []string
	// Before, unless empty, is a time as a sample takes it. Only the earlier rows of a timed table count.
	Before    string
	DateOrder string
}

// GraphColumnStatsReply has them by table.
type GraphColumnStatsReply struct {
	Version store.Version `json:"version"`
	Tables  []TableStats  `json:"tables"`
}

// TableStats are tables.Stats.
type TableStats struct {
	Name    string        `json:"name"`
	Rows    int64         `json:"rows"`
	Columns []ColumnStats `json:"columns"`
}

// ColumnStats are tables.ColumnStats.
type ColumnStats struct {
	Name       string          `json:"name"`
	Type       tables.Type     `json:"type"`
	Count      int64           `json:"count"`
	Nulls      int64           `json:"nulls"`
	Mean       *float64        `json:"mean,omitempty"`
	Std        *float64        `json:"std,omitempty"`
	Quantiles  []float64       `json:"quantiles,omitempty"`
	Categories json.RawMessage `json:"categories,omitempty"`
	Codes      []int64         `json:"codes,omitzero"`
	Counts     []int64         `json:"counts,omitzero"`
	Oldest     *int64          `json:"oldest,omitempty"`
	Median     *int64          `json:"median,omitempty"`
	Newest     *int64          `json:"newest,omitempty"`
	Dim        int             `json:"dim,omitempty"`
}

// GraphColumnStats describes the values of each feature.
func GraphColumnStats(ctx context.Context, call *Call, req GraphColumnStatsRequest) (*GraphColumnStatsReply, error) {
	ts, release, err := req.openTables(call)
	if err != nil {
		return nil, err
	}
	defer release()
	var before *int64
	if req.Before != "" {
		times, err := parseTimes(clockOf(ts.Graph()), wire.IntsOrTexts{Texts: []string{req.Before}}, req.DateOrder)
		if err != nil {
			return nil, err
		}
		before = &times[0]
	}
	names := req.Tables
	for i := 0; len(req.Tables) == 0 && i < len(ts.All()); i++ {
		names = append(names, ts.All()[i].Name)
	}
	reply := &GraphColumnStatsReply{Version: ts.Graph().Version()}
	for _, name := range names {
		stats, err := ts.Stats(ctx, name, before)
		if err != nil {
			return nil, err
		}
		table := TableStats{Name: name, Rows: stats.Rows, Columns: []ColumnStats{}}
		for _, c := range stats.Columns {
			column := ColumnStats{
				Name: c.Name, Type: c.Type, Count: c.Count, Nulls: c.Nulls, Mean: c.Mean, Std: c.Std, Quantiles: c.Quantiles,
				Oldest: c.Oldest, Median: c.Median, Newest: c.Newest, Dim: c.Dim,
			}
			if c.Type == tables.Categorical || c.Type == tables.Multicategorical {
				column.Codes, column.Counts = orEmpty(c.Codes), orEmpty(c.Counts)
				if column.Categories, err = mutlog.AppendJSON(nil, orEmpty(c.Categories)); err != nil {
					return nil, err
				}
			}
			table.Columns = append(table.Columns, column)
		}
		reply.Tables = append(reply.Tables, table)
	}
	return reply, nil
}

// GraphRowsRequest has a sample, by type and under the keys of its reply, or else the keys of some rows by table.
type GraphRowsRequest struct {
	GraphRef
	Node, Row, Col, Edge map[string][]int64
	Keys                 map[string][]string
}

// GraphRowsReply has the rows behind them, and those of the commits that a gc has kept.
type GraphRowsReply struct {
	Version store.Version `json:"version"`
	Nodes   []TableRows   `json:"nodes"`
	Edges   []TableRows   `json:"edges"`
	Commits []Commit      `json:"commits"`
}

// TableRows are tables.Rows.
type TableRows struct {
	Type    string        `json:"type"`
	Table   string        `json:"table"`
	Row     []int64       `json:"row"`
	Added   []int64       `json:"added"`
	Updated []int64       `json:"updated"`
	Columns []TableValues `json:"columns"`
}

// TableValues are tables.Values.
type TableValues struct {
	Name   string          `json:"name"`
	Type   tables.Type     `json:"type"`
	Values json.RawMessage `json:"values"`
}

// sample checks the types, and puts them in the graph's order.
func (req *GraphRowsRequest) sample(g *graph.Graph) (*graph.Sample, error) {
	sample := new(graph.Sample)
	for _, t := range g.NodeTypes() {
		if nodes, ok := req.Node[t.Name]; ok {
			sample.Nodes = append(sample.Nodes, graph.NodeSet{Type: t.Name, Node: nodes})
		}
	}
	for _, r := range g.Relations() {
		name := r.Type.String()
		if ids, ok := req.Edge[name]; ok {
			sample.Edges = append(sample.Edges, graph.EdgeSet{Type: r.Type, Row: req.Row[name], Col: req.Col[name], Edge: ids})
		}
	}
	for name := range req.Node {
		if _, err := g.NodeType(name); err != nil {
			return nil, err
		}
	}
	for name := range req.Edge {
		if _, err := relationOf(g, name); err != nil {
			return nil, err
		}
	}
	return sample, nil
}

// GraphRows reads the table rows behind some nodes and edges, and says which commit added each.
func GraphRows(ctx context.Context, call *Call, req GraphRowsRequest) (*GraphRowsReply, error) {
	ts, release, err := req.openTables(call)
	if err != nil {
		return nil, err
	}
	defer release()
	sample, err := req.sample(ts.Graph())
	if err != nil {
		return nil, err
	}
	nodes, edges, err := ts.Behind(ctx, sample)
	if err != nil {
		return nil, err
	}
	for _, table := range slices.Sorted(maps.Keys(req.Keys)) {
		numbers, err := ts.Find(table, req.Keys[table])
		if err != nil {
			return nil, err
		}
		rows, err := ts.Rows(ctx, table, numbers)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, rows)
	}
	reply, versions := &GraphRowsReply{Version: ts.Graph().Version(), Commits: []Commit{}}, map[store.Version]bool{}
	if reply.Nodes, err = tableRows(nodes, versions); err != nil {
		return nil, err
	}
	if reply.Edges, err = tableRows(edges, versions); err != nil {
		return nil, err
	}
	delete(versions, 0)
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		log, err := Log(ctx, call, LogRequest{At: strconv.FormatUint(uint64(version), 10), Limit: 1})
		switch {
		case errors.Is(err, store.ErrDiscarded):
		case err != nil:
			return nil, err
		default:
			reply.Commits = append(reply.Commits, log.Commits...)
		}
	}
	return reply, nil
}

// tableRows also notes each version that the rows name.
func tableRows(all []tables.Rows, versions map[store.Version]bool) ([]TableRows, error) {
	out := []TableRows{}
	numbers := func(some []store.Version) []int64 {
		numbers := make([]int64, len(some))
		for i, v := range some {
			numbers[i], versions[v] = int64(v), true
		}
		return numbers
	}
	for _, rows := range all {
		one := TableRows{rows.Type, rows.Table, rows.Row, numbers(rows.Added), numbers(rows.Updated), []TableValues{}}
		for _, c := range rows.Columns {
			values, err := mutlog.AppendJSON(nil, c.Values)
			if err != nil {
				return nil, err
			}
			one.Columns = append(one.Columns, TableValues{c.Name, c.Type, values})
		}
		out = append(out, one)
	}
	return out, nil
}
