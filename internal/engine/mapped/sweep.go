package mapped

import (
	"slices"
	"sync"
)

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
