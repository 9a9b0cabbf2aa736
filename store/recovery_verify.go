package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/engine/memory"
)

// An object's entries may list a damaged chunk that no read needs, because later records
// have replaced its bytes. Only the object's kind can tell, so a salvage asks a Verifier. In
// the copy the damaged blocks are holes, which fail if they are ever read.

// A Verifier reads every byte that an object needs. It returns ErrDamaged if it cannot.
type Verifier func(ctx context.Context, from Reader, name string, kind Kind) error

// verifyBudget bounds the bytes that are read of one object's old, untagged versions. Beyond
// it, those that list a damaged chunk count as lost.
const verifyBudget = 1 << 30

// An objectReader serves one object to a Verifier.
type objectReader struct{ object *Object }

func (r objectReader) Object(string, Kind) (*Object, error) { return r.object, nil }

// Rebuild lets a salvage keep an object whose damage lies in an index. If one of the chunks is
// damaged, it calls compute within Read, and replaces them all with its bytes. It must come before any
// read of those chunks, and does nothing unless a Verifier opened the object.
func (o *Object) Rebuild(chunks []Chunk, compute func() []byte) error {
	if o.rebuilt == nil {
		return nil
	}
	return o.Read(func() error {
		var size int64
		damaged := false
		for _, c := range chunks {
			size += c.size
			_, err := o.history.unsaved[c.id].bytes.View(0, c.size)
			damaged = damaged || err != nil
		}
		if !damaged {
			return nil
		}
		if err := memory.Check(4 * size); err != nil {
			return err
		}
		data := compute()
		for _, c := range chunks {
			o.rebuilt[c.id] = c.encode(nil, data[:c.size])
			o.history.unsaved[c.id] = newChunkValue(c, o.rebuilt[c.id], false)
			data = data[c.size:]
		}
		return nil
	})
}

// A verification finds the versions of objects that read whole in spite of a damaged chunk.
type verification struct {
	*recovery
	db     *DB
	verify Verifier
	size   int64                  // of the file
	image  []byte                 // a map of it, made when first needed
	values map[uint64]*chunkValue // the chunks that have been looked up, by id
}

// run marks such versions as readable, and marks the sequence numbers that they are read from as sound.
func (v *verification) run(ctx context.Context) error {
	defer func() { _ = unix.Munmap(v.image) }()
	v.rebuilt = map[uint64][]byte{}
	var tagged spans
	for name := range v.rows[tableTags] {
		var row tagRow
		if v.get(tableTags, name, &row) {
			tagged = append(tagged, span{uint64(row.Version), uint64(row.Version)})
		}
	}
	tagged = tagged.with()
	for _, name := range slices.Sorted(maps.Keys(v.catalog)) {
		budget := int64(verifyBudget)
		v.values = map[uint64]*chunkValue{}
		for _, row := range slices.Backward(v.catalog[name]) {
			o := v.objects[row.Object]
			if o == nil || row.Expired || o.readable.has(row.Seq) || !v.kept.hasAny(row.Since, row.end) {
				continue
			}
			if budget < 0 && !tagged.overlaps(span{uint64(row.Since), uint64(row.end - 1)}) {
				continue
			}
			read, err := v.try(ctx, name, row.catalogRow)
			if ctx.Err() != nil || errors.Is(err, ErrClosed) { // after any other error the version is lost
				return cmp.Or(ctx.Err(), err)
			}
			budget -= read
		}
	}
	return ctx.Err()
}

// try verifies an object at one catalog row. It returns the size of the entries and chunks that the object has
// there.
func (v *verification) try(ctx context.Context, name string, row catalogRow) (read int64, err error) {
	o := v.objects[row.Object]
	found, err := v.content(row.Object, row.Seq)
	if err != nil {
		return 0, err
	}
	sound := o.sound.with(found.spans...)
	if slices.ContainsFunc(o.unlogged, func(seq uint64) bool { return sound.covers(seq-1, seq) }) {
		return 0, inconsistent("its log would have a hole")
	}
	if v.image == nil {
		if v.image, err = unix.Mmap(int(v.db.file.Fd()), 0, int(v.size), unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return 0, err
		}
	}
	for _, e := range append([]Entry{found.manifest}, found.log...) {
		e.adopt(v.db)
		read += int64(e.bytes())
	}
	found.eachChunk(func(c Chunk) {
		read += c.size
		if v.values[c.id] == nil {
			v.values[c.id] = v.chunkValue(c)
		}
	})
	object := &Object{
		snap: &Snapshot{db: v.db, version: row.Since}, where: describe(name, row.Kind), seq: row.Seq,
		content: found, history: history{object: row.Object, stored: row.Seq, unsaved: v.values}, rebuilt: v.rebuilt,
	}
	if err := v.verify(ctx, objectReader{object}, name, row.Kind); err != nil {
		return read, err
	}
	o.sound, o.readable = sound, o.readable.with(span{row.Seq, row.Seq})
	return read, nil
}

// chunkValue returns what is left of a chunk. Its damaged blocks fail when they are read.
func (v *verification) chunkValue(c Chunk) *chunkValue {
	at, found := v.extentOf(c)
	if !found {
		return newChunkValue(c, make([]byte, c.valueSize()), false)
	}
	value := v.image[at.off:][:at.size:at.size]
	if !c.inPlace() {
		value = bytes.Clone(value) // which aligns it
	}
	return newChunkValue(c, value, c.inPlace())
}

// content is like loadContent, but reads the scanned rows. It does not look at the chunks.
func (r *recovery) content(object, seq uint64) (c content, err error) {
	o := r.objects[object]
	var run logRun
	var passed []span
	for {
		passed = append(passed, span{seq, seq})
		if _, folded := slices.BinarySearch(o.manifests, seq); folded {
			slices.Reverse(c.log)
			c.spans = c.spans.with(passed...)
			c.manifest, err = r.manifest(object, seq)
			return c, err
		}
		if i, _ := slices.BinarySearch(o.runs, seq); i < len(o.runs) && o.runs[i] != run.last {
			if run, err = r.run(object, o.runs[i]); err != nil {
				return c, err
			}
		}
		switch {
		case seq == 0 || seq < run.first || seq > run.last:
			return c, inconsistent("record %d is missing", seq)
		case len(run.records) == 0:
			seq = run.parent
		default:
			c.log = append(c.log, run.records[seq-run.first])
			seq--
		}
	}
}
