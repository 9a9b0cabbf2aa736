//go:build !amd64 || purego

package mapped

func gather(a *Array, index []int64, f, g Field, outF, outG []int64) int {
	return gatherGo(a, index, f, g, outF, outG)
}

func prefetchRecords(*Array, []int64) {}

func copyRows(dst []byte, from []*byte, stride uint64, _ bool) { copyRowsGo(dst, from, stride) }

// PrefetchCells is a hint that this build does not give.
func PrefetchCells([]uint64, []int64, int64) {}

// PrefetchRows is a hint that this build does not give.
func PrefetchRows([][]byte) {}
