// Package mapped reads arrays of fixed-width records in place from the store's
// memory map. It is internal so that no slice of the map can reach a user.
//
// Every read must run inside Guard (store.Object.Read does that): a read that
// meets damage does not return, and Guard reports it. That keeps error checks
// out of the hot loops.
package mapped

import "slices"

// Slack is how many readable bytes must follow a view, because fields of any
// width are read with eight-byte loads.
const Slack = 8

// An Array is a read-only sequence of records. It is safe for concurrent use.
type Array struct{ records }

// NewArray describes length records of stride bytes. Bind gives it its bytes.
func NewArray(length int64, stride int) *Array {
	a := new(Array)
	a.init(length, int64(stride))
	a.slack = Slack - 1
	return a
}

// ArrayOf reads records that are in memory.
func ArrayOf(data []byte, stride int) *Array {
	a := NewArray(int64(len(data)/stride), stride)
	a.hold(slices.Grow(data, Slack))
	a.table()
	return a
}

// Bind implements Binder.
func (a *Array) Bind(sizes []int64, source Source) error {
	if err := a.records.Bind(sizes, source); err != nil {
		return err
	}
	a.table()
	return nil
}

// Get reads one field of record i.
func (a *Array) Get(i uint64, f Field) uint64 {
	a.check(f)
	return load(a.pageFor(i, 1), (i&a.mask)*a.stride+f.offset) & f.mask
}

// Scan reads one field of len(out) consecutive records, starting at first.
func (a *Array) Scan(first uint64, f Field, out []int64) {
	a.check(f)
	a.readAhead(first, uint64(len(out)))
	for len(out) > 0 {
		n := min(uint64(len(out)), a.mask+1-first&a.mask)
		p := a.pageFor(first, n)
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
	a.readAhead(first, n)
	for n > 0 {
		step := min(n, a.mask+1-first&a.mask)
		dst = append(dst, bytesAt(a.pageFor(first, step), (first&a.mask)*a.stride, step*a.stride)...)
		first, n = first+step, n-step
	}
	return dst
}

// readAhead asks the disk for n records from first, if they are many and may be there.
func (a *Array) readAhead(first, n uint64) {
	if n*a.stride >= longRead {
		a.willNeed(first, n)
	}
}

func (a *Array) willNeed(first, n uint64) {
	if !Faulting() {
		return
	}
	for p := range a.pieces(a.extent(int64(first), n)) {
		if p.chunk.inMap {
			p.chunk.willNeed(p.off, p.n)
		}
	}
}

// pageFor returns the start of the page that holds n records from first. Only those may be read through it.
func (a *Array) pageFor(first, n uint64) *byte {
	if last := first + n - 1; last < a.length {
		if p := a.pages[last>>(a.shift&63)].Load(); p != nil {
			return p
		}
	}
	return a.touchPage(first, n)
}

func (a *Array) touchPage(first, n uint64) *byte {
	p := a.touch(first, n)
	if p == nil {
		Fail(Inconsistent("a page of an array is shorter than its records"))
	}
	return p
}

func (a *Array) check(f Field) {
	if f.offset >= a.stride {
		panic("mapped: a field starts outside its record")
	}
}
