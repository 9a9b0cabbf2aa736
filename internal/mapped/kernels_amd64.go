//go:build !purego

package mapped

//go:noescape
func gather(a *Array, index []int64, f, g Field, outF, outG []int64) int

//go:noescape
func prefetchRecords(a *Array, index []int64)

// PrefetchWords starts loading table[i] into the cache for each i of index. It
// is only a hint, so an index may be out of range.
//
//go:noescape
func PrefetchWords(table []uint32, index []int64)
