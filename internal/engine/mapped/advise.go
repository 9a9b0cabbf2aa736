package mapped

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// diskPageBytes is the unit in which scattered reads are planned.
const diskPageBytes = 4096

// WillNeed starts reading b, a slice of a memory map, from disk. bbolt turns
// read-ahead off, so without this a cold scan waits for one page at a time.
func WillNeed(b []byte) {
	// The kernel caps each request at the device's read-ahead size.
	const step = 128 << 10
	for b = wholePages(b, os.Getpagesize()); len(b) > 0; b = b[min(step, len(b)):] {
		_ = unix.Madvise(b[:min(step, len(b))], unix.MADV_WILLNEED) // only a hint
	}
}

// largestGap is how many unwanted pages cost less to read than another request does.
const largestGap = 2

// advisePages starts reading the disk pages with the given numbers, which ascend. It merges near ones.
func advisePages(pages []uintptr) {
	for len(pages) > 0 {
		n := 1
		for n < len(pages) && pages[n]-pages[n-1] <= largestGap+1 {
			n++
		}
		WillNeed(mapAt(pages[0]*diskPageBytes, (pages[n-1]-pages[0]+1)*diskPageBytes))
		pages = pages[n:]
	}
}

// adviseAddresses starts reading the pages at some addresses, and overwrites the list.
func adviseAddresses(addresses []uintptr) {
	for i := range addresses {
		addresses[i] /= diskPageBytes
	}
	slices.Sort(addresses)
	advisePages(addresses)
}

const hugeBytes = 2 << 20

// Large allocates a buffer that will be used in full, on huge pages where it can. That avoids most page faults and
// TLB misses.
func Large(words int) []uint64 { return LargeOf[uint64](words) }

// LargeOf is Large for any type of word.
func LargeOf[T Word](words int) []T {
	buf := make([]T, words)
	adviseHuge(Bytes(buf))
	return buf
}

// InnerPages returns the pages that lie wholly within b.
func InnerPages(b []byte) []byte { return innerPages(b, os.Getpagesize()) }
