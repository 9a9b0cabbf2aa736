package store

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
)

// A model applies seeded random operations both to a file and to plain maps.
type model struct {
	t        testing.TB
	rand     *rand.Rand
	db       *DB
	versions []world
	objects  []map[string]int // for each version, which creation each name means
	created  int
	tags     map[string]Version
	folds    []*Tx // begun at older versions

	discarded map[Version]bool
	revisions map[int][]counters  // for each creation, its content by sequence number
	seqs      []map[string]uint64 // for each version
	readers   []reader
	follower  *DB // which receives the file's exports
}

var modelNames = []string{"a", "a/b", "b", "c", "é"}

func newModel(t testing.TB, seed uint64) *model {
	return &model{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), db: fresh(t),
		versions: []world{{}}, objects: []map[string]int{{}}, tags: map[string]Version{},
		discarded: map[Version]bool{}, revisions: map[int][]counters{}, seqs: []map[string]uint64{{}},
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) head() int { return len(m.versions) - 1 }

func (m *model) run(steps int) {
	for range steps {
		pick(m.rand, m.commit, m.commit, m.commit, m.commit, m.commit, m.rollback, m.tag, m.beginFold, m.finishFold, m.openReader, m.closeReader)()
		if m.rand.IntN(10) == 0 {
			pick(m.rand, m.gc, m.gc, m.gc, m.interruptedGC, m.compact, m.backup, m.fork, m.reopen, m.follow, m.follow)()
			m.verifyReaders()
			ok(m.t, errOf(m.db.Check(ctx)))
		}
	}
}

func (m *model) reopen() { m.db, m.folds, m.readers = reopen(m.t, m.db), nil, nil }

func (m *model) push(got Version, w world, objects map[string]int) {
	m.versions, m.objects = append(m.versions, w), append(m.objects, objects)
	same(m.t, got, m.head())
	seqs := map[string]uint64{}
	for name, object := range objects {
		seqs[name] = uint64(len(m.revisions[object]) - 1)
	}
	m.seqs = append(m.seqs, seqs)
}

func (m *model) commit() {
	w, objects := maps.Clone(m.versions[m.head()]), maps.Clone(m.objects[m.head()])
	tx := must(m.db.Begin())
	defer tx.Abort()
	changed, revisions := map[string]bool{}, maps.Clone(m.revisions)
	revise := func(name string) { revisions[objects[name]] = append(slices.Clip(revisions[objects[name]]), w[name]) }
	for range 1 + m.rand.IntN(6) {
		name := pick(m.rand, modelNames...)
		switch n := m.rand.IntN(16); {
		case w[name] == nil:
			ok(m.t, createCounters(tx, name))
			m.created++
			w[name], objects[name], changed[name] = counters{}, m.created, true
			revise(name)
		case n == 0:
			ok(m.t, tx.Remove(name))
			delete(w, name)
			delete(objects, name)
			changed[name] = m.versions[m.head()][name] != nil
		case n == 1:
			ok(m.t, errors.Join(tx.Remove(name), createCounters(tx, name)))
			m.created++
			w[name], objects[name], changed[name] = counters{}, m.created, true
			revise(name)
		case n == 2 || n == 4:
			ok(m.t, foldCounters(tx, name, pick(m.rand, 0, pageSize)))
		case n == 3:
			got, _, err := readCounters(tx, name)
			ok(m.t, err)
			same(m.t, got, w[name])
		case n == 5:
			seq := m.rand.IntN(len(revisions[objects[name]]))
			if err := tx.Restore(name, kindCounters, uint64(seq)); err != nil {
				wantErr(m.t, err, ErrDiscarded)
				continue
			}
			w[name], changed[name] = revisions[objects[name]][seq], true
			revise(name)
		default:
			d := delta{Key: pick(m.rand, "x", "y", "z"), N: m.rand.Int64N(1000), Bulk: pick(m.rand, 0, 0, 0, 0, 0, 0, 1, 300, pageSize-1, pageSize)}
			ok(m.t, add(tx, name, d))
			w[name], changed[name] = w[name].plus(d), true
			revise(name)
		}
	}
	if m.rand.IntN(10) == 0 {
		return
	}
	tag := pick(m.rand, "", "", "", "t1", "t2")
	if tag != "" {
		ok(m.t, errors.Join(tx.Tag(tag), tx.Tag(tag)))
	}
	v := must(tx.Commit(ctx, fmt.Sprint("commit ", m.head()+1)))
	if slices.Contains(slices.Collect(maps.Values(changed)), true) {
		for _, object := range objects { // a removal drops the transaction's records
			m.revisions[object] = revisions[object]
		}
		m.push(v, w, objects)
	}
	same(m.t, v, m.head())
	if tag != "" {
		m.tags[tag] = v
	}
}

func (m *model) rollback() {
	to := m.anyVersion()
	w, objects := m.versions[to], m.objects[to]
	var opts RollbackOptions
	if m.rand.IntN(2) == 0 {
		opts.Names = []string{pick(m.rand, modelNames...), pick(m.rand, modelNames...)}
		w, objects = maps.Clone(m.versions[m.head()]), maps.Clone(m.objects[m.head()])
	}
	c, err := m.db.Rollback(ctx, to, opts)
	if m.discarded[to] {
		m.wantDiscarded(err, to)
		return
	}
	for _, name := range opts.Names {
		if m.versions[to][name] == nil && m.versions[m.head()][name] == nil {
			wantErr(m.t, err, ErrNotFound)
			return
		}
		if w[name], objects[name] = m.versions[to][name], m.objects[to][name]; w[name] == nil {
			delete(w, name)
			delete(objects, name)
		}
	}
	ok(m.t, err)
	for _, change := range c.Changes {
		if object := objects[change.Name]; change.Action == Restored {
			m.revisions[object] = append(m.revisions[object], w[change.Name])
		}
	}
	m.push(c.Version, w, objects)
}

