package graph

import (
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/store"
)

// Limits. Past one, a call fails with store.ErrInvalid and changes nothing.
const (
	maxNodes = 1<<32 - 1
	maxEdges = 1 << 40
	maxHops  = 64
	// maxSampleSize bounds the seeds of a sample, and its edges. At 24 bytes an
	// edge that is 6 GiB.
	maxSampleSize = 1 << 28
	maxThreads    = 1024
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }
