package mapped

import "golang.org/x/sys/unix"

// adviseHuge asks for the whole huge pages within b to be backed as such.
func adviseHuge(b []byte) {
	if b = innerPages(b, hugeBytes); len(b) > 0 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint
	}
}
