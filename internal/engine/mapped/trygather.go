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
	return tryGather(a, index, 0, f, g, outF[:len(index)], outG[:len(index)])
}

// tryGatherGo is TryGather for fields that may lie in the reach records after each. It also skips a record unless
// those are on its page.
func tryGatherGo(a *Array, index []int64, reach uint64, f, g Field, outF, outG []int64) (all bool) {
	all = true
	length := a.length - min(reach, a.length)
	for j, i := range index {
		var p *byte
		place := uint64(i) & a.mask
		if uint64(i) < length && place+reach <= a.mask {
			p = a.pages[uint64(i)>>(a.shift&63)].Load()
		}
		if p == nil {
			outG[j] = i | Skipped
			all = false
			continue
		}
		outF[j] = int64(load(p, place*a.stride+f.offset) & f.mask)
		outG[j] = int64(load(p, place*a.stride+g.offset) & g.mask)
	}
	return all
}
