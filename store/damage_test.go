package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/testing/short"
)

var (
	flips = flag.Int("flips", 400, "how many random bits TestBitFlips flips")
	le    = binary.LittleEndian
)

func readFile(path string) []byte { return must(os.ReadFile(path)) }

// A specimen is a small file with history, to be damaged.
type specimen struct {
	t       testing.TB
	path    string
	image   []byte
	meta    metaPage
	head    Version
	answers []string
	nodes   []*page // those in use, the list of free pages first
	free    []uint64
}

func newSpecimen(t testing.TB) *specimen {
	m := newModel(t, 7)
	m.run(70)
	update(t, m.db, func(tx *Tx) error { return errors.Join(createCounters(tx, "ψ"), add(tx, "ψ", one)) })
	update(t, m.db, func(tx *Tx) error { return foldCounters(tx, "ψ", 0) })
	update(t, m.db, func(tx *Tx) error { return errors.Join(createCounters(tx, "gone"), add(tx, "gone", one)) })
	must(bump(m.db, "gone", delta{Key: "n", Bulk: 4 * reservePages * pageSize})) // whose pages become spare
	update(t, m.db, func(tx *Tx) error { return replace(tx, "gone", one) })
	must(m.db.GC(ctx, GCOptions{KeepLast: 1}))
	for i := range 60 { // more than may wait
		must(bump(m.db, "gone", delta{Key: "n", N: int64(i), Bulk: i % 2}))
	}
	update(t, m.db, func(tx *Tx) error { return tx.Remove("gone") })
	update(t, m.db, func(tx *Tx) (err error) {
		for i := range 80 { // several leaves, of which Open reads only the first
			err = errors.Join(err, tx.Tag(fmt.Sprintf("tag %040d", i)))
		}
		return errors.Join(err, createCounters(tx, "ω")) // last in the catalog
	})
	rows := countRows(m.db)
	same(t, []bool{rows[tableGaps] > 0, countWaiting(m.db) > 0, m.db.spare != nil}, []bool{true, true, true})
	s := &specimen{t: t, path: tempPath(t), image: readFile(m.db.Path()), head: m.db.Head()}
	for _, question := range s.questions(m.db) {
		s.answers = append(s.answers, fmt.Sprint(must(question())))
	}
	s.meta = newest(must(readMetaPages(bytes.NewReader(s.image))))
	r := &pageReader{file: bytes.NewReader(s.image), meta: s.meta}
	free, list, err := r.freePages()
	ok(t, err)
	s.free, s.nodes = free, []*page{list, must(r.read(s.meta.root))}
	for i := 1; i < len(s.nodes); i++ {
		for _, e := range must(s.nodes[i].elements()) {
			if e.child != 0 {
				s.nodes = append(s.nodes, must(r.read(e.child)))
			}
		}
	}
	return s
}

func (s *specimen) questions(db *DB) []func() (any, error) {
	head := must(db.Snapshot())
	list := []func() (any, error){
		func() (any, error) { return db.Tags() },
		func() (any, error) { return db.Resolve(fmt.Sprintf("tag %040d", 79)) },
		func() (any, error) { return head.Stat("ω") },
		func() (any, error) {
			commits, err := head.Log(ctx, LogOptions{})
			for i := range commits {
				commits[i].RolledBackTo = nil // would print as an address
			}
			return commits, err
		},
	}
	kept := db.kept.Load()
	for _, v := range append([]Version{s.head, s.head - 20, kept.Floor}, kept.Spared...) {
		list = append(list, func() (any, error) { return readWorld(db, v) })
	}
	return list
}

// try reads a damaged image. Every answer must be right or an error of damage,
// and Check must notice whatever a read does. It reports whether damage was seen.
func (s *specimen) try(what string, image []byte) bool {
	s.t.Helper()
	ok(s.t, os.WriteFile(s.path, image, 0o600))
	db, err := Open(ctx, s.path, Options{ReadOnly: true})
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrFormat) {
		return true
	}
	ok(s.t, err)
	defer db.Close()
	_, checked := db.Check(ctx)
	if checked != nil && !errors.Is(checked, ErrDamaged) {
		s.t.Errorf("%s: Check: %v", what, checked)
	}
	for i, question := range s.questions(db) {
		switch got, err := question(); {
		case err == nil && fmt.Sprint(got) != s.answers[i]:
			s.t.Errorf("%s: question %d has a wrong answer", what, i)
		case err != nil && (!errors.Is(err, ErrDamaged) || checked == nil):
			s.t.Errorf("%s: question %d gives %v, and Check %v", what, i, err, checked)
		}
	}
	return checked != nil
}

func (s *specimen) flipped(offset, bit uint64) (string, []byte) {
	image := bytes.Clone(s.image)
	image[offset] ^= 1 << bit
	return fmt.Sprintf("page %d, byte %d, bit %d", offset/pageSize, offset%pageSize, bit), image
}

