package mutlog

import (
	"context"
	"math"
	"slices"

	"github.com/ladle/ladle/store"
)

// A cursor goes through a table, or through entries in memory.
type cursor struct {
	table    *table
	at       uint64
	buffered []entry
	buffer   []entry
}

// merge merges the tables from first on with changes, in order of rank. It passes fn the newest entry of each rank,
// deletions included. fn may keep the entries.
func (s *dictState) merge(ctx context.Context, first int, changes []entry, fn func(entry) error) error {
	var cursors []cursor
	for i := first; i < len(s.tables); i++ {
		cursors = append(cursors, cursor{table: &s.tables[i]})
	}
	cursors = append(cursors, cursor{buffered: changes})
	for next := uint64(0); ; {
		newest := entry{rank: math.MaxUint64}
		for i := range cursors {
			c := &cursors[i]
			if len(c.buffered) == 0 && c.table != nil && c.at < c.table.Bytes {
				err := s.object.Read(func() error {
					c.buffered, c.at = c.table.read(c.at, c.buffer[:0])
					c.buffer = c.buffered
					return ctx.Err()
				})
				if err != nil {
					return err
				}
			}
			if len(c.buffered) > 0 && c.buffered[0].rank <= newest.rank {
				newest = c.buffered[0]
			}
		}
		if newest.rank == math.MaxUint64 {
			return nil
		}
		if newest.rank < next {
			return s.object.Damaged("its keys are out of order")
		}
		for i := range cursors {
			if c := &cursors[i]; len(c.buffered) > 0 && c.buffered[0].rank == newest.rank {
				c.buffered = c.buffered[1:]
			}
		}
		if err := fn(newest); err != nil {
			return err
		}
		next = newest.rank + 1
	}
}

// each passes fn the keys that have values, in insertion order.
func (s *dictState) each(ctx context.Context, fn func(entry) error) error {
	if _, err := s.resolve(); err != nil {
		return err
	}
	return s.merge(ctx, 0, s.changes(), func(e entry) error {
		if len(e.value) == 0 {
			return nil
		}
		return fn(e)
	})
}

// mergeFrom returns the first table to merge with the given number of new bytes. A table is merged once three times
// its size lies on top of it, so each entry is written a logarithmic number of times. All are merged once half of
// the bytes are stale.
func (s *dictState) mergeFrom(added, stale uint64) int {
	first, above := len(s.tables), added
	for i, t := range slices.Backward(s.tables) {
		if above >= 3*t.Bytes {
			first = i
		}
		above += t.Bytes
	}
	if 2*stale > above {
		return 0
	}
	return first
}

func (s *dictState) fold(ctx context.Context, tx *store.Tx, base *Base, compact bool) (store.Entry, error) {
	length, err := s.resolve()
	if err != nil {
		return store.Entry{}, err
	}
	m := dictManifest{Base: base, Seed: s.Seed, Len: length, Next: s.next, Stale: s.Stale}
	for _, t := range s.changed {
		if t.hadValue() {
			m.Stale += uint64(len(t.key)) + t.old.valueBytes + usualEntryHead
		}
	}
	changes, first := s.changes(), len(s.tables)
	var merged uint64
	for _, e := range changes {
		merged += e.size()
	}
	if compact {
		first = s.mergeFrom(merged, m.Stale)
	}
	w := newTableWriter(ctx, tx, s.Seed, s.Next, "")
	defer w.close()
	for _, t := range slices.Backward(s.tables[first:]) {
		w.table.First, merged = t.First, merged+t.Bytes
	}
	w.buf = make([]byte, 0, min(2*merged, 2*tableChunkBytes))
	err = s.merge(ctx, first, changes, func(e entry) error {
		if len(e.value) == 0 && e.rank >= w.table.First {
			return nil // no older table has the key under this rank
		}
		return w.add(e)
	})
	m.Stale -= min(m.Stale, merged-min(merged, w.table.Bytes))
	if first == 0 {
		m.Stale = 0
	}
	if err != nil {
		return store.Entry{}, err
	}
	return w.finish(m, s.tables[:first])
}
