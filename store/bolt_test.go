package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// These tests pin what bbolt does without promising it.

func TestChunksAreAlignedAndReadInPlace(t *testing.T) {
	db := fresh(t, "a")
	for _, size := range []int{pageSize, pageSize + 1, 1 << 16, pageAlignedBytes - 1, pageAlignedBytes, 1008 * blockBytes, 1008*blockBytes + 1} {
		d := delta{Key: "n", Bulk: size}
		must(bump(db, "a", d))
		log := must(must(db.Snapshot()).Object("a", kindCounters)).Log()
		v := must(db.locate(log[len(log)-1].Chunks[0]))
		view := must(v.bytes.View(0, int64(size)))
		same(t, []any{v.inMap, mapped.Address(view) % 64, cap(view)-size >= mapped.Slack}, []any{true, 0, true})
		if size >= pageAlignedBytes {
			same(t, mapped.Address(view)%pageSize, 0)
		}

		stored := make([]byte, size)
		must(db.file.ReadAt(stored, int64(mapped.Address(view)-db.bolt.Info().Data)))
		same(t, bytes.Equal(stored, d.chunk()), true)
	}
}

func TestAHeldChunkOutlastsThousandsOfCommits(t *testing.T) {
	db := fresh(t, "a", "b")
	db.bolt.NoSync = true
	d := delta{Key: "held", Bulk: pageSize}
	must(bump(db, "a", d))
	chunk := must(must(db.Snapshot()).Object("a", kindCounters)).Log()[0].Chunks[0]
	view := must(must(db.locate(chunk)).bytes.View(0, chunk.size))

	for i := range 2000 {
		must(bump(db, "b", delta{Key: "n", Bulk: pageSize * (i % 10 / 9)})) // neighbours split its parent
	}
	// With a read transaction behind the snapshot, it would pass 30 MB.
	if size := must(db.Usage(ctx)).Bytes; size > 4<<20 {
		t.Errorf("the file has grown to %d bytes beside an open snapshot", size)
	}
	stage(t, db).Abort()
	must(bump(db, "b", large))

	ok(t, db.view(func(tx *bolt.Tx) error {
		same(t, mapped.Address(chunk.stored(tx)), mapped.Address(view))
		return nil
	}))
	same(t, bytes.Equal(view, d.chunk()), true)
}

func TestTheMapStaysPutUpToMaxSize(t *testing.T) {
	db := open(t, tempPath(t), Options{MaxSize: leastMaxSize})
	db.bolt.NoSync = true
	_, err := db.Update(ctx, "", func(tx *Tx) error { return createCounters(tx, "a") })
	start := db.bolt.Info().Data
	for err == nil {
		_, err = bump(db, "a", delta{Key: "n", Bulk: pageSize})
		same(t, db.bolt.Info().Data, start)
	}
	wantErr(t, err, ErrInvalid)
	if size := must(db.Usage(ctx)).Bytes; size > leastMaxSize || size < leastMaxSize*3/4 {
		t.Errorf("the file stopped at %d bytes", size)
	}
}

func TestThePageReaderAgreesWithBolt(t *testing.T) {
	m := newModel(t, 1)
	m.run(150)
	ok(t, m.db.withPages(func(r *pageReader) error {
		return m.db.bolt.Update(func(tx *bolt.Tx) error { // only a writer sees which pages are free
			same(t, []any{r.meta.txid + 1, r.meta.pages * pageSize, r.meta.root}, []any{tx.ID(), tx.Size(), tx.Cursor().Bucket().Root()})
			free, _, err := r.freelist()
			for _, id := range free {
				same(t, must(tx.Page(int(id))).Type, "free")
			}
			for _, table := range []table{tableCatalog, tableLogs, tableChunks} {
				p := must(r.read(uint64(table.in(tx).Root())))
				info := must(tx.Page(int(p.id)))
				first, _ := table.in(tx).Cursor().First()
				same(t, []any{p.count, p.span - 1, must(p.elements())[0].key}, []any{info.Count, info.OverflowCount, first})
				same(t, p.flags == boltBranchPage, info.Type == "branch")
			}
			return errors.Join(err, r.check(ctx))
		})
	}))
}

// Open refuses a file whose pages look wrong, so no shape that bbolt makes may.
func TestEveryTreeThatBoltBuildsPassesTheSurvey(t *testing.T) {
	b := must(bolt.Open(tempPath(t), 0o600, &bolt.Options{PageSize: pageSize, NoSync: true}))
	defer b.Close()
	f := must(os.Open(b.Path()))
	defer f.Close()
	r := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		// Runs of long keys grow tall trees and prune them to nothing.
		name, remove := pick(r, tableChunks, tableTags), r.IntN(2) == 0
		first, n := pick(r, 0, r.Uint64N(300)), pick(r, 1, r.Uint64N(300), 600)
		ok(t, b.Update(func(tx *bolt.Tx) (err error) {
			bucket := must(tx.CreateBucketIfNotExists([]byte(name)))
			for i := first; i < min(first+n, 300) && err == nil; i++ {
				k, v := append(key(i), make([]byte, i%7*150)...), make([]byte, pick(r, 0, 100, 5000))
				switch {
				case remove && name == tableTags:
					err = bucket.Delete(k)
				case name == tableTags:
					err = bucket.Put(k, v)
				case !remove:
					err = must(bucket.CreateBucketIfNotExists(k)).Put(key(i), v)
				case bucket.Bucket(k) != nil:
					err = bucket.DeleteBucket(k)
				}
			}
			return err
		}))
		meta := newest(must(readMetaPages(f)))
		ok(t, errors.Join(errOf(survey(f, meta, true)), (&pageReader{file: f, meta: meta}).check(ctx)))
	}
}

// A list of 65,535 free pages or more keeps its length in its first entry.
func TestALongListOfFreePages(t *testing.T) {
	path := tempPath(t)
	const small = 512 // so that so many pages are few bytes
	opts := &bolt.Options{PageSize: small, NoSync: true}
	editBolt(t, path, opts, func(tx *bolt.Tx) error {
		return must(tx.CreateBucket([]byte("b"))).Put([]byte("k"), make([]byte, 0xffff*small))
	})
	editBolt(t, path, opts, func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("b")) })
	b := must(bolt.Open(path, 0, opts))
	defer b.Close()
	file := readFile(path)
	meta := must(readMetaPages(bytes.NewReader(file[small:])))[0] // the second commit's
	list := file[meta.freelist*small:]

	// The same bytes, where a file of Ladle's page size would have them.
	image := make([]byte, 2*pageSize+1<<20)
	copy(image[2*pageSize:], list)
	le.PutUint64(image[2*pageSize:], 2)
	r := pageReader{file: bytes.NewReader(image), meta: metaPage{freelist: 2, pages: meta.pages}}
	free, _, err := r.freelist()
	ok(t, err)
	same(t, []any{len(free), len(free) > 0xffff}, []any{b.Stats().FreePageN, true})
}
