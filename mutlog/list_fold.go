package mutlog

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// A leafWriter gathers runs of items, and writes each as leaves of about equal weight.
type leafWriter struct {
	ctx    context.Context
	tx     *store.Tx
	counts []int64
	chunks []store.Chunk

	run    [][]byte
	weight int
}

func (w *leafWriter) add(items [][]byte) {
	if len(w.run) == 0 {
		w.run = slices.Clip(items) // a whole list is not copied
	} else {
		w.run = append(w.run, items...)
	}
	for _, item := range items {
		w.weight += len(item) + itemWeight
	}
}

func (w *leafWriter) endRun() error {
	var data []byte
	for len(w.run) > 0 {
		share, n := w.weight/((w.weight-1)/leafWeight+1), 0
		for data = data[:0]; n < len(w.run) && share > 0; n++ {
			weight := len(w.run[n]) + itemWeight
			data = appendText(data, w.run[n])
			share -= weight
			w.weight -= weight
		}
		if err := w.put(data, n); err != nil {
			return err
		}
		w.run = w.run[n:]
	}
	return nil
}

func (w *leafWriter) put(leaf []byte, count int) error {
	chunk, err := w.tx.Put(w.ctx, leaf)
	w.counts = append(w.counts, int64(count))
	w.chunks = append(w.chunks, chunk)
	return err
}

// finish writes the last run, and returns the manifest.
func (w *leafWriter) finish(base *Base) (store.Entry, error) {
	if err := w.endRun(); err != nil {
		return store.Entry{}, err
	}
	data, err := pack.Marshal(listManifest{Base: base, Counts: w.counts})
	return store.Entry{Data: data, Chunks: w.chunks}, err
}

// fold writes the dirty leaves. With compact, a leaf that has become small is merged with the next.
func (s *listState) fold(ctx context.Context, tx *store.Tx, base *Base, compact bool) (store.Entry, error) {
	w := leafWriter{ctx: ctx, tx: tx}
	for i, l := range s.leaves {
		if l.dirty || compact && w.weight > 0 && w.weight < leafWeight/4 && l.chunk.Size() < 2*leafWeight {
			items, err := s.items(i)
			if err != nil {
				return store.Entry{}, err
			}
			w.add(items)
			continue
		}
		if err := w.endRun(); err != nil {
			return store.Entry{}, err
		}
		w.counts = append(w.counts, int64(s.ends[i]-s.start(i)))
		w.chunks = append(w.chunks, l.chunk)
	}
	return w.finish(base)
}
