package text

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/store"
)

// A writer adds outputs to the streams of a dataset.
type writer struct {
	ctx     context.Context
	tx      *store.Tx
	old     *Dataset // an empty one, without an object, if there is none
	streams [streams]streamWriter
	counts  Counts
	textIDs bool
	err     error

	chunkBytes int
}

type streamWriter struct {
	kept   int // of the old chunks
	chunks []store.Chunk
	buf    []byte
	size   int64
}

func newWriter(ctx context.Context, tx *store.Tx, old *Dataset) *writer {
	if old == nil {
		old = new(Dataset)
	}
	w := &writer{ctx: ctx, tx: tx, old: old, textIDs: old.header.TextIDs, counts: Counts{Classes: map[string]int64{}}}
	w.chunkBytes = cmp.Or(tx.Tuning().ChunkBytes, 1<<20)
	for i, chunks := range old.chunks {
		w.streams[i] = streamWriter{kept: len(chunks), size: chunking.Size(chunks)}
	}
	return w
}

func (w *writer) write(stream int, data []byte) {
	s := &w.streams[stream]
	for s.size += int64(len(data)); len(data) > 0; {
		n := min(len(data), w.chunkBytes-len(s.buf))
		s.buf, data = append(s.buf, data[:n]...), data[n:]
		if len(s.buf) == w.chunkBytes {
			w.flush(s)
		}
	}
}

func (w *writer) flush(s *streamWriter) {
	if w.err == nil && len(s.buf) > 0 {
		var c store.Chunk
		c, w.err = w.tx.Put(w.ctx, s.buf)
		s.chunks = append(s.chunks, c)
	}
	s.buf = s.buf[:0]
}

func (w *writer) add(out *output) error {
	entry := func(index int, end, other int64) {
		var b [entryBytes]byte
		binary.LittleEndian.PutUint64(b[:], uint64(end))
		binary.LittleEndian.PutUint64(b[8:], uint64(other))
		w.write(index, b[:])
	}
	documents, windows, done := w.streams[documentIndex].size/entryBytes, w.streams[windowIndex].size/entryBytes, 0
	for i, ends := range out.documentEnds {
		entry(documentIndex, w.streams[documentData].size+int64(ends[0]), windows+int64(ends[1]))
		for ; done < ends[1]; done++ {
			entry(windowIndex, w.streams[windowData].size+int64(out.windowEnds[done]), documents+int64(i))
		}
	}
	w.write(documentData, out.documents)
	w.write(windowData, out.windows)
	w.counts.add(&out.counts)
	w.textIDs = w.textIDs || out.textIDs
	return w.err
}

// close ends a stream. A small addition takes in the last chunks while they are not much larger, so
// that many appends leave few chunks.
func (w *writer) close(stream int) {
	s, old := &w.streams[stream], w.old.chunks[stream]
	for w.err == nil && len(s.chunks) == 0 && len(s.buf) > 0 && s.kept > 0 {
		if size := old[s.kept-1].Size(); size > 2*int64(len(s.buf)) || size+int64(len(s.buf)) > int64(w.chunkBytes) {
			break
		}
		var data []byte
		data, w.err = w.old.object.ReadChunk(old[s.kept-1])
		s.buf, s.kept = append(data, s.buf...), s.kept-1
	}
	w.flush(s)
}

func (w *writer) finish(name string, j *job, exists bool) error {
	isNew := w.old.object == nil
	if !isNew && w.counts.Documents == 0 {
		return nil
	}
	if isNew && j.tokenizer != nil {
		w.write(tokenizerData, j.tokenizer.JSON())
	}
	var total Counts
	total.add(&w.old.counts)
	total.add(&w.counts)
	settings := j.settings
	settings.Labels = j.classes.allNames(settings.BILOU)
	h := newHeader(settings, &total)
	h.Classes, h.FixedLabels, h.TextIDs = j.classes.classes, j.classes.fixed, w.textIDs
	whole := h
	var added, all []store.Chunk
	for i := range w.streams {
		w.close(i)
		s := &w.streams[i]
		h.Keep[i], h.Add[i], whole.Add[i] = int64(s.kept), int64(len(s.chunks)), int64(s.kept+len(s.chunks))
		added, all = append(added, s.chunks...), slices.Concat(all, w.old.chunks[i][:s.kept], s.chunks)
	}
	record, err := h.entry(added)
	switch err = cmp.Or(w.err, err); {
	case err != nil:
		return err
	case isNew && exists:
		if err := w.tx.Remove(name); err != nil {
			return err
		}
		fallthrough
	case isNew:
		return w.tx.Create(name, Kind, record)
	}
	if err := w.tx.Append(name, Kind, record); err != nil || len(w.old.object.Log()) < max(16, len(all)/64) {
		return err
	}
	if manifest, err := whole.entry(all); err == nil {
		_ = w.tx.Fold(name, Kind, manifest) // without it the log is only longer
	}
	return nil
}
