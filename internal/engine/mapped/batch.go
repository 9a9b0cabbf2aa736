package mapped

import (
	"runtime"
	"slices"
	"sync"
)

// A batch of scattered records is read in one of three ways.
//
//  1. As a rule its pages are in memory and verified, and the hot loops read it as it is.
//  2. If its pages are in memory but new to the process, one pass first verifies their blocks, on several threads.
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
		r.verifyAll(index, count)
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

// recordsPerThread is the least verifying that is worth another goroutine.
const recordsPerThread = 1 << 10

// verifyAll verifies the runs of count records at index.
func (r *records) verifyAll(index []int64, count uint64) {
	threads := max(1, min(runtime.GOMAXPROCS(0), len(index)/recordsPerThread))
	slow := make([]int, threads)
	work := func(t int) {
		// A fault ends this hint. The read that follows meets it again, and reports it.
		_ = Guard(func() error {
			slow[t] = r.verifySome(index[len(index)*t/threads:len(index)*(t+1)/threads], count)
			return nil
		})
	}
	var others sync.WaitGroup
	for t := 1; t < threads; t++ {
		others.Go(func() { work(t) })
	}
	work(0)
	others.Wait()

	// Once few records of a batch are new, later batches do without this pass.
	if slices.Max(slow)*threads*manySlowReads < len(index) {
		r.slowReads.Store(0)
	}
}

// verifySome verifies the runs at index on one thread, and counts those that were not verified before.
func (r *records) verifySome(index []int64, count uint64) (unverified int) {
	pages := r.table()
	for _, i := range index {
		off, n := r.extent(i, count)
		if n == 0 || len(pages) > 0 && pages[uint64(i)>>(r.shift&63)].Load() != nil {
			continue
		}
		for end := off + n; off < end; {
			p := r.pieceAt(off, end-off)
			off += p.n
			if !p.isVerified() {
				unverified++
				_ = p.verify() // the read that follows reports it
			}
		}
	}
	return unverified
}

const (
	windowBytes  = 2 << 20 // about how much of the file a window of a sweep covers
	windowsAhead = 4
	// A sweep sorts keys that have a record's disk page above its place in the index.
	placeBits = 24
)

// Sweep brings the records at index into memory in the order of the file, and calls read for each window with the
// places in index of its records. Those that are out of range come last. read may change those places of index.
func (r *records) Sweep(index []int64, read func(places []int32)) { r.sweep(index, 1, read) }

// A window is the part of a sweep that is asked for at once.
type window struct {
	Fetch
	places []int32
	asked  sync.WaitGroup
}

// sweep is Sweep for runs of count records.
func (r *records) sweep(index []int64, count uint64, read func(places []int32)) {
	for first := 0; first < len(index); first += 1 << placeBits {
		r.sweepSorted(index, first, r.sortByPage(index[first:min(first+1<<placeBits, len(index))]), count, read)
	}
}

// sortByPage returns a key for each record, in the order of the array.
func (r *records) sortByPage(index []int64) []uint64 {
	keys := make([]uint64, len(index))
	for place, i := range index {
		page := r.length*r.stride/diskPageBytes + 1
		if uint64(i) < r.length {
			page = uint64(i) * r.stride / diskPageBytes
		}
		keys[place] = page<<placeBits | uint64(place)
	}
	return sortAbove(keys, placeBits)
}

// sweepSorted sweeps the records with the given keys, whose places count from first.
func (r *records) sweepSorted(index []int64, first int, keys []uint64, count uint64, read func(places []int32)) {
	placeOf := func(key uint64) int { return first + int(key&(1<<placeBits-1)) }

	// Ask for the headers of the chunks, which say where the records lie.
	var chunks []int
	for _, key := range keys {
		if off, n := r.extent(index[placeOf(key)], count); n > 0 {
			chunks = r.appendUnlocated(chunks, off, n)
		}
	}
	if len(chunks) > 0 {
		adviseAddresses(r.source.Headers(chunks))
	}

	// Asking takes more CPU time than reading, so another goroutine does it.
	requests := make(chan *window, windowsAhead)
	var asker sync.WaitGroup
	asker.Go(func() {
		for w := range requests {
			advisePages(w.pages)
			w.asked.Done()
		}
	})
	defer asker.Wait()
	defer close(requests)

	var windows [windowsAhead]window
	for planned, done := 0, 0; len(keys) > 0 || done < planned; done++ {
		// Plan and ask for windows until enough are under way.
		for ; len(keys) > 0 && planned < done+windowsAhead; planned++ {
			w := &windows[planned%windowsAhead]
			w.reset()
			w.places = w.places[:0]
			for size, page := int64(0), ^uint64(0); len(keys) > 0 && size < windowBytes; keys = keys[1:] {
				place := placeOf(keys[0])
				off, n := r.extent(index[place], count)
				if keys[0]>>placeBits != page {
					page = keys[0] >> placeBits
					size += max(n, diskPageBytes)
				}
				w.add(r, off, n)
				w.places = append(w.places, int32(place))
			}
			w.plan()
			w.asked.Add(1)
			requests <- w
		}

		// Read the oldest.
		w := &windows[done%windowsAhead]
		w.asked.Wait()
		w.verify()
		read(w.places)
	}
}

// sortAbove sorts keys by their bits from the given one up. It is a radix sort, and may return another slice.
func sortAbove(keys []uint64, bit uint) []uint64 {
	const digitBits = 11
	if len(keys) < 1<<digitBits/4 {
		slices.Sort(keys)
		return keys
	}
	spare := make([]uint64, len(keys))
	for largest := slices.Max(keys); largest>>bit != 0; bit += digitBits {
		var starts [1 << digitBits]int
		for _, key := range keys {
			starts[key>>bit%(1<<digitBits)]++
		}
		sum := 0
		for digit, n := range starts {
			starts[digit] = sum
			sum += n
		}
		for _, key := range keys {
			digit := key >> bit % (1 << digitBits)
			spare[starts[digit]] = key
			starts[digit]++
		}
		keys, spare = spare, keys
	}
	return keys
}
