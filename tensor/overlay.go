package tensor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// An overlay is the rows of a tensor that were overwritten since its data was last written. Their bytes are appended
// to a log, where they stay. Only the small maps from rows to slots are merged.
type overlay struct {
	length, stride int64 // of the tensor
	log            *mapped.Rows
	stored         []*slotMap // oldest first

	// Format 1 has no maps, but the row numbers of each patch. The first read builds maps from those.
	patches []*mapped.Rows
	built   atomic.Pointer[[]*slotMap]

	searched atomic.Int64 // rows that were looked for without a summary
	summary  atomic.Pointer[summary]
}

func (o *overlay) empty() bool { return o.log.Size() == 0 }

// maps returns the maps, oldest first.
func (o *overlay) maps() []*slotMap {
	if len(o.patches) == 0 {
		return o.stored
	}
	if built := o.built.Load(); built != nil {
		return *built
	}
	var maps []*slotMap
	var first int64
	for _, rows := range o.patches {
		maps = append(maps, slotMapOf(rows, first, o.length, o.stride))
		first += rows.Len()
	}
	o.built.Store(&maps)
	return maps
}

// touches reports whether any of size bytes from off is overwritten.
func (o *overlay) touches(off, size int64) bool {
	for _, m := range o.maps() {
		for range newestSlots([]*slotMap{m}, off/o.stride, (off+size-1)/o.stride+1) {
			return true
		}
	}
	return false
}

// An overlayScratch is the memory of one read.
type overlayScratch struct {
	lookup
	index, rows []int64
	data        []byte
}

var overlayScratches = sync.Pool{New: func() any { return new(overlayScratch) }}

// readAt applies the overlay to dst, which has the tensor's bytes from off.
func (o *overlay) readAt(dst []byte, off int64) {
	if len(dst) == 0 || o.empty() {
		return
	}
	s := overlayScratches.Get().(*overlayScratch)
	defer overlayScratches.Put(s)
	s.index, s.rows = s.index[:0], s.rows[:0]
	stride, end := o.stride, off+int64(len(dst))
	flush := func() {
		size := len(s.rows) * int(stride)
		s.data = slices.Grow(s.data[:0], size)[:size]
		o.log.Gather(s.data, s.index)
		for i, row := range s.rows {
			copy(dst[row*stride-off:], s.data[int64(i)*stride:int64(i+1)*stride])
		}
		s.index, s.rows = s.index[:0], s.rows[:0]
	}
	const batchBytes = 512 << 10
	for row, slot := range newestSlots(o.maps(), off/stride, (end-1)/stride+1) {
		if from, to := max(row*stride, off), min((row+1)*stride, end); to-from < stride || stride > batchBytes {
			o.log.ReadAt(dst[from-off:to-off], (slot-row)*stride+from)
			continue
		}
		s.index, s.rows = append(s.index, slot), append(s.rows, row)
		if int64(len(s.rows))*max(stride, 16) >= batchBytes {
			flush()
		}
	}
	flush()
}

// gather copies some rows to dst. It first finds where each lies, in data or in the log, and so copies it only once.
func (o *overlay) gather(ctx context.Context, dst []byte, rows []int64, data *mapped.Rows) {
	s := overlayScratches.Get().(*overlayScratch)
	defer overlayScratches.Put(s)
	quick := o.summaryFor(int64(len(rows)))
	var err error
	if s.index, err = memory.Grow(s.index[:0], len(rows)); err != nil {
		mapped.Fail(err)
	}
	s.index = append(s.index, rows...)
	for some := range slices.Chunk(s.index, lookupRows) {
		s.places = quick.sift(some, &s.placeBuf)
		for _, m := range slices.Backward(quick.maps) {
			m.find(some, &s.lookup)
		}
	}
	mapped.GatherEither(ctx, dst, s.index, data, o.log)
}
