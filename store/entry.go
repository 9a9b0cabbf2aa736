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

func (e Entry) bytes() int { return len(e.Data) + entryOverhead*(1+len(e.Chunks)) }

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
	if err := tableManifests.unseal(k, v, &env); err != nil {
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

// logRowBytes ends a run of records, so that reading one decodes few others.
const logRowBytes = 8 << 10

// logRun is a decoded logRow, which covers sequence numbers first to last.
type logRun struct {
	first, last, parent uint64
	records             []Entry
}

func readLogRun(k, v []byte) (logRun, error) {
	var row logRow
	if err := tableLogs.unseal(k, v, &row); err != nil {
		return logRun{}, err
	}
	n := uint64(len(row.Records))
	run := logRun{last: number(k, 1), parent: row.Parent, records: make([]Entry, n)}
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

// findRun returns the run that has record seq.
func findRun(tx *bolt.Tx, object, seq uint64) (logRun, error) {
	if k, v := tableLogs.in(tx).Cursor().Seek(key(object, seq)); bytes.HasPrefix(k, key(object)) {
		run, err := readLogRun(k, tableLogs.value(tx, k, v))
		if err != nil || run.first <= seq && seq <= run.last {
			return run, err
		}
	}
	return logRun{}, inconsistent("record %d is missing", seq)
}

// origin follows restore records back from seq, to where its content was made.
func origin(tx *bolt.Tx, object, seq uint64) (uint64, error) {
	for seq > 0 {
		run, err := findRun(tx, object, seq)
		if err != nil || len(run.records) > 0 {
			return seq, err
		}
		seq = run.parent
	}
	return 0, nil
}

// appendRecords logs records after sequence number seq, and returns the last.
func (w *writer) appendRecords(object, seq uint64, records []Entry) uint64 {
	for len(records) > 0 {
		row := logRow{Version: w.state.Head + 1, Parent: seq}
		for size := 0; len(records) > 0 && size < logRowBytes; records = records[1:] {
			row.Records = append(row.Records, records[0].envelope())
			size += records[0].bytes()
		}
		seq += uint64(len(row.Records))
		w.put(tableLogs, key(object, seq), row)
	}
	return seq
}

// content is what makes up an object at one sequence number.
type content struct {
	manifest Entry
	log      []Entry // oldest first
}

// loadContent follows parents back from seq to the nearest manifest.
func loadContent(tx *bolt.Tx, object, seq uint64) (content, error) {
	var c content
	manifests := tableManifests.in(tx).Cursor()
	prefix := key(object)
	for base := seq + 1; ; {
		if seq < base { // at the start, and after a restore that passes the manifest
			k, v := manifests.Seek(manifestKey(object, seq))
			if !bytes.HasPrefix(k, prefix) {
				return c, inconsistent("its manifest is missing")
			}
			var err error
			if base, c.manifest, err = readManifest(k, tableManifests.value(tx, k, v)); err != nil {
				return c, err
			}
		}
		if seq == base {
			slices.Reverse(c.log)
			return c, nil
		}
		run, err := findRun(tx, object, seq)
		if err != nil {
			return c, err
		}
		if seq < base {
			return c, inconsistent("its manifests are out of order")
		}
		if len(run.records) == 0 {
			seq = run.parent
			continue
		}
		for ; seq >= run.first && seq > base; seq-- {
			c.log = append(c.log, run.records[seq-run.first])
		}
	}
}

// eachChunk visits the chunks of the manifest and the log, with repeats.
func (c content) eachChunk(fn func(Chunk)) {
	for _, e := range append([]Entry{c.manifest}, c.log...) {
		for _, chunk := range e.Chunks {
			fn(chunk)
		}
	}
}
