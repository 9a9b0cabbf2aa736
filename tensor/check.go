package tensor

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Check verifies that the tensor's indexes agree with its rows. store.DB.Check
// verifies the checksums.
func (t *Tensor) Check(ctx context.Context) error {
	if err := t.rebuildIndexes(); err != nil {
		return err
	}
	return t.readErr(func() error {
		for _, m := range t.overlay.maps() {
			if ctx.Err() == nil {
				m.check(t.Len())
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

// rebuildIndexes lets a salvage recompute each run of the indexes from the keys and the rows.
func (t *Tensor) rebuildIndexes() error {
	rebuild := func(runs []run, index []*mapped.Rows, compute func(first, n int64) []byte) error {
		var first int64
		for i, entries := range index {
			if err := t.object.Rebuild(runs[i], func() []byte { return compute(first, entries.Len()) }); err != nil {
				return err
			}
			first += entries.Len()
		}
		return nil
	}
	return cmp.Or(rebuild(t.stored.keyIndex, t.keys.index, t.computeKeyIndex), rebuild(t.stored.idIndex, t.idIndex, t.computeIDIndex))
}

func (t *Tensor) computeKeyIndex(first, n int64) (data []byte) {
	entries := make([][2]uint64, 0, n)
	for row := first; row < first+n; row++ {
		hash := hashInt(int64(t.keys.values.Uint(row)))
		if t.keys.kind == textKeys {
			hash = hashText([]byte(t.keys.textOf(row)))
		}
		entries = append(entries, [2]uint64{hash, uint64(row)})
	}
	slices.SortFunc(entries, func(a, b [2]uint64) int { return slices.Compare(a[:], b[:]) })
	for _, entry := range entries {
		data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, entry[0]), entry[1])
	}
	return data
}

func (t *Tensor) computeIDIndex(first, n int64) (data []byte) {
	rows := make([]uint32, n)
	for i := range rows {
		rows[i] = uint32(first) + uint32(i)
	}
	left, right := t.codeReader(), t.codeReader()
	slices.SortFunc(rows, func(a, b uint32) int {
		return compareCodes(left.row(int64(a)), right.row(int64(b)), t.dtype.signFlip())
	})
	for _, row := range rows {
		data = binary.LittleEndian.AppendUint32(data, row)
	}
	return data
}

// checkKeys checks that each row can be found by its key. The index has one entry for each row, so it then has no
// wrong entries.
func (t *Tensor) checkKeys(ctx context.Context) {
	for row := int64(0); t.Keyed() && row < t.Len() && ctx.Err() == nil; row++ {
		if t.keys.kind == intKeys && t.rowOfInt(int64(t.keys.values.Uint(row))) != row ||
			t.keys.kind == textKeys && t.rowOfText(t.keys.textOf(row)) != row {
			inconsistent("its index lacks the key of row %d", row)
		}
	}
}

// checkIDs checks that each run of the index has the rows of its range, in ascending order of ID.
func (t *Tensor) checkIDs(ctx context.Context) {
	var first int64
	check := func(index *mapped.Rows) {
		readers := [2]*codeReader{t.codeReader(), t.codeReader()}
		var last []uint64
		for i := int64(0); i < index.Len() && ctx.Err() == nil; i++ {
			row := int64(index.Uint(i))
			id := readers[i%2].row(row)
			if row < first || row >= first+index.Len() || i > 0 && compareCodes(last, id, t.dtype.signFlip()) >= 0 {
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
