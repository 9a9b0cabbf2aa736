package mapped

import "math"

// Skipped is the bit that TryGather sets in the index of a record that it has not read.
const Skipped = math.MinInt64

// TryGather is the quickest way to read two fields of many scattered records. It needs no Prefetch, since it loads
// later records while it reads earlier ones.
//
// Stopping would drain that pipeline. So it skips a record that lies past the end, or on a page that is not yet
// verified, and sets its element of outG to index|Skipped. It reports whether it has read them all. Either output
// may be index itself.
func (a *Array) TryGather(index []int64, f, g Field, outF, outG []int64) (all bool) {
	a.check(f)
	a.check(g)
	return tryGather(a, index, f, g, outF[:len(index)], outG[:len(index)])
}

func tryGatherGo(a *Array, index []int64, f, g Field, outF, outG []int64) (all bool) {
	all = true
	for j := 0; j < len(index); j++ {
		j += gatherGo(a, index[j:], f, g, outF[j:], outG[j:])
		if j < len(index) {
			outG[j] = index[j] | Skipped
			all = false
		}
	}
	return all
}
