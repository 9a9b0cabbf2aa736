package graph

// Limits. Past one, a call fails with store.ErrInvalid and changes nothing.
const (
	maxNodes     = 1<<32 - 1 // of one type
	maxEdges     = 1 << 40   // ids of one relation
	maxNodeTypes = 1 << 12
	maxRelations = 1 << 15
	maxNameBytes = 255
	maxHops      = 64
	// maxSampleSize bounds the seeds of a sample, and its edges. At 24 bytes an
	// edge that is 6 GiB.
	maxSampleSize = 1 << 28
	// maxNegatives bounds those of one batch. Each is two seeds, and their scratch.
	maxNegatives = 1 << 24
	maxThreads   = 1024
)
