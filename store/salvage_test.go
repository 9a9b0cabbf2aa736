package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
)

// worlds reads every kept version.
func worlds(t testing.TB, db *DB) map[Version]world {
	all := map[Version]world{}
	for v := db.kept.Load().atOrAfter(1); v <= db.Head(); v = db.kept.Load().atOrAfter(v + 1) {
		w, err := readWorld(db, v)
		ok(t, err)
		all[v] = w
	}
	return all
}

// salvage checks that the copy of a damaged image is sound, has nothing wrong, and lacks only what it owns up to.
// It returns how many objects at versions it lacks.
func (s *specimen) salvage(t *testing.T, want map[Version]world, image []byte) (missing int) {
	ok(t, os.WriteFile(s.path, image, 0o600))
	db, err := Open(ctx, s.path, Options{Damaged: true})
	if errors.Is(err, ErrFormat) {
		return -1
	}
	ok(t, err)
	defer db.Close()
	path := tempPath(t)
	copied, err := db.Backup(ctx, path, BackupOptions{Salvage: true})
	if errors.Is(err, ErrDamaged) {
		return -1
	}
	ok(t, err)
	if report, err := db.Check(ctx); err != nil || len(copied.Lost) > 0 {
		wantErr(t, err, ErrDamaged)
		same(t, report.Lost, copied.Lost)
	}
	saved := open(t, path, Options{})
	ok(t, errOf(saved.Check(ctx)))
	got := worlds(t, saved)
	for v, w := range want {
		found := maps.Clone(w)
		maps.DeleteFunc(found, func(name string, _ counters) bool {
			_, there := got[v][name]
			named := slices.ContainsFunc(copied.Lost, func(l Loss) bool { return l.Name == name && l.First <= v && v <= l.Last })
			if there && named || !there && !named && len(copied.Notes) == 0 {
				t.Fatalf("%q at version %d is there: %t, but the losses are %v", name, v, there, copied.Lost)
			}
			return !there
		})
		if missing += len(w) - len(found); got[v] != nil && !got[v].equal(found) {
			t.Fatalf("version %d has %v, not %v", v, got[v], found)
		}
	}
	for _, v := range slices.Sorted(maps.Keys(got))[:min(len(got), 3)] { // it can be written to
		must(saved.Rollback(ctx, v, RollbackOptions{}))
	}
	must(saved.GC(ctx, GCOptions{KeepLast: 4}))
	ok(t, errOf(saved.Check(ctx)))
	return missing
}

func (s *specimen) worlds(t *testing.T) map[Version]world {
	ok(t, os.WriteFile(s.path, s.image, 0o600))
	db := must(Open(ctx, s.path, Options{ReadOnly: true}))
	defer db.Close()
	return worlds(t, db)
}

func TestASalvageOfASoundFileLosesNothing(t *testing.T) {
	for seed := range uint64(10) {
		m := newModel(t, seed)
		m.run(80)
		s := &specimen{t: t, path: tempPath(t), image: readFile(m.db.Path())}
		same(t, s.salvage(t, s.worlds(t), s.image), 0)
	}
}

func TestASalvageKeepsWhatIsSound(t *testing.T) {
	short.Skip(t)
	s, r := newSpecimen(t), rand.New(rand.NewPCG(5, 0))
	want, all, missing, failed := s.worlds(t), 0, 0, 0
	for _, w := range want {
		all += len(w)
	}
	for i := range *flips / 4 {
		p := pick(r, s.nodes...)
		at := p.id*pageSize + r.Uint64N(pick(r, boltPageHeader+p.count*boltElementSize, p.span*pageSize))
		what, image := s.flipped(at, r.Uint64N(8))
		switch i % 8 {
		case 0:
			what, image = fmt.Sprint("cut to ", at), s.image[:at]
		case 1:
			what = fmt.Sprint("zeros at ", at&^511)
			clear(image[at&^511:][:512])
		}
		t.Run(what, func(t *testing.T) {
			if n := s.salvage(t, want, image); n < 0 {
				failed++
			} else {
				missing += n
			}
		})
	}
	if missing > all**flips/4/3 || failed > *flips/4/8 {
		t.Error("too little was saved")
	}
	t.Logf("of %d damaged files %d gave nothing, and the others lost %.1f%% of their objects' versions", *flips/4, failed, 100*float64(missing)/float64(all*(*flips/4-failed)))
}

func TestASalvageOfTheWaitingRows(t *testing.T) {
	short.Skip(t)
	s := newSpecimen(t)
	want, found := s.worlds(t), must(scanCommit(ctx, bytes.NewReader(s.image), int64(len(s.image)), s.meta, metaPage{}))
	for at := found.waiting.off; at < found.waiting.off+found.waiting.size; at += int64(40000 / *flips + 1) {
		what, image := s.flipped(uint64(at), uint64(at%8))
		t.Run(what, func(t *testing.T) { s.salvage(t, want, image) })
		clear(image[at:min(at+200, found.waiting.off+found.waiting.size)])
		t.Run(what+" and on", func(t *testing.T) { s.salvage(t, want, image) })
	}
}

func TestCheckNamesTheVersionsThatAreLost(t *testing.T) {
	db := fresh(t, "a", "b")
	d := delta{Key: "target", Bulk: 2 * blockBytes}
	must(bump(db, "a", one))
	must(bump(db, "a", d))
	must(bump(db, "b", one))
	must(db.Rollback(ctx, 2, RollbackOptions{Names: []string{"a"}}))
	s := &specimen{t: t, path: tempPath(t), image: readFile(db.Path())}
	_, image := s.flipped(uint64(bytes.Index(s.image, d.chunk())), 0)
	same(t, s.salvage(t, s.worlds(t), image), 2)
	db = must(Open(ctx, s.path, Options{ReadOnly: true}))
	defer db.Close()
	report, _ := db.Check(ctx)
	same(t, report.Lost, []Loss{{"a", kindCounters, 3, 4}})
}

func FuzzSalvage(f *testing.F) {
	s := newSpecimen(f)
	f.Add(uint(0), uint(20), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, node, offset uint, noise []byte) {
		image, p := bytes.Clone(s.image), s.nodes[node%uint(len(s.nodes))]
		copy(image[p.id*pageSize+uint64(offset%pageSize):], noise)
		found := must(scanCommit(ctx, bytes.NewReader(image), int64(len(image)), s.meta, metaPage{}))
		w := &recovery{scanResult: found}
		if w.readTables(ctx, "") == nil && w.state.Head > s.head {
			t.Errorf("version %d has come from nowhere", w.state.Head)
		}
	})
}
