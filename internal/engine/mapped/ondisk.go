//go:build ondisk

package mapped

// alwaysOnDisk sends every batch the way of one that is on disk, so that all tests can be run on that way too.
const alwaysOnDisk = true
