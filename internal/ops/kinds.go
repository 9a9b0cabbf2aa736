package ops

import (
	"context"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// A kind is what the operations on the whole file need to know of one kind.
type kind struct {
	// summarize describes an object in a few words, without reading its data.
	summarize func(snap *store.Snapshot, name string) (string, error)
	// check verifies what the store cannot: that the object's parts agree.
	check func(ctx context.Context, from store.Reader, name string) error
	// diff says how an object's content has changed, or returns nil if it has not.
	diff func(ctx context.Context, from, to *store.Snapshot, name string) (Detail, error)
}

// A Detail is how one object has changed. Its JSON depends on the kind.
type Detail interface {
	// Summary describes the change in a few words, and Lines in full.
	Summary() string
	Lines() []string
}

var kinds = map[store.Kind]kind{
	graph.Kind: kindOf(graph.Open, diffGraphs, func(g *graph.Graph) (string, error) {
		return plural.Count(g.NumNodes(), "node") + ", " + plural.Count(g.NumEdges(), "edge"), nil
	}),
	tensor.Kind:      kindOf(tensor.Open, diffTensors, func(t *tensor.Tensor) (string, error) { return summarizeTensor(t, "").Words(), nil }),
	tensor.GroupKind: kindOf(tensor.OpenGroup, diffGroups, func(g *tensor.Group) (string, error) { return summarizeGroup(g, "").Words(), nil }),
	replay.Kind:      kindOf(replay.OpenView, diffReplays, summarizeReplay),
	text.Kind:        kindOf(text.Open, diffTexts, summarizeText),
	mutlog.DictKind:  kindOf(mutlog.OpenDict, diffDicts, func(d *mutlog.Dict) (string, error) { return summarizeState(d, "key") }),
	mutlog.ListKind:  kindOf(mutlog.OpenList, diffLists, func(l *mutlog.List) (string, error) { return summarizeState(l, "item") }),
}

type checkable interface{ Check(context.Context) error }

func kindOf[T checkable](
	open func(store.Reader, string) (T, error), diff func(context.Context, T, T) (Detail, error), summarize func(T) (string, error),
) kind {
	return kind{
		summarize: func(snap *store.Snapshot, name string) (string, error) {
			object, err := open(snap, name)
			if err != nil {
				return "", err
			}
			return summarize(object)
		},
		check: func(ctx context.Context, from store.Reader, name string) error {
			object, err := open(from, name)
			if err != nil {
				return err
			}
			return object.Check(ctx)
		},
		diff: func(ctx context.Context, from, to *store.Snapshot, name string) (Detail, error) {
			before, err := open(from, name)
			if err != nil {
				return nil, err
			}
			after, err := open(to, name)
			if err != nil {
				return nil, err
			}
			return diff(ctx, before, after)
		},
	}
}
