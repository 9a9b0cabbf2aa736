//go:build !purego

package mapped

// tryGather is tryGatherGo in two passes, because the shorter the loop that waits for memory, the more of its loads overlap.
// Between them outG has the records' addresses, which a.pages keeps valid.
func tryGather(a *Array, index []int64, reach uint64, f, g Field, outF, outG []int64) bool {
	all := findAddresses(a, index, a.length-min(reach, a.length), a.mask+1-reach, outG)
	readAddresses(f, g, outF, outG)
	return all
}

// findAddresses skips a record unless its page is in the table, its index is below length, and its place on the page
// is below places.
//
//go:noescape
func findAddresses(a *Array, index []int64, length, places uint64, out []int64) (all bool)

// readAddresses reads the records whose addresses are in outG, but for those that are Skipped.
//
//go:noescape
func readAddresses(f, g Field, outF, outG []int64)
