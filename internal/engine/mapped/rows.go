package mapped

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
)

// Rows is a read-only sequence of records of any size, which are copied whole. It is safe for concurrent use.
//
// Unlike an Array's, its storage may be split into chunks anywhere. The records of a page that is split are only
// slower to read.
type Rows struct{ records }

// NewRows describes length records of stride bytes. Bind gives it its bytes.
func NewRows(length, stride int64) *Rows {
	r := new(Rows)
	r.init(length, stride)
	return r
}

// RowsOf reads records that are in memory.
func RowsOf(data []byte, length, stride int64) *Rows {
	r := NewRows(length, stride)
	r.hold(data)
	return r
}

// ChunkBytes returns a chunk size that splits no page. It is at most limit, unless one page is larger.
func ChunkBytes(stride, limit int64) int64 {
	if stride <= 0 || stride > pageBytes {
		return limit
	}
	page := int64(PageLen(int(stride))) * stride
	return max(1, limit/page) * page
}

// part returns the first of the n bytes from off that lie together, which is at least one.
func (r *Rows) part(off int64, n int) []byte {
	if off < 0 || off > r.Size()-int64(n) {
		Fail(Inconsistent(fmt.Sprintf("%d bytes from %d are wanted of an array of %d", n, off, r.Size())))
	}
	p := r.pieceAt(off, int64(n))
	b, err := p.chunk.View(p.off, p.n)
	if err != nil {
		Fail(err)
	}
	return b
}

// ReadAt fills dst with the bytes from off.
func (r *Rows) ReadAt(dst []byte, off int64) {
	for len(dst) > 0 {
		n := copy(dst, r.part(off, len(dst)))
		dst, off = dst[n:], off+int64(n)
	}
}

// Equal reports whether the bytes from off equal data. It reads little if they differ early.
func (r *Rows) Equal(data []byte, off int64) bool {
	for step := pageBytes; len(data) > 0; step *= 2 {
		b := r.part(off, min(step, len(data)))
		if string(b) != string(data[:len(b)]) {
			return false
		}
		data, off = data[len(b):], off+int64(len(b))
	}
	return true
}

// pageFor returns the start of the page of record i, or nil if that is not in one piece. Only that record may be
// read through it.
func (r *Rows) pageFor(i uint64) *byte {
	if pages := r.table(); i < r.length && len(pages) > 0 {
		if p := pages[i>>r.shift].Load(); p != nil {
			return p
		}
	}
	return r.touch(i, 1)
}

// Read fills dst with the start of record i.
func (r *Rows) Read(dst []byte, i int64) {
	if p := r.pageFor(uint64(i)); p != nil {
		copy(dst, bytesAt(p, (uint64(i)&r.mask)*r.stride, r.stride))
	} else {
		r.ReadAt(dst, i*int64(r.stride))
	}
}

// At returns record i where it lies. The storage must not be cut within it.
func (r *Rows) At(i int64) []byte {
	if p := r.pageFor(uint64(i)); p != nil {
		return bytesAt(p, (uint64(i)&r.mask)*r.stride, r.stride)
	}
	return r.part(i*int64(r.stride), int(r.stride))[:r.stride]
}

// Uint reads a record of at most eight bytes as a little-endian number.
func (r *Rows) Uint(i int64) uint64 {
	if p := r.pageFor(uint64(i)); p != nil && r.stride == 8 {
		return load(p, (uint64(i)&r.mask)*8)
	}
	var word [8]byte
	r.Read(word[:r.stride], i)
	return binary.LittleEndian.Uint64(word[:])
}

// Gather copies the records at index to dst, one after another.
func (r *Rows) Gather(dst []byte, index []int64) { r.GatherContext(context.Background(), dst, index) }

// GatherContext is Gather, but fails with the context's error if that ends.
func (r *Rows) GatherContext(ctx context.Context, dst []byte, index []int64) {
	if r.Prepare(index) {
		r.sweepInto(ctx, dst, index, true)
		return
	}
	gatherRows(ctx, dst, index, r.stride, r.locate, r.Read)
}

// sweepInto is Gather from disk. Unless strict is set, it skips the records that are out of range.
func (r *Rows) sweepInto(ctx context.Context, dst []byte, index []int64, strict bool) {
	r.Sweep(index, func(places []int32) {
		FailIfDone(ctx)
		for _, j := range places {
			if strict || uint64(index[j]) < r.length {
				r.Read(dst[uint64(j)*r.stride:][:r.stride], index[j])
			}
		}
	})
}

// gatherRows is Gather from memory. locate finds a run of records, and read copies one that locate stops at.
func gatherRows(ctx context.Context, dst []byte, index []int64, stride uint64, locate func([]*byte, []int64) int, read func([]byte, int64)) {
	from := addressBuffers.Get().(*addressBuffer)
	defer addressBuffers.Put(from)
	dst = dst[: uint64(len(index))*stride : len(dst)]
	// A result that is too large for the caches is written around them.
	stream := len(dst) >= 4<<20
	for len(dst) > 0 {
		FailIfDone(ctx)
		n := locate(from[:], index)
		if n == 0 {
			n = 1
			read(dst[:stride], index[0])
		} else {
			copyRows(dst[:uint64(n)*stride], from[:n], stride, stream)
		}
		dst, index = dst[uint64(n)*stride:], index[n:]
	}
}

type addressBuffer [512]*byte

var addressBuffers = sync.Pool{New: func() any { return new(addressBuffer) }}

// locate finds records until one is out of range or on a page that is not in one piece.
func (r *Rows) locate(from []*byte, index []int64) int {
	pages := r.table()
	shift := r.shift & 63
	mask := r.mask
	stride := r.stride
	length := r.length
	index = index[:min(len(index), len(from))]
	for j, i := range index {
		if uint64(i) >= length || len(pages) == 0 {
			return j
		}
		p := pages[uint64(i)>>shift].Load()
		if p == nil {
			if p = r.touch(uint64(i), 1); p == nil {
				return j
			}
		}
		from[j] = add(p, (uint64(i)&mask)*stride)
	}
	return len(index)
}

// copyRowsGo fills dst with records of stride bytes.
func copyRowsGo(dst []byte, from []*byte, stride uint64) {
	switch stride {
	case 1:
		copyWords[[1]byte](dst, from)
	case 2:
		copyWords[[2]byte](dst, from)
	case 4:
		copyWords[[4]byte](dst, from)
	case 8:
		copyWords[[8]byte](dst, from)
	default:
		for _, p := range from {
			dst = dst[copy(dst, bytesAt(p, 0, stride)):]
		}
	}
}
