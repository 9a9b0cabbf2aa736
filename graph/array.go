package graph

import (
	"context"
	"encoding/binary"

	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/store"
)

// An array is an arraySpec, readable in place.
type array struct {
	*mapped.Array
	fields []mapped.Field
}

// An arrayOpener opens the arrays of one entry, and keeps the first error.
type arrayOpener struct {
	object *store.Object
	chunks []store.Chunk
	err    error
}

// open expects the given number of fields, and of records unless that is -1.
func (o *arrayOpener) open(what string, spec arraySpec, fields int, records int64) array {
	var a array
	stride := 0
	for _, width := range spec.Widths {
		if width >= 1 && width <= 8 {
			a.fields = append(a.fields, mapped.NewField(stride, int(width)))
			stride += int(width)
		}
	}
	n := int64(len(o.chunks))
	switch {
	case o.err != nil:
	case len(a.fields) != fields || len(spec.Widths) != fields, spec.Len < 0, records >= 0 && spec.Len != records,
		spec.First < 0, spec.First > n, spec.Chunks < 0, spec.Chunks > n-spec.First:
		o.err = o.object.Damaged("the manifest describes its %s wrongly", what)
	default:
		a.Array = mapped.NewArray(spec.Len, stride)
		o.err = o.object.Map(a.Array, o.chunks[spec.First:spec.First+spec.Chunks])
	}
	return a
}

// pagesPerChunk makes chunks of 4 to 8 MiB: large enough that most of each lies
// in whole huge pages, small enough to stage in bounded memory.
const pagesPerChunk = 128

// An entryWriter gathers the chunks of one entry, and keeps the first error.
type entryWriter struct {
	ctx    context.Context
	tx     *store.Tx
	chunks []store.Chunk
	err    error
	// pagesPerChunk is changed only by tests, to put chunk ends everywhere.
	pagesPerChunk int
}

// An arrayWriter writes one array, field by field.
type arrayWriter struct {
	entry  *entryWriter
	widths []int64
	stride int
	full   int // bytes in a chunk
	buf    []byte
	used   int
	total  int64
	chunks []store.Chunk
}

// array starts an array of about records records, whose fields are just wide
// enough for the given largest values.
func (e *entryWriter) array(records int64, largest ...uint64) *arrayWriter {
	w := &arrayWriter{entry: e}
	for _, v := range largest {
		w.widths = append(w.widths, int64(mapped.Width(v)))
		w.stride += mapped.Width(v)
	}
	perChunk := int64(mapped.PageLen(w.stride) * e.pagesPerChunk)
	w.full = int(min(perChunk, records+1)) * w.stride
	w.buf = make([]byte, w.full+mapped.Slack)
	return w
}

// add appends a record of one field.
func (w *arrayWriter) add(v uint64) {
	binary.LittleEndian.PutUint64(w.buf[w.used:], v)
	if w.used += w.stride; w.used == w.full {
		w.flush()
	}
}

// addPair appends a record of two fields.
func (w *arrayWriter) addPair(a, b uint64) {
	binary.LittleEndian.PutUint64(w.buf[w.used:], a)
	binary.LittleEndian.PutUint64(w.buf[w.used+int(w.widths[0]):], b)
	if w.used += w.stride; w.used == w.full {
		w.flush()
	}
}

func (w *arrayWriter) flush() {
	if e := w.entry; e.err == nil && w.used > 0 {
		var c store.Chunk
		c, e.err = e.tx.Put(e.ctx, w.buf[:w.used])
		w.chunks = append(w.chunks, c)
	}
	w.total, w.used = w.total+int64(w.used), 0
}

func (w *arrayWriter) finish() arraySpec {
	w.flush()
	e := w.entry
	spec := arraySpec{Len: w.total / int64(w.stride), Widths: w.widths, First: int64(len(e.chunks)), Chunks: int64(len(w.chunks))}
	e.chunks = append(e.chunks, w.chunks...)
	return spec
}
