package mapped

import (
	"math/bits"
	"slices"
)

// searchGroup is how many binary searches advance together.
const searchGroup = 128

// Search makes many binary searches. The records from lo[i] up to hi[i] must
// ascend in f. It moves hi[i] to the first of them whose f is above limits[i],
// if there is one.
func (a *Array) Search(f Field, lo, hi []int64, limits []uint64) {
	type search struct {
		lo, n int64
		limit uint64
		end   *int64
	}
	var searches [searchGroup]search
	var probes [searchGroup]int64
	ready := a.Ready(lo)
	for next, active := 0, 0; next < len(lo) || active > 0; {
		for ; next < len(lo) && active < searchGroup; next++ {
			n := hi[next] - lo[next]
			searches[active] = search{lo[next], n, limits[next], &hi[next]}
			probes[active] = lo[next] + n>>1
			active += int(uint64(-n) >> 63)
		}
		if !ready {
			a.Load(slices.Clone(probes[:active]))
		}
		a.Prefetch(probes[:active])
		a.Gather(probes[:active], f, f, probes[:], probes[:])
		// No branch here depends on the data, because none could be predicted.
		kept := 0
		for i, s := range searches[:active] {
			_, above := bits.Sub64(s.limit, uint64(probes[i]), 0)
			passed := int64(above) - 1 // all ones or none
			s.lo += (s.n>>1 + 1) & passed
			s.n = (s.n + passed) >> 1
			*s.end = s.lo
			searches[kept%searchGroup] = s
			probes[kept%searchGroup] = s.lo + s.n>>1
			kept += int(uint64(-s.n) >> 63)
		}
		active = kept
	}
}
