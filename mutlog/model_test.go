package mutlog

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

var modelSeeds = flag.Uint64("seeds", 3, "how many histories TestModel tries")

const modelKeys = 600

var modelKinds = map[string]store.Kind{"d0": DictKind, "d1": DictKind, "l0": ListKind, "l1": ListKind}

// A world is a file and what each of its kept versions must hold.
type world struct {
	t        *testing.T
	r        *rand.Rand
	db       *store.DB
	versions map[store.Version]map[string]modelState
	tags     map[string]store.Version
	floor    store.Version // gc has discarded nothing after it
	values   int32
}

func TestModel(t *testing.T) {
	for seed := range short.Seeds(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, r: rand.New(rand.NewPCG(seed, 0)), tags: map[string]store.Version{}}
			w.db, w.versions = newDB(t), map[store.Version]map[string]modelState{0: {}}
			defer func() { check(t, w.db.Close()) }()
			for _, name := range slices.Sorted(maps.Keys(modelKinds)) {
				w.create(name)
			}
			steps := []func(){w.rollback, w.derive, w.derive, w.tag, w.gc, w.compact, w.fork, w.reopen, func() { w.create(w.name()) }}
			for range 3 {
				for _, i := range w.r.Perm(len(steps)) {
					w.write()
					steps[i]()
				}
			}
			w.verifyAll()
			must(w.db.Check(t.Context()))
		})
	}
}

func (w *world) name() string { return fmt.Sprint("dl"[w.r.IntN(2):][:1], w.r.IntN(2)) }

// version is a kept one that has every object.
func (w *world) version() store.Version {
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(w.versions)), func(v store.Version) bool { return len(w.versions[v]) < len(modelKinds) })
	return kept[w.r.IntN(len(kept))]
}

func (w *world) cell(key int) cell {
	w.values++
	return cell{int32(key), w.values}
}

// commit lets fn change the newest version and its model.
func (w *world) commit(fn func(*store.Tx, map[string]modelState)) {
	now := maps.Clone(w.versions[w.db.Head()])
	w.versions[update(w.t, w.db, func(tx *store.Tx) { fn(tx, now) })] = now
}

func (w *world) replace(tx *store.Tx, name string, base *Base, cells []cell) modelState {
	if must(tx.Exists(name)) {
		check(w.t, tx.Remove(name))
	}
	m := &modelObject{kind: modelKinds[name], base: base}
	m.add(Record{}, cells)
	return m.last()
}

func (w *world) create(name string) {
	var cells []cell
	for _, key := range w.r.Perm(modelKeys)[:w.r.IntN(3)*modelKeys/2] {
		cells = append(cells, w.cell(key))
	}
	w.commit(func(tx *store.Tx, now map[string]modelState) {
		now[name] = w.replace(tx, name, nil, cells)
		createFrom(tx, name, now[name].content())
	})
}

// revision picks one of s that is kept, or else its own.
func (w *world) revision(o logged, s modelState) (logged, modelState) {
	picked := modelState{s.modelObject, w.r.Int64N(s.revision + 1)}
	old, err := reproduced(o, picked.revision)
	if errors.Is(err, store.ErrDiscarded) && s.records[picked.revision].Version <= w.floor {
		return o, s
	}
	check(w.t, err)
	return old, picked
}

func (w *world) derive() {
	v, from := w.version(), w.name()
	snap, name := must(w.db.SnapshotAt(v)), fmt.Sprint(from[:1], w.r.IntN(2))
	defer snap.Close()
	base, s := w.revision(must(openAs(snap, modelKinds[from], from)), w.versions[v][from])
	w.commit(func(tx *store.Tx, now map[string]modelState) {
		now[name] = w.replace(tx, name, &Base{from, v, s.revision}, s.cells())
		now[name].verifyContent(w.t, must(deriveFrom(tx, name, base)))
	})
}

// write makes a few or thousands of records in two objects, through two handles each.
func (w *world) write() {
	w.commit(func(tx *store.Tx, now map[string]modelState) {
		for range 2 {
			name := w.name()
			m, turn := now[name].modelObject, 0
			handles := [...]logged{must(openAs(tx, m.kind, name)), must(openAs(tx, m.kind, name))}
			for range [...]int{1, 5, 40, 200, 600, foldEvery + 200}[w.r.IntN(6)] {
				if w.r.IntN(60) == 0 {
					turn = 1 - turn
				}
				w.mutate(handles[turn], m)
				m.records[len(m.records)-1].Version = w.db.Head() + 1
			}
			now[name] = m.last()
			m.last().verifyContent(w.t, handles[w.r.IntN(2)])
		}
	})
}

func (w *world) mutate(o logged, m *modelObject) {
	if w.r.IntN(500) == 0 {
		_, s := w.revision(o, m.last())
		check(w.t, o.Rollback(s.revision))
		m.add(Record{Op: Rollback, Target: s.revision}, s.cells())
	} else if d, ok := o.(*Dict); ok {
		m.add(w.mutateDict(d, slices.Clone(m.last().cells())))
	} else {
		m.add(w.mutateList(o.(*List), slices.Clone(m.last().cells())))
	}
}

