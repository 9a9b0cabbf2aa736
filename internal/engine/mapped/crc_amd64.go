//go:build !purego

package mapped

import "golang.org/x/sys/cpu"

// updateFour does what updateFourGo does, at the speed of memory: it keeps four checksums going, and meanwhile loads
// the next four blocks. On data that is not in the cache, package crc32 takes two and a half times as long.
func updateFour(sums *[4]uint32, blocks *[4 * diskPageBytes]byte) {
	if cpu.X86.HasSSE42 {
		updateFourSSE42(sums, blocks)
	} else {
		updateFourGo(sums, blocks)
	}
}

//go:noescape
func updateFourSSE42(sums *[4]uint32, blocks *[4 * diskPageBytes]byte)
