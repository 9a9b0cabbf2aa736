package store

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/transfer"
)

// chunkKeys lists the chunks that a file has.
func chunkKeys(t testing.TB, db *DB) (keys []byte) {
	var stream bytes.Buffer
	must(db.Export(ctx, &stream, ExportOptions{NoChunks: true}))
	in := transfer.NewReader(&stream)
	for ok(t, in.Next()); in.Kind != transfer.End; ok(t, in.Next()) {
		if must(in.Value(nil)); in.Kind == transfer.Listed {
			keys = append(keys, in.Key...)
		}
	}
	return keys
}

func receive(db *DB, stream []byte) error {
	return db.Receive(ctx, bytes.NewReader(stream), ReceiveOptions{Head: db.Head(), Tags: must(db.Tags())})
}

// An interrupter calls a function before its first write.
type interrupter struct {
	io.Writer
	first func()
}

func (w *interrupter) Write(p []byte) (int, error) {
	if first := w.first; first != nil {
		w.first = nil
		first()
	}
	return w.Writer.Write(p)
}

// follow brings the follower up to date twice. The file changes during the first export.
func (m *model) follow() {
	if m.follower == nil {
		m.follower = fresh(m.t)
	}
	head, want := m.head(), m.versions[m.head()]
	var stream bytes.Buffer
	must(m.db.Export(ctx, &interrupter{&stream, func() {
		for range 4 {
			pick(m.rand, m.commit, m.commit, m.finishFold, m.gc, m.gc, m.compact)()
		}
	}}, ExportOptions{Has: chunkKeys(m.t, m.follower)}))
	ok(m.t, receive(m.follower, stream.Bytes()))
	same(m.t, m.follower.Head(), head)
	wantHead(m.t, m.follower, want)
	must(m.follower.Check(ctx))

	stream.Reset()
	must(m.db.Export(ctx, &stream, ExportOptions{Has: chunkKeys(m.t, m.follower)}))
	ok(m.t, receive(m.follower, stream.Bytes()))
	m.verify(m.follower)
	must(m.follower.Check(ctx))
	same(m.t, chunkKeys(m.t, m.follower), chunkKeys(m.t, m.db))
	if m.rand.IntN(4) == 0 {
		ok(m.t, m.follower.Receive(ctx, nil, ReceiveOptions{Head: m.follower.Head(), Tags: must(m.follower.Tags()), Clear: true}))
		wantHead(m.t, m.follower, world{})
		must(m.follower.Check(ctx))
	}
	if m.rand.IntN(2) == 0 {
		m.follower = reopen(m.t, m.follower)
	}
}

func exportOfAModel(t testing.TB) []byte {
	m := newModel(t, 1)
	for range 8 {
		m.commit()
	}
	m.tag()
	var stream bytes.Buffer
	must(m.db.Export(ctx, &stream, ExportOptions{}))
	return stream.Bytes()
}

func TestAStreamThatIsCutOrChangedLeavesTheFileAsItWas(t *testing.T) {
	stream, db := exportOfAModel(t), fresh(t)
	for at := 0; at < len(stream); at += 1 + len(stream)/150 {
		changed := slices.Clone(stream)
		changed[at] ^= 0x10
		for _, bad := range [][]byte{stream[:at], changed} {
			if err := receive(db, bad); err == nil || db.Head() != 0 {
				t.Fatalf("at byte %d of %d: %v, and version %d", at, len(stream), err, db.Head())
			}
		}
	}
	same(t, len(chunkKeys(t, db)), 0)
	must(db.Check(ctx))
	ok(t, receive(db, stream))
}

func FuzzReceive(f *testing.F) {
	f.Add(exportOfAModel(f))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if db := fresh(t); receive(db, stream) != nil {
			same(t, db.Head(), 0)
			must(db.Check(ctx))
		}
	})
}
