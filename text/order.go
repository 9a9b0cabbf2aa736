package text

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"
)

// Documents and windows are only ever added to their streams. An edit retires a stored document, and may put a later
// one in its place. The documents that count are thus some pieces of the stored ones, in an order of their own.

// An order maps the numbers of documents and windows to those of the stored ones. A nil one maps each to itself.
type order struct {
	pieces             []piece
	documents, windows int64

	once     sync.Once
	byStored []piece
}

// A piece is some consecutive stored documents, with the first numbers that they and their windows have.
type piece struct {
	count                        int64
	document, window             int64
	storedDocument, storedWindow int64
}

// storedDocument returns the stored number of a document, and what to add to those of its stored windows.
func (o *order) storedDocument(i int64) (stored, windowShift int64) {
	if o == nil {
		return i, 0
	}
	p := o.pieces[sort.Search(len(o.pieces), func(k int) bool { return o.pieces[k].document > i })-1]
	return p.storedDocument + i - p.document, p.window - p.storedWindow
}

// storedWindow returns the stored number of a window, and what to add to that of its stored document.
func (o *order) storedWindow(i int64) (stored, documentShift int64) {
	if o == nil {
		return i, 0
	}
	p := o.pieces[sort.Search(len(o.pieces), func(k int) bool { return o.pieces[k].window > i })-1]
	return p.storedWindow + i - p.window, p.document - p.storedDocument
}

// numberOf returns the number of a stored document, unless it does not count.
func (o *order) numberOf(stored int64) (i int64, counts bool) {
	if o == nil {
		return stored, true
	}
	o.once.Do(func() {
		o.byStored = slices.SortedFunc(slices.Values(o.pieces), func(a, b piece) int { return cmp.Compare(a.storedDocument, b.storedDocument) })
	})
	k := sort.Search(len(o.byStored), func(k int) bool { return o.byStored[k].storedDocument > stored }) - 1
	if k < 0 || stored-o.byStored[k].storedDocument >= o.byStored[k].count {
		return 0, false
	}
	return o.byStored[k].document + stored - o.byStored[k].storedDocument, true
}

// extend adds the stored documents from first up to end to an order. It reads the file.
func (d *Dataset) extend(o *order, first, end int64) {
	if first == end {
		return
	}
	_, _, from, _ := d.entry(documentData, documentIndex, first)
	_, to := d.pair(documentIndex, end-1)
	if from < 0 || to-from < end-first || to > d.entries(windowIndex) {
		malformed()
	}
	if last := len(o.pieces) - 1; last >= 0 && o.pieces[last].storedDocument+o.pieces[last].count == first {
		o.pieces[last].count += end - first
	} else {
		o.pieces = append(o.pieces, piece{end - first, o.documents, o.windows, first, from})
	}
	o.documents += end - first
	o.windows += to - from
}

// nothing stands in an edit for the replacement of a document that is deleted.
const nothing = -1

// applyEdits finds the order of the documents, and checks it against the counts. It reads the file.
func (d *Dataset) applyEdits() error {
	documents, windows := d.entries(documentIndex), d.entries(windowIndex)
	if d.entries(editList) > 0 {
		// A replacement is read at the place of the first document that it descends from, and not at its own.
		occupants, places := map[int64]int64{}, map[int64]int64{}
		for k := range d.entries(editList) {
			place, replacement := d.pair(editList, k)
			if place < 0 || place >= documents || replacement >= documents || replacement != nothing && replacement <= place {
				malformed()
			}
			if first, ok := places[place]; ok {
				place = first
			}
			occupants[place] = replacement
			if replacement != nothing {
				occupants[replacement], places[replacement] = nothing, place
			}
		}

		d.order = new(order)
		var next int64
		for _, place := range slices.Sorted(maps.Keys(occupants)) {
			d.extend(d.order, next, place)
			if stored := occupants[place]; stored != nothing {
				d.extend(d.order, stored, stored+1)
			}
			next = place + 1
		}
		d.extend(d.order, next, documents)
		documents, windows = d.order.documents, d.order.windows
	}
	if documents != d.counts.Documents || windows != d.counts.Windows {
		malformed()
	}
	return nil
}
