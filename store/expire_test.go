package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// An expiryModel knows every version's content, and which states Expire must have taken.
type expiryModel struct {
	t       *testing.T
	rand    *rand.Rand
	db      *DB
	worlds  []world
	began   []map[string]Version // by version: when each name last changed
	expired map[string]map[Version]bool
	tags    map[string]Tag
	readers []reader

	compacting bool
}

func (m *expiryModel) anyVersion() Version {
	return m.db.kept.Load().atOrAfter(Version(len(m.worlds) - 1 - m.rand.IntN(min(len(m.worlds), 12))))
}

func (m *expiryModel) isExpired(name string, v Version) bool {
	return m.expired[name][m.began[v][name]]
}

func (m *expiryModel) isWhole(v Version) bool {
	return !slices.ContainsFunc(modelNames, func(name string) bool { return m.isExpired(name, v) })
}

// committed notes the content of a new version.
func (m *expiryModel) committed(v Version) {
	if int(v) < len(m.worlds) {
		return
	}
	s := must(m.db.Snapshot())
	defer s.Close()
	began := maps.Clone(m.began[v-1])
	for _, change := range must(s.Log(ctx, LogOptions{Limit: 1}))[0].Changes {
		began[change.Name] = v
	}
	m.worlds, m.began = append(m.worlds, must(readWorld(m.db, v))), append(m.began, began)
}

// write changes or replaces an object. A replacement may share the chunks of any object at any version.
func (m *expiryModel) write(tx *Tx) error {
	name, r := pick(m.rand, modelNames...), m.rand
	exists := must(tx.Exists(name))
	if exists && r.IntN(3) > 0 {
		for range 1 + r.IntN(3) {
			ok(m.t, add(tx, name, delta{Key: "n", N: r.Int64N(99), Bulk: pick(r, 0, 100, 5000)}))
			if r.IntN(3) == 0 {
				ok(m.t, foldCounters(tx, name, pick(r, 0, 5000)))
			}
		}
		return nil
	}
	if exists {
		ok(m.t, tx.Remove(name))
		if r.IntN(6) == 0 {
			return nil
		}
	}
	s := must(m.db.SnapshotAt(m.anyVersion()))
	defer s.Close()
	source, err := s.Object(pick(r, modelNames...), kindCounters)
	if err != nil {
		return createCounters(tx, name)
	}
	err = errors.Join(tx.Borrow(source), tx.Create(name, kindCounters, source.Manifest()))
	for _, record := range source.Log() {
		err = errors.Join(err, tx.Append(name, kindCounters, record))
	}
	return err
}

func (m *expiryModel) expire(names ...string) {
	held := []Version{m.db.Head()}
	for _, tag := range m.tags {
		held = append(held, tag.Version)
	}
	for _, r := range m.readers {
		held = append(held, r.snap.Version())
	}
	for _, name := range names {
		for v, w := range m.worlds {
			since := m.began[v][name]
			if w[name] != nil && !slices.ContainsFunc(held, func(h Version) bool { return m.began[h][name] == since }) {
				m.expired[name][since] = true
			}
		}
	}
	must(m.db.Expire(ctx, append(names, "never used")...))
}

func (m *expiryModel) verify(db *DB) {
	ok(m.t, errOf(db.Check(ctx))) // which finds a chunk that is missing, and one that was not freed
	for v, w := range m.worlds {
		s, err := db.SnapshotAt(Version(v))
		if err != nil {
			continue
		}
		for name, want := range w {
			got, _, err := readCounters(s, name)
			if m.isExpired(name, s.Version()) {
				wantErr(m.t, err, ErrDiscarded)
				continue
			}
			ok(m.t, err)
			same(m.t, got, want)
			for _, c := range must(s.Log(ctx, LogOptions{Name: name})) {
				same(m.t, m.expired[name][c.Version], false)
			}
		}
		s.Close()
	}
	for _, r := range m.readers {
		same(m.t, must(countersOf(r.object)), r.want)
	}
	same(m.t, must(db.FindTags(TagFilter{Holds: true})), slices.SortedFunc(maps.Values(m.tags), func(a, b Tag) int { return cmp.Compare(a.Name, b.Name) }))
}

