package tables

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// write stores the graph, the features and the catalog.
func (im *importer) write() error {
	changed := slices.DeleteFunc(slices.Clone(im.jobs), func(j *job) bool { return j.old != nil && j.added()+j.updated.count == 0 })
	ignoresMore := slices.ContainsFunc(im.jobs, func(j *job) bool { return j.old != nil && len(j.Ignored) > len(j.old.Ignored) })
	if len(changed) == 0 && !ignoresMore {
		return nil
	}
	if err := im.clearNames(changed); err != nil {
		return err
	}
	if err := im.writeGraphs(changed); err != nil {
		return err
	}
	for _, j := range changed {
		if err := j.writeFeatures(); err != nil {
			return err
		}
		if err := j.writeUpdates(); err != nil {
			return err
		}
	}
	return im.writeCatalog(changed)
}

// tensorNames lists the tensors of a table.
func (j *job) tensorNames() []string {
	names := []string{categoriesTensor, updatesTensor}
	for _, g := range j.groups() {
		names = append(names, g.name)
		if g.values != 0 {
			names = append(names, g.valuesName())
		}
	}
	for i, name := range names {
		names[i] = tensorPrefix(j.im.graphName, j.Name) + name
	}
	return names
}

// clearNames refuses names that are taken or, in an overwrite, removes what belonged to the old graph's tables.
func (im *importer) clearNames(jobs []*job) error {
	var needed []string
	if im.before == nil {
		needed = []string{catalogName(im.graphName), edgeRowsName(im.graphName), im.graphName + "/pyg"}
	}
	for _, j := range jobs {
		if j.old == nil {
			needed = append(needed, j.tensorNames()...)
		}
	}
	stale := slices.Clone(needed[:min(len(needed), 3)])
	if im.opts.Overwrite {
		// A tensor that is written again stays until then, so that its chunks are reused.
		for _, kind := range []store.Kind{tensor.Kind, mutlog.DictKind} {
			names, err := im.tx.Names(im.ctx, kind)
			if err != nil {
				return err
			}
			for _, name := range names {
				rest, below := strings.CutPrefix(name, im.graphName+"/")
				table, rest, _ := strings.Cut(rest, "/")
				// The Python package keeps the vectors of a table's texts, and knows which still hold.
				isStale := strings.HasPrefix(rest, "tf/") || strings.HasPrefix(rest, "embedded/") && im.next.find(table) == nil
				if below && isStale && !slices.Contains(needed, name) {
					stale = append(stale, name)
				}
			}
		}
		needed = stale
	}
	for _, name := range needed {
		exists, err := im.tx.Exists(name)
		switch {
		case err != nil || !exists:
		case im.opts.Overwrite:
			err = im.tx.Remove(name)
		case im.before == nil:
			err = errs.New(store.ErrExists, "%s already has an object named %q; ‹overwrite=true› replaces it", im.tx.Path(), name)
		default:
			err = errs.New(store.ErrExists, "%s already has an object named %q, which a new table needs", im.tx.Path(), name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) writeGraphs(jobs []*job) error {
	main := graph.Numbered{
		New: im.before == nil, Overwrite: im.opts.Overwrite, TimeUnit: string(im.unit), TempDir: im.opts.TempDir, Progress: im.progress,
	}
	edgeRows := main
	edgeRows.New = im.before == nil || im.before.edgeRows == nil
	for _, j := range jobs {
		if j.Edges {
			edgeRows.Nodes = append(edgeRows.Nodes, j.nodes())
			main.Edges = append(main.Edges, j.rowsAsEdges())
			continue
		}
		main.Nodes = append(main.Nodes, j.nodes())
		for i := range j.References {
			edges, err := j.edges(i)
			if err != nil {
				return err
			}
			main.Edges = append(main.Edges, edges)
		}
	}
	err := graph.AddNumbered(im.ctx, im.tx, im.graphName, main)
	if err == nil && edgeRows.Nodes != nil {
		err = graph.AddNumbered(im.ctx, im.tx, edgeRowsName(im.graphName), edgeRows)
	}
	return err
}

// nodes gives a node for each new row.
func (j *job) nodes() graph.NumberedNodes {
	nodes := graph.NumberedNodes{Type: j.Name, Count: j.added(), Whole: j.IntegerKeys}
	if j.Key != "" {
		nodes.Keys = func(fn func(key []byte)) error {
			return j.each(j.keys, func(keys *cells, first int64) error {
				j.report("writing "+j.Name, first)
				for i := range keys.n {
					if j.isNew(first + int64(i)) {
						fn(keys.at(i))
					}
				}
				return nil
			})
		}
	}
	if j.Time != "" {
		nodes.Times = func(fn func([]int64) error) error {
			var times []int64
			return j.eachBlock([]int{j.timeField()}, j.isNew, func(_ int, fields []cells, rows []int) error {
				times = times[:0]
				for _, i := range rows {
					times = append(times, fields[j.timeField()].int(i))
				}
				return fn(times)
			})
		}
	}
	return nodes
}

func (c *cells) target(i int) int64 { return int64(binary.LittleEndian.Uint32(c.data[4*i:])) }

// edges gives an edge for each new row in which reference i is not null, and for each that an update has moved.
func (j *job) edges(i int) (graph.NumberedEdges, error) {
	f := j.referenceField(i)
	edges := graph.NumberedEdges{Type: j.Relation(i), Blocks: func(fn func(graph.EdgeBlock) error) error {
		var b graph.EdgeBlock
		node := j.Rows
		err := j.eachBlock([]int{f}, j.isNew, func(_ int, fields []cells, rows []int) error {
			b.Src, b.Dst = slices.Grow(b.Src[:0], len(rows)), slices.Grow(b.Dst[:0], len(rows))
			for _, k := range rows {
				if target := fields[f].target(k); target != noRow {
					b.Src, b.Dst = append(b.Src, node), append(b.Dst, target)
				}
				node++
			}
			return fn(b)
		})
		if err != nil || j.moved == nil {
			return err
		}
		return fn(graph.EdgeBlock{Src: j.moved[i].added[0], Dst: j.moved[i].added[1]})
	}}
	err := edges.Blocks(func(b graph.EdgeBlock) error {
		edges.Count += int64(len(b.Src))
		return nil
	})
	return edges, err
}

// rowsAsEdges gives an edge for each new row.
func (j *job) rowsAsEdges() graph.NumberedEdges {
	wanted := j.allFields()[len(j.Columns):]
	return graph.NumberedEdges{Type: j.Relation(0), Count: j.added(), Timed: j.Time != "", Blocks: func(fn func(graph.EdgeBlock) error) error {
		var b graph.EdgeBlock
		return j.eachBlock(wanted, j.isNew, func(_ int, fields []cells, rows []int) error {
			b.Src, b.Dst, b.Time = b.Src[:0], b.Dst[:0], b.Time[:0]
			for _, k := range rows {
				b.Src, b.Dst = append(b.Src, fields[wanted[0]].target(k)), append(b.Dst, fields[wanted[1]].target(k))
				if j.Time != "" {
					b.Time = append(b.Time, fields[j.timeField()].int(k))
				}
			}
			return fn(b)
		})
	}}
}

// A pieceReader reads the pieces that next gives, until that returns io.EOF.
type pieceReader struct {
	next func() ([]byte, error)
	rest []byte
}

func (r *pieceReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.rest, err = r.next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (g *group) fields() (fields []int) {
	for _, s := range g.slots {
		fields = append(fields, s.field)
	}
	return fields
}

// stream reads what encode makes of the rows that keep accepts.
func (j *job) stream(g *group, keep func(row int64) bool, encode func(dst []byte, fields []cells, rows []int) []byte) io.Reader {
	blocks := j.blockReader(g.fields(), keep)
	var buf []byte
	return &pieceReader{next: func() ([]byte, error) {
		if more, err := blocks.next(); err != nil {
			return nil, err
		} else if !more {
			return nil, io.EOF
		}
		j.report("writing "+j.Name, j.blocks[blocks.block].first)
		buf = encode(buf[:0], blocks.fields, blocks.rows)
		return buf, nil
	}}
}

// extend appends rows to one of the table's tensors, which it creates for a new table. It returns the first's number.
func (j *job) extend(name string, dtype tensor.DType, row tensor.Shape, by tensor.By, rows io.Reader) (int64, error) {
	name = tensorPrefix(j.im.graphName, j.Name) + name
	s := tensor.Stream{DType: dtype, Shape: slices.Concat(tensor.Shape{tensor.UnknownRows}, row), Reader: rows}
	if j.old == nil {
		return 0, tensor.Create(j.ctx, j.im.tx, name, s, tensor.Options{Overwrite: j.opts.Overwrite, By: by})
	}
	return tensor.Append(j.ctx, j.im.tx, name, s)
}

// extendValues appends the cells of some rows, if they vary in length. It returns where they start.
func (j *job) extendValues(g *group, keep func(row int64) bool) (int64, error) {
	if g.values == 0 {
		return 0, nil
	}
	return j.extend(g.valuesName(), g.values, nil, "", j.stream(g, keep, g.appendValues))
}

// writeFeatures stores the new rows and the new categories.
func (j *job) writeFeatures() error {
	by := tensor.ByNode
	if j.Edges {
		by = tensor.ByEdge
	}
	for _, g := range j.groups() {
		next, err := j.extendValues(g, j.isNew)
		if err == nil {
			_, err = j.extend(g.name, g.dtype, g.row, by, j.stream(g, j.isNew, func(dst []byte, fields []cells, rows []int) []byte {
				return g.encode(dst, fields, rows, &next)
			}))
		}
		if err != nil {
			return err
		}
	}
	var records cells
	rest := j.newCategories
	_, err := j.extend(categoriesTensor, tensor.Uint8, nil, "", &pieceReader{next: func() ([]byte, error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		err := j.get(&records, rest[0])
		rest = rest[1:]
		return records.data, err
	}})
	return err
}

// writeUpdates overwrites the rows that have changed, and notes each with the number of this import.
func (j *job) writeUpdates() error {
	var stored []int64
	var buf []byte
	for _, g := range j.groups() {
		if j.updated.count == 0 {
			break
		}
		next, err := j.extendValues(g, j.updated.has)
		if err != nil {
			return err
		}
		err = j.eachBlock(g.fields(), j.updated.has, func(b int, fields []cells, rows []int) (err error) {
			if stored, err = j.storedRowsOf(stored[:0], b, rows); err != nil {
				return err
			}
			buf = g.encode(buf, fields, rows, &next)
			values := tensor.Array{DType: g.dtype, Shape: slices.Concat(tensor.Shape{int64(len(rows))}, g.row), Data: buf}
			return tensor.SetRows(j.ctx, j.im.tx, tensorPrefix(j.im.graphName, j.Name)+g.name, stored, values)
		})
		if err != nil {
			return err
		}
	}
	for i, moved := range j.moved {
		if moved.removed[0] == nil {
			continue
		}
		opts := graph.DeleteOptions{Type: j.Relation(i), IDs: graph.NodeIDs, IgnoreMissing: true, TempDir: j.dir}
		if _, err := graph.DeleteEdges(j.ctx, j.im.tx, j.im.graphName, graph.FromSlices(moved.removed[0], moved.removed[1]), opts); err != nil {
			return err
		}
	}
	blocks := j.blockReader(nil, j.updated.has)
	_, err := j.extend(updatesTensor, tensor.Uint32, tensor.Shape{2}, "", &pieceReader{next: func() (_ []byte, err error) {
		if more, _ := blocks.next(); j.updated.count == 0 || !more { // it reads no field, so it cannot fail
			return nil, io.EOF
		}
		stored, err = j.storedRowsOf(stored[:0], blocks.block, blocks.rows)
		buf = buf[:0]
		for _, row := range stored {
			buf = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(buf, uint32(row)), uint32(len(j.im.receipts)))
		}
		return buf, err
	}})
	return err
}

func (im *importer) writeCatalog(jobs []*job) error {
	g, err := graph.Open(im.tx, im.graphName)
	if err != nil {
		return err
	}
	own := receipt{Tables: map[string]tableReceipt{}}
	for _, j := range jobs {
		j.Rows += j.added()
		t := tableReceipt{Rows: j.Rows, Latest: j.latest}
		for i := range j.References {
			r, err := g.Relation(j.Relation(i))
			if err != nil {
				return err
			}
			t.EdgeIDs = append(t.EdgeIDs, r.IDs)
		}
		own.Tables[j.Name] = t
	}
	var dict *mutlog.Dict
	if im.before == nil {
		dict, err = mutlog.CreateDict(im.ctx, im.tx, catalogName(im.graphName), nil)
	} else {
		dict = im.before.dict
	}
	if err == nil {
		err = setItem(dict, "schema", im.next)
	}
	for i, r := range im.receipts {
		if err == nil && r.unstamped && r.Version != 0 {
			err = setItem(dict, receiptKey(i), r)
		}
	}
	if err != nil {
		return err
	}
	return setItem(dict, receiptKey(len(im.receipts)), own)
}
