package tensor

import (
	"context"

	"github.com/ladle/ladle/internal/mapped"
)

// Check verifies that the tensor's patches and indexes agree with its rows. store.DB.Check
// verifies the checksums.
func (t *Tensor) Check(ctx context.Context) error {
	return t.try(func() error {
		for _, p := range t.overlay.patches {
			for i, last := int64(0), int64(-1); i < p.rows.Len() && ctx.Err() == nil; i, last = i+1, p.row(i) {
				if row := p.row(i); row <= last || row >= t.Len() {
					inconsistent("a patch has row %d after row %d", row, last)
				}
			}
		}
		t.checkKeys(ctx)
		t.checkIDs(ctx)
		return ctx.Err()
	})
}

// Check verifies each tensor of the group.
func (g *Group) Check(ctx context.Context) error {
	for _, t := range g.members {
		if err := t.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys finds each row by its key. The index has as many entries as rows, so it has no other.
func (t *Tensor) checkKeys(ctx context.Context) {
	for row := int64(0); t.Keyed() && row < t.Len() && ctx.Err() == nil; row++ {
		if t.keys.kind == intKeys && t.rowOfInt(int64(t.keys.values.Uint(row))) != row ||
			t.keys.kind == textKeys && t.rowOfText(t.keys.textOf(row)) != row {
			inconsistent("its index lacks the key of row %d", row)
		}
	}
}

// checkIDs expects each run to have the rows of its range, with IDs that rise.
func (t *Tensor) checkIDs(ctx context.Context) {
	var first int64
	check := func(index *mapped.Rows) {
		readers := [2]*codeReader{t.codeReader(), t.codeReader()}
		var last []uint64
		for i := int64(0); i < index.Len() && ctx.Err() == nil; i++ {
			row := int64(index.Uint(i))
			id := readers[i%2].row(row)
			if row < first || row >= first+index.Len() || i > 0 && compareCodes(last, id, t.dtype.flip()) >= 0 {
				inconsistent("its index has row %d out of place", row)
			}
			last = id
		}
		first += index.Len()
	}
	for _, index := range t.idIndex {
		check(index)
	}
}
