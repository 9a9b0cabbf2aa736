// Package mapped reads arrays of fixed-width records in place from the store's
// memory map. It is internal so that no slice of the map can reach a user.
//
// Every read must run inside Guard (store.Object.Read does that): a read that
// meets damage does not return, and Guard reports it. That keeps error checks
// out of the hot loops.
package mapped

import (
	"fmt"
	"math/bits"
	"sync/atomic"
)

// Slack is how many readable bytes must follow a view, because fields of any
// width are read with eight-byte loads.
const Slack = 8

// pageBytes bounds a page: the run of records that is located and verified
// together on first touch.
const pageBytes = 64 << 10

// A View returns n verified bytes from offset off of an array's storage, or fewer if the rest lie in another chunk.
// The slice has capacity for Slack more bytes, and must stay valid while the array is read.
type View func(off int64, n int) ([]byte, error)

// A Binder is an *Array or a *Rows.
type Binder interface {
	Bind(size int64, view View) error
}

// An Array is a read-only sequence of records. It is safe for concurrent use.
type Array struct {
	pages  []atomic.Pointer[byte] // nil until first touched
	shift  uint64                 // log2 of the records in a page
	mask   uint64                 // records in a page, less one
	stride uint64
	length uint64
	view   View
}

// NewArray describes length records of stride bytes. Bind gives it its bytes.
func NewArray(length int64, stride int) *Array {
	shift := uint64(bits.Len(uint(PageLen(stride))) - 1)
	return &Array{shift: shift, mask: 1<<shift - 1, stride: uint64(stride), length: uint64(length)}
}

// PageLen is the number of records in a page, a power of two. Every chunk of an
// array but the last must hold a multiple of it.
func PageLen(stride int) int { return 1 << (bits.Len(uint(pageBytes/stride)) - 1) }

// Bind attaches size bytes of storage, which must be exactly the array's size.
func (a *Array) Bind(size int64, view View) error {
	if err := checkSize(a.length, a.stride, size); err != nil {
		return err
	}
	a.pages = make([]atomic.Pointer[byte], (a.length+a.mask)>>a.shift)
	a.view = view
	return nil
}

// Len is the number of records.
func (a *Array) Len() int64 { return int64(a.length) }

// Get reads one field of record i.
func (a *Array) Get(i uint64, f Field) uint64 {
	a.check(f)
	return load(a.page(i), (i&a.mask)*a.stride+f.offset) & f.mask
}

// Scan reads one field of len(out) consecutive records, starting at first.
func (a *Array) Scan(first uint64, f Field, out []int64) {
	a.check(f)
	for len(out) > 0 {
		n := min(uint64(len(out)), a.mask+1-first&a.mask)
		p := a.page(first + n - 1)
		off, stride := (first&a.mask)*a.stride+f.offset, a.stride
		for j := range out[:n] {
			out[j] = int64(load(p, off) & f.mask)
			off += stride
		}
		first, out = first+n, out[n:]
	}
}

// Append appends a copy of n whole records, starting at first, to dst.
func (a *Array) Append(dst []byte, first, n uint64) []byte {
	for n > 0 {
		step := min(n, a.mask+1-first&a.mask)
		dst = append(dst, bytesAt(a.page(first+step-1), (first&a.mask)*a.stride, step*a.stride)...)
		first, n = first+step, n-step
	}
	return dst
}

// page returns the start of the page that holds record i.
func (a *Array) page(i uint64) *byte {
	if i < a.length {
		if p := a.pages[i>>(a.shift&63)].Load(); p != nil {
			return p
		}
	}
	return a.touch(i)
}

// touch locates and verifies the page of record i. It is the one place where a
// pointer is taken from storage, so it checks the lengths that loads rely on.
func (a *Array) touch(i uint64) *byte {
	if i >= a.length {
		Fail(Inconsistent(fmt.Sprintf("record %d is wanted from an array of %d", i, a.length)))
	}
	first := i &^ a.mask
	n := int(min(a.mask+1, a.length-first) * a.stride)
	b, err := a.view(int64(first*a.stride), n)
	if err != nil {
		Fail(err)
	}
	if len(b) != n || cap(b) < n+Slack {
		Fail(Inconsistent("a page of an array is shorter than its records"))
	}
	a.pages[i>>a.shift].Store(&b[0])
	return &b[0]
}

func (a *Array) check(f Field) {
	if f.offset >= a.stride {
		panic("mapped: a field starts outside its record")
	}
}
