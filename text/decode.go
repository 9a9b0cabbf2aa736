package text

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// All of this runs within Object.Read.

func malformed() { mapped.Fail(mapped.Inconsistent("a document or window is malformed")) }

// item reads one into buf. It also returns the second number of its entry in the index, and of the one before.
func (d *Dataset) item(buf []byte, data, index int, i int64) (_ []byte, before, own int64) {
	start, end, before, own := d.entry(data, index, i)
	buf = sized(buf, int(end-start))
	d.data[data].ReadAt(buf, start)
	return buf, before, own
}

// entry reads where item i lies, and the second numbers of the index entry before its own and of its own.
func (d *Dataset) entry(data, index int, i int64) (start, end, before, own int64) {
	var entries [2 * entryBytes]byte
	if i > 0 {
		d.data[index].Read(entries[:entryBytes], i-1)
	}
	d.data[index].Read(entries[entryBytes:], i)
	number := func(k int) int64 { return int64(binary.LittleEndian.Uint64(entries[8*k:])) }
	start, end = number(0), number(2)
	if start < 0 || start > end || end > d.data[data].Size() {
		malformed()
	}
	return start, end, number(1), number(3)
}

// fetch asks the disk for the index entries of some items at once, and then for the items.
func (d *Dataset) fetch(data, index int, items []int64) {
	var f mapped.Fetch
	for _, i := range items {
		first := max(i-1, 0)
		f.Add(d.data[index], first*entryBytes, (i+1-first)*entryBytes)
	}
	f.Run()
	for _, i := range items {
		start, end, _, _ := d.entry(data, index, i)
		f.Add(d.data[data], start, end-start)
	}
	f.Run()
}

// sized returns s with length n and any content.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// A decoder reads what appendInts and appendText write.
type decoder struct {
	data []byte
	at   int
}

func (in *decoder) uint() uint64 {
	if b := in.data[in.at]; b < 0x80 {
		in.at++
		return uint64(b)
	}
	return in.long()
}

func (in *decoder) long() uint64 {
	n, size := binary.Uvarint(in.data[in.at:])
	in.at += size
	if size <= 0 || n > 1<<40 {
		malformed()
	}
	return n
}

func (in *decoder) signed() int64 {
	n := in.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// count reads a number of things that each take a byte or more.
func (in *decoder) count() int {
	n := in.uint()
	if n > uint64(len(in.data)-in.at) {
		malformed()
	}
	return int(n)
}

func (in *decoder) text() string {
	n := in.count()
	in.at += n
	return string(in.data[in.at-n : in.at])
}

func (d *Dataset) readDocument(i int64) (doc Document) {
	stored, shift := d.order.storedDocument(i)
	data, first, end := d.item(nil, documentData, documentIndex, stored)
	first, end = first+shift, end+shift
	if first < 0 || first >= end || end > d.Len() {
		malformed()
	}
	in := decoder{data: data}
	doc = Document{ID: in.text(), Text: in.text(), FirstWindow: first, Windows: end - first}
	if doc.ID == "" {
		doc.ID = strconv.FormatInt(stored, 10)
	}
	var r ruler
	spans := in.count()
	if spans > 0 || in.at < len(data) {
		r.reset(doc.Text)
	}
	for range spans {
		s := Span{Start: int(in.uint()), End: int(in.uint()), Class: in.text()}
		s.Text = r.slice(s.Start, s.End)
		doc.Spans = append(doc.Spans, s)
	}
	for point := 0; in.at < len(data); {
		start := point + int(in.uint())
		point = start + int(in.uint())
		doc.Words = append(doc.Words, r.slice(start, point))
	}
	return doc
}

// storedID reads the id of a stored document, which is empty if that is its number.
func (d *Dataset) storedID(stored int64) string {
	start, end, _, _ := d.entry(documentData, documentIndex, stored)
	var head [binary.MaxVarintLen32]byte
	in := decoder{data: head[:min(end-start, int64(len(head)))]}
	d.data[documentData].ReadAt(in.data, start)
	size := int64(in.uint())
	if size > end-start-int64(in.at) {
		malformed()
	}
	id := make([]byte, size)
	d.data[documentData].ReadAt(id, start+int64(in.at))
	return string(id)
}

// idOf reads the id of a stored document.
func (d *Dataset) idOf(stored int64) string {
	if id := d.storedID(stored); id != "" {
		return id
	}
	return strconv.FormatInt(stored, 10)
}

// pair reads an entry of an index.
func (d *Dataset) pair(index int, i int64) (first, second int64) {
	var entry [entryBytes]byte
	d.data[index].Read(entry[:], i)
	return int64(binary.LittleEndian.Uint64(entry[:])), int64(binary.LittleEndian.Uint64(entry[8:]))
}

// entries returns how many an index has.
func (d *Dataset) entries(index int) int64 { return d.data[index].Size() / entryBytes }

// openWindow reads all of a window but its tokens, and returns how many it has.
func (d *Dataset) openWindow(i int64, w *Window) (in decoder, length int) {
	stored, shift := d.order.storedWindow(i)
	w.stored, _, w.Document = d.item(w.stored, windowData, windowIndex, stored)
	w.Document += shift
	in = decoder{data: w.stored}
	w.Chunk, w.first, w.before = int64(in.uint()), int(in.uint()), in.count()
	length, w.after = in.count(), in.count()
	length += w.before + w.after
	if length > int(d.header.MaxLength) || w.Document < 0 || w.Document >= d.counts.Documents {
		malformed()
	}
	return in, length
}

func (d *Dataset) readWindow(i int64, w *Window) {
	in, n := d.openWindow(i, w)
	w.InputIDs, w.Labels, w.WordIDs, w.Offsets = sized(w.InputIDs, n), sized(w.Labels, n), sized(w.WordIDs, n), sized(w.Offsets, n)
	d.readTokens(in, w)
}

// readTokens fills slices of the right length.
func (d *Dataset) readTokens(in decoder, w *Window) {
	var end, word int64
	for k, n := 0, len(w.InputIDs); k < n; k++ {
		w.InputIDs[k] = int64(in.uint())
		if k < w.before || k >= n-w.after {
			w.Labels[k], w.WordIDs[k], w.Offsets[k] = Masked, -1, [2]int64{}
			continue
		}
		start := end + in.signed()
		end = start + in.signed()
		word += in.signed()
		w.Labels[k], w.WordIDs[k], w.Offsets[k] = d.labels.ids[in.uint()], word, [2]int64{start, end}
		if w.Labels[k] == -1 || min(start, end) < 0 {
			malformed()
		}
	}
}
