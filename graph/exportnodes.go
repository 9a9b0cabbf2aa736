package graph

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/tableout"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/tensor"
)

// ExportNodesOptions say what ExportNodes writes.
type ExportNodesOptions struct {
	// Type may be empty if the graph has one node type.
	Type string
	// Nodes has the number of each row's node, and may repeat one. Nil stands for all the nodes, in order.
	Nodes []int64
	// Format is "parquet", "csv", "tsv" or "jsonl". Parquet needs package github.com/ladle/ladle/parquet to
	// be imported.
	Format string
	// KeyColumn names the first column. The default is "key".
	KeyColumn string
	// IntegerKeys lists the node types whose keys are written as int64, not as text.
	IntegerKeys []string
	// UUIDKeys lists those whose keys Parquet stores as UUIDs, except within lists.
	UUIDKeys []string
	// Times has a time for each row or one for all, as times are stored. Without any there is no such column.
	// TimeColumn names it, and the default is "time".
	Times      []int64
	TimeColumn string
	// ZonedTimes has Parquet mark the times as being in UTC. Otherwise they have no zone.
	ZonedTimes bool
	Columns    []NodeColumn
	// NodeOrder is as in SampleOptions.
	NodeOrder bool
}

// A NodeColumn is a column for ExportNodes.
type NodeColumn struct {
	Name string
	// Values has a row for each row of the output. If it is nil, the rows are gathered from the stored tensor
	// called Name, as a sample's features are.
	Values tensor.Source
	// KeysOf, unless empty, says that the values are the numbers of nodes of this type. They are written as the
	// keys of those nodes, and -1 as null.
	KeysOf string
}

// These bound a row group. A key counts as exportKeyBytes.
const (
	exportGroupBytes = 32 << 20
	exportGroupRows  = 1 << 17
	exportKeyBytes   = 64
)

// ExportNodes writes a table with a row for each of some nodes: its key, or its number if the type has no keys, then
// any time, and then the columns. It holds one group of rows in memory, and returns the number of rows. After an error
// w may have part of the table.
func (g *Graph) ExportNodes(ctx context.Context, w io.Writer, opts ExportNodesOptions) (rows int64, err error) {
	e, err := g.planNodeExport(opts)
	if err != nil {
		return 0, err
	}
	out, err := tableout.New(w, table.Format(opts.Format), e.columns)
	if err != nil {
		return 0, invalid("%v", err)
	}
	step := min(max(exportGroupBytes/e.rowBytes, 1), exportGroupRows)
	values := make([]tableout.Values, len(e.columns))
	for first := int64(0); first < e.rows; first += step {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		group := &nodeGroup{first: first, nodes: e.nodes(first, min(step, e.rows-first))}
		for i, read := range e.readers {
			if values[i], err = read(ctx, group); err != nil {
				return 0, fmt.Errorf("the column %.100q: %w", e.columns[i].Name, err)
			}
		}
		if err := out.Write(len(group.nodes), values); err != nil {
			return 0, err
		}
	}
	return e.rows, out.Close()
}

// A nodeExport is the plan of one call of ExportNodes.
type nodeExport struct {
	g        *Graph
	opts     ExportNodesOptions
	nodeType *nodeType
	rows     int64
	rowBytes int64
	columns  []tableout.Column
	readers  []columnReader // for each column
}

// A nodeGroup is the nodes of the rows from first on.
type nodeGroup struct {
	first int64
	nodes []int64
}

// A columnReader gives a column's values for each group in turn. They are valid until its next call.
type columnReader func(context.Context, *nodeGroup) (tableout.Values, error)

// An arrayReader is a columnReader for an array or a tensor, before any conversion.
type arrayReader func(context.Context, *nodeGroup) (tensor.Array, error)

