//go:build !ondisk

package mapped

const alwaysOnDisk = false
