package ops

import (
	"context"
	"fmt"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// A kind is what the operations on the whole file need to know of one kind.
type kind struct {
	// summarize describes an object in a few words, without reading its data.
	summarize func(snap *store.Snapshot, name string) (string, error)
	// check verifies what the store cannot: that the object's parts agree.
	check func(ctx context.Context, snap *store.Snapshot, name string) error
}

var kinds = map[store.Kind]kind{
	graph.Kind: {
		summarize: func(snap *store.Snapshot, name string) (string, error) {
			g, err := graph.Open(snap, name)
			if err != nil {
				return "", err
			}
			return fmt.Sprintf("%d nodes, %d edges", g.NumNodes(), g.NumEdges()), nil
		},
		check: func(ctx context.Context, snap *store.Snapshot, name string) error {
			g, err := graph.Open(snap, name)
			if err != nil {
				return err
			}
			return g.Check(ctx)
		},
	},
}
