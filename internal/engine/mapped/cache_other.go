//go:build !linux

package mapped

import "os"

// Cached returns nil, since only Linux is asked which pages are cached.
func Cached([]byte) []bool { return nil }

// Evict does nothing.
func Evict([]byte, *os.File, int64) {}
