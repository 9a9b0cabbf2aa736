package text

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/store"
)

// A writer adds outputs and edits to the streams of a dataset.
type writer struct {
	ctx     context.Context
	tx      *store.Tx
	job     *job
	old     *Dataset // an empty one, without an object, if there is none
	header  header
	streams [streams]streamWriter
	counts  Counts // of the documents that it adds
	retired Counts // of those that it takes away
	// seen has the hashes of the ids that it has been given, if it changes a dataset.
	seen      map[xxh3.Uint128]struct{}
	largestID int64 // of the ids that are integers, or -1
	err       error

	chunkBytes int
}

type streamWriter struct {
	kept   int // of the old chunks
	chunks []store.Chunk
	buf    []byte
	size   int64
}

func newWriter(ctx context.Context, tx *store.Tx, j *job) (*writer, error) {
	w := &writer{ctx: ctx, tx: tx, job: j, old: cmp.Or(j.old, new(Dataset)), header: j.header, largestID: -1}
	w.counts.Classes, w.seen = map[string]int64{}, map[xxh3.Uint128]struct{}{}
	w.chunkBytes = cmp.Or(tx.Tuning().ChunkBytes, 1<<20)
	for i, chunks := range w.old.chunks {
		w.streams[i] = streamWriter{kept: len(chunks), size: chunking.Size(chunks)}
	}
	if w.header.Indexed {
		return w, nil
	}

	// The first write to a dataset of format 1 indexes its ids.
	err := w.old.object.Read(func() error {
		for stored := range w.old.entries(documentIndex) {
			w.indexID(w.old.storedID(stored), stored)
		}
		return nil
	})
	w.header.Indexed, w.header.NextID = true, max(w.old.entries(documentIndex), w.largestID+1)
	return w, err
}

// chunkLimit is the size of a stream's full chunks. Those of the index of ids hold whole entries.
func (w *writer) chunkLimit(stream int) int {
	if stream == idIndex {
		return max(w.chunkBytes/entryBytes, 1) * entryBytes
	}
	return w.chunkBytes
}

func (w *writer) write(stream int, data []byte) {
	s, limit := &w.streams[stream], w.chunkLimit(stream)
	for s.size += int64(len(data)); len(data) > 0; {
		n := min(len(data), limit-len(s.buf))
		s.buf, data = append(s.buf, data[:n]...), data[n:]
		if len(s.buf) == limit {
			w.flush(stream)
		}
	}
}

func (w *writer) writePair(index int, first, second int64) {
	var b [entryBytes]byte
	binary.LittleEndian.PutUint64(b[:], uint64(first))
	binary.LittleEndian.PutUint64(b[8:], uint64(second))
	w.write(index, b[:])
}

func (w *writer) flush(stream int) {
	s := &w.streams[stream]
	if w.err == nil && len(s.buf) > 0 {
		if stream == idIndex {
			repeated := sortEntries(s.buf)
			if w.job.old == nil { // a change refuses them, and its replacements repeat ids on purpose
				w.counts.Repeated += repeated
			}
		}
		var c store.Chunk
		c, w.err = w.tx.Put(w.ctx, s.buf)
		s.chunks = append(s.chunks, c)
	}
	s.buf = s.buf[:0]
}

// stored returns how many documents the streams have.
func (w *writer) stored() int64 { return w.streams[documentIndex].size / entryBytes }

// add stores the documents of an output.
func (w *writer) add(out *output) error {
	var document, window, windows int // where the last ones ended, and how many windows there have been
	for i, ends := range out.documentEnds {
		from := out.origins[i]
		if err := w.admit(from); err != nil {
			return fmt.Errorf("%s: %w", place(from.source, from.line), err)
		}
		start := window
		for ; windows < ends[1]; windows++ {
			window = out.windowEnds[windows]
			w.writePair(windowIndex, w.streams[windowData].size+int64(window-start), w.stored())
		}
		w.write(windowData, out.windows[start:window])

		if from.id == "" && w.header.NextID != w.stored() {
			from.id = strconv.FormatInt(w.header.NextID, 10)
		}
		if !w.job.replaces {
			w.header.NextID++
		}
		w.addDocument(from.id, out.documents[document:ends[0]])
		document = ends[0]
	}
	w.counts.add(&out.counts, 1)
	return w.err
}

// addDocument stores a document whose windows have just been stored. If its data has no id, it gets the one given.
func (w *writer) addDocument(id string, data []byte) {
	w.indexID(id, w.stored())
	if data[0] == 0 && id != "" {
		w.write(documentData, appendText(nil, id))
		data = data[1:]
	}
	w.write(documentData, data)
	w.writePair(documentIndex, w.streams[documentData].size, w.streams[windowIndex].size/entryBytes)
}

func (w *writer) indexID(id string, stored int64) {
	if id == "" {
		return
	}
	w.writePair(idIndex, hashOf(id), stored)
	if n, ok := integerOf(id); !ok {
		w.header.TextIDs = true
	} else if n < 1<<53 {
		w.largestID = max(w.largestID, n)
	}
}

