package store

import (
	"bytes"
	"testing"

	"github.com/ladle/ladle/internal/engine/mapped"
)

func TestVersionsTakeOverThePagesOfTheirOwnChunks(t *testing.T) {
	const pageSize, chunkPages = 64 << 10, 10
	db := fresh(t, "a")
	var contents [][]byte
	for n := range int64(4) {
		d := delta{Key: "n", N: n, Bulk: chunkPages*pageSize + int(n/3)*100}
		must(bump(db, "a", d))
		contents = append(contents, d.chunk())
	}

	// read reads some chunks as one array in a new version, and returns how many of its pages were known before.
	read := func(places ...int) (known int) {
		must(bump(db, "a", one))
		snap := must(db.Snapshot())
		defer snap.Close()
		o := must(snap.Object("a", kindCounters))
		var want []byte
		var chunks []Chunk
		for _, i := range places {
			chunks = append(chunks, o.Log()[i].Chunks[0])
			want = append(want, contents[i]...)
		}
		pages := arraySource{o, chunks}.Pages(int64(len(want)-1)/pageSize+1, pageSize)
		for i := range pages {
			if pages[i].Load() != nil {
				known++
			}
		}
		array := mapped.NewArray(int64(len(want)), 1)
		ok(t, o.Map(array, chunks))
		ok(t, o.Read(func() error {
			same(t, bytes.Equal(array.Append(nil, 0, uint64(len(want))), want), true)
			return nil
		}))
		return known
	}
	same(t, read(0, 1), 0)
	same(t, read(0, 1), 2*chunkPages)
	same(t, read(0, 1, 2), 2*chunkPages)
	same(t, read(0, 2, 3), chunkPages)

	// The old file's map is closed by now.
	must(db.Compact(ctx))
	same(t, read(0, 2, 3), 0)

	// A table that no version uses any more is dropped.
	read(1, 2)
	read(1, 2)
	same(t, read(0, 2, 3), 0)
}

func TestRowsThatKnowAnOldMapShareNoneOfItsPages(t *testing.T) {
	db := fresh(t, "a")
	d := delta{Key: "n", Bulk: 10 << 16}
	must(bump(db, "a", d))
	must(bump(db, "a", d))
	want := append(d.chunk(), d.chunk()...)
	open := func() (*Snapshot, *Object, *mapped.Rows) {
		snap := must(db.Snapshot())
		o := must(snap.Object("a", kindCounters))
		rows := mapped.NewRows(int64(len(want))/64, 64)
		ok(t, o.Map(rows, []Chunk{o.Log()[0].Chunks[0], o.Log()[1].Chunks[0]}))
		return snap, o, rows
	}
	firstRow := func(o *Object, rows *mapped.Rows) {
		ok(t, o.Read(func() error {
			same(t, bytes.Equal(rows.At(0), want[:64]), true)
			return nil
		}))
	}

	// These rows find their chunks before the compaction, and first need their pages after it.
	old, o, rows := open()
	ok(t, o.Read(func() error {
		rows.ReadAt(make([]byte, len(want)), 0)
		return nil
	}))
	must(db.Compact(ctx))
	firstRow(o, rows)

	snap, o, rows := open()
	defer snap.Close()
	oldMap := old.oldMaps[0]
	old.Close()
	oldMap.close() // which waits for the closing that has begun
	firstRow(o, rows)
}
