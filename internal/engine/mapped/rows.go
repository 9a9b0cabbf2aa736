package mapped

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"
)

// Rows is a read-only sequence of records of any size, which are copied whole. It is safe for concurrent use.
//
// Unlike an Array's, its storage may be split into chunks anywhere. The records of a page that is split are only
// slower to read.
type Rows struct {
	pages  []atomic.Pointer[byte] // nil until first touched; always nil for a page that is split
	paging sync.Once
	shift  uint64
	mask   uint64
	stride uint64
	length uint64
	view   View
}

// NewRows describes length records of stride bytes. Bind gives it its bytes.
func NewRows(length, stride int64) *Rows {
	r := &Rows{stride: uint64(stride), length: uint64(length)}
	if stride > 0 && stride <= pageBytes {
		r.shift = uint64(bits.Len(uint(PageLen(int(stride)))) - 1)
		r.mask = 1<<r.shift - 1
	}
	return r
}

// RowsOf reads records that are in memory.
func RowsOf(data []byte, length, stride int64) *Rows {
	r := NewRows(length, stride)
	r.view = func(off int64, n int) ([]byte, error) { return data[off:][:n], nil }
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

// Bind attaches size bytes of storage, which must be exactly the size of the records.
func (r *Rows) Bind(size int64, view View) error {
	r.view = view
	return checkSize(r.length, r.stride, size)
}

func checkSize(length, stride uint64, size int64) error {
	if hi, want := bits.Mul64(length, stride); hi != 0 || want != uint64(size) {
		return fmt.Errorf("%d records of %d bytes are stored in %d bytes", length, stride, size)
	}
	return nil
}

// Len is the number of records.
func (r *Rows) Len() int64 { return int64(r.length) }

// Size is the number of bytes.
func (r *Rows) Size() int64 { return int64(r.length * r.stride) }

// part returns the first of the n bytes from off that lie together, which is at least one.
func (r *Rows) part(off int64, n int) []byte {
	if off < 0 || off > r.Size()-int64(n) {
		Fail(Inconsistent(fmt.Sprintf("%d bytes from %d are wanted of an array of %d", n, off, r.Size())))
	}
	b, err := r.view(off, n)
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

// table returns the pages, of which there are none if the records are too large or empty.
func (r *Rows) table() []atomic.Pointer[byte] {
	r.paging.Do(func() {
		if r.stride > 0 && r.stride <= pageBytes {
			r.pages = make([]atomic.Pointer[byte], (r.length+r.mask)>>r.shift)
		}
	})
	return r.pages
}

// touch returns the start of the page of record i, or nil if that is not in one piece.
func (r *Rows) touch(i uint64) *byte {
	if i >= r.length {
		Fail(Inconsistent(fmt.Sprintf("record %d is wanted from an array of %d", i, r.length)))
	}
	if len(r.table()) == 0 {
		return nil
	}
	page := &r.pages[i>>r.shift]
	if p := page.Load(); p != nil {
		return p
	}
	first := i &^ r.mask
	n := int(min(r.mask+1, r.length-first) * r.stride)
	if b := r.part(int64(first*r.stride), n); len(b) == n {
		page.Store(&b[0])
	}
	return page.Load()
}

// Read fills dst with the start of record i.
func (r *Rows) Read(dst []byte, i int64) {
	if p := r.touch(uint64(i)); p != nil {
		copy(dst, bytesAt(p, (uint64(i)&r.mask)*r.stride, r.stride))
	} else {
		r.ReadAt(dst, i*int64(r.stride))
	}
}

// At returns record i where it lies. The storage must not be cut within it.
func (r *Rows) At(i int64) []byte {
	if p := r.touch(uint64(i)); p != nil {
		return bytesAt(p, (uint64(i)&r.mask)*r.stride, r.stride)
	}
	return r.part(i*int64(r.stride), int(r.stride))[:r.stride]
}

// Uint reads a record of at most eight bytes as a little-endian number.
func (r *Rows) Uint(i int64) uint64 {
	if p := r.touch(uint64(i)); p != nil && r.stride == 8 {
		return load(p, (uint64(i)&r.mask)*8)
	}
	var word [8]byte
	r.Read(word[:r.stride], i)
	return binary.LittleEndian.Uint64(word[:])
}

// Gather copies the records at index to dst, one after another.
func (r *Rows) Gather(dst []byte, index []int64) {
	var from [512]*byte
	dst = dst[:uint64(len(index))*r.stride]
	// A result that is too large for the caches is written around them.
	stream := len(dst) >= 4<<20
	for len(dst) > 0 {
		n := r.locate(from[:], index)
		if n == 0 {
			n = 1
			if r.touch(uint64(index[0])) != nil {
				continue
			}
			r.ReadAt(dst[:r.stride], index[0]*int64(r.stride))
		} else {
			copyRows(dst[:uint64(n)*r.stride], from[:n], r.stride, stream)
		}
		dst, index = dst[uint64(n)*r.stride:], index[n:]
	}
}

// locate finds records until one is out of range or on a page that has no pointer.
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
			return j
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