func (w *world) mutateDict(d *Dict, cells []cell) (Record, []cell) {
	c := w.cell(w.r.IntN(1 + w.r.IntN(modelKeys)))
	i, r := findKey(cells, c.key), Record{Op: Set, Key: c.name(), Value: c.stored(), HasValue: true}
	if i >= 0 && w.r.IntN(3) == 0 {
		check(w.t, d.Delete(r.Key))
		return Record{Op: Del, Key: r.Key}, slices.Delete(cells, i, i+1)
	}
	if check(w.t, d.Set(r.Key, r.Value)); i < 0 {
		r.Op = New
		return r, append(cells, c)
	}
	cells[i] = c
	return r, cells
}

func (w *world) mutateList(l *List, cells []cell) (Record, []cell) {
	c, n, choice := w.cell(0), len(cells), w.r.IntN(400)
	r := Record{Op: Insert, Index: n, Value: c.stored(), HasValue: true}
	if n == 0 || choice < 60 {
		check(w.t, l.Append(r.Value))
		return r, append(cells, c)
	}
	r.Index = w.r.IntN(n)
	index := r.Index - n*w.r.IntN(2)
	switch {
	case choice == 60:
		order, moved := w.r.Perm(n), []cell{}
		for _, from := range order {
			moved = append(moved, cells[from])
		}
		check(w.t, l.Permute(order))
		return Record{Op: Permute, Order: order}, moved
	case choice < 160:
		check(w.t, l.Insert(index, r.Value))
		return r, slices.Insert(cells, r.Index, c)
	case choice < 310:
		check(w.t, l.Delete(index))
		return Record{Op: Del, Index: r.Index}, slices.Delete(cells, r.Index, r.Index+1)
	}
	check(w.t, l.Set(index, r.Value))
	r.Op, cells[r.Index] = Set, c
	return r, cells
}

func (w *world) rollback() {
	to, now := w.version(), maps.Clone(w.versions[w.db.Head()])
	commit := must(w.db.Rollback(w.t.Context(), to, store.RollbackOptions{}))
	for _, change := range commit.Changes {
		s := w.versions[to][change.Name]
		s.add(Record{Op: Rollback, Target: s.revision, Version: commit.Version}, s.cells())
		now[change.Name] = s.last()
	}
	for name, s := range now {
		same(w.t, "restored "+name, slices.Equal(s.cells(), w.versions[to][name].cells()), true)
	}
	w.versions[commit.Version] = now
}

func (w *world) tag() {
	name := fmt.Sprint("tag", w.r.IntN(2))
	w.tags[name] = must(w.db.Tag(w.t.Context(), name, w.version(), store.TagOptions{Move: true})).Version
}

func (w *world) gc() {
	w.verifyAll()
	kept := slices.Sorted(maps.Keys(w.versions))[1:]
	keep := min(1+w.r.IntN(5), len(kept))
	must(w.db.GC(w.t.Context(), store.GCOptions{KeepLast: keep}))
	w.floor = max(w.floor, kept[len(kept)-keep])
	for _, v := range kept[:len(kept)-keep] {
		if !slices.Contains(slices.Collect(maps.Values(w.tags)), v) {
			delete(w.versions, v)
			wantError(w.t, errorOf(w.db.SnapshotAt(v)), store.ErrDiscarded, "")
		}
	}
	w.verifyAll()
}

func (w *world) compact() { must(w.db.Compact(w.t.Context())) }

func (w *world) reopen() {
	check(w.t, w.db.Close())
	w.db = must(store.Open(w.t.Context(), w.db.Path(), store.Options{}))
}

func (w *world) fork() {
	snap, path := must(w.db.SnapshotAt(w.version())), filepath.Join(w.t.TempDir(), "fork.ladle")
	defer snap.Close()
	must(snap.Fork(w.t.Context(), path, store.BackupOptions{}))
	db := must(store.Open(w.t.Context(), path, store.Options{}))
	defer db.Close()
	must(db.Check(w.t.Context()))
	for name, s := range w.versions[snap.Version()] {
		o := must(openAs(head(w.t, db), s.kind, name))
		s.verifyContent(w.t, o)
		s.verifyRecords(w.t, o, snap.Version())
	}
}

// verifyAll also compares each version with the one before it.
func (w *world) verifyAll() {
	earlier, was := map[string]logged{}, map[string]modelState{}
	var open []*store.Snapshot
	for _, v := range slices.Sorted(maps.Keys(w.versions))[1:] {
		snap := must(w.db.SnapshotAt(v))
		open = append(open, snap)
		for _, name := range slices.Sorted(maps.Keys(w.versions[v])) {
			s := w.versions[v][name]
			o := must(openAs(snap, s.kind, name))
			if s.verifyContent(w.t, o); s == was[name] {
				continue
			}
			s.verifyRecords(w.t, o, w.floor)
			old, then := w.revision(o, s)
			if then.verifyContent(w.t, old); earlier[name] != nil {
				verifyDiff(w.t, earlier[name], o, was[name].cells(), s.cells())
			}
			earlier[name], was[name] = o, s
		}
	}
	for _, snap := range open {
		snap.Close()
	}
}
