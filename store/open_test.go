package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// untouched fails if fn changes the file or adds another beside it.
func untouched(t *testing.T, path string, fn func()) {
	t.Helper()
	before := must(os.ReadFile(path))
	fn()
	if !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Fatal("the file has changed")
	}
	same(t, filesBeside(path), 1)
}

func TestReadOnlyChangesNothing(t *testing.T) {
	db := fresh(t, "a")
	stage(t, db)
	ok(t, db.Close())
	untouched(t, db.Path(), func() {
		db := open(t, db.Path(), Options{ReadOnly: true})
		wantHead(t, db, world{"a": {}})
		must(db.Check(ctx))
		wantErr(t, errOf(db.Begin()), ErrReadOnly)
		wantErr(t, errOf(db.Tag(ctx, "t", 1, TagOptions{})), ErrReadOnly)
		wantErr(t, errOf(db.Rollback(ctx, 0, RollbackOptions{})), ErrReadOnly)
		ok(t, db.Close())
		for _, opts := range []Options{{ReadOnly: true}, {NoCreate: true}} {
			wantErr(t, errOf(Open(ctx, db.Path()+"2", opts)), ErrNotFound)
		}
	})
}

func TestOtherFilesAreRefusedUntouched(t *testing.T) {
	db := fresh(t, "a")
	ok(t, db.Close())
	sound := must(os.ReadFile(db.Path()))
	foreign := func(tx *bolt.Tx) error { return must(tx.CreateBucket([]byte("tags"))).Put([]byte("k"), []byte("v")) }
	newer := func(tx *bolt.Tx) error { return tableMeta.put(tx, []byte(keyFormat), Format+1) }
	for name, c := range map[string]struct {
		content []byte
		opts    bolt.Options
		edit    func(*bolt.Tx) error
		class   error
		words   string
	}{
		"empty":          {class: ErrFormat, words: "it is empty"},
		"text":           {content: bytes.Repeat([]byte("1 2\n"), 5000), class: ErrFormat, words: "not a Ladle file"},
		"newer":          {content: sound, edit: newer, class: ErrFormat, words: "upgrade Ladle"},
		"foreign":        {edit: foreign, class: ErrFormat, words: "another program's"},
		"no freelist":    {edit: foreign, opts: bolt.Options{NoFreelistSync: true}, class: ErrFormat, words: "another program's"},
		"larger pages":   {edit: foreign, opts: bolt.Options{PageSize: 16384}, class: ErrFormat, words: "another program's"},
		"cut short":      {content: sound[:3*pageSize], class: ErrDamaged, words: "cut short"},
		"cut in a meta":  {content: sound[:100], class: ErrDamaged, words: "cut short"},
		"missing bucket": {content: sound, edit: func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(tableLogs)) }, class: ErrDamaged, words: "logs"},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			ok(t, os.WriteFile(path, c.content, 0o600))
			if c.edit != nil {
				editBolt(t, path, &c.opts, c.edit)
			}
			untouched(t, path, func() {
				for _, readOnly := range []bool{false, true, false} { // a leaked lock would show
					_, err := Open(ctx, path, Options{ReadOnly: readOnly, LockTimeout: -1})
					wantErr(t, err, c.class)
					wantWords(t, err, c.words)
				}
			})
		})
	}
}

func TestFoldersAndDanglingLinksAreRefused(t *testing.T) {
	wantErr(t, errOf(Open(ctx, t.TempDir(), Options{})), ErrFormat)
	link := tempPath(t)
	ok(t, os.Symlink("nowhere", link))
	wantErr(t, errOf(Open(ctx, link, Options{})), ErrNotFound)
}

func TestOneWriterOrManyReaders(t *testing.T) {
	db := fresh(t)
	refused := func(readOnly bool, purpose string) {
		_, err := Open(ctx, db.Path(), Options{ReadOnly: readOnly, LockTimeout: -1})
		wantErr(t, err, ErrLocked)
		if runtime.GOOS == "linux" {
			wantWords(t, err, fmt.Sprintf("process %d (", os.Getpid()))
			wantWords(t, err, "open for "+purpose)
		}
	}
	refused(false, "writing")
	refused(true, "writing")
	ok(t, db.Close())
	for range 2 {
		open(t, db.Path(), Options{ReadOnly: true, LockTimeout: -1})
	}
	refused(false, "reading")
}

func TestRacingCreatorsShareOneFile(t *testing.T) {
	path := tempPath(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			db, err := Open(ctx, path, Options{LockTimeout: time.Minute})
			if err == nil {
				_, err = db.Update(ctx, "", func(tx *Tx) error { return createCounters(tx, fmt.Sprint(i)) })
				err = errors.Join(err, db.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	same(t, len(must(readWorld(open(t, path, Options{}), 8))), 8)
	same(t, filesBeside(path), 1)
}

// confinedChild has 2 GiB of address space to spare, as under ulimit -v, and outgrows its first map.
func confinedChild(args []string) {
	var pages uint64
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &pages))
	limit := pages*uint64(os.Getpagesize()) + 2<<30
	must(0, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))
	// The ballast makes the first map small, and its end leaves room for the second.
	ballast := must(unix.Mmap(-1, 0, 2<<30-192<<20, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))
	db := must(Open(ctx, args[0], Options{}))
	must(0, unix.Munmap(ballast))
	first, early := db.bolt.MaxSize, must(db.SnapshotAt(must(bump(db, "a", delta{Key: "n", Bulk: 1 << 20}))))
	o := must(early.Object("a", kindCounters))
	must(countersOf(o))
	for range 1 + first>>22 {
		must(bump(db, "a", delta{Key: "n", Bulk: 4 << 20}))
	}
	must(countersOf(o))
	early.Close()
	other := must(os.Open(args[0]))
	fmt.Println(db.bolt.MaxSize > first, oldMapsInUse(db), unix.Flock(int(other.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil, db.Close())
}

func TestAFileOutgrowsItsFirstMapWithLittleAddressSpace(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces RLIMIT_AS")
	}
	db := fresh(t, "a")
	ok(t, db.Close())
	out, err := child(t, nil, "confined", db.Path()).CombinedOutput()
	same(t, []any{strings.TrimSpace(string(out)), err}, []any{"true 0 true <nil>", nil})
}

func TestCancellingEndsTheWaitForALock(t *testing.T) {
	db := fresh(t)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantErr(t, errOf(Open(cancelled, db.Path(), Options{LockTimeout: time.Hour})), context.Canceled)
}

func TestAnOlderFormatStaysUntilTheFirstWrite(t *testing.T) {
	db := fresh(t, "a")
	ok(t, db.Close())
	editBolt(t, db.Path(), &bolt.Options{}, func(tx *bolt.Tx) error { return tableMeta.put(tx, []byte(keyFormat), 1) })
	untouched(t, db.Path(), func() {
		db := open(t, db.Path(), Options{})
		wantHead(t, db, world{"a": {}})
		must(db.Check(ctx))
		update(t, db, func(*Tx) error { return nil })
		same(t, must(db.Usage(ctx)).Format, 1)
		ok(t, db.Close())
	})
	db = open(t, db.Path(), Options{})
	must(bump(db, "a", one))
	same(t, must(reopen(t, db).Usage(ctx)).Format, Format)
}
