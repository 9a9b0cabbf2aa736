package text

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store/loader"
)

// BatchOptions say how far a batch is padded. With the zero value that is to its longest window.
type BatchOptions struct {
	// PadToMultiple rounds the length up. Settings.MaxLength gives every batch the same.
	PadToMultiple int
}

// A Batch is some windows, padded at their ends to one Length. Padding has the dataset's PadID, a mask
// of 0, and otherwise what a special token has.
type Batch struct {
	Length int
	// These have a number for each window.
	Windows, Documents, Chunks []int64
	// These have Length items for each.
	InputIDs, AttentionMask, Labels, WordIDs []int64
	Offsets                                  [][2]int64

	windows []Window
	inputs  []decoder
}

// Batch reads some windows into out, whose memory it reuses.
func (d *Dataset) Batch(ctx context.Context, out *Batch, windows []int64, opts BatchOptions) error {
	if err := cmp.Or(opts.check(), ctx.Err()); err != nil {
		return err
	}
	for _, i := range windows {
		if err := d.checkRange("window", i, d.Len()); err != nil {
			return err
		}
	}
	return d.object.Read(func() error {
		if mapped.Faulting() {
			stored := make([]int64, len(windows))
			for k, i := range windows {
				stored[k], _ = d.order.storedWindow(i)
			}
			d.fetch(windowData, windowIndex, stored)
		}
		lengths, err := d.openBatch(out, windows, max(opts.PadToMultiple, 1))
		for row, n := range lengths {
			w, first := &out.windows[row], row*out.Length
			w.InputIDs, w.Labels, w.WordIDs, w.Offsets = out.InputIDs[first:][:n], out.Labels[first:][:n], out.WordIDs[first:][:n], out.Offsets[first:][:n]
			d.readTokens(out.inputs[row], w)
			for k := first; k < first+n; k++ {
				out.AttentionMask[k] = 1
			}
			for k := first + n; k < first+out.Length; k++ {
				out.InputIDs[k], out.AttentionMask[k], out.Labels[k], out.WordIDs[k], out.Offsets[k] = d.header.PadID, 0, Masked, -1, [2]int64{}
			}
		}
		return err
	})
}

func (o BatchOptions) check() error {
	if o.PadToMultiple < 0 || o.PadToMultiple > maxLength {
		return invalid("a batch is padded to a multiple of 1 to %d, not of %d", maxLength, o.PadToMultiple)
	}
	return nil
}

// cellBytes is what a token of a batch takes.
const cellBytes = 6 * 8

// openBatch sizes a batch, and returns the length of each window.
func (d *Dataset) openBatch(b *Batch, windows []int64, multiple int) (lengths []int, err error) {
	rows := len(windows)
	if rows > maxBatchRows {
		return nil, invalid("a batch of %d windows passes the limit of %d", rows, maxBatchRows)
	}
	b.Windows, b.Documents, b.Chunks = append(b.Windows[:0], windows...), sized(b.Documents, rows), sized(b.Chunks, rows)
	b.windows, b.inputs, b.Length, lengths = sized(b.windows, rows), sized(b.inputs, rows), 0, make([]int, rows)
	for row, i := range windows {
		w := &b.windows[row]
		b.inputs[row], lengths[row] = d.openWindow(i, w)
		b.Documents[row], b.Chunks[row], b.Length = w.Document, w.Chunk, max(b.Length, (lengths[row]+multiple-1)/multiple*multiple)
		if rows*b.Length > maxBatchCells {
			return nil, invalid("a batch of %d windows of %d tokens passes the limit of %d tokens", rows, b.Length, maxBatchCells)
		}
	}
	n := rows * b.Length
	if n > cap(b.InputIDs) {
		if err := memory.Check(int64(n) * cellBytes); err != nil {
			return nil, err
		}
	}
	b.InputIDs, b.AttentionMask, b.Labels, b.WordIDs = sized(b.InputIDs, n), sized(b.AttentionMask, n), sized(b.Labels, n), sized(b.WordIDs, n)
	b.Offsets = sized(b.Offsets, n)
	return lengths, nil
}

// NewLoader returns a loader of all the windows.
func (d *Dataset) NewLoader(batch BatchOptions, opts loader.Options) (*loader.Loader[Batch], error) {
	if err := batch.check(); err != nil {
		return nil, err
	}
	if min(int64(opts.BatchSize), d.Len()) > maxBatchRows {
		return nil, invalid("a batch of %d windows passes the limit of %d", opts.BatchSize, maxBatchRows)
	}
	return loader.New(loader.Source[Batch]{
		Version: d.Version(), Len: d.Len(),
		Load: func(ctx context.Context, items []int64, _ uint64, out *Batch) error {
			return d.Batch(ctx, out, items, batch)
		},
	}, opts)
}