func (s *specimen) with(offset, value uint64) []byte {
	image := bytes.Clone(s.image)
	le.PutUint64(image[offset:], value)
	return image
}

func TestBitFlips(t *testing.T) {
	short.Skip(t)
	s, r := newSpecimen(t), rand.New(rand.NewPCG(1, 0))
	noticed := 0
	for range *flips {
		p := pick(r, s.nodes...)
		reach := pick(r, boltPageHeader+p.count*boltElementSize, p.span*pageSize)
		if s.try(s.flipped(p.id*pageSize+r.Uint64N(reach), r.Uint64N(8))) {
			noticed++
		}
	}
	t.Logf("%d of %d flips were noticed, and the rest changed no answer", noticed, *flips)
}

func TestCheckNoticesAFlipInEveryRow(t *testing.T) {
	s, r := newSpecimen(t), rand.New(rand.NewPCG(2, 0))
	for _, p := range s.nodes[1:] {
		if p.flags != boltLeafPage {
			continue
		}
		at := p.id*pageSize + boltPageHeader + r.Uint64N(p.count)*boltElementSize
		h := s.image[at:]
		if le.Uint32(h) == boltBucketFlag {
			continue
		}
		at += uint64(le.Uint32(h[4:]) + r.Uint32N(le.Uint32(h[8:])+le.Uint32(h[12:])))
		if what, image := s.flipped(at, r.Uint64N(8)); !s.try(what, image) {
			t.Errorf("%s: not noticed", what)
		}
	}
}

// A lower count hides a leaf's last rows and spoils no checksum.
func TestHiddenRowsAreNotTakenForAbsent(t *testing.T) {
	s := newSpecimen(t)
	for _, p := range s.nodes {
		for hidden := uint64(1); hidden <= 2 && hidden < p.count; hidden++ {
			image := bytes.Clone(s.image)
			le.PutUint16(image[p.id*pageSize+10:], uint16(p.count-hidden))
			if what := fmt.Sprintf("page %d less %d rows", p.id, hidden); !s.try(what, image) {
				t.Errorf("%s: not noticed", what)
			}
		}
	}
}

func TestTruncations(t *testing.T) {
	s, r := newSpecimen(t), rand.New(rand.NewPCG(3, 0))
	for range 50 {
		size := r.Uint64N(s.meta.pages * pageSize)
		if what := fmt.Sprint("cut to ", size); !s.try(what, s.image[:size]) {
			t.Errorf("%s: not noticed", what)
		}
	}
}

func TestBranchesThatLoopOrLeadToFreePagesAreRefused(t *testing.T) {
	s, tried := newSpecimen(t), 0
	for _, p := range s.nodes {
		for i := uint64(0); p.flags == boltBranchPage && i < p.count; i++ {
			for _, target := range []uint64{p.id, s.meta.root, s.free[0]} {
				ok(t, os.WriteFile(s.path, s.with(p.id*pageSize+boltPageHeader+i*boltElementSize+8, target), 0o600))
				wantErr(t, errOf(Open(ctx, s.path, Options{ReadOnly: true})), ErrDamaged)
				tried++
			}
		}
	}
	same(t, tried > 0, true)
}

func TestAWriterRefusesALivePageListedAsFree(t *testing.T) {
	s := newSpecimen(t)
	list := s.meta.freelist * pageSize
	for _, p := range s.nodes {
		for id := p.id; id < p.id+p.span; id++ {
			i := uint64(0) // the entry to replace so that the list stays in order
			for int(i) < len(s.free)-1 && s.free[i] < id {
				i++
			}
			ok(t, os.WriteFile(s.path, s.with(list+boltPageHeader+8*i, id), 0o600))
			wantErr(t, errOf(Open(ctx, s.path, Options{})), ErrDamaged)
		}
	}
}

func TestADamagedNewestMetaPageIsNotPassedOver(t *testing.T) {
	s := newSpecimen(t)
	for bit := range uint64(8 * boltMetaSize) {
		for _, page := range []uint64{s.meta.txid % 2, 1 - s.meta.txid%2} {
			what, image := s.flipped(page*pageSize+boltPageHeader+bit/8, bit%8)
			metas := must(readMetaPages(bytes.NewReader(image)))
			if isNewest, inNumber := page == s.meta.txid%2, bit/64 == 6; newestMayBeLost(metas) != (isNewest || inNumber) {
				t.Errorf("%s: it is the newest: %t, but that may be lost: %t", what, isNewest, newestMayBeLost(metas))
			}
		}
	}
	_, image := s.flipped(s.meta.txid%2*pageSize+boltPageHeader+20, 0)
	ok(t, os.WriteFile(s.path, image, 0o600))
	wantWords(t, errOf(Open(ctx, s.path, Options{ReadOnly: true})), "the newest commit may be lost")
	db := must(Open(ctx, s.path, Options{Damaged: true}))
	defer db.Close()
	copied := must(db.Backup(ctx, tempPath(t), BackupOptions{Salvage: true}))
	same(t, []any{copied.Head, len(copied.Lost), len(copied.Notes)}, []any{s.head - 1, 0, 1})
}

