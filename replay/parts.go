package replay

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParts calls work for the parts of n items, each of some size, on the calling goroutine and on idle cores. It never
// waits for a goroutine to start, so it loses little if no core is idle.
func inParts(n, size int, work func(lo, hi int)) {
	parts := (n + size - 1) / size
	var next atomic.Int64
	var unfinished sync.WaitGroup
	unfinished.Add(parts)
	run := func() {
		for {
			lo := int(next.Add(1)-1) * size
			if lo >= n {
				return
			}
			work(lo, min(lo+size, n))
			unfinished.Done()
		}
	}
	// The scheduler holds the newest goroutine back for this core, so there is one more than the other cores.
	if cores := min(runtime.GOMAXPROCS(0), parts/2); cores > 1 {
		for range cores {
			go run()
		}
	}
	run()
	unfinished.Wait()
}
