package tensor

import (
	"cmp"
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// patchShare limits the patches: at most one row in patchShare may lie in patches.
const patchShare = 8

// SetRows overwrites some rows with as many rows of values, which it holds in memory. A
// negative row counts from the end, and of a row given twice the last counts.
func SetRows(ctx context.Context, tx *store.Tx, name string, rows []int64, values Source) error {
	e, err := editOld(ctx, tx, name, Options{})
	if err == nil {
		rows, err = e.old.resolve(rows)
	}
	if err != nil {
		return err
	}
	a, err := ReadAll(values)
	if err == nil {
		err = e.old.checkRows(a.DType, a.Shape)
	}
	if err == nil && a.Shape[0] != int64(len(rows)) {
		err = invalid("the number of rows to set is %d, but the data has the shape %v", len(rows), a.Shape)
	}
	if err == nil {
		err = e.setRows(rows, a.Data, true)
	}
	if err != nil {
		return err
	}
	return e.commit()
}

// setRows writes a patch while few rows are patched. Otherwise, if mayRewrite is set, it rewrites the chunks that
// the patches touch. That can cost the whole tensor, but happens only once for each eighth of it that is set.
func (e *edit) setRows(rows []int64, data []byte, mayRewrite bool) error {
	t := e.old
	if t.stored.Numbering != "" && len(rows) > 0 {
		return invalid("%s holds IDs, which cannot be overwritten; change the codes and deduplicate them again", t)
	}
	if len(data) == 0 {
		return nil
	}
	p := sortedPatch(rows, data, t.stride)
	return t.readErr(func() error {
		if mayRewrite && (t.overlay.rows+p.rows.Len())*patchShare > t.Len() {
			e.rewrite(&overlay{patches: append(slices.Clone(t.overlay.patches), p)})
		} else {
			e.addPatch(p)
		}
		return e.err
	})
}

func sortedPatch(rows []int64, data []byte, stride int64) patch {
	ascending := true
	for i := 1; ascending && i < len(rows); i++ {
		ascending = rows[i-1] < rows[i]
	}
	if !ascending {
		type placed struct{ row, at int64 }
		order := make([]placed, len(rows))
		for i, row := range rows {
			order[i] = placed{row, int64(i)}
		}
		slices.SortFunc(order, func(a, b placed) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(b.at, a.at)) })
		order = slices.CompactFunc(order, func(a, b placed) bool { return a.row == b.row })
		given := data
		rows = make([]int64, 0, len(order))
		data = make([]byte, 0, int64(len(order))*stride)
		for _, p := range order {
			rows = append(rows, p.row)
			data = append(data, given[p.at*stride:][:stride]...)
		}
	}
	n := int64(len(rows))
	return patch{rows: mapped.RowsOf(mapped.Bytes(rows), n, 8), data: mapped.RowsOf(data, n, stride)}
}

// rewrite writes new chunks in place of those that the patches in all touch, and drops the patches.
func (e *edit) rewrite(all *overlay) {
	t, off := e.old, int64(0)
	var buf []byte
	e.next.data = slices.Clone(t.stored.data)
	e.next.patches = nil
	for i, c := range t.stored.data {
		if e.err == nil && all.touches(off, c.Size(), t.stride) {
			buf = slices.Grow(buf[:0], int(c.Size()))[:c.Size()]
			t.data.ReadAt(buf, off)
			all.readAt(buf, off, t.stride)
			e.next.data[i] = e.put(buf)
		}
		off += c.Size()
	}
}

// addPatch writes p, merged with the newest patches if those are small or many.
func (e *edit) addPatch(p patch) {
	t := e.old
	old := t.overlay.patches
	keep := keepBefore(len(old), func(i int) int64 { return old[i].rows.Len() }, p.rows.Len())
	merged := append(slices.Clone(old[keep:]), p)
	rows := e.newRun(8)
	data := e.newRun(t.stride)
	buf := make([]byte, t.stride)
	for next := make([]int64, len(merged)); e.err == nil; {
		newest, least := -1, t.Len()
		for i, p := range merged {
			if next[i] < p.rows.Len() && p.row(next[i]) <= least {
				if newest >= 0 && p.row(next[i]) == least {
					next[newest]++
				}
				newest, least = i, p.row(next[i])
			}
		}
		if newest < 0 {
			break
		}
		merged[newest].data.Read(buf, next[newest])
		next[newest]++
		rows.add(uint64(least), 8)
		_, _ = data.Write(buf) // the edit keeps the error
	}
	e.next.patches = append(slices.Clone(t.stored.patches[:2*keep]), rows.finish(), data.finish())
}