func (m *expiryModel) closeReaders() {
	for _, r := range m.readers {
		r.snap.Close()
	}
	m.readers = nil
}

// compact takes further steps during a compaction.
func (m *expiryModel) compact() {
	m.compacting = true
	compactDuring(m.t, m.db, m.rand, func(mayCut bool) {
		if !mayCut {
			m.committed(update(m.t, m.db, m.write))
			return
		}
		for range 4 {
			m.step()
		}
	})
	m.compacting = false
}

func (m *expiryModel) step() {
	r, t := m.rand, m.t
	v, name, tag := m.anyVersion(), pick(r, modelNames...), fmt.Sprint("t", r.IntN(4))
	switch n := r.IntN(100); {
	case n < 40:
		m.committed(update(t, m.db, m.write))
	case n < 48:
		weak := r.IntN(2) == 0
		v = update(t, m.db, func(tx *Tx) error { return errors.Join(m.write(tx), tx.Hold(tag, weak)) })
		m.committed(v)
		m.tags[tag] = Tag{Name: tag, Version: v, Hold: true, Weak: weak}
	case n < 52:
		set, err := m.db.Tag(ctx, tag, v, TagOptions{Move: true})
		if same(t, err == nil, m.isWhole(v)); err == nil {
			m.tags[tag] = set
		}
	case n < 58:
		_, had := m.tags[tag]
		same(t, errOf(m.db.DeleteTag(ctx, tag)) == nil, had)
		delete(m.tags, tag)
	case n < 66:
		c, err := m.db.Rollback(ctx, v, RollbackOptions{})
		if !m.isWhole(v) {
			wantErr(t, err, ErrDiscarded)
			return
		}
		m.committed(must(c, err).Version)
		same(t, m.worlds[c.Version], m.worlds[v])
	case n < 70 && m.worlds[v][name] != nil && !m.isExpired(name, v):
		s := must(m.db.SnapshotAt(v))
		o := must(s.Object(name, kindCounters))
		if older, err := o.At(r.Uint64N(o.Seq() + 1)); err == nil {
			o = older
		}
		m.readers = append(m.readers, reader{s, o, must(countersOf(o))})
	case n < 74:
		m.closeReaders()
	case n < 95:
		m.expire(modelNames[r.IntN(len(modelNames)):]...)
	case n < 96:
		from := must(m.db.scopeStart(ctx, GCOptions{KeepLast: 8}))
		must(m.db.GC(ctx, GCOptions{KeepLast: 8}))
		maps.DeleteFunc(m.tags, func(_ string, tag Tag) bool { return tag.Weak && tag.Version < from })
	case m.compacting:
	case n < 97:
		m.compact()
	case n < 98:
		m.closeReaders()
		m.db = reopen(t, m.db)
	default:
		m.verify(m.db)
	}
}

func TestExpireTakesExactlyTheStatesThatNothingKeeps(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &expiryModel{
				t: t, rand: rand.New(rand.NewPCG(seed, 0)), db: fresh(t), worlds: []world{{}}, began: []map[string]Version{{}},
				expired: map[string]map[Version]bool{}, tags: map[string]Tag{},
			}
			for _, name := range modelNames {
				m.expired[name] = map[Version]bool{}
			}
			for range 250 {
				m.step()
			}
			m.verify(m.db)
			m.closeReaders()
			for _, salvage := range []bool{false, true} {
				path := tempPath(t)
				same(t, len(must(m.db.Backup(ctx, path, BackupOptions{Salvage: salvage})).Lost), 0)
				m.verify(open(t, path, Options{}))
			}

			// With nothing to keep them, only the newest states' chunks stay.
			for tag := range m.tags {
				must(m.db.DeleteTag(ctx, tag))
			}
			must(m.db.Expire(ctx, modelNames...))
			same(t, must(m.db.GC(ctx, GCOptions{KeepLast: 1})).Chunks, 0)
		})
	}
}

