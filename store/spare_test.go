package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/testing/short"
)

// pagesWritten returns the median number of pages that a small commit writes.
func pagesWritten(db *DB) int {
	writeAt := mapped.PrivateField[func([]byte, int64) (int, error)](db.bolt, "ops", "writeAt")
	write, counts := *writeAt, make([]int, 15)
	defer func() { *writeAt = write }()
	for i := range counts {
		*writeAt = func(b []byte, offset int64) (int, error) {
			counts[i] += len(b) / pageSize
			return write(b, offset)
		}
		must(bump(db, "small", one))
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// addChunks adds n chunks to "a", with the sizes that size gives.
func addChunks(tx *Tx, n int, size func() int) error {
	var record Entry
	for range n {
		record.Chunks = append(record.Chunks, must(tx.Put(ctx, make([]byte, size()))))
	}
	return tx.Append("a", kindCounters, record)
}

func empty(tx *Tx) error { return errors.Join(tx.Remove("a"), createCounters(tx, "a")) }

func TestFreeSpaceCostsASmallCommitNothingAndIsReused(t *testing.T) {
	const size = 24 << 20
	inChunks := func(tx *Tx) error { return addChunks(tx, size>>20, func() int { return 1 << 20 }) }
	inRows := func(tx *Tx) (err error) {
		for range size / 500 {
			err = errors.Join(err, tx.Append("a", kindCounters, Entry{Data: make([]byte, 500)}))
		}
		return err
	}
	inScraps := func(tx *Tx) error { return addChunks(tx, size/3000, func() int { return 3000 }) }
	collect := func(t *testing.T, db *DB, fill func(*Tx) error) {
		update(t, db, fill)
		update(t, db, empty)
		must(db.GC(ctx, keepOne))
	}
	for name, c := range map[string]struct {
		fill func(*Tx) error
		free func(*testing.T, *DB, func(*Tx) error)
	}{
		"gc of chunks": {inChunks, collect},
		"gc of rows":   {inRows, collect},
		"gc of scraps": {inScraps, collect},
		"expiry": {inChunks, func(t *testing.T, db *DB, fill func(*Tx) error) {
			update(t, db, fill)
			update(t, db, empty)
			must(db.Expire(ctx, "a"))
		}},
		"abort": {inChunks, func(t *testing.T, db *DB, fill func(*Tx) error) {
			tx := must(db.Begin())
			ok(t, fill(tx))
			tx.chunks.writeAhead(ctx)
			tx.Abort()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			db := fresh(t, "a", "small")
			before := pagesWritten(db)
			c.free(t, db, c.fill)
			same(t, pagesWritten(db), before)
			db = reopen(t, db)
			same(t, pagesWritten(db), before)
			ok(t, errOf(db.Check(ctx)))
			freed := must(db.Usage(ctx))
			same(t, freed.FreeBytes >= size, true)
			same(t, must(db.Backup(ctx, tempPath(t), BackupOptions{})).Bytes < size/50, true)

			update(t, db, c.fill)
			if grown := must(db.Usage(ctx)).Bytes - freed.Bytes; grown > size/20 {
				t.Errorf("the file grew by %d bytes, though %d were free", grown, freed.FreeBytes)
			}
		})
	}
}

func TestAFileThatIsCollectedInALoopStaysSmall(t *testing.T) {
	short.Skip(t)
	r := rand.New(rand.NewPCG(1, 0))
	for name, size := range map[string]func() int{
		"equal":  func() int { return 256 << 10 },
		"mixed":  func() int { return 1 + r.IntN(pick(r, 4000, 40_000, 1<<20)) },
		"scraps": func() int { return 1 + r.IntN(4000) },
	} {
		db := fresh(t, "a", "small")
		db.bolt.NoSync = true
		var most int64 // in use
		for round := range 40 {
			for range 1 + r.IntN(8) {
				update(t, db, func(tx *Tx) error {
					n := 1 + r.IntN(16)
					if name == "scraps" {
						n *= 40
					}
					return errors.Join(empty(tx), addChunks(tx, n, size))
				})
				must(bump(db, "small", delta{Key: "n", Bulk: round % 2 * pageSize})) // which stays, between the others
			}
			u := must(db.Usage(ctx))
			most = max(most, u.Bytes-u.FreeBytes)
			must(db.GC(ctx, GCOptions{KeepLast: 4}))
		}
		if size := must(db.Usage(ctx)).Bytes; size > most*5/4 {
			t.Errorf("%s: the file has %d bytes, and never more than %d were in use", name, size, most)
		}
	}
}

func TestAFailedCommitLeavesTheSparePagesAsTheyWere(t *testing.T) {
	db := open(t, tempPath(t), Options{MaxSize: 16 << 20})
	fill := func(n int) func(*Tx) error {
		return func(tx *Tx) error { return addChunks(tx, n, func() int { return 1 << 20 }) }
	}
	update(t, db, func(tx *Tx) error { return errors.Join(createCounters(tx, "a"), createCounters(tx, "b"), fill(6)(tx)) })
	update(t, db, empty)
	must(bump(db, "b", delta{Key: "n", Bulk: 6 << 20}))
	must(db.GC(ctx, keepOne))
	same(t, db.spare != nil, true)
	wantWords(t, errOf(db.Update(ctx, "", fill(14))), "cannot grow")
	must(bump(db, "b", one))
	ok(t, errOf(db.Check(ctx)))
	update(t, db, fill(6))
}

// Spare pages hold rows that were deleted, and those have right checksums.
func TestASalvageTakesNothingFromSparePages(t *testing.T) {
	db := fresh(t, "a")
	tags := make([]func() error, 3000)
	update(t, db, func(tx *Tx) (err error) {
		for i := range tags {
			name := fmt.Sprintf("tag %0240d", i)
			tags[i] = func() error { return errOf(db.DeleteTag(ctx, name)) }
			err = errors.Join(err, tx.Tag(name))
		}
		return errors.Join(err, addChunks(tx, 1, func() int { return 1 }))
	})
	ok(t, errors.Join(oneGroup(db, tags...)...))
	must(db.Tag(ctx, "stays", db.Head(), TagOptions{}))
	must(bump(db, "a", one))
	same(t, db.spare != nil, true)

	sound := readFile(db.Path())
	r := &pageReader{file: bytes.NewReader(sound), meta: newest(must(readMetaPages(db.file)))}
	_, list, err := r.freePages()
	ok(t, err)
	kept, _, err := r.findTable(tableKept)
	ok(t, err)
	for what, damage := range map[string]func([]byte){
		"nothing":  func([]byte) {},
		"the list": func(image []byte) { clear(image[list.id*pageSize:][:pageSize]) },
		"the root": func(image []byte) { clear(image[r.meta.root*pageSize:][:pageSize]) },
		"a bitmap": func(image []byte) {
			at := image[kept.id*pageSize:]
			at[bytes.Index(at, spareKey(0))+50] ^= 1
		},
	} {
		image, path, out := bytes.Clone(sound), tempPath(t), tempPath(t)
		damage(image)
		ok(t, os.WriteFile(path, image, 0o600))
		damaged := must(Open(ctx, path, Options{Damaged: true}))
		same(t, errors.Is(errOf(damaged.Check(ctx)), ErrDamaged), what != "nothing")
		must(damaged.Backup(ctx, out, BackupOptions{Salvage: true}))
		ok(t, damaged.Close())
		same(t, []any{what, must(open(t, out, Options{}).Tags())}, []any{what, must(db.Tags())})
	}
}

func TestThePageSetFindsItsRuns(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		set := make(pageSet, 8)
		var want []pageRun
		for id := r.Uint64N(3); id < 512; {
			run := pageRun{id, min(1+r.Uint64N(pick[uint64](r, 3, 200)), 512-id)}
			for ; id < run.end(); id++ {
				set.add(id)
			}
			want = append(want, run)
			id += 1 + r.Uint64N(pick[uint64](r, 3, 200))
		}
		same(t, slices.Collect(set.runs), want)
	}
}
