package tensor

import (
	"cmp"
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// SetRows overwrites some rows with as many rows of values, which it holds in memory. A
// negative row counts from the end, and of a row given twice the last counts.
//
// A call writes about twice the size of its rows, counting an occasional rewrite of the tensor. Until that rewrite
// the tensor may take 2.4 times its size.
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
		err = e.setRows(rows, a.Data)
	}
	if err != nil {
		return err
	}
	return e.commit()
}

// setRows adds rows to the overlay, or else rewrites the chunks of data that are out of date and drops the overlay.
func (e *edit) setRows(rows []int64, data []byte) error {
	t := e.old
	if t.stored.Numbering != "" && len(rows) > 0 {
		return invalid("%s holds IDs, which cannot be overwritten; change the codes and deduplicate them again", t)
	}
	if len(data) == 0 {
		return nil
	}
	rows, data = sortRows(rows, data, t.stride)
	n := int64(len(rows))
	return t.readErr(func() error {
		added := slotMapOf(mapped.RowsOf(mapped.Bytes(rows), n, 8), 0, t.Len(), t.stride)
		change := &overlay{length: t.Len(), stride: t.stride, log: mapped.RowsOf(data, n, t.stride), stored: []*slotMap{added}}
		stored := t.overlay.stored
		keep := keepBefore(len(stored), func(i int) int64 { return stored[i].Slots }, n)
		if e.shouldRewrite(change, keep == 0) {
			e.rewrite(change)
			return e.err
		}
		e.next.patches = nil
		e.appendToLog(data)
		added.first = t.overlay.log.Len()
		e.mergeMaps(keep, added)
		return e.err
	})
}

// sortRows puts rows and their data in ascending order, and keeps only the last of a row that is given twice.
func sortRows(rows []int64, data []byte, stride int64) ([]int64, []byte) {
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
	return rows, data
}

// shouldRewrite reports whether the rows that were set have paid for rewriting the chunks that they touch. A rewrite
// may add three quarters to what they cost, so the log grows to at most four thirds of the data.
//
// Finding those chunks takes a search for each. That is done only if search is set, and otherwise they all count.
func (e *edit) shouldRewrite(change *overlay, search bool) bool {
	t := e.old
	slots := t.overlay.log.Len() + change.log.Len()
	// The cost of a narrow row is mostly that of its entries in the maps. A rewrite also saves logging the change.
	budget := slots*max(t.stride, 32)*3/4 + change.log.Size()
	if budget >= t.Bytes() || slots > maxSlots {
		return true
	}
	if !search {
		return false
	}
	var off int64
	for _, c := range t.stored.data {
		if change.touches(off, c.Size()) || t.overlay.touches(off, c.Size()) {
			budget -= c.Size()
		}
		if budget < 0 {
			return false
		}
		off += c.Size()
	}
	return true
}

// rewrite writes new chunks in place of those that the overlay or the change touches, and drops the overlay.
func (e *edit) rewrite(change *overlay) {
	t := e.old
	e.readData = func(dst []byte, off int64) {
		t.readAt(dst, off)
		change.readAt(dst, off)
	}
	e.next.data = slices.Clone(t.stored.data)
	e.next.patches, e.next.log, e.next.slotMaps, e.next.slotSpecs = nil, nil, nil, nil
	var buf []byte
	var off int64
	for i, c := range t.stored.data {
		if e.err == nil && (change.touches(off, c.Size()) || t.overlay.touches(off, c.Size())) {
			buf = slices.Grow(buf[:0], int(c.Size()))[:c.Size()]
			e.readData(buf, off)
			e.next.data[i] = e.put(buf)
		}
		off += c.Size()
	}
}

// appendToLog appends rows to the overlay's log. A runWriter would write most of them again when their cell fills, so
// this cuts the log at pages and not at cells. Only the small chunks at the end are ever written again.
func (e *edit) appendToLog(data []byte) {
	t := e.old
	page := mapped.ChunkBytes(t.stride, 1)
	cell := mapped.ChunkBytes(t.stride, e.cellBytes)
	small := mapped.ChunkBytes(t.stride, e.cellBytes/4)
	old, size := t.stored.wholeLog(), t.overlay.log.Size()
	end := size + int64(len(data))

	// The small chunks are all merged with the new rows if that makes a large one, and otherwise by size.
	keep := len(old)
	for keep > 0 && old[keep-1].Size() < small {
		keep--
	}
	lastCut := end - end%page
	if loose := old[keep:]; chunking.Size(loose)+int64(len(data)) < small {
		keep += keepBefore(len(loose), func(i int) int64 { return loose[i].Size() }, int64(len(data)))
		lastCut = end
	}

	e.next.log = slices.Clone(old[:keep])
	for from := size - chunking.Size(old[keep:]); from < end && e.err == nil; {
		to := from - from%page + cell
		if from >= lastCut {
			to = end
		} else if to+small > lastCut {
			to = lastCut
		}
		piece := data[max(from-size, 0):max(to-size, 0)]
		if logged := min(size, to) - from; logged > 0 {
			piece = append(make([]byte, logged, to-from), piece...)
			t.overlay.log.ReadAt(piece[:logged], from)
		}
		e.next.log = append(e.next.log, e.put(piece))
		from = to
	}
}

// mergeMaps keeps the first maps of the overlay, and writes one for the others and the added one.
func (e *edit) mergeMaps(keep int, added *slotMap) {
	t := e.old
	merged := append(slices.Clone(t.overlay.maps()[keep:]), added)
	first := merged[0].first
	spec := specFor(added.first+added.Slots-first, t.Len(), t.stride)
	directory := e.newRun(wordBytes)
	entries := e.newRun(int64(spec.entryBytes()))
	spec.encode(newestSlots(merged, 0, t.Len()), first, spec.words(t.Len()), directory.add, entries.add)
	e.next.slotMaps = append(slices.Clone(t.stored.slotMaps[:2*keep]), directory.finish(), entries.finish())
	e.next.slotSpecs = append(slices.Clone(t.stored.slotSpecs[:keep]), spec)
}
