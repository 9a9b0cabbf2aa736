package store

import (
	"bytes"
	"context"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// stateBytes is about what the rows of a version take besides its record.
const stateBytes = 256

// maxRecentStates bounds the window of Residence.Expire, and with it the time that one call takes.
const maxRecentStates = 4096

// Expire discards the object's old states, and frees what only they needed, in one write.
// It keeps those of tags, holds and open snapshots, and the newest as far back as they take at
// most budget bytes more than the very newest. No other object may list this one's chunks.
//
// It returns how many bytes of rows it read, by which a caller can space its calls. While gc,
// a copy or a check is running it does nothing, and returns -1.
func (r *Residence) Expire(ctx context.Context, budget int64) (read int64, err error) {
	db := r.db
	select {
	case db.maintenance <- struct{}{}:
		defer func() { <-db.maintenance }()
	default:
		return -1, nil
	}
	var l ledger
	_, err = db.expire(ctx, func(e *expiry) error {
		rows, err := rowsOf(e.tx, r.name, 0)
		if err != nil {
			return err
		}
		head := rows[len(rows)-1]
		if head.Kind != r.kind {
			return nil
		}
		if err := l.read(e.tx, head.Object); err != nil {
			return err
		}
		expired := l.choose(e, rows, budget)
		if len(expired) == 0 {
			return nil
		}
		delete(e.index.names, r.name)
		needed := slices.Clone(e.pins[l.object])
		for seq := range l.kept {
			needed = append(needed, span{seq, seq})
		}
		gaps, err := e.discard(l.object, needed.with(), head.Seq)
		if err != nil {
			return err
		}
		if err := e.markExpired(r.name, expired); err != nil {
			return err
		}
		listed := l.chunks(gaps)
		return e.finish(func(c Chunk) bool { return listed[c.id] })
	})
	return l.bytes, err
}

// choose returns the rows that expire, in order, and keeps the others' states.
func (l *ledger) choose(e *expiry, rows []endedRow, budget int64) (expired []endedRow) {
	states := 0
	for _, row := range slices.Backward(rows) {
		if row.Object != l.object || row.Expired {
			continue
		}
		// An interrupted gc may have left the row of a state that it discarded.
		if budget < 0 || l.gaps.has(row.Seq) {
			expired = append(expired, row)
			continue
		}
		way := l.wayTo(row.Seq)
		states++
		if states > 1 {
			budget -= l.cost(way)
		}
		if budget < 0 || states > maxRecentStates {
			expired, budget = append(expired, row), -1
		} else {
			l.keep(way)
		}
	}
	return slices.DeleteFunc(inOrder(expired), func(row endedRow) bool {
		held := e.index.isTagged(row) || e.isOpen(row)
		if held {
			l.keep(l.wayTo(row.Seq))
		}
		return held
	})
}

// A ledger has one object's log and manifests, and marks those that are to stay.
type ledger struct {
	object    uint64
	gaps      spans
	runs      []logRun // in order
	manifests map[uint64]Entry
	bytes     int64 // of those rows

	kept   map[uint64]bool // sequence numbers
	listed map[uint64]bool // the chunks of those
}

// read needs a transaction in which no row is waiting.
func (l *ledger) read(tx *bolt.Tx, object uint64) (err error) {
	*l = ledger{object: object, manifests: map[uint64]Entry{}, kept: map[uint64]bool{}, listed: map[uint64]bool{}}
	if l.gaps, err = gapsOf(tx, object); err != nil {
		return err
	}
	for _, t := range [...]table{tableLogs, tableManifests} {
		c := t.in(tx).Cursor()
		for k, v := c.Seek(key(object)); bytes.HasPrefix(k, key(object)); k, v = c.Next() {
			v = t.value(tx, k, v)
			l.bytes += int64(len(v)) + stateBytes
			if t == tableLogs {
				var run logRun
				run, err = readLogRun(k, v)
				l.runs = append(l.runs, run)
			} else {
				_, l.manifests[^number(k, 1)], err = readManifest(k, v)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A stop is a sequence number on the way back to a manifest, with the entry read there.
type stop struct {
	seq   uint64
	entry Entry
}

// wayTo lists what a state needs that is not kept yet. It runs within a guard, which reports
// a missing record.
func (l *ledger) wayTo(seq uint64) (way []stop) {
	for !l.kept[seq] {
		if manifest, ok := l.manifests[seq]; ok {
			return append(way, stop{seq, manifest})
		}
		i := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].last >= seq })
		if i == len(l.runs) || l.runs[i].first > seq {
			mapped.Fail(inconsistent("record %d is missing", seq))
		}
		if run := &l.runs[i]; len(run.records) == 0 {
			way, seq = append(way, stop{seq: seq}), run.parent
		} else {
			way = append(way, stop{seq, run.records[seq-run.first]})
			seq--
		}
	}
	return way
}

// cost is about how many more bytes stay if a way is kept.
func (l *ledger) cost(way []stop) (n int64) {
	for _, s := range way {
		n += int64(s.entry.bytes()) + stateBytes
		for _, c := range s.entry.Chunks {
			if !l.listed[c.id] {
				n += c.size
			}
		}
	}
	return n
}

func (l *ledger) keep(way []stop) {
	for _, s := range way {
		l.kept[s.seq] = true
		for _, c := range s.entry.Chunks {
			l.listed[c.id] = true
		}
	}
}

// chunks returns the ids of those that are listed outside some gaps.
func (l *ledger) chunks(gaps spans) map[uint64]bool {
	all := map[uint64]bool{}
	add := func(c Chunk) { all[c.id] = true }
	for seq, manifest := range l.manifests {
		if !gaps.has(seq) {
			content{manifest: manifest}.eachChunk(add)
		}
	}
	for _, run := range l.runs {
		content{log: run.kept(gaps)}.eachChunk(add)
	}
	return all
}
