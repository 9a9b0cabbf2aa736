package tables

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// Rows are some rows of one table, with their history.
type Rows struct {
	// Type is the node type or the edge type that they were asked for by.
	Type  string
	Table string
	// Row has the number of each.
	Row []int64
	// Added has the version that added each row, or its edge. Updated has the last that overwrote it, or 0.
	Added   []store.Version
	Updated []store.Version
	Columns []Values
}

// Values are one column of some rows.
type Values struct {
	Name string
	// Type may also be "key", "reference" or "time".
	Type Type
	// A value is nil, a float64, an int64, a bool, a string or a []any of those. Dates are text in ISO 8601.
	Values []any
}

// Rows reads some rows of a table by their numbers, which are those of their nodes.
func (ts *Tables) Rows(ctx context.Context, table string, rows []int64) (Rows, error) {
	receipts, err := ts.receipts(ctx)
	if err != nil {
		return Rows{}, err
	}
	return ts.rows(ctx, receipts, table, rows)
}

// Find returns the numbers of the rows that have some keys. An unknown key is store.ErrNotFound.
func (ts *Tables) Find(table string, keys []string) ([]int64, error) {
	t, err := ts.Table(table)
	if err != nil {
		return nil, err
	}
	return ts.rowsOf(t).Lookup(table, keys)
}

// Behind reads the rows behind the nodes and the edges of a sample, in its order. The row behind an edge is the one
// that has the reference. Types that came from no table are left out.
func (ts *Tables) Behind(ctx context.Context, sample *graph.Sample) (nodes, edges []Rows, err error) {
	receipts, err := ts.receipts(ctx)
	if err != nil {
		return nil, nil, err
	}
	numbers := map[string][]int64{}
	for _, set := range sample.Nodes {
		numbers[set.Type] = set.Node
		if t := ts.catalog.find(set.Type); t != nil && !t.Edges {
			rows, err := ts.rows(ctx, receipts, set.Type, set.Node)
			if err != nil {
				return nil, nil, err
			}
			nodes = append(nodes, rows)
		}
	}
	for _, set := range sample.Edges {
		t, i, places := ts.behindEdges(set)
		if t == nil {
			continue
		}
		ids := set.Edge
		if !t.Edges {
			if len(places) != len(ids) || slices.ContainsFunc(places, func(p int64) bool { return p < 0 || p >= int64(len(numbers[t.Name])) }) {
				return nil, nil, invalid("the %s edges do not fit the %q nodes of the sample", set.Type, t.Name)
			}
			ids = make([]int64, len(places))
			for k, place := range places {
				ids[k] = numbers[t.Name][place]
			}
		}
		rows, err := ts.rows(ctx, receipts, t.Name, ids)
		if err != nil {
			return nil, nil, err
		}
		rows.Type = set.Type.String()
		// An update can give a row a new edge. An edge that was added by other means has no version.
		for k, id := range set.Edge {
			rows.Added[k] = versionWhere(receipts, t.Name, func(r tableReceipt) bool { return i < len(r.EdgeIDs) && r.EdgeIDs[i] > id })
		}
		edges = append(edges, rows)
	}
	return nodes, edges, nil
}

// behindEdges finds the table and the reference that a set of edges came from, and the places of their rows' nodes.
func (ts *Tables) behindEdges(set graph.EdgeSet) (_ *Table, reference int, places []int64) {
	for _, t := range ts.catalog.Tables {
		for i := range t.References {
			switch relation := t.Relation(i); set.Type {
			case relation:
				return t, i, set.Row
			case relation.Reversed():
				return t, i, set.Col
			}
		}
	}
	return nil, 0, nil
}

// versionWhere returns the version of the first import after which a table passed a test, or 0.
func versionWhere(receipts []receipt, table string, test func(tableReceipt) bool) store.Version {
	for _, r := range receipts {
		if t, ok := r.Tables[table]; ok && test(t) {
			return r.Version
		}
	}
	return 0
}

func (ts *Tables) rows(ctx context.Context, receipts []receipt, table string, rows []int64) (out Rows, err error) {
	s, err := ts.open(table)
	if err != nil {
		return out, err
	}
	if i := slices.IndexFunc(rows, func(row int64) bool { return row < 0 || row >= s.Rows }); i >= 0 {
		return out, errs.New(store.ErrNotFound, "table %q has no row %d, since it has %d", table, rows[i], s.Rows)
	}
	perRow := 32 * len(s.Header)
	for _, c := range s.Columns {
		perRow += 32 * c.Dim
	}
	if err := memory.Check(int64(len(rows)) * int64(perRow)); err != nil {
		return out, err
	}
	out = Rows{Type: table, Table: table, Row: append([]int64{}, rows...), Added: make([]store.Version, len(rows))}
	for k, row := range rows {
		out.Added[k] = versionWhere(receipts, table, func(r tableReceipt) bool { return r.Rows > row })
	}
	if out.Updated, err = s.updates(ctx, receipts, rows); err != nil {
		return out, err
	}
	fields := make([]cells, s.numFields())
	if err := s.read(ctx, fields, rows, nil); err != nil {
		return out, err
	}
	for _, name := range s.Header {
		column, err := s.values(name, fields, rows)
		if err != nil {
			return out, err
		}
		out.Columns = append(out.Columns, column)
	}
	return out, nil
}

