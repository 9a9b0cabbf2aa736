package mapped

import "context"

// GatherEither is GatherContext from two sequences whose records have one size. An index i that is not negative means
// record i of a, and a negative one means record ^i of b.
func GatherEither(ctx context.Context, dst []byte, index []int64, a, b *Rows) {
	if !a.Ready(index) || b.slowReads.Load() >= manySlowReads {
		ofB := make([]int64, len(index))
		for j, i := range index {
			ofB[j] = ^i
		}
		if onDisk := a.Prepare(index); b.Prepare(ofB) || onDisk {
			for _, i := range index {
				if i >= a.Len() || ^i >= b.Len() {
					Fail(Inconsistent("a record is wanted from past the end of an array"))
				}
			}
			a.sweepInto(ctx, dst, index, false)
			b.sweepInto(ctx, dst, ofB, false)
			return
		}
	}
	locate := func(from []*byte, index []int64) int { return locateEither(from, index, a, b) }
	gatherRows(ctx, dst, index, a.stride, locate, func(dst []byte, i int64) {
		if i < 0 {
			b.Read(dst, ^i)
		} else {
			a.Read(dst, i)
		}
	})
}

// locateEither is Rows.locate for GatherEither. It does not branch on the sequence, which would be mispredicted.
func locateEither(from []*byte, index []int64, a, b *Rows) int {
	if len(a.table()) == 0 || len(b.table()) == 0 {
		return 0
	}
	sources := [2]*Rows{a, b}
	shift := a.shift & 63
	mask := a.mask
	stride := a.stride
	index = index[:min(len(index), len(from))]
	for j, signed := range index {
		r, i := sources[uint64(signed)>>63], uint64(signed^signed>>63)
		if i >= r.length {
			return j
		}
		p := r.pages[i>>shift].Load()
		if p == nil {
			if p = r.touch(i, 1); p == nil {
				return j
			}
		}
		from[j] = add(p, (i&mask)*stride)
	}
	return len(index)
}
