package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

// WillNeed starts reading b, a slice of a memory map, from disk. bbolt turns
// read-ahead off, so without this a cold scan waits for one page at a time.
func WillNeed(b []byte) {
	// The kernel caps each request at the device's read-ahead size.
	const step = 128 << 10
	for b = wholePages(b, os.Getpagesize()); len(b) > 0; b = b[min(step, len(b)):] {
		_ = unix.Madvise(b[:min(step, len(b))], unix.MADV_WILLNEED) // only a hint
	}
}

const hugeBytes = 2 << 20

// Large allocates a buffer that will be used in full, on huge pages where it can. That avoids most page faults and
// TLB misses.
func Large(words int) []uint64 {
	buf := make([]uint64, words)
	adviseHuge(Bytes(buf))
	return buf
}