func TestCheckNoticesAMissingRow(t *testing.T) {
	s := newSpecimen(t)
	for _, table := range []table{tableVersions, tableTags, tableCatalog, tableRetired, tableManifests, tableLogs, tableSmallChunks, tableGaps} {
		ok(t, os.WriteFile(s.path, s.image, 0o600))
		editBolt(t, s.path, nil, func(tx *bolt.Tx) error {
			g := group{tx: tx}
			ok(t, eachWaiting(tx, func(r waitingRow) { g.waiting = append(g.waiting, r) }))
			ok(t, g.flushWaiting())
			k, _ := table.in(tx).Cursor().Last()
			return table.in(tx).Delete(k)
		})
		if what := "the last of " + string(table); !s.try(what, readFile(s.path)) {
			t.Errorf("%s: not noticed", what)
		}
	}
}

func TestTruncationWhileOpenIsAnError(t *testing.T) {
	for pages, class := range map[int64]error{0: ErrGone, 1: ErrGone, 2: ErrDamaged} {
		db := must(Open(ctx, tempPath(t), Options{}))
		update(t, db, func(tx *Tx) error {
			return errors.Join(createCounters(tx, "a"), add(tx, "a", delta{Key: "n", Bulk: 1 << 20}))
		})
		o := must(must(db.Snapshot()).Object("a", kindCounters))
		chunk := o.Log()[0].Chunks[0]
		must(o.ReadChunk(chunk))
		ok(t, os.Truncate(db.Path(), pages*pageSize))
		for range 2 { // a lock that the first round leaked would stop the second
			wantErr(t, errOf(o.ReadChunk(chunk)), class)
			wantErr(t, errOf(readWorld(db, 1)), class)
			wantErr(t, errOf(db.Tag(ctx, "t", 1, TagOptions{})), class)
			wantErr(t, errOf(db.Check(ctx)), class)
		}
		ok(t, db.Close())
	}
}

func TestDamageNamesItsObjectAndSparesOthers(t *testing.T) {
	db := fresh(t, "a", "b")
	d := delta{Key: "target", Bulk: 2 * blockBytes}
	must(bump(db, "a", d))
	image, path := readFile(db.Path()), tempPath(t)
	image[bytes.Index(image, d.chunk())+blockBytes]++
	ok(t, os.WriteFile(path, image, 0o600))
	db = must(Open(ctx, path, Options{}))
	defer db.Close()

	const want = `counters "a": chunk 1, block 1: wrong checksum`
	_, _, err := readCounters(must(db.Snapshot()), "a")
	wantWords(t, err, want)
	report, _ := db.Check(ctx)
	same(t, strings.Join(report.Problems, "\n"), want)
	same(t, must(bump(db, "b", one)), 3)
}

// tryCopies backs up and compacts a damaged image. Each must fail and leave it as it
// is, or else give a sound file with the right answers. It reports whether they failed.
func (s *specimen) tryCopies(t *testing.T, image []byte) bool {
	ok(t, os.WriteFile(s.path, image, 0o600))
	db, err := Open(ctx, s.path, Options{})
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrFormat) {
		return true
	}
	ok(t, err)
	defer db.Close()
	path := tempPath(t)
	if _, err := db.Backup(ctx, path, BackupOptions{}); err != nil {
		wantErr(t, err, ErrDamaged)
		same(t, filesBeside(path), 0)
		untouched(t, s.path, func() { wantErr(t, errOf(db.Compact(ctx)), ErrDamaged) })
		return true
	}
	must(db.Compact(ctx))
	for _, db := range []*DB{db, open(t, path, Options{ReadOnly: true})} {
		ok(t, errOf(db.Check(ctx)))
		for i, question := range s.questions(db) {
			same(t, must(question()), s.answers[i])
		}
	}
	return false
}

func TestCopiesDoNotPassOnAFlip(t *testing.T) {
	s, r := newSpecimen(t), rand.New(rand.NewPCG(4, 0))
	refused := 0
	for range *flips / 8 {
		p := pick(r, s.nodes...)
		what, image := s.flipped(p.id*pageSize+r.Uint64N(pick(r, boltPageHeader+p.count*boltElementSize, p.span*pageSize)), r.Uint64N(8))
		t.Run(what, func(t *testing.T) {
			if s.tryCopies(t, image) {
				refused++
			}
		})
	}
	same(t, refused > 0, true)
}

func TestCopiesNoticeTheLossOfTheManifestAfterAGap(t *testing.T) {
	s := newSpecimen(t)
	ok(t, os.WriteFile(s.path, s.image, 0o600))
	editBolt(t, s.path, nil, func(tx *bolt.Tx) error {
		return tableManifests.in(tx).Delete(manifestKey(must(lookup(tx, "ψ", s.head)).Object, 1))
	})
	same(t, s.tryCopies(t, readFile(s.path)), true)
}
