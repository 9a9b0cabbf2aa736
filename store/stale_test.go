package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// staleHistory returns a file's image after each of some commits, and last after closing.
// The tags and the catalog have several leaves if wide is set, and otherwise lie in the root.
func staleHistory(t *testing.T, wide bool) (images [][]byte) {
	db, r := fresh(t, "a"), rand.New(rand.NewPCG(6, 0))
	names := []string{"a"}
	for i := 0; wide && i < 24; i++ {
		names = append(names, fmt.Sprint(i, strings.Repeat("n", 200)))
		update(t, db, func(tx *Tx) error { return errors.Join(createCounters(tx, names[i+1]), tx.Tag(names[i+1])) })
	}
	for i := range 40 {
		name := names[r.IntN(min(len(names), 3))]
		if i%3 == 0 {
			must(db.Tag(ctx, name, Newest, TagOptions{Move: true}))
		} else {
			must(bump(db, name, delta{Key: "n", N: 1, Bulk: i % 2}))
		}
		if i%10 == 4 { // it moves the waiting rows to their tables
			must(db.GC(ctx, GCOptions{KeepLast: 3}))
		}
		images = append(images, readFile(db.Path()))
	}
	must(bump(db, "a", one))
	images = append(images, readFile(db.Path()))
	ok(t, db.Close())
	return append(images, readFile(db.Path()))
}

// eachStale gives each page of the last image, in turn, each content that it had lately.
func eachStale(images [][]byte, fn func(what string, page int, image []byte)) {
	sound := images[len(images)-1]
	for page := range len(sound) / pageSize {
		seen := map[string]bool{string(sound[page*pageSize:][:pageSize]): true}
		for age := 1; age <= 12 && len(seen) <= 3; age++ {
			old := images[len(images)-1-age]
			if len(old) <= page*pageSize || seen[string(old[page*pageSize:][:pageSize])] {
				continue
			}
			seen[string(old[page*pageSize:][:pageSize])] = true
			image := bytes.Clone(sound)
			copy(image[page*pageSize:][:pageSize], old[page*pageSize:])
			fn(fmt.Sprintf("page %d from %d images before", page, age), page, image)
		}
	}
}

// newestOf reads the newest version and the tags. It returns what each read gave, or its error.
func newestOf(db *DB) map[string]any {
	answers := map[string]any{"head": db.Head()}
	note := func(question string, answer any, err error) {
		if answers[question] = answer; err != nil {
			answers[question] = err
		}
	}
	tags, err := db.Tags()
	note("tags", tags, err)
	snap := must(db.Snapshot())
	defer snap.Close()
	for _, name := range []string{"a", "0" + strings.Repeat("n", 200), "1" + strings.Repeat("n", 200)} {
		v, err := db.Resolve(name)
		note("tag "+name, v, err)
		c, _, err := readCounters(snap, name)
		note("object "+name, c, err)
	}
	return answers
}

func TestAStalePageIsNotServed(t *testing.T) {
	for _, c := range []struct{ wide, closed bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		images, path := staleHistory(t, c.wide), tempPath(t)
		if !c.closed {
			images = images[:len(images)-1]
		}
		ok(t, os.WriteFile(path, images[len(images)-1], 0o600))
		db := must(Open(ctx, path, Options{ReadOnly: true}))
		want, head, txid := newestOf(db), db.Head(), boltCommits(db)
		ok(t, db.Close())
		eachStale(images, func(what string, page int, image []byte) {
			metas := must(readMetaPages(bytes.NewReader(image)))
			if !c.closed && page < 2 && newest(metas).txid == txid-1 && older(metas).txid == txid-2 {
				return // it is the image of a power cut just before the meta page was written
			}
			t.Run(fmt.Sprint(c, what), func(t *testing.T) {
				ok(t, os.WriteFile(path, image, 0o600))
				db := must(Open(ctx, path, Options{Damaged: true}))
				defer db.Close()
				_, checked := db.Check(ctx)
				if db.unreadable == nil {
					for question, got := range newestOf(db) {
						if err, _ := got.(error); checked == nil || !errors.Is(err, ErrDamaged) {
							same(t, got, want[question])
						}
					}
				}
				if checked != nil {
					salvageStale(t, db, head, want)
				}
			})
		})
	}
}

// salvageStale expects a sound copy that has the right answers, or says why not.
func salvageStale(t *testing.T, db *DB, head Version, want map[string]any) {
	path := tempPath(t)
	copied := must(db.Backup(ctx, path, BackupOptions{Salvage: true}))
	if copied.Head != head && !copied.EndsEarly || copied.SourceHead != 0 && copied.SourceHead != head {
		t.Fatalf("the file had version %d, but the salvage says %+v", head, copied)
	}
	for question, got := range newestOf(open(t, path, Options{ReadOnly: true})) {
		err, _ := got.(error)
		switch {
		case copied.Head != head, len(copied.Lost) > 0 && errors.Is(err, ErrNotFound):
		case len(copied.Notes) > 0 && (strings.HasPrefix(question, "tag") || errors.Is(err, ErrNotFound)):
		default:
			same(t, strings.ReplaceAll(fmt.Sprint(got), path, db.Path()), want[question])
		}
	}
}

// salvageWithout zeroes one page of an image, and salvages it.
func salvageWithout(t *testing.T, image []byte, page uint64) Copy {
	image, path := bytes.Clone(image), tempPath(t)
	clear(image[page*pageSize:][:pageSize])
	ok(t, os.WriteFile(path, image, 0o600))
	db := must(Open(ctx, path, Options{Damaged: true}))
	defer db.Close()
	return must(db.Backup(ctx, tempPath(t), BackupOptions{Salvage: true}))
}

func TestASalvageSaysWhereItEnds(t *testing.T) {
	db := fresh(t, "a")
	for range 15 { // enough waiting rows for the state to have a page of its own
		must(bump(db, "a", one))
	}
	killed := readFile(db.Path())
	ok(t, db.Close())
	for image, want := range map[*[]byte][]any{&killed: {15, true, 16, 1}, new(readFile(db.Path())): {16, false, 16, 0}} {
		meta := newest(must(readMetaPages(bytes.NewReader(*image))))
		found := must(scanCommit(ctx, bytes.NewReader(*image), int64(len(*image)), meta, metaPage{}))
		for _, page := range []uint64{meta.txid % 2, uint64(found.waiting.off / pageSize)} {
			copied := salvageWithout(t, *image, page)
			same(t, []any{copied.Head, copied.EndsEarly, copied.SourceHead, len(copied.Notes)}, want)
			same(t, len(copied.Lost), 0)
		}
	}
}
