package mapped

import "runtime"

// A batch of scattered records is read in one of three ways.
//
//  1. As a rule its pages are in memory and verified, and the hot loops read it as it is.
//  2. If its pages are in memory but new to the process, one pass first verifies them, on several threads.
//  3. If they are on disk, it is read in the order of the file, a window at a time, while the next windows arrive.
//     No page is read twice, even if the batch is larger than memory.

// Ready reports whether a batch is likely to be of the first kind. The records at index should lie near those of
// the batch. It is quick, and serves callers for which listing the batch beforehand costs time.
func (r *records) Ready(index []int64) bool {
	if len(index) >= 16 {
		// If the pages were evicted since the last batch, these reads make Faulting true.
		for k := range 4 {
			r.touchRecord(index[k*(len(index)/4)])
		}
	}
	return !Faulting() && r.slowReads.Load() < manySlowReads
}

// Prepare verifies the records at index, unless they seem to be on disk. Then it reports that, and the caller should
// read them with Sweep. It skips records that are out of range.
func (r *records) Prepare(index []int64) (onDisk bool) { return r.prepare(index, 1) }

// prepare is Prepare for runs of count records.
func (r *records) prepare(index []int64, count uint64) (onDisk bool) {
	if r.stride == 0 || r.Ready(index) {
		return false
	}
	if anyOnDisk(len(index), func(k int) { r.touchRecord(index[k]) }) {
		return true
	}
	if r.slowReads.Load() >= manySlowReads {
		r.verifyBatch(index, count)
	}
	return false
}

// Load is a hint that the records at index will be read soon. They should be few enough to stay in memory.
func (r *records) Load(index []int64) {
	if r.Prepare(index) {
		r.sweep(index, 1, func([]int32) {})
	}
}

// touchRecord reads a byte of record i, unless that is out of range.
func (r *records) touchRecord(i int64) {
	if uint64(i) < r.length && r.stride > 0 {
		r.touchByte(i*int64(r.stride) + int64(r.stride/2))
	}
}

func (r *records) touchByte(off int64) {
	p := r.pieceAt(off, 1)
	runtime.KeepAlive(readByte(&p.chunk.data[p.off]))
}

//go:noinline
func readByte(p *byte) byte { return *p }

// extent returns where a run of count records from i lies, as far as it is in range.
func (r *records) extent(i int64, count uint64) (off, n int64) {
	if uint64(i) >= r.length {
		return 0, 0
	}
	return i * int64(r.stride), int64(min(count, r.length-uint64(i)) * r.stride)
}
