package tables

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/tensor"
)

// A stored reads the cells of one table.
type stored struct {
	*Table
	tables     *Tables
	nodes      *graph.Graph // has a node for each row
	layout     []*group
	tensors    map[string]*tensor.Tensor
	categories []byte // the content of that tensor, once it has been read
	gathered   tensor.Array
}

// open checks that a table's tensors fit it.
func (ts *Tables) open(name string) (*stored, error) {
	t, err := ts.Table(name)
	if err != nil {
		return nil, err
	}
	s := &stored{Table: t, tables: ts, nodes: ts.rowsOf(t), layout: t.groups(), tensors: map[string]*tensor.Tensor{}}
	for _, g := range s.layout {
		rows, err := s.tensor(g.name)
		if err != nil {
			return nil, err
		}
		if rows.DType() != g.dtype || !slices.Equal(rows.Shape(), slices.Concat(tensor.Shape{t.Rows}, g.row)) {
			return nil, s.misfit(g.name)
		}
		if g.values == 0 {
			continue
		}
		values, err := s.tensor(g.valuesName())
		if err != nil {
			return nil, err
		}
		if values.DType() != g.values || len(values.Shape()) != 1 {
			return nil, s.misfit(g.valuesName())
		}
	}
	return s, nil
}

func (s *stored) tensor(name string) (t *tensor.Tensor, err error) {
	if t = s.tensors[name]; t == nil {
		t, err = tensor.Open(s.tables.from, tensorPrefix(s.tables.name, s.Name)+name)
		s.tensors[name] = t
	}
	return t, err
}

func (s *stored) misfit(name string) error {
	return invalid("the tensor %q no longer fits the table %q, since it was changed without it; roll that change back",
		tensorPrefix(s.tables.name, s.Name)+name, s.Name)
}

// rowsAtOnce is how many rows make a block of a moderate size, leaving aside the cells that vary in length.
func (s *stored) rowsAtOnce() int {
	size := 1
	for _, g := range s.layout {
		size += g.stride
		if g.values != 0 {
			size += 256 * len(g.slots)
		}
	}
	return max(1, min(blockRows, blockBytes/size))
}

// read fills the fields with the cells of some rows. If wanted is not nil, it reads only the fields that it accepts.
func (s *stored) read(ctx context.Context, fields []cells, rows []int64, wanted func(field int) bool) error {
	isWanted := func(one slot) bool { return !one.rounded && (wanted == nil || wanted(one.field)) }
	for _, g := range s.layout {
		if !slices.ContainsFunc(g.slots, isWanted) {
			continue
		}
		if err := s.tensors[g.name].Gather(ctx, &s.gathered, rows); err != nil {
			return err
		}
		for _, one := range g.slots {
			if !isWanted(one) {
				continue
			}
			c := &fields[one.field]
			if g.values == 0 {
				c.takeSlot(s.gathered.Data, g.stride, one)
			} else if err := s.readValues(c, g, one); err != nil {
				return err
			}
		}
	}
	if f := s.timeField(); s.Time != "" && (wanted == nil || wanted(f)) {
		times, err := s.nodes.NodeTimes(s.Name, rows)
		fields[f] = cells{cellKind: cellKind{width: 8}, n: len(times), data: mapped.Bytes(times)}
		return err
	}
	return nil
}

// takeSlot fills c with one slot of some rows of a group.
func (c *cells) takeSlot(rows []byte, stride int, s slot) {
	c.reset(cellKind{width: s.width})
	c.n = len(rows) / stride
	c.data = resize(c.data, c.n*s.width)
	for i, data := 0, c.data; i < c.n; i++ {
		switch cell := rows[i*stride+s.offset:]; s.width {
		case 4:
			*(*[4]byte)(data[4*i:]) = [4]byte(cell)
		case 8:
			*(*[8]byte)(data[8*i:]) = [8]byte(cell)
		default:
			copy(data[i*s.width:], cell[:s.width])
		}
	}
}

// readValues fills c with the cells that a slot of the gathered rows points to.
func (s *stored) readValues(c *cells, g *group, one slot) (err error) {
	values, size := s.tensors[g.valuesName()], uint64(g.values.Size())
	c.reset(cellKind{})
	for row := range slices.Chunk(s.gathered.Data, g.stride) {
		start, end := binary.LittleEndian.Uint64(row[one.offset:]), binary.LittleEndian.Uint64(row[one.offset+8:])
		if start > end || end > uint64(values.Len()) || uint64(len(c.data))+(end-start)*size >= 1<<32 {
			return s.misfit(g.name)
		}
		at, n := len(c.data), int((end-start)*size)
		if c.data, err = memory.Grow(c.data, n); err != nil {
			return err
		}
		c.data = c.data[:at+n]
		if n > 0 {
			if _, err := values.ReadAt(c.data[at:], int64(start*size)); err != nil {
				return err
			}
		}
		c.end()
	}
	return nil
}

// scan passes the rows from first on to fn, a block at a time. If keep is not nil, it passes only the rows whose time
// that accepts.
func (s *stored) scan(ctx context.Context, first int64, keep func(time int64) bool, wanted func(field int) bool, fn func(fields []cells, rows []int64) error) error {
	fields := make([]cells, s.numFields())
	var rows []int64
	for step := int64(s.rowsAtOnce()); first < s.Rows; first += step {
		rows = rows[:0]
		for row := range min(step, s.Rows-first) {
			rows = append(rows, first+row)
		}
		if keep != nil && s.Time != "" {
			times, err := s.nodes.NodeTimes(s.Name, rows)
			if err != nil {
				return err
			}
			rows = slices.DeleteFunc(rows, func(row int64) bool { return !keep(times[row-first]) })
		}
		err := ctx.Err()
		if err == nil && len(rows) > 0 {
			if err = s.read(ctx, fields, rows, wanted); err == nil {
				err = fn(fields, rows)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
