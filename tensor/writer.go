package tensor

import (
	"encoding/binary"
	"io"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// A runWriter appends bytes to a run. It cuts the run at multiples of the cell size, so that equal content gives
// equal chunks. A full cell is one chunk. The last cell may be several.
type runWriter struct {
	edit   *edit
	unit   int64 // the size of the first cells
	chunks run
	size   int64 // of chunks
	buf    []byte

	readOld func(dst []byte, off int64) // reads the run that it started with
	// replaced is the tensor being replaced, or nil. Its chunks are reused where they hold the same bytes.
	replaced *Tensor
}

// extend returns a writer that appends to a run of the edit's old tensor.
func (e *edit) extend(r run, readOld func(dst []byte, off int64), stride int64) *runWriter {
	return &runWriter{edit: e, unit: mapped.ChunkBytes(stride, e.cellBytes), chunks: slices.Clone(r), size: chunking.Size(r), readOld: readOld}
}

func (e *edit) newRun(stride int64) *runWriter { return e.extend(nil, nil, stride) }

// The first cells of a run are small, so that a change to a small tensor rewrites little. The later ones are larger,
// because a cold read of any row must also read the first page of its chunk.
const (
	smallCells   = 64
	unitsPerCell = 4 // of the later cells
)

// cell returns the size of the cell that the next chunk lies in.
func (w *runWriter) cell() int64 {
	if w.size < smallCells*w.unit {
		return w.unit
	}
	return unitsPerCell * w.unit
}

// reserve returns the free part of the buffer. That has at least n bytes, unless the cell ends sooner.
func (w *runWriter) reserve(n int64) []byte {
	room := w.cell() - w.size%w.cell()
	if w.buf == nil {
		w.buf, w.edit.spare = w.edit.spare[:0], nil
	}
	if used := int64(len(w.buf)); int64(cap(w.buf)) < min(used+n, room) {
		w.buf = append(make([]byte, 0, min(max(used+n, 8*used, 512), w.cell())), w.buf...)
	}
	return w.buf[len(w.buf):min(int64(cap(w.buf)), room)]
}

// advance records that n bytes of the reserved space were written.
func (w *runWriter) advance(n int) {
	w.buf = w.buf[:len(w.buf)+n]
	if (w.size+int64(len(w.buf)))%w.cell() == 0 {
		w.flush()
	}
}

// Write returns the edit's first error.
func (w *runWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.edit.err == nil; {
		n := copy(w.reserve(int64(len(rest))), rest)
		w.advance(n)
		rest = rest[n:]
	}
	return len(p), w.edit.err
}

// add writes the low bytes of a number.
func (w *runWriter) add(n uint64, width int) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], n)
	_, _ = w.Write(word[:width]) // the edit keeps the error
}

// ReadFrom reads straight into the buffer, which saves a copy. It takes the limit of an *io.LimitedReader as a hint
// of the size.
func (w *runWriter) ReadFrom(r io.Reader) (total int64, err error) {
	for err == nil && w.edit.err == nil {
		want := int64(1)
		if limited, ok := r.(*io.LimitedReader); ok && limited.N < maxBytes/2 {
			want = max(limited.N, 1)
		}
		var n int
		n, err = fill(r, w.reserve(want))
		w.advance(n)
		total += int64(n)
	}
	if err == nil || isEOF(err) {
		err = w.edit.err
	}
	return total, err
}

func (w *runWriter) flush() {
	data, e := w.buf, w.edit
	w.buf = w.buf[:0]
	if len(data) == 0 || e.err != nil {
		return
	}
	// Find the chunks that this cell already has, which come from the old run. They are all merged with the new
	// bytes if the cell is now full, and otherwise only the small ones are.
	first := len(w.chunks)
	for held := w.size % w.cell(); first > 0 && w.chunks[first-1].Size() <= held; first-- {
		held -= w.chunks[first-1].Size()
	}
	end := w.size + int64(len(data))
	if end%w.cell() != 0 {
		first += keepBefore(len(w.chunks)-first, func(i int) int64 { return w.chunks[first+i].Size() }, int64(len(data)))
	}
	if merged := chunking.Size(w.chunks[first:]); merged > 0 {
		data = append(make([]byte, merged, merged+int64(len(data))), data...)
		e.err = e.old.read(func() { w.readOld(data[:merged], w.size-merged) })
	}
	w.chunks = w.chunks[:first]
	if w.canReuse(data) {
		w.chunks = append(w.chunks, w.replaced.stored.data[first])
	} else {
		w.chunks = append(w.chunks, e.put(data))
	}
	w.size = end
}

// canReuse reports whether the replaced tensor's next chunk holds data. A damaged chunk does not.
func (w *runWriter) canReuse(data []byte) (same bool) {
	i := len(w.chunks)
	if w.replaced == nil || i >= len(w.replaced.stored.data) || w.replaced.stored.data[i].Size() != int64(len(data)) {
		return false
	}
	err := w.replaced.read(func() { same = w.replaced.data.Equal(data, chunking.Size(w.replaced.stored.data[:i])) })
	return same && err == nil
}

func (w *runWriter) finish() run {
	w.flush()
	if cap(w.buf) > cap(w.edit.spare) {
		w.edit.spare = w.buf
	}
	return w.chunks
}

// keepBefore returns how many of n items stay as they are when an item of the given size is added. The others are
// merged into the new item.
//
// Sizes are classed by powers of four, and a list has at most three items of a class. So it stays short, and an
// item is rewritten once for each class.
func keepBefore(n int, size func(int) int64, added int64) int {
	class := func(size int64) int { return (bits.Len64(uint64(size)) + 1) / 2 }
	for {
		take := 0
		if n > 0 && class(size(n-1)) < class(added) {
			take = 1
		} else if n > 2 && class(size(n-3)) == class(added) {
			take = 3
		}
		if take == 0 {
			return n
		}
		for range take {
			n, added = n-1, added+size(n-1)
		}
	}
}

// keepOfIndex is keepBefore for the runs of an index.
func keepOfIndex(index []*mapped.Rows, added int64) int {
	return keepBefore(len(index), func(i int) int64 { return index[i].Len() }, added)
}
