package mutlog

import (
	"bytes"
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Check reads the whole content, and verifies that the index leads to every key. What
// it finds is store.ErrDamaged.
func (d *Dict) Check(ctx context.Context) error {
	s, err := d.j.read()
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		if err := s.rebuildIndex(t); err != nil {
			return err
		}
	}
	missing, err := s.resolve()
	if err != nil {
		return err
	}
	err = s.each(ctx, func(e entry) error {
		value, rank, err := s.get(string(e.key), true)
		missing--
		if err == nil && (rank != e.rank || !bytes.Equal(value, e.value)) {
			return s.object.Damaged("its index does not lead to the key %.100q", e.key)
		}
		if err == nil {
			_, err = d.j.value(value)
		}
		return err
	})
	if err == nil && missing != 0 {
		return errMiscounted(s)
	}
	return err
}

// rebuildIndex lets a salvage recompute a table's index from its entries.
func (s *dictState) rebuildIndex(t table) error {
	// The index's first chunk may begin with entries.
	chunks, start := t.chunks, uint64(0)
	for len(chunks) > 0 && start+uint64(chunks[0].Size()) <= t.Bytes {
		start += uint64(chunks[0].Size())
		chunks = chunks[1:]
	}
	return s.object.Rebuild(chunks, func() []byte {
		// t must not come to know the damaged chunks, so this reads through a table of its own.
		damaged, err := openTable(s.object, t.tableSpec, t.chunks)
		if err != nil {
			mapped.Fail(err)
		}
		return append(damaged.bytes.Append(nil, start, t.Bytes-start), damaged.computeIndex(s.Seed)...)
	})
}

// computeIndex makes the slots in memory. The later of two entries for a key is probed first.
func (t *table) computeIndex(seed uint64) []byte {
	type indexed struct{ hash, at uint64 }
	var all []indexed
	var key []byte
	for at := uint64(0); at < t.Bytes; {
		_, keyAt, keyBytes, valueBytes := t.head(at)
		key = t.bytes.Append(key[:0], keyAt, keyBytes)
		all = append(all, indexed{hashKey(seed, key), at})
		at = keyAt + keyBytes + valueBytes
	}
	if uint64(len(all)) > t.Slots {
		mapped.Fail(mapped.Inconsistent("a table has more entries than slots"))
	}
	index := make([]byte, t.Slots*slotBytes)
	for _, e := range slices.Backward(all) {
		slot := firstSlot(e.hash, t.Slots)
		for [slotBytes]byte(index[slot*slotBytes:]) != [slotBytes]byte{} {
			slot = (slot + 1) % t.Slots
		}
		word := slotOf(e.hash, e.at)
		copy(index[slot*slotBytes:], word[:])
	}
	return index
}

func errMiscounted(s *dictState) error {
	return s.object.Damaged("it has another number of keys than its manifest says")
}

// Check reads the whole content. What it finds is store.ErrDamaged.
func (l *List) Check(ctx context.Context) error {
	for _, err := range l.All(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}
