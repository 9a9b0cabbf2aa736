package ops

import "github.com/ladle/ladle/graph"

// The errors of graphs that a setting of the request resolves.
var (
	ErrNoSeedTime    = graph.ErrNoSeedTime
	ErrWhichNodeType = graph.ErrWhichNodeType
	ErrWhichEdgeType = graph.ErrWhichEdgeType
	ErrWhichReverse  = graph.ErrWhichReverse
	ErrNodeOrder     = graph.ErrNodeOrder
	ErrNoEdge        = graph.ErrNoEdge
)
