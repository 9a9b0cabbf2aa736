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

// maxRecentStates bounds the window of ResidentHandle.Expire, and with it the time that one call takes.
const maxRecentStates = 4096

// Expire discards the object's old states, and frees what only they needed, in one write.
// It keeps those of tags, holds and open snapshots, and the newest as far back as they take at
// most budget bytes more than the very newest. No other object may list this one's chunks.
//
// It returns how many bytes of rows it read, by which a caller can space its calls. While gc,
// a backup or a check is running it does nothing, and returns -1.
func (r *ResidentHandle) Expire(ctx context.Context, budget int64) (read int64, err error) {
	db := r.db
	select {
	case db.maintenance <- struct{}{}:
		defer func() { <-db.maintenance }()
	default:
		return -1, nil
	}
	var log retention
	_, err = db.expire(ctx, func(e *expiry) error {
		rows, err := rowsOf(e.tx, r.name, 0)
		if err != nil {
			return err
		}
		head := rows[len(rows)-1]
		if head.Kind != r.kind {
			return nil
		}
		if err := log.read(e.tx, head.Object); err != nil {
			return err
		}
		expired := log.choose(e, rows, budget)
		if len(expired) == 0 {
			return nil
		}
		delete(e.index.names, r.name)
		needed := slices.Clone(e.pins[log.object])
		for seq := range log.kept {
			needed = append(needed, span{seq, seq})
		}
		gaps, err := e.discard(log.object, needed.with(), head.Seq)
		if err != nil {
			return err
		}
		if err := e.markExpired(r.name, expired); err != nil {
			return err
		}
		listed := log.chunks(gaps)
		return e.finish(func(c Chunk) bool { return listed[c.id] })
	})
	return log.bytes, err
}

// choose goes through the states from the newest, and keeps them until the budget runs out. It also keeps those of
// tags and snapshots. It returns the rows of the others, in order.
func (r *retention) choose(e *expiry, rows []catalogRange, budget int64) (expired []catalogRange) {
	states := 0
	for _, row := range slices.Backward(rows) {
		if row.Object != r.object || row.Expired {
			continue
		}
		// An interrupted gc may have left the row of a state that it discarded.
		if budget < 0 || r.gaps.has(row.Seq) {
			expired = append(expired, row)
			continue
		}
		chain := r.chainOf(row.Seq)
		states++
		if states > 1 {
			budget -= r.cost(chain)
		}
		if budget < 0 || states > maxRecentStates {
			expired, budget = append(expired, row), -1
		} else {
			r.keep(chain)
		}
	}
	return slices.DeleteFunc(sortedRows(expired), func(row catalogRange) bool {
		held := e.index.isTagged(row) || e.isOpen(row)
		if held {
			r.keep(r.chainOf(row.Seq))
		}
		return held
	})
}

// A retention holds one object's log and manifests in memory, and marks the ones to keep.
type retention struct {
	object    uint64
	gaps      spans
	runs      []logRun // in order
	manifests map[uint64]Entry
	bytes     int64 // of those rows

	kept   map[uint64]bool // sequence numbers
	listed map[uint64]bool // the chunks that the kept entries list
}

// read loads an object's rows. The waiting rows must have been flushed.
func (r *retention) read(tx *bolt.Tx, object uint64) (err error) {
	*r = retention{object: object, manifests: map[uint64]Entry{}, kept: map[uint64]bool{}, listed: map[uint64]bool{}}
	if r.gaps, err = gapsOf(tx, object); err != nil {
		return err
	}
	for _, t := range [...]table{tableLogs, tableManifests} {
		c := t.in(tx).Cursor()
		for k, v := c.Seek(key(object)); bytes.HasPrefix(k, key(object)); k, v = c.Next() {
			v = t.value(tx, k, v)
			r.bytes += int64(len(v)) + stateBytes
			if t == tableLogs {
				var run logRun
				run, err = readLogRun(k, v)
				r.runs = append(r.runs, run)
			} else {
				_, r.manifests[^number(k, 1)], err = readManifest(k, v)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A chainLink is one sequence number between a state and its manifest, with the entry that is read there.
type chainLink struct {
	seq   uint64
	entry Entry
}

// chainOf lists the entries that the state at seq needs and that are not kept yet. It must run within a guard,
// which turns a missing record into an error.
func (r *retention) chainOf(seq uint64) (chain []chainLink) {
	for !r.kept[seq] {
		if manifest, ok := r.manifests[seq]; ok {
			return append(chain, chainLink{seq, manifest})
		}
		i := sort.Search(len(r.runs), func(i int) bool { return r.runs[i].last >= seq })
		if i == len(r.runs) || r.runs[i].first > seq {
			mapped.Fail(inconsistent("record %d is missing", seq))
		}
		if run := &r.runs[i]; len(run.records) == 0 {
			chain = append(chain, chainLink{seq: seq})
			seq = run.parent
		} else {
			chain = append(chain, chainLink{seq, run.records[seq-run.first]})
			seq--
		}
	}
	return chain
}

// cost estimates how many more bytes stay in the file if a chain is kept.
func (r *retention) cost(chain []chainLink) (n int64) {
	for _, s := range chain {
		n += int64(s.entry.bytes()) + stateBytes
		for _, c := range s.entry.Chunks {
			if !r.listed[c.id] {
				n += c.size
			}
		}
	}
	return n
}

func (r *retention) keep(chain []chainLink) {
	for _, s := range chain {
		r.kept[s.seq] = true
		for _, c := range s.entry.Chunks {
			r.listed[c.id] = true
		}
	}
}

// chunks returns the ids of the chunks that the entries outside gaps list.
func (r *retention) chunks(gaps spans) map[uint64]bool {
	all := map[uint64]bool{}
	add := func(c Chunk) { all[c.id] = true }
	for seq, manifest := range r.manifests {
		if !gaps.has(seq) {
			content{manifest: manifest}.eachChunk(add)
		}
	}
	for _, run := range r.runs {
		content{log: run.kept(gaps)}.eachChunk(add)
	}
	return all
}
