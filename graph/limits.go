package graph

import "github.com/ladle/ladle/internal/engine/memory"

// Limits. Past one, a call fails with store.ErrInvalid and changes nothing.
const (
	maxNodes     = 1<<32 - 1 // of one type
	maxEdges     = 1 << 40   // ids of one relation
	maxNodeTypes = 1 << 12
	maxRelations = 1 << 15
	maxNameBytes = 255
	maxHops      = 1024
	// maxSampleSize bounds the seeds of a sample, and its edges. At 24 bytes an
	// edge that is 6 GiB.
	maxSampleSize = 1 << 28
	// maxNegatives bounds those of one batch. Each is two seeds, and their scratch.
	maxNegatives = 1 << 24
	maxThreads   = 1024
)

// About how much memory each thing in a sample takes, with its scratch and the room that resize leaves.
const (
	wordBytes     = 9
	edgeBytes     = 3 * wordBytes
	frontierBytes = 6 * wordBytes
	hashedBytes   = 4 * wordBytes  // a node's share of a nodeTable
	pairBytes     = 16 * wordBytes // an edge and its reverse
	linkBytes     = 13 * wordBytes // twice that in a disjoint sample
)

// checkGrowth asks for the memory of n things, unless have shows that an earlier sample left it.
func checkGrowth[T any](have []T, n, each int) error {
	if n <= cap(have) {
		return nil
	}
	return memory.Check(int64(n) * int64(each))
}
