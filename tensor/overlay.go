package tensor

import (
	"math/bits"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A patch replaces some rows. Their numbers ascend.
type patch struct{ rows, data *mapped.Rows }

func (p patch) row(i int64) int64 { return int64(p.rows.Uint(i)) }

// search returns the place of the first of its rows from row on.
func (p patch) search(row int64) int64 {
	return int64(sort.Search(int(p.rows.Len()), func(i int) bool { return p.row(int64(i)) >= row }))
}

// An overlay is the patches of a tensor, oldest first.
type overlay struct {
	patches []patch
	rows    int64 // how many rows the patches have in all

	searched atomic.Int64 // rows that were looked for without a filter
	filter   atomic.Pointer[filter]
}

// A filter lets a gather skip patches. For each group of 1<<shift rows it has the number of the newest patch that
// touches the group, from 1, or else 0. It takes at most 16 bytes for each patched row.
type filter struct {
	shift  uint
	counts []uint8
}

func (o *overlay) add(p patch) { o.patches, o.rows = append(o.patches, p), o.rows+p.rows.Len() }

// touches reports whether any of size bytes from off is patched.
func (o *overlay) touches(off, size, stride int64) bool {
	for _, p := range o.patches {
		if i := p.search(off / stride); i < p.rows.Len() && p.row(i)*stride < off+size {
			return true
		}
	}
	return false
}

// readAt patches dst, which has the tensor's bytes from off.
func (o *overlay) readAt(dst []byte, off, stride int64) {
	if len(dst) == 0 {
		return
	}
	end := off + int64(len(dst))
	first := off / stride
	var patched []uint64 // a bit for each row from first on, so that only its newest value is read
	for k, p := range slices.Backward(o.patches) {
		for i := p.search(first); i < p.rows.Len(); i++ {
			start, n := p.row(i)*stride, p.row(i)-first
			if start >= end {
				break
			}
			if patched == nil && k > 0 {
				patched = make([]uint64, (end/stride-first)/64+1)
			}
			if patched != nil {
				if patched[n/64]>>(n%64)&1 != 0 {
					continue
				}
				patched[n/64] |= 1 << (n % 64)
			}
			from, to := max(start, off), min(start+stride, end)
			p.data.ReadAt(dst[from-off:to-off], i*stride+from-start)
		}
	}
}

// gather applies the patches to dst, which holds the given rows of a tensor that has length rows.
func (o *overlay) gather(dst []byte, rows []int64, stride, length int64) {
	if len(o.patches) == 0 {
		return
	}
	f := o.filterFor(int64(len(rows)), length)
	for j, row := range rows {
		k := len(o.patches)
		if f != nil {
			k = int(f.counts[row>>f.shift])
		}
		for k--; k >= 0; k-- {
			p := o.patches[k]
			if i := p.search(row); i < p.rows.Len() && p.row(i) == row {
				p.data.Read(dst[int64(j)*stride:][:stride], i)
				break
			}
		}
	}
}

// filterFor returns the filter. It builds one only when the searches without it have cost about as much as building
// it, and returns nil until then.
func (o *overlay) filterFor(searches, length int64) *filter {
	if f := o.filter.Load(); f != nil || o.searched.Add(searches)*int64(16*len(o.patches)) < o.rows {
		return f
	}
	f := &filter{shift: uint(bits.Len64(uint64(length / max(16*o.rows, 1))))}
	f.counts = make([]uint8, length>>f.shift+1)
	for k, p := range o.patches {
		for i := range p.rows.Len() {
			f.counts[p.row(i)>>f.shift] = uint8(k + 1)
		}
	}
	o.filter.Store(f)
	return f
}