func (g *Graph) planNodeExport(opts ExportNodesOptions) (*nodeExport, error) {
	t, err := g.nodeType(opts.Type)
	if err != nil {
		return nil, err
	}
	if err := g.checkNodes(t, opts.Nodes); err != nil {
		return nil, err
	}
	e := &nodeExport{g: g, opts: opts, nodeType: t, rows: t.count}
	if opts.Nodes != nil {
		e.rows = int64(len(opts.Nodes))
	}
	key := tableout.Column{Name: cmp.Or(opts.KeyColumn, "key"), DType: e.keyDType(t), UUID: e.hasUUIDs(t)}
	e.add(key, func(_ context.Context, group *nodeGroup) (tableout.Values, error) { return e.keys(t, group.nodes) })
	if err := e.addTimes(); err != nil {
		return nil, err
	}
	for _, c := range opts.Columns {
		if err := e.addColumn(c); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *nodeExport) add(c tableout.Column, read columnReader) {
	e.columns = append(e.columns, c)
	e.readers = append(e.readers, read)
	e.rowBytes += c.Width() * int64(cmp.Or(c.DType.Size(), exportKeyBytes))
}

// nodes returns those of n rows.
func (e *nodeExport) nodes(first, n int64) []int64 {
	if e.opts.Nodes != nil {
		return e.opts.Nodes[first:][:n]
	}
	nodes := make([]int64, n)
	for i := range nodes {
		nodes[i] = first + int64(i)
	}
	return nodes
}

func (e *nodeExport) addTimes() error {
	times := e.opts.Times
	switch {
	case times == nil:
		return nil
	case len(times) != 1 && int64(len(times)) != e.rows:
		return invalid("there are %s for %s: give one for each, or one for all", plural.Count(len(times), "time"), plural.Count(e.rows, "node"))
	}
	c := tableout.Column{Name: cmp.Or(e.opts.TimeColumn, "time"), DType: tensor.Int64, Unit: timestamp.Unit(e.g.Clock().Unit), Zoned: e.opts.ZonedTimes}
	e.add(c, func(_ context.Context, group *nodeGroup) (tableout.Values, error) {
		if len(times) == 1 {
			return tableout.Values{Data: tensor.Of(slices.Repeat(times, len(group.nodes))).Data}, nil
		}
		return tableout.Values{Data: tensor.Of(times[group.first:][:len(group.nodes)]).Data}, nil
	})
	return nil
}

func (e *nodeExport) addColumn(c NodeColumn) error {
	open := e.openGiven
	if c.Values == nil {
		open = e.openStored
	}
	column, read, err := open(c)
	if err != nil {
		return err
	}
	if c.KeysOf != "" {
		return e.addNodeColumn(column, read, c.KeysOf)
	}
	if column.DType == tensor.BFloat16 { // Parquet lacks it, and float32 holds it exactly
		column.DType = tensor.Float32
	}
	e.add(column, func(ctx context.Context, group *nodeGroup) (tableout.Values, error) {
		a, err := read(ctx, group)
		if err == nil {
			a, err = a.Cast(column.DType)
		}
		return tableout.Values{Data: a.Data}, err
	})
	return nil
}

func (e *nodeExport) openGiven(c NodeColumn) (tableout.Column, arrayReader, error) {
	s := c.Values.Stream()
	if len(s.Shape) == 0 || s.Shape[0] != e.rows {
		return tableout.Column{}, nil, invalid("the column %.100q has the shape %v, but it needs a row for each of %s",
			c.Name, s.Shape, plural.Count(e.rows, "node"))
	}
	size, err := s.Shape.Bytes(s.DType)
	if err == nil && s.Reader == nil {
		err = invalid("the stream has no reader")
	}
	if err != nil {
		return tableout.Column{}, nil, fmt.Errorf("the column %.100q: %w", c.Name, err)
	}
	var rows tensor.Array
	return tableout.Column{Name: c.Name, DType: s.DType, Row: s.Shape[1:]}, func(_ context.Context, group *nodeGroup) (tensor.Array, error) {
		n := int64(len(group.nodes))
		part := tensor.Stream{DType: s.DType, Shape: append(tensor.Shape{n}, s.Shape[1:]...), Reader: s.Reader}
		// The last group reads to the end, where an archive verifies its checksum.
		if group.first+n < e.rows {
			part.Reader = io.LimitReader(s.Reader, size/e.rows*n)
		}
		err := rows.Load(part)
		return rows, err
	}, nil
}

func (e *nodeExport) openStored(c NodeColumn) (tableout.Column, arrayReader, error) {
	t := e.nodeType
	planned, err := e.g.planFeatures(&SampleOptions{NodeFeatures: map[string][]string{t.Name: {c.Name}}, NodeOrder: e.opts.NodeOrder}, nil)
	if err != nil {
		return tableout.Column{}, nil, err
	}
	from := planned.nodes[t.place][0]
	if !from.Keyed() && from.Len() != t.count {
		return tableout.Column{}, nil, invalid("%s has the shape %v, but %s has %d nodes of the type %q", from.Tensor, from.Shape(), e.g.object, t.count, t.Name)
	}
	var rows Feature
	return tableout.Column{Name: c.Name, DType: from.DType(), Row: from.Shape()[1:]}, func(ctx context.Context, group *nodeGroup) (tensor.Array, error) {
		keys := tensor.Keys{Ints: group.nodes}
		if t.keyed() && from.Keyed() {
			text, err := e.g.Keys(t.Name, group.nodes)
			if err != nil {
				return tensor.Array{}, err
			}
			keys = tensor.Keys{Text: text}
		}
		err := gather(ctx, &rows, from, group.nodes, keys)
		return rows.Array, err
	}, nil
}

// addNodeColumn adds a column whose values are the numbers of nodes of a type.
func (e *nodeExport) addNodeColumn(c tableout.Column, read arrayReader, typeName string) error {
	t, err := e.g.nodeType(typeName)
	if err != nil {
		return err
	}
	if !c.DType.IsInteger() {
		return invalid("the column %.100q holds %v, but the numbers of nodes are integers", c.Name, c.DType)
	}
	c.DType = e.keyDType(t)
	c.UUID = e.hasUUIDs(t) && len(c.Row) == 0 // pandas cannot read a file that has lists of UUIDs
	e.add(c, func(ctx context.Context, group *nodeGroup) (tableout.Values, error) {
		a, err := read(ctx, group)
		if err != nil {
			return tableout.Values{}, err
		}
		numbers, err := tensor.Values[int64](a)
		if err != nil {
			return tableout.Values{}, err
		}
		nodes, null := make([]int64, 0, len(numbers)), make([]bool, len(numbers))
		for i, node := range numbers {
			null[i] = node == -1
			if !null[i] {
				nodes = append(nodes, node)
			}
		}
		if err := e.g.checkNodes(t, nodes); err != nil {
			return tableout.Values{}, err
		}
		values, err := e.keys(t, nodes)
		values.Null = null
		return values, err
	})
	return nil
}

// keyDType is that of a column of a type's keys, which is zero for text.
func (e *nodeExport) keyDType(t *nodeType) tensor.DType {
	if !t.keyed() || slices.Contains(e.opts.IntegerKeys, t.Name) {
		return tensor.Int64
	}
	return 0
}

func (e *nodeExport) hasUUIDs(t *nodeType) bool {
	return e.keyDType(t) == 0 && slices.Contains(e.opts.UUIDKeys, t.Name)
}

// keys returns the keys of some nodes, in the form that keyDType gives.
func (e *nodeExport) keys(t *nodeType, nodes []int64) (tableout.Values, error) {
	if !t.keyed() {
		return tableout.Values{Data: tensor.Of(nodes).Data}, nil
	}
	keys, err := e.g.Keys(t.Name, nodes)
	if err != nil || e.keyDType(t) == 0 {
		return tableout.Values{Text: keys}, err
	}
	numbers := make([]int64, len(keys))
	var digits []byte
	for i, key := range keys {
		// Only the plain form is taken, since "7" and "007" are different nodes.
		numbers[i], err = strconv.ParseInt(key, 10, 64)
		digits = strconv.AppendInt(digits[:0], numbers[i], 10)
		if err != nil || string(digits) != key {
			return tableout.Values{}, invalid("the keys of the type %q are written as integers, but one is %.100q", t.Name, key)
		}
	}
	return tableout.Values{Data: tensor.Of(numbers).Data}, nil
}
