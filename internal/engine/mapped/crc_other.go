//go:build !amd64 || purego

package mapped

func updateFour(sums *[4]uint32, blocks *[4 * diskPageBytes]byte) { updateFourGo(sums, blocks) }
