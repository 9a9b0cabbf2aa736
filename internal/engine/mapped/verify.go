package mapped

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// verifyBatch verifies the runs of count records at index, which are in memory.
//
// A whole page costs only about twice what one of its blocks does, since mapping it is most of the work, and from then
// on the hot loops can read it. So once the batches have had a record for every eighth page, they verify whole pages.
func (r *records) verifyBatch(index []int64, count uint64) {
	pages := r.table()
	isNew := func(i int64) bool {
		return uint64(i) < r.length && (len(pages) == 0 || pages[uint64(i)>>(r.shift&63)].Load() == nil)
	}
	fresh := 0
	for _, i := range index {
		if isNew(i) {
			fresh++
		}
	}
	// Once few records of a batch are new, later batches do without this pass.
	if fresh*manySlowReads < len(index) {
		r.slowReads.Store(0)
	}
	if len(pages) > 0 && r.prepared.Add(int64(fresh)) >= int64(len(pages)/8+manySlowReads) {
		if r.verifyPages(r.pagesToVerify(index)) {
			return
		}
		r.prepared.Store(0)
	}
	inParts(len(index), 256, func(lo, hi int) bool {
		for _, i := range index[lo:hi] {
			if isNew(i) {
				r.verifyBytes(r.extent(i, count))
			}
		}
		return true
	})
}

func (r *records) verifyBytes(off, n int64) {
	for p := range r.pieces(off, n) {
		_ = p.verify() // the read that follows reports it
	}
}

// pagesToVerify lists the pages of some records that are not in the table, in order. If that is half of the array, the
// next batches will want the rest, and it is read fastest in one go. Then it lists every page that is not in the table.
func (r *records) pagesToVerify(index []int64) (list []uint64) {
	wanted, count := make([]bool, len(r.pages)), 0
	for _, i := range index {
		if page := uint64(i) >> (r.shift & 63); uint64(i) < r.length && !wanted[page] {
			wanted[page] = true
			count++
		}
	}
	all := 2*count >= len(wanted)
	for page := range wanted {
		if (all || wanted[page]) && r.pages[page].Load() == nil {
			list = append(list, uint64(page))
		}
	}
	if all {
		r.slowReads.Store(0)
	}
	return list
}

// verifyPages verifies some pages whole. Parts of them may be on disk though the batch is not, so it gives up once
// major faults cost more than the verifying. It reports whether it finished.
func (r *records) verifyPages(pages []uint64) bool {
	faults := countFaults()
	return inParts(len(pages), 32, func(lo, hi int) bool {
		for k, number := range pages[lo:hi] {
			if page, whole := r.pageOf(number << r.shift); whole {
				r.complete(number<<r.shift, page)
			}
			if (lo+k < 4 || lo+k == hi-1) && countFaults()-faults > int64(lo+k)/8 {
				return false
			}
		}
		return true
	})
}

// inParts calls work for parts of n items, on several threads if there are many, until it returns false. It reports
// whether all were done. A part that fails only stops the others, since the read that follows will fail too.
func inParts(n, size int, work func(lo, hi int) bool) bool {
	var next atomic.Int64
	var stopped atomic.Bool
	run := func() {
		err := Guard(func() error {
			for !stopped.Load() {
				lo := int(next.Add(int64(size))) - size
				if lo >= n {
					break
				}
				if !work(lo, min(lo+size, n)) {
					stopped.Store(true)
				}
			}
			return nil
		})
		if err != nil {
			stopped.Store(true)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n/size/2) - 1 {
		others.Go(run)
	}
	run()
	others.Wait()
	return !stopped.Load()
}
