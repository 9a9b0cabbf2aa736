// Package short cuts tests down under "go test -short", which is how the race detector runs them.
package short

import "testing"

// Seeds is how many of n random histories to try.
func Seeds[T int | uint64](n T) T {
	if testing.Short() {
		return (n + 3) / 4
	}
	return n
}

// Skip is for a long test of something that goroutines play no part in.
func Skip(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is long, and no test of concurrency")
	}
}
