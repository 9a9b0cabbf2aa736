package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/testing/short"
)

// compactDuring compacts, and calls step at random points of each part but the last round. mayCut says that gc and
// expiry can run at that point. The new file must have exactly the rows and chunks that the old one ended with.
func compactDuring(t testing.TB, db *DB, r *rand.Rand, step func(mayCut bool)) {
	t.Helper()
	old, oldCopy, newCopy := tempPath(t), tempPath(t), tempPath(t)
	ok(t, os.Link(db.Path(), old))
	must(db.Compact(hookedContext{ctx, func() error {
		if db.journal.Load() != nil && r.IntN(3) == 0 {
			step(len(db.maintenance) == 0)
		}
		return nil
	}}))
	ok(t, errors.Join(os.WriteFile(oldCopy, readFile(old), 0o600), os.WriteFile(newCopy, readFile(db.Path()), 0o600)))
	want, got := contentOf(t, oldCopy), contentOf(t, newCopy)
	for k := range maps.Keys(want) {
		if got[k] != want[k] {
			t.Fatalf("%s, key %x: the new file has %x, not %x", k.table, k.k, got[k], want[k])
		}
	}
	same(t, len(got), len(want))
}

// contentOf returns the rows and chunks of a closed file, without what depends on its pages.
func contentOf(t testing.TB, path string) map[rowKey]string {
	db := must(Open(ctx, path, Options{ReadOnly: true}))
	defer db.Close()
	content := map[rowKey]string{}
	for _, table := range tables {
		ok(t, db.scan(ctx, table, nil, func(tx *bolt.Tx, k, v []byte) error {
			switch {
			case table == tableKept && strings.HasPrefix(string(k), keySpare):
				return nil
			case table == tableChunks:
				_, v = table.in(tx).Bucket(k).Cursor().First()
			case table == tableMeta:
				st := must(stateOf(tx))
				k, v = nil, fmt.Append(nil, st.ID, st.Head, st.Live, st.Names, st.Tags, st.Residents, st.LastObject, st.LastChunk)
			}
			content[rowKey{table, string(k)}] = string(v)
			return nil
		}))
	}
	return content
}

func TestNoCommitBesideACompactionIsLost(t *testing.T) {
	for seed := range short.Seeds(*modelSeeds) {
		m := newModel(t, 100+seed)
		for range 6 {
			m.run(10)
			m.compact()
			m.verifyReaders()
		}
		m.reopen()
		m.verify(m.db)
	}
}

func TestTransactionsStageCommitAndAbortDuringACompaction(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	db := fresh(t, "a")
	want := counters{}
	type staging struct {
		tx     *Tx
		deltas []delta
	}
	var inFlight []*staging
	var receipts []Receipt
	end := func(commit bool) {
		s := inFlight[0]
		inFlight = inFlight[1:]
		if !commit {
			s.tx.Abort()
			return
		}
		key := fmt.Sprint("key ", len(receipts))
		s.tx.SetRetryKey(RetryKey{Name: key})
		receipts = append(receipts, Receipt{Key: key, Version: must(s.tx.Commit(ctx, ""))})
		for _, d := range s.deltas {
			want = want.plus(d)
		}
	}
	step := func(bool) {
		if len(inFlight) > 2 {
			end(r.IntN(2) == 0)
		}
		s := &staging{}
		if len(inFlight) > 0 && r.IntN(2) == 0 {
			s = pick(r, inFlight...)
		} else {
			s.tx = must(db.Begin())
			inFlight = append(inFlight, s)
		}
		d := delta{Key: "n", N: r.Int64N(1000), Bulk: pick(r, 100, 3*pageSize)}
		s.deltas = append(s.deltas, d)
		ok(t, add(s.tx, "a", d))
		s.tx.chunks.writeAhead(ctx)
		ok(t, s.tx.chunks.wait())
	}
	for range 10 {
		step(true)
		compactDuring(t, db, r, step)
	}
	for len(inFlight) > 0 {
		end(true)
	}
	db = reopen(t, db)
	wantHead(t, db, world{"a": want})
	for _, receipt := range receipts {
		same(t, must(db.Receipt(receipt.Key)), receipt)
	}
}

