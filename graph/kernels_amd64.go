//go:build !purego

package graph

// drawCommon does what drawNode does without replacement, for each of some nodes that get any edges. It stops at a
// rare case, which is left to drawNode, and returns how many nodes it has done.
//
//go:noescape
func drawCommon(d *picker, h *hop, nodes []int32) int

// labelDense is labelDenseGo, but prefetches each label some rows ahead.
//
//go:noescape
func labelDense(dense []uint32, base uint32, rows, nodes []int64, n int) int
