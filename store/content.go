package store

import (
	"bytes"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// content is what makes up an object at one sequence number.
type content struct {
	manifest Entry
	log      []Entry // oldest first
	// spans has the sequence numbers that it was read from.
	spans spans
}

// eachChunk visits the chunks of the manifest and the log, with repeats.
func (c content) eachChunk(fn func(Chunk)) {
	for _, e := range append([]Entry{c.manifest}, c.log...) {
		for _, chunk := range e.Chunks {
			fn(chunk)
		}
	}
}

// nearestManifest returns the row of an object's last manifest up to seq.
func nearestManifest(tx *bolt.Tx, object, seq uint64) (k, v []byte, err error) {
	if k, v = tableManifests.in(tx).Cursor().Seek(manifestKey(object, seq)); len(k) != 16 || !bytes.HasPrefix(k, key(object)) {
		return nil, nil, inconsistent("its manifest is missing")
	}
	if ^number(k, 1) > seq {
		return nil, nil, inconsistent("its manifests are out of order")
	}
	return k, v, nil
}

// A loadedContent is the content of an object at seq. manifestSeq is where the nearest manifest was at the time of
// reading; a later fold can add a nearer one. It never changes.
type loadedContent struct {
	content
	seq, manifestSeq uint64
}

// loadContent reads an object at seq, by following parents back to a manifest. It stops early if it reaches known,
// which may be nil.
func (db *DB) loadContent(tx *bolt.Tx, object, seq uint64, known *loadedContent) (*loadedContent, error) {
	out := &loadedContent{seq: seq}
	var newer []Entry // newest first
	var passed []span
	var k, v []byte
	for base, top := seq+1, seq; ; {
		// Find the nearest manifest. This is needed at the start, and again after a restore record has led past it.
		if seq < base {
			var err error
			if k, v, err = nearestManifest(tx, object, seq); err != nil {
				return nil, err
			}
			base = ^number(k, 1)
			if seq == out.seq {
				out.manifestSeq = base
				newer = make([]Entry, 0, min(seq-base, 1<<12))
			}
		}

		// At the manifest, or at the known content, put the result together.
		if atKnown := known != nil && known.seq == seq && known.manifestSeq == base; atKnown || seq == base {
			if atKnown {
				out.content = known.content
			} else {
				var err error
				if _, out.manifest, err = readManifest(k, tableManifests.value(tx, k, v)); err != nil {
					return nil, err
				}
				out.manifest.adopt(db)
			}
			slices.Reverse(newer)
			out.log = slices.Clip(slices.Concat(out.log, newer))
			out.spans = out.spans.with(append(passed, span{seq, top})...)
			return out, nil
		}

		// Otherwise step back over one log row. A restore record jumps to its parent.
		run, err := findRun(tx, object, seq)
		if err != nil {
			return nil, err
		}
		if len(run.records) == 0 {
			passed = append(passed, span{seq, top})
			seq, top = run.parent, run.parent
			continue
		}
		for ; seq >= run.first && seq > base; seq-- {
			newer = append(newer, run.records[seq-run.first])
			newer[len(newer)-1].adopt(db)
		}
	}
}

// A contentCache holds the newest content that was loaded of some objects, so that a caller who follows the head
// reads each record only once.
type contentCache struct {
	byObject map[uint64]*loadedContent
	bytes    int
}

const (
	maxRecentBytes = 32 << 20
	minRecentLog   = 8
)

func (l *loadedContent) bytes() int {
	if l == nil {
		return 0
	}
	n := l.manifest.bytes()
	for _, record := range l.log {
		n += record.bytes()
	}
	return n
}

func (r *contentCache) remember(object uint64, l *loadedContent) {
	old := r.byObject[object]
	if len(l.log) < minRecentLog || old != nil && old.seq >= l.seq && old.manifestSeq >= l.manifestSeq {
		return
	}
	r.bytes += l.bytes() - old.bytes()
	if r.byObject == nil || r.bytes > maxRecentBytes {
		*r = contentCache{byObject: map[uint64]*loadedContent{}, bytes: l.bytes()}
	}
	if r.bytes <= maxRecentBytes {
		r.byObject[object] = l
	}
}

func (r *contentCache) forget(object uint64) {
	r.bytes -= r.byObject[object].bytes()
	delete(r.byObject, object)
}

// load reads an object at a sequence number, and keeps gc from discarding what
// that needs until the snapshot is closed.
func (s *Snapshot) load(where string, object, seq uint64) (content, error) {
	db := s.db
	db.loading.RLock()
	defer db.loading.RUnlock()
	db.mu.Lock()
	l := db.contents.byObject[object]
	db.mu.Unlock()
	err := s.view(where, func(tx *bolt.Tx) error {
		gaps, err := gapsOf(tx, object)
		if err != nil {
			return err
		}
		if gap, ok := gaps.from(seq); ok && gap.lo <= seq {
			return db.errDiscardedSeq(where, seq, gap)
		}
		l, err = db.loadContent(tx, object, seq, l)
		return err
	})
	if err != nil {
		return content{}, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.contents.remember(object, l)
	s.pin(object, l.spans)
	return l.content, nil
}

// pins holds, by object, the sequence numbers that are in use.
type pins map[uint64]spans

// pin keeps gc and expiry from discarding some of an object's sequence numbers. The caller holds db.mu.
func (s *Snapshot) pin(object uint64, used spans) {
	if s.pins == nil {
		s.pins = pins{}
	}
	s.pins[object] = s.pins[object].with(used...)
	if s.db.collector != nil {
		s.db.collector.pins[object] = s.db.collector.pins[object].with(used...)
	}
}
