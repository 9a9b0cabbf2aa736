package tensor

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Numbering reports whether the tensor holds IDs that Dedup made, and in which numbering.
func (t *Tensor) Numbering() (n Numbering, isIDs bool) {
	i := slices.Index(numberings[:], t.stored.Numbering)
	return Numbering(max(i, 0)), i >= 0
}

// Lookup finds the rows of a tensor of IDs that start with a prefix, which may be empty or a whole ID. It returns
// them in order of ID, at most limit of them unless that is zero. It also returns how many match in all.
func (t *Tensor) Lookup(ctx context.Context, prefix []int64, limit int) (rows []int64, total int64, err error) {
	if err := t.needIDs(); err != nil {
		return nil, 0, err
	}
	switch {
	case int64(len(prefix)) > t.shape[1]:
		return nil, 0, invalid("the prefix has %d values, but the IDs of %s have %d", len(prefix), t, t.shape[1])
	case limit < 0:
		return nil, 0, invalid("the limit is %d; it must be positive", limit)
	}
	words := make([]uint64, len(prefix))
	for i, code := range prefix {
		words[i] = uint64(code)
		if code < 0 && !t.dtype.IsSigned() {
			return []int64{}, 0, nil
		}
	}
	err = t.readErr(func() error {
		var cursors []*idCursor
		for _, index := range t.idIndex {
			c := t.matches(t.codeReader(), index, words)
			cursors, total = append(cursors, c), total+c.end-c.at
		}
		rows = make([]int64, min(total, cmp.Or(int64(limit), total)))
		for i := range rows {
			rows[i] = nextID(cursors, t.dtype.signFlip())
			if i%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	return rows, total, nil
}

// An idCursor walks some entries of one run of the index.
type idCursor struct {
	index   *mapped.Rows
	at, end int64
	id      func(row int64) []uint64
	head    []uint64 // the ID at the cursor; nil until it is needed
}

func (c *idCursor) row() int64 { return int64(c.index.Uint(c.at)) }

// matches returns a cursor over the entries that start with a prefix.
func (t *Tensor) matches(r *codeReader, index *mapped.Rows, prefix []uint64) *idCursor {
	bound := func(least int) int64 {
		return int64(sort.Search(int(index.Len()), func(i int) bool {
			return compareCodes(r.row(int64(index.Uint(int64(i)))), prefix, t.dtype.signFlip()) >= least
		}))
	}
	return &idCursor{index: index, at: bound(0), end: bound(1), id: r.row}
}

// nextID advances the cursor that has the least ID, and returns that row. At least one cursor must have entries
// left.
func nextID(cursors []*idCursor, flip uint64) int64 {
	head := func(c *idCursor) []uint64 {
		if c.head == nil {
			c.head = c.id(c.row())
		}
		return c.head
	}
	var least *idCursor
	for _, c := range cursors {
		if c.at < c.end && (least == nil || compareCodes(head(c), head(least), flip) < 0) {
			least = c
		}
	}
	row := least.row()
	least.at, least.head = least.at+1, nil
	return row
}

// addCodes adds IDs in the Arrival numbering. It holds the new ones in memory.
func (e *edit) addCodes(d DType, fill func(io.Writer) (int64, error)) error {
	t, given := e.old, new(bytes.Buffer)
	n, err := fill(given)
	switch {
	case err != nil || n == 0:
		return err
	case t.Len()+n > maxIDRows:
		return invalid("%s would have more than the limit of %d IDs", t, int64(maxIDRows))
	}
	width := int(t.shape[1] - 1)
	a, err := Array{DType: d, Shape: Shape{n, int64(width)}, Data: given.Bytes()}.Cast(t.dtype)
	if err != nil {
		return invalid("the codes for %s: %v; deduplicate all of them again", t, err)
	}
	codes := t.dtype.widen(nil, a.Data)
	ids, sorted := withColumn(nil, codes, width), make([]uint32, 0, n)
	return t.readErr(func() error {
		var suffix, largest uint64
		r := t.codeReader()
		visitSorted(codes, width, t.dtype.signFlip(), func(i int, same bool) {
			suffix++
			if !same {
				suffix = 0
				for _, index := range t.idIndex {
					c := t.matches(r, index, codes[i*width:][:width])
					suffix += uint64(c.end - c.at)
				}
			}
			ids[(i+1)*(width+1)-1] = suffix
			largest = max(largest, suffix)
			sorted = append(sorted, uint32(t.Len()+int64(i)))
		})
		if largest > t.dtype.largest() {
			return invalid("%d rows of %s would have the same codes, which %v cannot number; deduplicate all of them again", largest+1, t, t.dtype)
		}
		w := e.dataWriter()
		_, _ = w.Write(t.dtype.appendNarrowed(nil, ids)) // the edit keeps the error
		e.next.data = w.finish()
		e.addToIndex(&idCursor{index: mapped.RowsOf(mapped.Bytes(sorted), n, idEntryBytes), end: n, id: func(row int64) []uint64 {
			return ids[int(row-t.Len())*(width+1):][:width+1]
		}})
		return cmp.Or(e.err, e.grow(n))
	})
}

// addToIndex writes a new run of the index. It merges the newest runs into it if they are small or many.
func (e *edit) addToIndex(added *idCursor) {
	t := e.old
	keep := keepOfIndex(t.idIndex, added.end)
	cursors := []*idCursor{added}
	total := added.end
	for _, index := range t.idIndex[keep:] {
		cursors = append(cursors, t.matches(t.codeReader(), index, nil))
		total += index.Len()
	}
	w := e.newRun(idEntryBytes)
	for ; total > 0 && e.err == nil; total-- {
		w.add(uint64(nextID(cursors, t.dtype.signFlip())), idEntryBytes)
	}
	e.next.idIndex = append(slices.Clone(t.stored.idIndex[:keep]), w.finish())
}
