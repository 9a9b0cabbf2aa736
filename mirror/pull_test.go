package mirror

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func namesOf(db *store.DB) []string { return slices.Sorted(maps.Keys(contentAt(db, db.Head()))) }

func TestAPullOfAPartGrowsToTheWhole(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	for seed, name := range []string{"g", "g/x", "gap", "g/x", "gap"} {
		putNoise(db, name, uint64(seed), 1<<20)
	}
	tag(db, "early", 3)
	must(Push(ctx, db, url, PushOptions{}))
	wantErr(t, errOf(Clone(ctx, url, newPath(t), PullOptions{Names: []string{"ga"}})), store.ErrNotFound, `no object "ga"`)
	wantErr(t, errOf(Clone(ctx, url, newPath(t), PullOptions{At: "late"})), store.ErrNotFound, "late")

	part := open(t, newPath(t))
	for _, step := range []struct {
		opts    PullOptions
		fetched int64 // in MiB
		head    store.Version
		names   []string
	}{
		{PullOptions{At: "early", Names: []string{"g"}}, 2, 3, []string{"g", "g/x"}},
		{PullOptions{At: "early", Names: []string{"g"}}, 0, 3, []string{"g", "g/x"}},
		{PullOptions{Names: []string{"g"}}, 1, 5, []string{"g", "g/x"}},
		{PullOptions{At: "early"}, 2, 5, []string{"g", "g/x", "gap"}},
	} {
		r := must(Pull(ctx, url, part, step.opts))
		must(part.Check(ctx))
		same(t, []any{r.Fetched >> 20, part.Head(), namesOf(part), r.UpToDate}, []any{step.fetched, step.head, step.names, step.fetched == 0})
		same(t, contentAt(part, 3)["g/x"], contentAt(db, 3)["g/x"])
		wantErr(t, errOf(Push(ctx, part, url, PushOptions{})), ErrDiverged, "only a part")
	}
	same(t, must(Pull(ctx, url, part, PullOptions{})).Fetched>>20, 0)
	wantEqual(t, part, db)
	same(t, contentAt(part, 1), contentAt(db, 1))
	setKey(part, 1)
	same(t, must(Push(ctx, part, url, PushOptions{})).Version, 6)
}

func TestAPullNeverOverwritesCommits(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	putNoise(db, "x", 1, 1000)
	must(Push(ctx, db, url, PushOptions{}))
	whole, part := clone(t, url, PullOptions{}), clone(t, url, PullOptions{At: "1"})
	wantErr(t, errOf(Clone(ctx, url, db.Path(), PullOptions{})), store.ErrExists, "")
	putNoise(whole, "x", 2, 1000)
	putNoise(part, "x", 2, 1000)
	same(t, must(Pull(ctx, url, whole, PullOptions{})).Ahead, true)
	putNoise(db, "x", 3, 1000)
	putNoise(db, "y", 3, 1000)
	must(Push(ctx, db, url, PushOptions{}))
	for _, file := range []*store.DB{whole, part} {
		own := contentAt(file, 2)
		wantErr(t, errOf(Pull(ctx, url, file, PullOptions{})), ErrDiverged, "version 2")
		same(t, contentAt(file, file.Head()), own)

		aside := newPath(t)
		opts := PullOptions{SetAside: func() (func(), error) {
			return func() { must(0, os.Remove(aside)) }, errOf(file.Backup(ctx, aside, store.BackupOptions{}))
		}}
		snap := must(file.Snapshot())
		wantErr(t, errOf(Pull(ctx, url, file, opts)), store.ErrLocked, "in use")
		snap.Close()
		same(t, must(Pull(ctx, url, file, opts)).SetAside, true)
		wantEqual(t, file, db)
		same(t, contentAt(file, 2), contentAt(db, 2))
		same(t, contentAt(open(t, aside), 2), own)
	}
}

func TestAnothersGCTakesOnlyVersionsThatWerePulled(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	for step := range 4 {
		setKey(db, step)
	}
	must(Push(ctx, db, url, PushOptions{}))
	colleague, follower := clone(t, url, PullOptions{}), clone(t, url, PullOptions{})
	must(colleague.GC(ctx, store.GCOptions{KeepLast: 1}))
	must(Push(ctx, colleague, url, PushOptions{}))
	same(t, must(Pull(ctx, url, follower, PullOptions{})).Discarded, 3)
	wantErr(t, errOf(Pull(ctx, url, db, PullOptions{})), ErrDiverged, "version 1")
	must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
	same(t, must(Pull(ctx, url, db, PullOptions{})).Discarded, 0)
}

func TestAMangledURLIsNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	db := open(t, newPath(t))
	for _, url := range []string{"s3:/lab/x", "s3//lab/x", " s3://lab/x", "GS:/lab"} {
		wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), store.ErrInvalid, "two slashes")
	}
	same(t, must(os.ReadDir(".")), "[]")
}

func TestAPullLeavesReadersTheirVersion(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	putNoise(db, "x", 1, 1<<20)
	must(Push(ctx, db, url, PushOptions{}))
	follower, want := clone(t, url, PullOptions{}), contentAt(db, 1)
	snap := must(follower.Snapshot())
	defer snap.Close()
	x := must(tensor.Open(snap, "x"))
	putNoise(db, "x", 2, 1<<20)
	must(Push(ctx, db, url, PushOptions{}))
	must(Pull(ctx, url, follower, PullOptions{}))
	must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
	must(Push(ctx, db, url, PushOptions{}))
	wantErr(t, errOf(Pull(ctx, url, follower, PullOptions{})), store.ErrLocked, "version 1")
	var first tensor.Array
	must(0, x.Gather(ctx, &first, []int64{0}))
	same(t, must(tensor.Values[int64](first))[0], want["x"].([]int64)[0])
	snap.Close()
	must(Pull(ctx, url, follower, PullOptions{}))
	wantEqual(t, follower, db)
}

func TestADamagedRemoteNeverGivesAWrongFile(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	putNoise(db, "x", 1, 400)
	setKey(db, 1)
	must(Push(ctx, db, url, PushOptions{}))
	refused := 0
	for _, object := range must(filepath.Glob(url + "/p*/*")) {
		sound := must(os.ReadFile(object))
		for at := 0; at < len(sound); at += 1 + len(sound)/40 {
			changed := slices.Clone(sound)
			changed[at] ^= 1
			for _, bad := range [][]byte{changed, sound[:at]} {
				must(0, os.WriteFile(object, bad, 0o600))
				path := newPath(t)
				if _, err := Clone(ctx, url, path, PullOptions{}); err == nil {
					wantEqual(t, open(t, path), db)
				} else if refused++; !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrFormat) {
					t.Fatalf("%s at %d: %v", object, at, err)
				} else {
					same(t, must(os.ReadDir(filepath.Dir(path))), "[]")
				}
			}
		}
		must(0, os.WriteFile(object, sound, 0o600))
	}
	if refused < 100 {
		t.Errorf("only %d were refused", refused)
	}
}

func TestAPushMendsALostPack(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	putNoise(db, "x", 1, 4000)
	for range 4 {
		must(Push(ctx, db, url, PushOptions{}))
		must(Prune(ctx, url, PruneOptions{}))
		wantEqual(t, clone(t, url, PullOptions{}), db)
		must(0, os.Remove(must(filepath.Glob(url + "/packs/*"))[0]))
		wantErr(t, errOf(Clone(ctx, url, newPath(t), PullOptions{})), store.ErrDamaged, "is missing")
	}
}

func TestANewerLayoutIsRefused(t *testing.T) {
	url := t.TempDir()
	must(0, os.Mkdir(filepath.Join(url, "pushes"), 0o700))
	must(0, os.WriteFile(filepath.Join(url, recordKey(1)), []byte(`{"format": 2, "rows": "of another shape"}`), 0o600))
	wantErr(t, errOf(Clone(ctx, url, newPath(t), PullOptions{})), store.ErrFormat, "newer Ladle")
	wantErr(t, errOf(Push(ctx, open(t, newPath(t)), url, PushOptions{Force: true})), store.ErrFormat, "newer Ladle")
	wantErr(t, errOf(Prune(ctx, url, PruneOptions{})), store.ErrFormat, "newer Ladle")
}

// FuzzRemote reads a remote of one record and one pack, both as a pull does and as a push does that finds the pack.
func FuzzRemote(f *testing.F) {
	db, url := open(f, newPath(f)), f.TempDir()
	setKey(db, 1)
	must(Push(ctx, db, url, PushOptions{}))
	pack := must(filepath.Glob(url + "/packs/*"))[0]
	record := must(os.ReadFile(filepath.Join(url, recordKey(1))))
	f.Add(record[:len(record)-len(sealed(nil))], must(os.ReadFile(pack)))
	f.Fuzz(func(t *testing.T, record, data []byte) {
		s := must(openSite(ctx, t.TempDir(), nil))
		must(0, s.Put(ctx, recordKey(1), sealed(record)))
		must(0, s.Put(ctx, "packs/"+filepath.Base(pack), data))
		for id, size := range must(s.packs()) {
			for _, r := range must(s.readIndex(id, size)) {
				same(t, r.end() <= size, true)
			}
		}
		path := newPath(t)
		if _, err := Clone(ctx, s.url, path, PullOptions{}); err == nil {
			must(open(t, path).Check(ctx))
		}
	})
}
