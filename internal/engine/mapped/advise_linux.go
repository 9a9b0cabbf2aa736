package mapped

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHuge asks for the whole huge pages within b to be backed as such.
func adviseHuge(b []byte) {
	b = innerPages(b, hugeBytes)
	if len(b) > 0 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint
	}
}

// inMemory reports whether all of b, which has at most pageBytes, can be read without waiting for the disk. It may
// wrongly say so of a file that the process cannot write.
func inMemory(b []byte) bool {
	var states [pageBytes/diskPageBytes + 1]byte
	size := os.Getpagesize()
	b = wholePages(b, size)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, Address(b), uintptr(len(b)), uintptr(unsafe.Pointer(&states)))
	if errno != 0 {
		return false
	}
	for _, state := range states[:(len(b)+size-1)/size] {
		if state&1 == 0 {
			return false
		}
	}
	return true
}
