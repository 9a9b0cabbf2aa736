package mapped

import "golang.org/x/sys/unix"

// adviseHuge asks for the whole huge pages within b to be backed as such.
func adviseHuge(b []byte) {
	b = innerPages(b, hugeBytes)
	if len(b) > 0 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint
	}
}