func TestACompactionEndsBesideWritersThatNeverPause(t *testing.T) {
	db := fresh(t, "small", "large0", "large1")
	var stop atomic.Bool
	var writers sync.WaitGroup
	var bumps atomic.Int64
	for range 8 {
		writers.Go(func() {
			for !stop.Load() {
				must(bump(db, "small", one))
				bumps.Add(1)
			}
		})
	}
	data := make([]byte, lastRoundBytes) // so that no round which has it is the last
	for _, name := range []string{"large0", "large1"} {
		writers.Go(func() {
			for !stop.Load() {
				must(db.Update(ctx, "", func(tx *Tx) error {
					manifest := Entry{Chunks: []Chunk{must(tx.Put(ctx, data))}}
					return errors.Join(tx.Remove(name), tx.Create(name, "blob", manifest))
				}))
				must(db.Expire(ctx, name))
			}
		})
	}
	var err error
	for range 3 {
		err = errors.Join(err, errOf(db.Compact(ctx)))
	}
	stop.Store(true)
	writers.Wait()
	ok(t, err)
	got, _, err := readCounters(must(reopen(t, db).Snapshot()), "small")
	ok(t, err)
	same(t, got["n"], bumps.Load())
}

func TestWritersPauseOnlyWhileTheyOutrunTheCopy(t *testing.T) {
	j := newJournal()
	j.add(&backlog{bytes: lastRoundBytes / 2})
	same(t, j.pause(stageBytes), time.Duration(0))
	j.add(&backlog{bytes: stageBytes})
	same(t, []any{j.pause(maxChunkBytes), j.pause(100) < time.Millisecond}, []any{maxPause, true})
	j.repay(2 * stageBytes)
	same(t, j.pause(stageBytes), time.Duration(0))

	// If the rounds do not shrink, small writes pause too.
	for range 5 {
		round := j.take()
		j.add(&backlog{bytes: 2 * stageBytes})
		same(t, j.endRound(round), false)
	}
	same(t, []any{j.pause(maxChunkBytes), j.pause(100) > maxPause/8}, []any{maxPause, true})
	j.setPacing(false)
	same(t, j.pause(stageBytes), time.Duration(0))
}

func TestACompactionThatIsCancelledAnywhereLeavesNothing(t *testing.T) {
	db := fresh(t, "a")
	must(bump(db, "a", bulk(1)))
	want := counters{}.plus(bulk(1))
	for after := 0; ; after++ {
		calls := 0
		_, err := db.Compact(hookedContext{ctx, func() error {
			calls++
			if calls > after {
				return context.Canceled
			}
			must(bump(db, "a", one))
			want = want.plus(one)
			return nil
		}})
		same(t, []any{filesBeside(db.Path()), db.journal.Load() == nil}, []any{1, true})
		wantHead(t, db, world{"a": want})
		if err == nil {
			return
		}
		wantErr(t, err, context.Canceled)
	}
}

func TestACompactionLeavesTheOldFileToThoseWhoHaveIt(t *testing.T) {
	for _, linked := range []bool{false, true} {
		db, link := fresh(t, "a"), tempPath(t)
		must(bump(db, "a", delta{Key: "n", Bulk: shrinkStep + 1}))
		size := must(db.Usage(ctx)).Bytes
		stat := func() (os.FileInfo, error) { return os.Stat(link) }
		if linked {
			ok(t, os.Link(db.Path(), link))
		} else {
			f := must(os.Open(db.Path()))
			defer f.Close()
			stat = f.Stat
		}
		must(db.Compact(ctx))
		same(t, must(stat()).Size(), size)
	}
}

func TestACompactionCachesOnlyWhatWasCached(t *testing.T) {
	db := fresh(t, "hot", "cold")
	chunks := map[string]Chunk{}
	for _, name := range []string{"hot", "cold"} {
		must(bump(db, name, delta{Key: "n", Bulk: 16 << 20}))
		s := must(db.Snapshot())
		chunks[name] = must(s.Object(name, kindCounters)).Log()[0].Chunks[0]
		s.Close()
	}
	isCached := func(name string) bool {
		mostly, _ := db.noteCache(chunks[name])
		return mostly
	}
	ok(t, db.view(func(tx *bolt.Tx) error {
		evict(db.file, tx, chunks["cold"].stored(tx))
		return nil
	}))
	if isCached("cold") {
		t.Skip("this file system keeps its pages in memory")
	}
	must(db.Backup(ctx, tempPath(t), BackupOptions{}))
	same(t, []bool{isCached("hot"), isCached("cold")}, []bool{true, false})
	must(db.Compact(ctx))
	same(t, []bool{isCached("hot"), isCached("cold")}, []bool{true, false})
}