// admit checks the id of the next document against the dataset. In an update, it retires the document that has it.
func (w *writer) admit(from origin) error {
	if w.job.old == nil || from.id == "" {
		return nil
	}
	sum := xxh3.HashString128(from.id)
	if _, twice := w.seen[sum]; twice {
		return invalid("an earlier record has the id %.80q too", from.id)
	}
	w.seen[sum] = struct{}{}
	if w.job.replaces {
		i, err := w.old.Find(from.id)
		if err != nil {
			return err
		}
		return w.retire(i, w.stored())
	}
	return w.old.object.Read(func() error {
		if len(w.old.numbersOf(from.id)) > 0 {
			return errs.New(ErrIDTaken, "%v already has a document with the id %.80q", w.old, from.id)
		}
		return nil
	})
}

// retire takes document i away, and puts a stored document or nothing in its place.
func (w *writer) retire(i, replacement int64) error {
	stored, _ := w.old.order.storedDocument(i)
	w.writePair(editList, stored, replacement)
	return w.old.countInto(&w.retired, i, i+1)
}

// close ends a stream. A small addition takes in the last chunks while they are not much larger, so
// that many appends leave few chunks.
func (w *writer) close(stream int) {
	s, old := &w.streams[stream], w.old.chunks[stream]
	for w.err == nil && len(s.chunks) == 0 && len(s.buf) > 0 && s.kept > 0 {
		if size := old[s.kept-1].Size(); size > 2*int64(len(s.buf)) || size+int64(len(s.buf)) > int64(w.chunkLimit(stream)) {
			break
		}
		var data []byte
		data, w.err = w.old.object.ReadChunk(old[s.kept-1])
		s.buf, s.kept = append(data, s.buf...), s.kept-1
	}
	w.flush(stream)
}

// finish completes the header, and writes the record.
func (w *writer) finish(name string) (err error) {
	j, isNew := w.job, w.old.object == nil
	settings := j.settings
	if settings.Labels, err = j.finalLabels(w.ctx, w.tx, name); err != nil {
		return err
	}
	if !isNew && w.counts.Documents+w.retired.Documents == 0 && len(settings.Labels) == len(w.old.header.Labels) {
		return nil
	}
	if isNew && j.tokenizer != nil {
		w.write(tokenizerData, j.tokenizer.JSON())
	}
	var total Counts
	total.add(&w.old.counts, 1)
	total.add(&w.counts, 1)
	total.add(&w.retired, -1)
	w.header.setSettings(settings)
	w.header.setCounts(&total)
	w.header.Classes = j.classes.classes
	w.header.NextID = max(w.header.NextID, w.largestID+1, j.keptNextID)

	// Once many documents are retired, the others are written again, which costs a few of them for each edit.
	rewrite := w.streams[editList].size/entryBytes > 256+total.Documents/8
	if err := w.commit(name, false); err != nil || !rewrite {
		return err
	}
	return rewriteAll(w.ctx, w.tx, name)
}

// commit adds the record to the transaction. It folds the log if that is long, or with fold.
func (w *writer) commit(name string, fold bool) error {
	h, whole := w.header, w.header
	h.Keep, h.Add, whole.Keep, whole.Add = nil, nil, make([]int64, streams), nil
	var added, all []store.Chunk
	for i := range w.streams {
		w.close(i)
		s := &w.streams[i]
		h.Keep, h.Add = append(h.Keep, int64(s.kept)), append(h.Add, int64(len(s.chunks)))
		whole.Add = append(whole.Add, int64(s.kept+len(s.chunks)))
		added, all = append(added, s.chunks...), slices.Concat(all, w.old.chunks[i][:s.kept], s.chunks)
	}
	record, err := h.entry(added)
	if err = cmp.Or(w.err, err); err != nil {
		return err
	}
	if w.old.object == nil {
		if exists, _ := w.tx.Exists(name); exists { // any error comes again below
			if err := w.tx.Remove(name); err != nil {
				return err
			}
		}
		return w.tx.Create(name, Kind, record)
	}
	if err := w.tx.Append(name, Kind, record); err != nil || !fold && len(w.old.object.Log()) < max(16, len(all)/64) {
		return err
	}
	if manifest, err := whole.entry(all); err == nil {
		_ = w.tx.Fold(name, Kind, manifest) // without it the log is only longer
	}
	return nil
}

// rewriteAll stores a dataset's documents again in their order, without those that have been retired.
func rewriteAll(ctx context.Context, tx *store.Tx, name string) error {
	d, err := Open(tx, name)
	if err != nil {
		return err
	}
	w, err := newWriter(ctx, tx, &job{old: d, header: d.header})
	if err != nil {
		return err
	}
	for i := documentData; i < streams; i++ {
		w.streams[i] = streamWriter{}
	}
	var data []byte
	for i := int64(0); err == nil && i < d.counts.Documents; i++ {
		err = d.object.Read(func() error {
			stored, _ := d.order.storedDocument(i)
			_, _, first, end := d.entry(documentData, documentIndex, stored)
			for window := first; window < end; window++ {
				data, _, _ = d.item(data, windowData, windowIndex, window)
				w.write(windowData, data)
				w.writePair(windowIndex, w.streams[windowData].size, i)
			}
			id := d.storedID(stored)
			if id == "" && stored != i {
				id = strconv.FormatInt(stored, 10)
			}
			data, _, _ = d.item(data, documentData, documentIndex, stored)
			w.addDocument(id, data)
			return cmp.Or(w.err, ctx.Err())
		})
	}
	if err != nil {
		return err
	}
	return w.commit(name, true)
}
