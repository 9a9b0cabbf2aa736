package mapped

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Asking the kernel for a page that is in memory costs far more than reading it, so batches ask only while the
// process is waiting for the disk. Its count of major faults says when that is.

const (
	countEvery  = time.Millisecond // how often the count is read; that takes a microsecond or two
	faultingFor = time.Second      // how long after a major fault the data is suspected to be on disk
)

var (
	processStart = time.Now()
	// The last count, when it was read, and until when Faulting holds. The times count from processStart.
	faultCount, countedAt, faultingUntil atomic.Int64
)

// Faulting reports whether the process has lately waited for a page from disk.
func Faulting() bool {
	now := int64(time.Since(processStart))
	if last := countedAt.Load(); last == 0 || now-last > int64(countEvery) {
		countFaults()
	}
	return now < faultingUntil.Load() || alwaysOnDisk
}

// countFaults returns the number of major faults so far.
func countFaults() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	now := time.Since(processStart)
	countedAt.Store(int64(now))
	if faultCount.Swap(usage.Majflt) != usage.Majflt {
		faultingUntil.Store(int64(now + faultingFor))
	}
	return usage.Majflt
}

// anyOnDisk reports whether some of n places in the map are on disk. It has touch read a sample of them, evenly
// spread, and stops soon after the first major fault. A fault costs as much as asking for a few hundred pages,
// so a larger sample would only find misses that are cheaper to wait for. mincore cannot serve here: it calls all of another user's file resident.
func anyOnDisk(n int, touch func(k int)) bool {
	samples := min(n, max(64, min(n/32, 512)))
	before := countFaults()
	for done, step := 0, 1; done < samples; step *= 4 {
		for end := min(done+step, samples); done < end; done++ {
			// Multiples of the golden ratio are spread evenly however few are taken.
			touch(int(uint64(uint32(done+1)*0x9e3779b9) * uint64(n) >> 32))
		}
		if countFaults() != before {
			return true
		}
	}
	return alwaysOnDisk
}
