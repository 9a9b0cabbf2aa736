//go:build !amd64 || purego

package graph

// drawCommon leaves every node to drawNode in this build.
func drawCommon(*picker, *hop, []int32) int { return 0 }

func labelDense(dense []uint32, base uint32, rows, nodes []int64, n int) int {
	return labelDenseGo(dense, base, rows, nodes, n)
}
