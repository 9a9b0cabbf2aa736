package memory

// A Budget lets the service account for the memory of one call. Either function may be nil.
type Budget struct {
	// Reserve is called before memory is allocated, and may refuse it.
	Reserve func(bytes int64) error
	// Allocate gives the memory for one array of the result, or refuses it.
	Allocate func(bytes int64) ([]byte, error)
}
