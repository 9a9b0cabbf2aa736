package store

import (
	"bytes"
	"maps"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/mapped"
)

// stateBytes is about what the rows of a version take besides its record.
const stateBytes = 256

// A ledger has one object's log and manifests, and marks those that are to stay.
type ledger struct {
	object    uint64
	gaps      spans
	runs      []logRun // in order
	manifests map[uint64]Entry
	bytes     int64 // of those rows

	kept   map[uint64]bool // sequence numbers
	listed map[uint64]bool // the chunks of those
	pinned spans           // more that stay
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
			if l.bytes += int64(len(v)) + stateBytes; t == tableLogs {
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
			way, seq = append(way, stop{seq, run.records[seq-run.first]}), seq-1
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

// chunks returns those that are listed outside some gaps.
func (l *ledger) chunks(gaps spans) map[uint64]Chunk {
	all := map[uint64]Chunk{}
	add := func(c Chunk) { all[c.id] = c }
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

// discardRest plans to make gaps of all that is not kept, and to delete its rows and chunks.
func (l *ledger) discardRest(w *writer) {
	needed := slices.Clone(l.pinned)
	for seq := range l.kept {
		needed = append(needed, span{seq, seq})
	}
	needed = needed.with()
	gaps := l.gaps.with(needed.missing(needed[len(needed)-1].hi)...)
	w.put(tableGaps, key(l.object), gaps.row())
	for _, run := range l.runs {
		if gaps.covers(run.first, run.last) {
			w.delete(tableLogs, key(l.object, run.last))
		}
	}
	for seq := range l.manifests {
		if gaps.has(seq) {
			w.delete(tableManifests, manifestKey(l.object, seq))
		}
	}
	freed := l.chunks(l.gaps)
	for id := range l.chunks(gaps) {
		delete(freed, id)
	}
	for _, id := range slices.Sorted(maps.Keys(freed)) {
		w.deleteChunk(freed[id])
	}
	w.do(func() error {
		w.db.mu.Lock()
		defer w.db.mu.Unlock()
		w.db.recent.forget(l.object)
		for id := range freed {
			delete(w.db.held, id)
		}
		return nil
	})
}
