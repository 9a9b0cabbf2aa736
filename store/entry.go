package store

import (
	"bytes"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// An Entry is a manifest or a log record.
type Entry struct {
	// Data is the kind's own encoding. The store does not look inside.
	Data []byte
	// Chunks lists every chunk that Data relies on, and keeps them alive. Data
	// refers to a chunk by its place in this list.
	Chunks []Chunk
}

// entryOverhead is charged against the limits for each entry, name and chunk.
const entryOverhead = 32

// listedBytes is the most that a chunk's number and size take in an envelope.
const listedBytes = 14

func (e Entry) bytes() int { return len(e.Data) + entryOverhead + listedBytes*len(e.Chunks) }

func (e Entry) clone() Entry { return Entry{Data: bytes.Clone(e.Data), Chunks: slices.Clone(e.Chunks)} }

// adopt marks the chunks of a decoded entry as db's.
func (e Entry) adopt(db *DB) {
	for i := range e.Chunks {
		e.Chunks[i].db = db
	}
}

// An envelope is a stored Entry.
type envelope struct {
	Data   []byte   `msgpack:"d,omitempty"`
	Chunks []uint64 `msgpack:"c,omitempty"` // id, size, id, size, ...
}

func (e Entry) envelope() envelope {
	env := envelope{Data: e.Data}
	for _, c := range e.Chunks {
		env.Chunks = append(env.Chunks, c.id, uint64(c.size))
	}
	return env
}

func (env envelope) entry() (Entry, error) {
	e := Entry{Data: env.Data}
	for pair := range slices.Chunk(env.Chunks, 2) {
		if len(pair) < 2 || pair[1] == 0 || pair[1] > maxChunkBytes {
			return e, inconsistent("chunk %d is listed with an impossible size", pair[0])
		}
		e.Chunks = append(e.Chunks, Chunk{id: pair[0], size: int64(pair[1])})
	}
	return e, nil
}

// manifestKey sorts an object's newest manifest first, so that a seek finds the
// nearest at or before a sequence number.
func manifestKey(object, seq uint64) []byte { return key(object, ^seq) }

func readManifest(k, v []byte) (seq uint64, e Entry, err error) {
	var env envelope
	if err := tableManifests.decode(k, v, &env); err != nil {
		return 0, e, err
	}
	e, err = env.entry()
	return ^number(k, 1), e, err
}

// A logRow is a run of records from one commit, or one restore record.
type logRow struct {
	Version Version `msgpack:"v"`
	// Parent is the sequence number that the row builds on: the one before its
	// first, or for a restore the one whose content it brings back.
	Parent  uint64     `msgpack:"p"`
	Records []envelope `msgpack:"r,omitempty"` // none in a restore
}

// logRowBytes is the size at which a run of records ends, so that reading one record decodes few others.
const logRowBytes = 8 << 10

// logRun is a decoded logRow, which covers sequence numbers first to last.
type logRun struct {
	first, last, parent uint64
	version             Version
	records             []Entry
}

func readLogRun(k, v []byte) (logRun, error) {
	var row logRow
	if err := tableLogs.decode(k, v, &row); err != nil {
		return logRun{}, err
	}
	n := uint64(len(row.Records))
	run := logRun{last: number(k, 1), parent: row.Parent, version: row.Version, records: make([]Entry, n)}
	run.first = run.last - max(n, 1) + 1
	if n > run.last || run.parent >= run.first || n > 0 && run.parent != run.first-1 {
		return run, inconsistent("record %d cannot have the parent %d", run.last, run.parent)
	}
	for i, env := range row.Records {
		var err error
		if run.records[i], err = env.entry(); err != nil {
			return run, err
		}
	}
	return run, nil
}

// kept returns the records that can still be applied: those outside the gaps whose parent is outside them too. The
// other records keep no chunk alive.
func (run logRun) kept(gaps spans) (records []Entry) {
	if !gaps.overlaps(span{run.first - 1, run.last}) {
		return run.records
	}
	for i, record := range run.records {
		if seq := run.first + uint64(i); !gaps.overlaps(span{seq - 1, seq}) {
			records = append(records, record)
		}
	}
	return records
}

// findRun returns the run that has record seq.
func findRun(tx *bolt.Tx, object, seq uint64) (logRun, error) {
	first := key(object, seq)
	k, v := tableLogs.in(tx).Cursor().Seek(first)
	if bytes.HasPrefix(k, first[:8]) { // an object's waiting rows follow all its others
		v = tableLogs.value(tx, k, v)
	} else {
		var err error
		if k, v, err = tableLogs.seek(tx, first); err != nil {
			return logRun{}, err
		}
	}
	if bytes.HasPrefix(k, first[:8]) {
		run, err := readLogRun(k, v)
		if err != nil || run.first <= seq && seq <= run.last {
			return run, err
		}
	}
	return logRun{}, inconsistent("record %d is missing", seq)
}

// appendSteps logs steps after sequence number seq, and returns the last.
func (w *writer) appendSteps(object, seq uint64, steps []step) uint64 {
	for len(steps) > 0 {
		row := logRow{Version: w.state.Head + 1, Parent: seq}
		n := 0
		for size := 0; n < len(steps) && !steps[n].restore && size < logRowBytes; n++ {
			size += steps[n].record.bytes()
		}
		row.Records = make([]envelope, n)
		for i := range row.Records {
			row.Records[i] = steps[i].record.envelope()
		}
		steps, seq = steps[n:], seq+uint64(n)
		if n == 0 {
			row.Parent = steps[0].parent
			steps = steps[1:]
			seq++
		}
		w.put(tableLogs, key(object, seq), row)
	}
	return seq
}
