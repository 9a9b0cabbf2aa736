package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ladle/ladle/store"
)

var errKilled = errors.New("killed")

func TestASmallCommitSendsUnderAHundredth(t *testing.T) {
	for name, fill := range map[string]func(*store.DB){
		"one large tensor": func(db *store.DB) { putNoise(db, "x", 1, 4<<20) },
		"a long history": func(db *store.DB) {
			for i := range 1000 {
				putNoise(db, "x"+strings.Repeat("y", i%50), uint64(i), 4<<10)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, url := open(t, newPath(t)), t.TempDir()
			fill(db)
			first := must(Push(ctx, db, url, PushOptions{}))
			follower := clone(t, url, PullOptions{})
			for step, compact := range []bool{false, true} {
				if setKey(db, step); compact {
					must(db.Compact(ctx))
				}
				sent, fetched := must(Push(ctx, db, url, PushOptions{})).Sent, must(Pull(ctx, url, follower, PullOptions{})).Fetched
				if sent == 0 || sent*100 >= first.Sent || fetched*25 >= first.Sent {
					t.Errorf("sent %d and fetched %d after a first push of %d", sent, fetched, first.Sent)
				}
				wantEqual(t, follower, db)
			}
			must(db.Compact(ctx))
			again := must(Push(ctx, db, url, PushOptions{}))
			same(t, []any{again.UpToDate, again.Sent, again.Number}, []any{true, 0, 3})
		})
	}
}

func TestAKilledPushLeavesTheLastWholeAndIsReused(t *testing.T) {
	db, dir := open(t, newPath(t)), t.TempDir()
	setKey(db, 1)
	must(Push(ctx, db, dir, PushOptions{}))
	putNoise(db, "x", 1, 3*packBytes)
	var packs atomic.Int32
	url := meddled(t, dir, meddler{before: func(key string) error {
		if strings.HasPrefix(key, "packs/") && packs.Add(1) > 2 {
			return errKilled
		}
		return nil
	}})
	wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), errKilled, "")
	same(t, clone(t, dir, PullOptions{}).Head(), 1)
	must(Prune(ctx, dir, PruneOptions{}))
	var left int64
	for _, pack := range must(os.ReadDir(filepath.Join(dir, "packs"))) {
		left += must(pack.Info()).Size()
	}
	if r := must(Push(ctx, db, dir, PushOptions{})); left < packBytes/2 || r.Sent+left > r.Bytes+r.Bytes/100 {
		t.Errorf("%d bytes were left, and %d of %d were sent again", left, r.Sent, r.Bytes)
	}
	wantEqual(t, clone(t, dir, PullOptions{}), db)
}

func TestAPushThatNeverHeardBackIsKnownAfterAGC(t *testing.T) {
	db, dir := open(t, newPath(t)), t.TempDir()
	setKey(db, 1)
	url := meddled(t, dir, meddler{after: func(key string) error {
		if isRecord(key) {
			return errKilled
		}
		return nil
	}})
	wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), errKilled, "")
	setKey(db, 2)
	must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
	must(db.Compact(ctx))
	same(t, must(Push(ctx, db, dir, PushOptions{})).Number, 2)
}

func TestAnotherHistoryIsRefused(t *testing.T) {
	db, other, url := open(t, newPath(t)), open(t, newPath(t)), t.TempDir()
	setKey(db, 1)
	must(Push(ctx, db, url, PushOptions{}))
	fork := clone(t, url, PullOptions{})
	setKey(db, 2)
	must(Push(ctx, db, url, PushOptions{}))
	wantErr(t, errOf(Push(ctx, fork, url, PushOptions{})), ErrDiverged, "pull it")
	for step := range 3 {
		for _, file := range []*store.DB{other, fork} {
			setKey(file, step+1)
			wantErr(t, errOf(Push(ctx, file, url, PushOptions{})), ErrDiverged, "version 2")
			wantErr(t, errOf(Pull(ctx, url, file, PullOptions{})), ErrDiverged, "never drops a commit")
		}
	}
	wantEqual(t, clone(t, url, PullOptions{}), db)

	must(Push(ctx, other, url, PushOptions{Force: true}))
	wantEqual(t, clone(t, url, PullOptions{}), other)
	wantEqual(t, clone(t, url, PullOptions{Push: 2}), db)
	wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), ErrDiverged, "")
	wantErr(t, errOf(Pull(ctx, url, db, PullOptions{})), ErrDiverged, "")
}

