package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

// Cached reports which pages of b are in the page cache. b is whole pages of a file's map. It returns nil if that
// cannot be told.
func Cached(b []byte) []bool {
	states := make([]byte, len(b)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, Address(b), uintptr(len(b)), uintptr(pointerTo(states)))
	if errno != 0 {
		return nil
	}
	cached := make([]bool, len(states))
	for i, state := range states {
		cached[i] = state&1 != 0
	}
	return cached
}

// Evict drops b from the page cache, except for pages that are dirty or that another process has mapped. b is whole
// pages of a shared map of f, from an offset on. It stays readable.
func Evict(b []byte, f *os.File, offset int64) {
	// Both are only hints. The first unmaps the pages, which the second would otherwise skip.
	_ = unix.Madvise(b, unix.MADV_DONTNEED)
	_ = unix.Fadvise(int(f.Fd()), offset, int64(len(b)), unix.FADV_DONTNEED)
}
