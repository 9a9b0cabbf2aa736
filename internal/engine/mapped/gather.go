package mapped

// The calls here read many scattered records in one tight loop, so that their
// cache misses overlap.

// Gather reads two fields of the records at index. Either output may be index
// itself.
func (a *Array) Gather(index []int64, f, g Field, outF, outG []int64) {
	if done := a.GatherWithin(index, f, g, outF, outG); done < len(index) {
		a.touchPage(uint64(index[done]), 1)
	}
}

// GatherWithin is Gather, but stops at an index that lies past the end. It
// returns how many records it has read.
func (a *Array) GatherWithin(index []int64, f, g Field, outF, outG []int64) (done int) {
	a.check(f)
	a.check(g)
	outF, outG = outF[:len(index)], outG[:len(index)]
	for {
		done += gather(a, index[done:], f, g, outF[done:], outG[done:])
		if done == len(index) || uint64(index[done]) >= a.length {
			return done
		}
		i := uint64(index[done])
		p, off := a.touchPage(i, 1), (i&a.mask)*a.stride
		outF[done] = int64(load(p, off+f.offset) & f.mask)
		outG[done] = int64(load(p, off+g.offset) & g.mask)
		done++
	}
}

// gatherGo stops at the first record that is out of range or on a page that is not in the
// table, and returns how many it has read.
func gatherGo(a *Array, index []int64, f, g Field, outF, outG []int64) int {
	pages := a.pages
	shift := a.shift & 63
	mask := a.mask
	stride := a.stride
	length := a.length
	outF, outG = outF[:len(index)], outG[:len(index)]
	for j, i := range index {
		if uint64(i) >= length {
			return j
		}
		p := pages[uint64(i)>>shift].Load()
		if p == nil {
			return j
		}
		off := (uint64(i) & mask) * stride
		outF[j] = int64(load(p, off+f.offset) & f.mask)
		outG[j] = int64(load(p, off+g.offset) & g.mask)
	}
	return len(index)
}

// Ranges reads f of the records at index, and of the record after each. Neither output may be index.
func (a *Array) Ranges(index []int64, f Field, starts, ends []int64) {
	if a.prepare(index, 2) {
		a.sweep(index, 2, func(places []int32) {
			for _, j := range places {
				i := uint64(index[j])
				starts[j], ends[j] = int64(a.Get(i, f)), int64(a.Get(i+1, f))
			}
		})
		return
	}
	a.check(f)
	starts, ends = starts[:len(index)], ends[:len(index)]
	next := Field{offset: f.offset + a.stride, mask: f.mask}
	if tryGather(a, index, 1, f, next, starts, ends) {
		return
	}
	for j, i := range index {
		if ends[j]&Skipped != 0 {
			starts[j], ends[j] = int64(a.Get(uint64(i), f)), int64(a.Get(uint64(i)+1, f))
		}
	}
}

// Prefetch starts loading the records at index into the cache. It is only a
// hint, so it skips records that are out of range or not yet verified.
func (a *Array) Prefetch(index []int64) { prefetchRecords(a, index) }
