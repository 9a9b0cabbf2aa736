//go:build !purego

package mapped

import "sync/atomic"

// tryGather makes two passes, because the shorter the loop that waits for memory, the more of its loads overlap.
// Between them outG has the records' addresses, which a.pages keeps valid.
func tryGather(a *Array, index []int64, f, g Field, outF, outG []int64) bool {
	all := findAddresses(a.pages, a.shift, a.mask, a.stride, a.length, index, outG)
	readAddresses(f, g, outF, outG)
	return all
}

//go:noescape
func findAddresses(pages []atomic.Pointer[byte], shift, mask, stride, length uint64, index, out []int64) (all bool)

// readAddresses reads the records whose addresses are in outG, but for those that are Skipped.
//
//go:noescape
func readAddresses(f, g Field, outF, outG []int64)
