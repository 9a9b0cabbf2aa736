//go:build !purego

package mapped

//go:noescape
func gather(a *Array, index []int64, f, g Field, outF, outG []int64) int

//go:noescape
func prefetchRecords(a *Array, index []int64)

// copyRows does what copyRowsGo does. With stream it may use non-temporal stores, which bypass the caches.
func copyRows(dst []byte, from []*byte, stride uint64, stream bool) {
	if stride < 16 {
		copyRowsGo(dst, from, stride)
		return
	}
	// Prefetch about 4 KiB ahead.
	ahead := int(min(max(4096/stride, 1), 32))
	copyWideRows(dst, from, stride, ahead, stream && (uint64(Address(dst))|stride)%16 == 0)
}

// copyWideRows takes records of 16 bytes or more. While it copies one, it prefetches
// the one that is ahead places on.
//
//go:noescape
func copyWideRows(dst []byte, from []*byte, stride uint64, ahead int, stream bool)

// PrefetchCells starts loading the byte at i*step of table for each i of index. It is only a
// hint, so that may be out of range.
//
//go:noescape
func PrefetchCells(table []uint64, index []int64, step int64)

// PrefetchRows starts loading the first 256 bytes of each row.
//
//go:noescape
func PrefetchRows(rows [][]byte)
