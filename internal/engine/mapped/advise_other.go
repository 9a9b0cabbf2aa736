//go:build !linux

package mapped

func adviseHuge([]byte) {}

// inMemory guesses whether b can be read without waiting for the disk.
func inMemory([]byte) bool { return !Faulting() }
