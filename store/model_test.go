package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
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
}

var modelNames = []string{"a", "a/b", "b", "c", "é"}

func newModel(t testing.TB, seed uint64) *model {
	return &model{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), db: fresh(t),
		versions: []world{{}}, objects: []map[string]int{{}}, tags: map[string]Version{},
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) head() int { return len(m.versions) - 1 }

func (m *model) run(steps int) {
	for range steps {
		pick(m.rand, m.commit, m.commit, m.commit, m.commit, m.commit, m.rollback, m.tag, m.beginFold, m.finishFold)()
		if m.rand.IntN(40) == 0 {
			m.db, m.folds = reopen(m.t, m.db), nil
		}
	}
}

func (m *model) push(got Version, w world, objects map[string]int) {
	m.versions, m.objects = append(m.versions, w), append(m.objects, objects)
	same(m.t, got, m.head())
}

func (m *model) commit() {
	w, objects := maps.Clone(m.versions[m.head()]), maps.Clone(m.objects[m.head()])
	tx := must(m.db.Begin())
	defer tx.Abort()
	changed := map[string]bool{}
	for range 1 + m.rand.IntN(6) {
		name := pick(m.rand, modelNames...)
		switch n := m.rand.IntN(14); {
		case w[name] == nil:
			ok(m.t, createCounters(tx, name))
			m.created++
			w[name], objects[name], changed[name] = counters{}, m.created, true
		case n == 0:
			ok(m.t, tx.Remove(name))
			delete(w, name)
			delete(objects, name)
			changed[name] = m.versions[m.head()][name] != nil
		case n == 1:
			ok(m.t, errors.Join(tx.Remove(name), createCounters(tx, name)))
			m.created++
			w[name], objects[name], changed[name] = counters{}, m.created, true
		case n == 2:
			ok(m.t, foldCounters(tx, name, pick(m.rand, 0, pageSize)))
		case n == 3:
			got, _, err := readCounters(tx, name)
			ok(m.t, err)
			same(m.t, got, w[name])
		default:
			d := delta{Key: pick(m.rand, "x", "y", "z"), N: m.rand.Int64N(1000), Bulk: pick(m.rand, 0, 0, 0, 0, 0, 0, 1, 300, pageSize-1, pageSize)}
			ok(m.t, add(tx, name, d))
			w[name], changed[name] = w[name].plus(d), true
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
		m.push(v, w, objects)
	}
	same(m.t, v, m.head())
	if tag != "" {
		m.tags[tag] = v
	}
}

func (m *model) rollback() {
	to := m.rand.IntN(len(m.versions))
	w, objects := m.versions[to], m.objects[to]
	var opts RollbackOptions
	if m.rand.IntN(2) == 0 {
		opts.Names = []string{pick(m.rand, modelNames...), pick(m.rand, modelNames...)}
		w, objects = maps.Clone(m.versions[m.head()]), maps.Clone(m.objects[m.head()])
	}
	c, err := m.db.Rollback(ctx, Version(to), opts)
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
	m.push(c.Version, w, objects)
}

func (m *model) tag() {
	tag, v := pick(m.rand, "t1", "t2", "t3"), Version(m.rand.IntN(len(m.versions)))
	old, exists := m.tags[tag]
	switch n := m.rand.IntN(4); {
	case n == 0 && exists:
		same(m.t, must(m.db.DeleteTag(ctx, tag)), old)
		delete(m.tags, tag)
	case n == 0:
		wantErr(m.t, errOf(m.db.DeleteTag(ctx, tag)), ErrNotFound)
	case n == 1 && exists && old != v:
		wantErr(m.t, errOf(m.db.Tag(ctx, tag, v, TagOptions{})), ErrExists)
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

func (m *model) verify() {
	type position struct {
		seq     uint64
		changed Version
	}
	last := map[int]position{}
	for v, want := range m.versions {
		same(m.t, must(readWorld(m.db, Version(v))), want)
		s := must(m.db.SnapshotAt(Version(v)))
		for name, object := range m.objects[v] {
			now := position{must(s.Object(name, kindCounters)).Seq(), must(s.Stat(name)).Changed}
			if was, seen := last[object]; seen && now != was && now.seq <= was.seq {
				m.t.Fatalf("%q went from %+v to %+v", name, was, now)
			}
			last[object] = now
		}
		s.Close()
	}
	tags := map[string]Version{}
	for _, tag := range must(m.db.Tags()) {
		tags[tag.Name] = must(m.db.Resolve(tag.Name))
	}
	same(m.t, tags, m.tags)
}

func TestEveryVersionMatchesTheModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed)
			m.run(250)
			m.verify()
			m.db = reopen(t, m.db)
			m.verify()
		})
	}
}
