package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	bolt "go.etcd.io/bbolt"
)

var ctx = context.Background()

// children are the programs that tests run in a process of their own.
var children = map[string]func(args []string){
	"workload": workloadChild,
	"confined": confinedChild,
	"waiter":   waiterChild,
}

const childVariable = "LADLE_TEST_CHILD"

func TestMain(m *testing.M) {
	if name := os.Getenv(childVariable); name != "" {
		children[name](os.Args[1:])
		return
	}
	m.Run()
}

// child prepares one of children, run by wrapper if there is one.
func child(t *testing.T, wrapper []string, name string, args ...string) *exec.Cmd {
	argv := append(append(wrapper, must(os.Executable())), args...)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), childVariable+"="+name, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// must is for calls whose failure is not what the test is about.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, class error) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want %v", err, class)
	}
}

func errOf[T any](_ T, err error) error { return err }

// same compares values as they print.
func same(t testing.TB, got, want any) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("got %s, want %s", g, w)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.ladle") }

// open opens a file that must be sound when the test ends.
func open(t testing.TB, path string, opts Options) *DB {
	t.Helper()
	db, err := Open(ctx, path, opts)
	ok(t, err)
	t.Cleanup(func() {
		ok(t, db.Close())
		if db, err = Open(ctx, path, Options{ReadOnly: true, LockTimeout: -1}); errors.Is(err, ErrLocked) {
			return // an earlier opening still has it, and will check it
		}
		ok(t, err)
		defer db.Close()
		ok(t, errOf(db.Check(ctx)))
	})
	return db
}

// fresh opens a new file. If there are names, version 1 creates them.
func fresh(t testing.TB, names ...string) *DB {
	t.Helper()
	db := open(t, tempPath(t), Options{})
	update(t, db, func(tx *Tx) (err error) {
		for _, name := range names {
			err = errors.Join(err, createCounters(tx, name))
		}
		return err
	})
	return db
}

func reopen(t testing.TB, db *DB) *DB {
	t.Helper()
	ok(t, db.Close())
	return open(t, db.Path(), Options{})
}

func update(t testing.TB, db *DB, fn func(*Tx) error) Version {
	t.Helper()
	v, err := db.Update(ctx, "", fn)
	ok(t, err)
	return v
}

var one = delta{Key: "n", N: 1}

func bump(db *DB, name string, d delta) (Version, error) {
	return db.Update(ctx, "", func(tx *Tx) error { return add(tx, name, d) })
}

func wantHead(t testing.TB, db *DB, want world) {
	t.Helper()
	got, err := readWorld(db, db.Head())
	ok(t, err)
	same(t, got, want)
}

// oldMapsInUse counts the maps that have been replaced, but for those that are being closed.
func oldMapsInUse(db *DB) (n int) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for m := range db.oldMaps {
		n += min(m.users, 1)
	}
	return n
}

// boltCommits counts the bbolt transactions that the file has had.
func boltCommits(db *DB) uint64 { return newest(must(readMetaPages(db.file))).txid }

// oneGroup runs the writes, in order, in one group commit, and returns their errors.
func oneGroup(db *DB, writes ...func() error) []error {
	entered, release := make(chan struct{}), make(chan struct{})
	db.contended.Store(true) // so that the first write goes through the queue too
	go func() {
		_ = db.write(ctx, 0, func(*writer) error { // writes nothing, so cannot fail
			close(entered)
			<-release
			return nil
		})
	}()
	<-entered
	results := make([]chan error, len(writes))
	for i, write := range writes {
		results[i] = make(chan error, 1)
		go func() { results[i] <- write() }()
		for len(db.queue) <= i {
			runtime.Gosched()
		}
	}
	close(release)
	var errs []error
	for _, result := range results {
		errs = append(errs, <-result)
	}
	return errs
}

// editBolt changes a closed file behind the store's back.
func editBolt(t testing.TB, path string, opts *bolt.Options, fn func(*bolt.Tx) error) {
	t.Helper()
	b := must(bolt.Open(path, 0o600, opts))
	ok(t, errors.Join(b.Update(func(tx *bolt.Tx) error {
		var st state
		isLadle := tableMeta.in(tx) != nil && tableMeta.get(tx, []byte(keyState), &st) == nil
		if isLadle { // so that the edit is not taken for a stale page
			ok(t, putState(tx, &st))
		}
		return fn(tx)
	}), b.Close()))
}

// filesBeside counts the files in the folder of path, without the claims of open writers.
func filesBeside(path string) int {
	dir := filepath.Dir(path)
	return len(must(os.ReadDir(dir))) - len(must(filepath.Glob(dir+"/.ladle-*.lock")))
}
