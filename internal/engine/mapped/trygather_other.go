//go:build !amd64 || purego

package mapped

func tryGather(a *Array, index []int64, reach uint64, f, g Field, outF, outG []int64) bool {
	return tryGatherGo(a, index, reach, f, g, outF, outG)
}