// updates returns the version that last overwrote each row, or 0.
func (s *stored) updates(ctx context.Context, receipts []receipt, rows []int64) ([]store.Version, error) {
	t, err := s.tensor(updatesTensor)
	if err != nil {
		return nil, err
	}
	if t.DType() != tensor.Uint32 || !slices.Equal(t.Shape(), tensor.Shape{t.Len(), 2}) {
		return nil, s.misfit(updatesTensor)
	}
	last := map[int64]store.Version{}
	for i := 0; t.Len() > 0 && i < len(rows); i++ {
		last[rows[i]] = 0
	}
	for at := int64(0); at < t.Bytes(); at += blockBytes {
		pairs := make([]byte, min(blockBytes, t.Bytes()-at))
		if _, err := t.ReadAt(pairs, at); err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(pairs, 8) {
			row, i := int64(binary.LittleEndian.Uint32(pair)), int(binary.LittleEndian.Uint32(pair[4:]))
			if _, wanted := last[row]; wanted && i < len(receipts) {
				last[row] = receipts[i].Version
			}
		}
	}
	versions := make([]store.Version, len(rows))
	for k, row := range rows {
		versions[k] = last[row]
	}
	return versions, ctx.Err()
}

// values turns the cells of one column into the values that they stand for.
func (s *stored) values(name string, fields []cells, rows []int64) (out Values, err error) {
	out = Values{Name: name, Values: make([]any, len(rows))}
	reference := slices.IndexFunc(s.References, func(r Reference) bool { return r.Column == name })
	k := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
	switch {
	case name == s.Key:
		out.Type = "key"
		out.Values, err = s.tables.keys(s.Table, rows)
	case reference >= 0:
		out.Type = "reference"
		var places []int
		var targets []int64
		for i := range rows {
			if target := fields[s.referenceField(reference)].target(i); target != noRow {
				places, targets = append(places, i), append(targets, target)
			}
		}
		var keys []any
		keys, err = s.tables.keys(s.tables.catalog.find(s.References[reference].Table), targets)
		for i, key := range keys {
			out.Values[places[i]] = key
		}
	case name == s.Time:
		out.Type = "time"
		plain := s.tables.graph.Clock().Unit == string(timestamp.Plain)
		for i := range rows {
			if t := fields[s.timeField()].int(i); plain {
				out.Values[i] = t
			} else {
				out.Values[i] = time.Unix(0, t).UTC().Format(time.RFC3339Nano)
			}
		}
	case k >= 0:
		out.Type = s.Columns[k].Type
		err = s.featureValues(out.Values, k, &fields[k])
	}
	return out, err
}

// keys returns the keys of some rows, as int64 if the table has only such.
func (ts *Tables) keys(t *Table, rows []int64) (values []any, err error) {
	keys, err := ts.rowsOf(t).Keys(t.Name, rows)
	values = make([]any, len(keys))
	for i, key := range keys {
		values[i] = key
		if t.IntegerKeys {
			values[i], _ = parseInteger([]byte(key))
		}
	}
	return values, err
}

func (s *stored) featureValues(out []any, k int, c *cells) (err error) {
	var categories []any
	if s.Columns[k].hasCategories() {
		if categories, err = s.categoryValues(k); err != nil {
			return err
		}
	}
	// item gives nil for NaN and for a null code.
	item := func(cell []byte) any {
		code := int(int32(binary.LittleEndian.Uint32(cell)))
		switch v := float32At(cell); {
		case categories == nil && v == v:
			return float64(v)
		case categories == nil || code == -1:
		case code < 0 || code >= len(categories):
			err = s.misfit(categoriesTensor)
		default:
			return categories[code]
		}
		return nil
	}
	for i := range out {
		switch cell, kind := c.at(i), s.Columns[k].Type; {
		case kind == Text && !isNull(cell):
			out[i] = string(cell)
		case kind == Timestamp && c.int(i) != nullInt:
			out[i] = time.UnixMicro(c.int(i)).UTC().Format(time.RFC3339Nano)
		case kind == Categorical, kind == Numerical && c.width == 4:
			out[i] = item(cell)
		case kind == Numerical && c.float(i) == c.float(i):
			out[i] = c.float(i)
		case kind == Embedding, kind == Multicategorical:
			items := []any{}
			for one := range slices.Chunk(cell, 4) {
				items = append(items, item(one))
			}
			if len(items) == 0 || slices.ContainsFunc(items, func(v any) bool { return v != nil }) {
				out[i] = items
			}
		}
	}
	return err
}
