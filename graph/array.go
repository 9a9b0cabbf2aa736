package graph

import (
	"context"
	"encoding/binary"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// An array is an arraySpec, readable in place. The zero value is an absent one.
type array struct {
	*mapped.Array
	fields []mapped.Field
}

func (a array) present() bool { return a.Array != nil }

// at reads the first field of a record.
func (a array) at(i int64) int64 { return int64(a.Get(uint64(i), a.fields[0])) }

// gatherWithin reads the first field of records until one lies past the end, and returns how many it has read.
func (a array) gatherWithin(index, out []int64) int {
	return a.GatherWithin(index, a.fields[0], a.fields[0], out, out)
}

// appendTo appends one field of n records to dst, unless the array is absent.
func (a array) appendTo(dst []int64, field int, first, n int64) []int64 {
	if !a.present() {
		return dst
	}
	dst = extend(dst, int(n))
	a.Scan(uint64(first), a.fields[field], dst[int64(len(dst))-n:])
	return dst
}

// An arrayOpener opens the arrays of one object, and keeps the first error.
type arrayOpener struct {
	object *store.Object
	shared *shared
	err    error
}

// expect records damage unless sound is true; what names the part of the manifest. It reports whether there is no
// error so far.
func (o *arrayOpener) expect(sound bool, what string) bool {
	if !sound && o.err == nil {
		o.err = o.object.Damaged("the manifest describes its %s wrongly", what)
	}
	return o.err == nil
}

// open maps an array. It must have the given number of fields, and the given number of records unless that is -1.
func (o *arrayOpener) open(what string, spec *arraySpec, fields int, records int64) array {
	if !o.expect(spec != nil && len(spec.Widths) == fields && spec.Len >= 0 && (records < 0 || spec.Len == records), what) {
		return array{}
	}
	var a array
	stride := 0
	for _, width := range spec.Widths {
		if !o.expect(width >= 1 && width <= 8, what) {
			return array{}
		}
		a.fields = append(a.fields, mapped.NewField(stride, int(width)))
		stride += int(width)
	}
	a.Array = mapped.NewArray(spec.Len, stride)
	o.err = o.object.Map(a.Array, spec.chunks)
	return a
}

// pagesPerChunk makes chunks of 4 to 8 MiB: large enough that most of each lies
// in whole huge pages, small enough to stage in bounded memory.
const pagesPerChunk = 128

// A chunkWriter puts arrays into a transaction, and keeps the first error.
type chunkWriter struct {
	ctx           context.Context
	tx            *store.Tx
	pagesPerChunk int
	reusable      *reusable // nil unless a graph is being replaced
	err           error
}

// An arrayWriter writes one array.
type arrayWriter struct {
	to     *chunkWriter
	spec   arraySpec
	stride int
	full   int // bytes in a chunk
	buf    []byte
	used   int
}

// array starts an array of at most records records, whose fields are just wide
// enough for the given largest values.
func (c *chunkWriter) array(records int64, largest ...uint64) *arrayWriter {
	w := &arrayWriter{to: c}
	for _, v := range largest {
		w.spec.Widths = append(w.spec.Widths, int64(mapped.Width(v)))
		w.stride += mapped.Width(v)
	}
	perChunk := int64(mapped.PageLen(w.stride) * c.pagesPerChunk)
	w.full = int(min(perChunk, records+1)) * w.stride
	w.buf = make([]byte, w.full+mapped.Slack)
	return w
}

func largestBelow(n int64) uint64 { return uint64(max(n-1, 0)) }

// add appends a record.
func (w *arrayWriter) add(fields ...uint64) {
	for i, v := range fields {
		binary.LittleEndian.PutUint64(w.buf[w.used:], v)
		w.used += int(w.spec.Widths[i])
	}
	if w.used == w.full {
		w.flush()
	}
}

// addAll appends records of one field.
func (w *arrayWriter) addAll(values []int64) {
	for _, v := range values {
		binary.LittleEndian.PutUint64(w.buf[w.used:], uint64(v))
		w.used += w.stride
		if w.used == w.full {
			w.flush()
		}
	}
}

// addBytes appends records of one byte.
func (w *arrayWriter) addBytes(b []byte) {
	for len(b) > 0 {
		n := copy(w.buf[w.used:w.full], b)
		b = b[n:]
		w.used += n
		if w.used == w.full {
			w.flush()
		}
	}
}

// addPairs appends records of two fields.
func (w *arrayWriter) addPairs(a, b []int64) {
	for second := int(w.spec.Widths[0]); len(a) > 0; {
		n := min(len(a), (w.full-w.used)/w.stride)
		buf, stride := w.buf[w.used:], w.stride
		for i, v := range a[:n] {
			binary.LittleEndian.PutUint64(buf[i*stride:], uint64(v))
			binary.LittleEndian.PutUint64(buf[i*stride+second:], uint64(b[i]))
		}
		a = a[n:]
		b = b[n:]
		w.used += n * stride
		if w.used == w.full {
			w.flush()
		}
	}
}

func (w *arrayWriter) flush() {
	if c := w.to; c.err == nil && w.used > 0 {
		var chunk store.Chunk
		chunk, c.err = c.put(w.buf[:w.used])
		w.spec.chunks = append(w.spec.chunks, chunk)
	}
	w.spec.Len += int64(w.used / w.stride)
	w.used = 0
}

// finish returns nil for a nil writer.
func (w *arrayWriter) finish() *arraySpec {
	if w == nil {
		return nil
	}
	w.flush()
	spec := w.spec
	return &spec
}
