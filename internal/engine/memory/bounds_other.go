//go:build !linux

package memory

// macOS enforces no limit, and adds swap as it is needed.
func systemBounds() []bound { return nil }