func TestAPushDoesNotDropAnothersTag(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	setKey(db, 1)
	tag(db, "old", 1)
	must(Push(ctx, db, url, PushOptions{}))
	colleague := clone(t, url, PullOptions{})
	tag(colleague, "good", 1)
	must(Push(ctx, colleague, url, PushOptions{}))
	setKey(db, 2)
	must(db.DeleteTag(ctx, "old"))
	tag(db, "good", 2)
	wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), ErrDiverged, `the tag "good" names version 2`)
	must(db.DeleteTag(ctx, "good"))
	must(Push(ctx, db, url, PushOptions{}))
	same(t, tagsOf(db), []string{"good=1"})
	tag(colleague, "mine", 1)
	must(Pull(ctx, url, colleague, PullOptions{}))
	same(t, tagsOf(colleague), []string{"good=1", "mine=1"})

	// A file that is ahead takes the tags by a pull too, unless it has discarded their versions.
	must(Push(ctx, colleague, url, PushOptions{}))
	setKey(db, 3)
	same(t, must(Pull(ctx, url, db, PullOptions{At: "mine"})).At, 1)
	same(t, tagsOf(db), []string{"good=1", "mine=1"})
	tag(colleague, "late", 2)
	must(Push(ctx, colleague, url, PushOptions{}))
	must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
	wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), ErrDiverged, `the tag "late"`)
}

func TestOfTwoPushesAtOnceOneIsRefused(t *testing.T) {
	for _, prune := range []bool{false, true} {
		db, dir := open(t, newPath(t)), t.TempDir()
		setKey(db, 1)
		must(Push(ctx, db, dir, PushOptions{}))
		rival := clone(t, dir, PullOptions{})
		putNoise(db, "x", 1, 1000)
		url := meddled(t, dir, meddler{before: func(key string) error {
			for seed := uint64(2); isRecord(key) && (seed == 2 || prune && seed == 3); seed++ {
				putNoise(rival, "x", seed, 1000)
				must(Push(ctx, rival, dir, PushOptions{}))
			}
			if prune { // which frees the number that the slow push is about to take
				must(Prune(ctx, dir, PruneOptions{}))
			}
			return nil
		}})
		wantErr(t, errOf(Push(ctx, db, url, PushOptions{})), ErrDiverged, "at the same moment")
		wantEqual(t, clone(t, dir, PullOptions{}), rival)
		wantErr(t, errOf(Push(ctx, db, dir, PushOptions{})), ErrDiverged, "")
		wantErr(t, errOf(Pull(ctx, dir, db, PullOptions{})), ErrDiverged, "")
	}
}

func TestAServerThatIgnoresTheConditionIsRefused(t *testing.T) {
	db, dir := open(t, newPath(t)), t.TempDir()
	setKey(db, 1)
	wantErr(t, errOf(Push(ctx, db, meddled(t, dir, meddler{ignoreCondition: true}), PushOptions{})), store.ErrInvalid, "ignores the condition")
	wantErr(t, errOf(Pushes(ctx, dir)), ErrEmpty, "")
}

func TestAPushRunsBesideCommitsAndGC(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	putNoise(db, "x", 0, 1<<20)
	var trainer sync.WaitGroup
	var stop atomic.Bool
	trainer.Go(func() {
		for seed := uint64(2); !stop.Load(); seed++ {
			putNoise(db, "x", seed, 1<<20) // as version seed
			must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
			if seed%5 == 0 {
				must(db.Compact(ctx))
			}
		}
	})
	defer trainer.Wait()
	defer stop.Store(true)
	follower, scratch := open(t, newPath(t)), open(t, newPath(t))
	for range 10 {
		r := must(Push(ctx, db, url, PushOptions{}))
		must(Prune(ctx, url, PruneOptions{}))
		must(Pull(ctx, url, follower, PullOptions{}))
		must(follower.Check(ctx))
		if same(t, follower.Head(), r.Version); r.Version > 1 {
			putNoise(scratch, "x", uint64(r.Version), 1<<20)
			same(t, contentAt(follower, r.Version), contentAt(scratch, scratch.Head()))
		}
	}
}

func sizeOf(dir string) (size int64) {
	must(0, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

func TestPruneFreesWhatOnlyOldPushesNeed(t *testing.T) {
	db, url := open(t, newPath(t)), t.TempDir()
	must(0, os.WriteFile(filepath.Join(url, "notes.txt"), nil, 0o600))
	for seed := range uint64(5) {
		putNoise(db, "x", seed, 1<<20)
		must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
		must(Push(ctx, db, url, PushOptions{}))
	}
	before, dry := sizeOf(url), must(Prune(ctx, url, PruneOptions{KeepLast: 2, DryRun: true}))
	same(t, sizeOf(url), before)
	same(t, must(Prune(ctx, url, PruneOptions{KeepLast: 2})), dry)
	same(t, []int64{dry.Pushes, dry.Kept, dry.Bytes >> 20, sizeOf(url) >> 20}, []int64{3, 2, 3, 2})
	same(t, clone(t, url, PullOptions{Push: 4}).Head(), 4)
	wantErr(t, errOf(Clone(ctx, url, newPath(t), PullOptions{Push: 3})), store.ErrNotFound, "no push 3")

	must(Push(ctx, db, url, PushOptions{Fresh: true}))
	same(t, must(Prune(ctx, url, PruneOptions{})).UnusedBytes, 0)
	wantEqual(t, clone(t, url, PullOptions{}), db)
	must(os.Stat(filepath.Join(url, "notes.txt")))
}