func (m *model) tag() {
	tag, v := pick(m.rand, "t1", "t2", "t3"), m.anyVersion()
	old, exists := m.tags[tag]
	switch n := m.rand.IntN(4); {
	case n == 0 && exists:
		same(m.t, must(m.db.DeleteTag(ctx, tag)), old)
		delete(m.tags, tag)
	case n == 0:
		wantErr(m.t, errOf(m.db.DeleteTag(ctx, tag)), ErrNotFound)
	case n == 1 && exists && old != v:
		wantErr(m.t, errOf(m.db.Tag(ctx, tag, v, TagOptions{})), ErrExists)
	case m.discarded[v]:
		m.wantDiscarded(errOf(m.db.Tag(ctx, tag, v, TagOptions{Move: true})), v)
	default:
		ok(m.t, errOf(m.db.Tag(ctx, tag, v, TagOptions{Move: n != 1})))
		m.tags[tag] = v
	}
}

func (m *model) beginFold() {
	if name := pick(m.rand, modelNames...); m.versions[m.head()][name] != nil {
		tx := must(m.db.Begin())
		ok(m.t, foldCounters(tx, name, pick(m.rand, 0, pageSize)))
		m.folds = append(m.folds, tx)
	}
}

// finishFold commits a fold whose object may since have been changed, folded,
// rolled back or removed.
func (m *model) finishFold() {
	if len(m.folds) > 0 {
		ok(m.t, errOf(m.folds[0].Commit(ctx, "")))
		m.folds = m.folds[1:]
		same(m.t, m.db.Head(), m.head())
	}
}

func (m *model) kept() (kept []Version) {
	for v := range Version(len(m.versions)) {
		if !m.discarded[v] {
			kept = append(kept, v)
		}
	}
	return kept
}

// anyVersion is most often a kept one.
func (m *model) anyVersion() Version {
	if m.rand.IntN(5) == 0 {
		return Version(m.rand.IntN(len(m.versions)))
	}
	return pick(m.rand, m.kept()...)
}

func (m *model) wantDiscarded(err error, v Version) {
	m.t.Helper()
	wantErr(m.t, err, ErrDiscarded)
	kept := m.kept()
	if i, _ := slices.BinarySearch(kept, v); i == 1 {
		wantWords(m.t, err, fmt.Sprint("nearest kept is version ", kept[i]))
	} else {
		wantWords(m.t, err, fmt.Sprintf("nearest kept are versions %d and %d", kept[i-1], kept[i]))
	}
}

// verify compares the model's file, or a backup of it, with the model.
func (m *model) verify(db *DB) {
	same(m.t, db.Head(), m.head())
	for v := range Version(len(m.versions)) {
		if m.discarded[v] {
			m.wantDiscarded(errOf(db.SnapshotAt(v)), v)
		} else {
			m.verifyVersion(db, v)
		}
	}
	tags := map[string]Version{}
	for _, tag := range must(db.Tags()) {
		tags[tag.Name] = must(db.Resolve(tag.Name))
	}
	same(m.t, tags, m.tags)
	s := must(db.Snapshot())
	defer s.Close()
	logged := []Version{0}
	for _, c := range slices.Backward(must(s.Log(ctx, LogOptions{}))) {
		logged = append(logged, c.Version)
	}
	same(m.t, logged, m.kept())
	m.verifyRevisions(s)
}

func (m *model) verifyVersion(db *DB, v Version) {
	same(m.t, must(readWorld(db, v)), m.versions[v])
	s := must(db.SnapshotAt(v))
	defer s.Close()
	for name, seq := range m.seqs[v] {
		same(m.t, must(s.Object(name, kindCounters)).Seq(), seq)
	}
}

// verifyRevisions checks that each is exact or discarded, and that each record leads
// to a kept one.
func (m *model) verifyRevisions(s *Snapshot) {
	for name, object := range m.objects[s.Version()] {
		o := must(s.Object(name, kindCounters))
		kept := map[uint64]bool{}
		for seq := range o.Seq() + 1 {
			then, err := o.At(seq)
			if kept[seq] = err == nil; kept[seq] {
				same(m.t, must(countersOf(then)), m.revisions[object][seq])
			} else {
				wantErr(m.t, err, ErrDiscarded)
			}
		}
		for r, err := range o.Records(ctx, 0) {
			ok(m.t, err)
			same(m.t, kept[r.Seq] && (r.Restore || kept[r.Parent]), true)
			if r.Restore {
				same(m.t, m.revisions[object][r.Seq], m.revisions[object][r.Parent])
			}
		}
	}
}

var modelSeeds = flag.Uint64("seeds", 5, "how many histories TestEveryVersionMatchesTheModel tries")

func TestEveryVersionMatchesTheModel(t *testing.T) {
	for seed := range short.Seeds(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed)
			m.run(300)
			m.verify(m.db)
			m.reopen()
			m.verify(m.db)
			for tag := range m.tags {
				must(m.db.DeleteTag(ctx, tag))
				delete(m.tags, tag)
			}
			m.collect(GCOptions{KeepLast: 1}, Version(m.head()))
			wantNothingUnneeded(t, m.db)
		})
	}
}