func TestHoldsAreUnlistedAndGCDeletesTheWeakOnesOutsideItsScope(t *testing.T) {
	db := fresh(t, "a")
	for _, hold := range []Tag{{Name: "run/1", Weak: true}, {Name: "run/best"}, {Name: "run/3", Weak: true}} {
		update(t, db, func(tx *Tx) error {
			return errors.Join(add(tx, "a", delta{Key: "n", Bulk: 10}), tx.Hold(hold.Name, hold.Weak))
		})
	}
	plain := must(db.Tag(ctx, "s", Newest, TagOptions{}))
	wantErr(t, errOf(db.Tag(ctx, "w", Newest, TagOptions{Weak: true})), ErrInvalid)
	same(t, must(db.Tags()), []Tag{plain})
	s := must(db.Snapshot())
	same(t, must(s.Inspect(ctx, "a")).Chunks[1].Holds, "[run/3 run/best]")
	s.Close()
	best, last := Tag{Name: "run/best", Version: 3, Hold: true}, Tag{Name: "run/3", Version: 4, Hold: true, Weak: true}
	for _, dry := range []bool{true, false} {
		r := must(db.GC(ctx, GCOptions{KeepLast: 1, DryRun: dry}))
		same(t, []any{r.Released, r.Spared, r.SparedBy}, []any{1, "[3]", []Tag{best}})
	}
	same(t, must(db.FindTags(TagFilter{Prefix: "run/", Holds: true})), []Tag{last, best})
	wantErr(t, errOf(db.SnapshotAt(2)), ErrDiscarded)
}

func TestAReaderBesideExpiryGetsItsDataOrIsToldThatItHasExpired(t *testing.T) {
	db := fresh(t, "a")
	var all sync.WaitGroup
	var ended atomic.Bool
	for age := range Version(2) {
		all.Go(func() {
			for !ended.Load() {
				s := must(db.openSnapshot(func() Version { return max(db.Head()-age, 1) }))
				_, _, err := readCounters(s, "a")
				if s.Close(); err != nil && (age == 0 || !errors.Is(err, ErrDiscarded)) {
					t.Errorf("%d versions back: %v", age, err)
					return
				}
			}
		})
	}
	all.Go(func() {
		for !ended.Load() {
			must(db.Expire(ctx, "a"))
		}
	})
	for range 200 {
		update(t, db, func(tx *Tx) error {
			return errors.Join(tx.Remove("a"), createCounters(tx, "a"), add(tx, "a", delta{Key: "n", Bulk: 5000}))
		})
	}
	ended.Store(true)
	all.Wait()
}

// Allocations stand for the rows that are read.
func TestExpireDoesNotRereadWhatHoldsKeep(t *testing.T) {
	db := fresh(t, "a")
	replace := func(hold string) {
		update(t, db, func(tx *Tx) error {
			return errors.Join(tx.Remove("a"), createCounters(tx, "a"), add(tx, "a", delta{Key: "n", Bulk: 10}), tx.Hold(hold, true))
		})
	}
	save := func() {
		replace("latest")
		replace("latest")
		same(t, must(db.Expire(ctx, "a")).States, 2)
	}
	replace("latest")
	must(db.Expire(ctx, "a"))
	few := testing.AllocsPerRun(10, save)
	for i := range 600 {
		replace(fmt.Sprint("run/", i))
	}
	if many := testing.AllocsPerRun(10, save); many > 2*few {
		t.Errorf("a save takes %v allocations with one hold, and %v with 600", few, many)
	}
}

func TestATagThatFailedToMoveStillKeepsItsState(t *testing.T) {
	db := open(t, tempPath(t), Options{MaxSize: leastMaxSize})
	tagged := update(t, db, func(tx *Tx) error { return errors.Join(createCounters(tx, "a"), add(tx, "a", one), tx.Tag("t")) })
	must(bump(db, "a", one))
	must(db.Expire(ctx, "a"))
	_, err := db.Update(ctx, "", func(tx *Tx) error {
		return errors.Join(add(tx, "a", delta{Key: "n", Bulk: leastMaxSize}), tx.Tag("t"))
	})
	wantWords(t, err, "cannot grow")
	must(db.Expire(ctx, "a"))
	same(t, must(readWorld(db, tagged)), world{"a": {"n": 1}})
}
