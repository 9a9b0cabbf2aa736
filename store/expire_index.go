package store

import (
	"slices"

	bolt "go.etcd.io/bbolt"
)

// An expiryIndex caches what expiry would otherwise read from the whole file at each call. It is built when first
// needed, and commits then keep it up to date. gc and a failed write drop it. db.writing guards it.
type expiryIndex struct {
	bolt *bolt.DB // the database that it describes
	// tagged has the version of each tag and hold, in order.
	tagged []Version
	// repeats counts, for each chunk that several entries list, the listings after the first. Objects share chunks,
	// even across names. It is nil until DB.Expire first drops an entry that has a chunk.
	repeats map[uint64]int
	names   map[string]*retainedStates
}

// retainedStates are the states of one name that DB.Expire has examined and kept.
type retainedStates struct {
	// next is the first version that has not been examined. revisit lists earlier versions whose tag or snapshot
	// may have gone.
	next    Version
	revisit []Version
	// states holds the kept states by object, and then by their first version.
	states map[uint64]map[Version]*keptState
	// pinned lists the objects of which snapshots kept more than those states need.
	pinned []uint64
}

type keptState struct {
	seq   uint64
	chain spans // the sequence numbers back to its manifest; nil until needed
}

// maxRevisits bounds what is remembered for a name that is no longer being expired.
const maxRevisits = 1 << 12

// expiryIndex returns the index, which it builds if need be.
func (w *writer) expiryIndex() (*expiryIndex, error) {
	if x := w.db.expiry; x != nil && x.bolt == w.tx.DB() {
		return x, nil
	}
	tags, err := allTags(w.tx, w.state)
	if err != nil {
		return nil, err
	}
	x := &expiryIndex{bolt: w.tx.DB(), names: map[string]*retainedStates{}}
	for _, tag := range tags {
		x.tagged = append(x.tagged, tag.Version)
	}
	slices.Sort(x.tagged)
	w.db.expiry = x
	return x, nil
}

// isTagged reports whether a tag or a hold names one of a row's versions.
func (x *expiryIndex) isTagged(row catalogRange) bool {
	i, _ := slices.BinarySearch(x.tagged, row.Since)
	return i < len(x.tagged) && x.tagged[i] < row.end
}

// indexTag plans to tell the index that a tag is set to a version, or with nil is deleted.
func (w *writer) indexTag(tag string, to *Version) {
	x := w.db.expiry
	if x == nil {
		return
	}
	old, found, err := readTag(w.tx, tag)
	if err != nil {
		w.db.expiry = nil
		return
	}
	w.do(func() error {
		if i, indexed := slices.BinarySearch(x.tagged, old.Version); found && indexed {
			x.tagged = slices.Delete(x.tagged, i, i+1)
			for name, s := range x.names {
				s.revisit = append(s.revisit, old.Version)
				if len(s.revisit) > maxRevisits {
					delete(x.names, name)
				}
			}
		}
		if to != nil {
			i, _ := slices.BinarySearch(x.tagged, *to)
			x.tagged = slices.Insert(x.tagged, i, *to)
		}
		return nil
	})
}

// indexRepeat plans to tell the index that a new entry lists a chunk which is listed already.
func (w *writer) indexRepeat(c Chunk) {
	if x := w.db.expiry; x != nil && x.repeats != nil {
		w.do(func() error {
			x.repeats[c.id]++
			return nil
		})
	}
}

// countRepeats fills x.repeats, if it is nil, by reading every manifest and record. The waiting rows must have been
// flushed.
func (x *expiryIndex) countRepeats(tx *bolt.Tx) error {
	if x.repeats != nil {
		return nil
	}
	listings := map[uint64]int{}
	for _, t := range [...]table{tableManifests, tableLogs} {
		var object uint64
		var gaps spans
		err := t.in(tx).ForEach(func(k, v []byte) (err error) {
			if number(k, 0) != object {
				object = number(k, 0)
				if gaps, err = gapsOf(tx, object); err != nil {
					return err
				}
			}
			row, err := readStoredRow(tx, t, k, v)
			row.eachChunk(gaps, func(c Chunk) { listings[c.id]++ })
			return err
		})
		if err != nil {
			return err
		}
	}
	x.repeats = map[uint64]int{}
	for id, n := range listings {
		if n > 1 {
			x.repeats[id] = n - 1
		}
	}
	return nil
}

// A storedRow is a row of the log, or a manifest as a run of one record.
type storedRow struct {
	logRun
	isManifest bool
}

func readStoredRow(tx *bolt.Tx, t table, k, v []byte) (storedRow, error) {
	if t == tableLogs {
		run, err := readLogRun(k, t.value(tx, k, v))
		return storedRow{logRun: run}, err
	}
	seq, manifest, err := readManifest(k, t.value(tx, k, v))
	return storedRow{logRun{first: seq, last: seq, records: []Entry{manifest}}, true}, err
}

// eachChunk visits the chunks that the row keeps alive, given its object's gaps, with repeats.
func (r storedRow) eachChunk(gaps spans, fn func(Chunk)) {
	entries := r.records
	if !r.isManifest {
		entries = r.kept(gaps)
	} else if gaps.has(r.last) {
		return
	}
	for _, e := range entries {
		for _, c := range e.Chunks {
			fn(c)
		}
	}
}
