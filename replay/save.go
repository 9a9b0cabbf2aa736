package replay

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

const (
	maxInlineBytes = 16 << 10 // a larger body goes into chunks
	bodyChunkBytes = 4 << 20
	// recordCost is added to a record's size when deciding to fold, since each record slows the next opening.
	recordCost = 512
)

// A journal tracks what has changed in a state since its last record, and since its last manifest.
type journal struct {
	counts              // at the last record
	updated    []uint32 // slots, with repeats
	overflowed bool     // there were too many to list
	streams    []*stream

	pages                    []page
	logBytes                 int64
	foldedRows, foldedValues int64 // the first live row, and byte of the values, at the last manifest
}

// counts are how many records each queue has ever had.
type counts struct{ rows, tails, values int64 }

func (c counts) byQueue() [3]int64 { return [...]int64{c.rows, c.tails, c.values} }

func (s *state) counts() counts { return counts{s.rows.count, s.tails.count, s.values.count} }

type page struct {
	chunk store.Chunk
	dirty bool
}

func (j *journal) noteUpdates(slots []int64, size int64) {
	j.overflowed = j.overflowed || int64(len(j.updated)+len(slots)) > size/3
	if !j.overflowed {
		for _, slot := range slots {
			j.updated = append(j.updated, uint32(slot))
		}
	}
}

// unsavedBytes is about the memory that rows take until they are flushed.
func (s *state) unsavedBytes() int64 {
	return (s.rows.count-s.journal.rows)*s.rows.size + (s.tails.count-s.journal.tails)*s.tailBytes + s.values.count - s.journal.values
}

// A draft is a record, and perhaps a manifest, taken from a state. It can be written while the state goes on
// changing.
type draft struct {
	record, manifest *entry // manifest is nil unless the log is folded
	blobs            []*blob
	written          int64 // bytes
}

type entry struct {
	record
	chunks []*blob
}

// A blob is a chunk, or data that is to become one.
type blob struct {
	data   []byte
	chunk  store.Chunk
	stored func(store.Chunk) // gives the state the chunk, once it is written
}

// pageMemory pools the *[]byte buffers that pages of priorities are copied into.
var pageMemory sync.Pool

// shouldFold reports whether to write a manifest. That is due when the log has grown to half of a manifest's size,
// or lists many rows that have been dropped.
func (s *state) shouldFold() bool {
	j := &s.journal
	cost := int64(16*len(s.ids)) + int64(len(s.streams))*s.streamBytes()
	for _, c := range s.queues() {
		cost += int64(len(c.openSince(0)) + 8*len(c.segments))
	}
	for i, p := range j.pages {
		if p.dirty {
			cost += min(pageSlots, s.slotsInUse()-int64(i)*pageSlots) * s.slotBytes()
		}
	}
	log := j.logBytes + (s.rows.count-j.rows)*s.slotBytes() + int64(len(j.updated))*s.updateBytes()
	return j.overflowed || log >= cost/2 ||
		!s.loose && s.rows.first-j.foldedRows > max(s.Capacity/8, s.rows.mask()) ||
		s.values.first-j.foldedValues > max((s.values.count-s.values.first)/8, s.values.mask())
}

// takeDraft returns the changes since the last record. No other draft may be taken until this one's useChunks has
// run.
func (s *state) takeDraft() *draft {
	j, d, fold := &s.journal, new(draft), s.shouldFold()
	fresh := map[*segment]*blob{}
	d.record = s.entrySince(d, j.counts, fresh)
	body := s.openSince(j.counts)
	if !fold {
		body = s.appendPriorities(body, d.record)
	} else {
		s.draftManifest(d, fresh)
	}
	body = s.appendStreams(body, d.record, j.streams)
	d.finish(d.record, body)
	j.logBytes += int64(len(body)) + recordCost
	if fold {
		j.logBytes, j.foldedRows = 0, s.rows.first
		j.foldedValues = s.values.first
	}
	clear(j.streams)
	j.counts = s.counts()
	j.updated = j.updated[:0]
	j.overflowed = false
	j.streams = j.streams[:0]
	return d
}

func (s *state) draftManifest(d *draft, fresh map[*segment]*blob) {
	d.manifest = s.entrySince(d, counts{}, fresh)
	d.manifest.Spec = s.storedSpec()
	s.draftPages(d)
	d.finish(d.manifest, s.appendStreams(s.openSince(counts{}), d.manifest, slices.SortedFunc(maps.Values(s.streams), byPosition)))
}

func byPosition(a, b *stream) int { return cmp.Compare(a.position, b.position) }

// entrySince starts an entry with the ids and the full segments that were added since there were some counts.
func (s *state) entrySince(d *draft, since counts, fresh map[*segment]*blob) *entry {
	e := &entry{record: record{Rows: s.rows.count, Tails: s.tails.count, FirstTail: s.tails.first, Seen: s.maxSeen}}
	e.Values, e.FirstValue = s.values.count, s.values.first
	if s.ring != s.Capacity {
		e.Slots = s.ring
	}
	if s.span() < s.slotsInUse() {
		e.First = s.rows.first
	}
	first := len(s.ids)
	for first > 0 && s.ids[first-1].position >= since.rows {
		first--
	}
	for _, run := range s.ids[first:] {
		e.IDs = append(e.IDs, run.position, run.id)
	}
	for i, c := range s.queues() {
		for _, seg := range c.fullSince(since.byQueue()[i]) {
			b := fresh[seg]
			if b == nil && !seg.stored {
				b = d.add(seg.memory, func(chunk store.Chunk) { c.markStaged(seg, chunk) })
				fresh[seg] = b
			} else if b == nil {
				b = &blob{chunk: seg.chunk}
			}
			e.chunks = append(e.chunks, b)
		}
	}
	return e
}

func (s *state) openSince(since counts) []byte {
	return slices.Concat(s.rows.openSince(since.rows), s.tails.openSince(since.tails), s.values.openSince(since.values))
}

func (s *state) appendPriorities(body []byte, e *entry) []byte {
	j, le := &s.journal, binary.LittleEndian
	for part := range slotParts {
		s.eachSlotRange(min(s.rows.count-j.rows, s.slotsInUse()), func(lo, hi int64) { body = append(body, s.slotData(lo, hi)[part]...) })
	}
	body = slices.Grow(body, len(j.updated)*int(s.updateBytes()))
	e.Updates = int64(len(j.updated))
	for _, slot := range j.updated {
		body = le.AppendUint64(le.AppendUint32(body, slot), math.Float64bits(s.priorities[slot]))
		if s.loose {
			body = append(body, mapped.StructBytes(s.marks[slot:slot+1])...)
		}
	}
	return body
}

func (s *state) appendStreams(body []byte, e *entry, streams []*stream) []byte {
	le := binary.LittleEndian
	for _, one := range streams {
		if s.isOpen(one.position) {
			body = le.AppendUint64(le.AppendUint64(le.AppendUint64(body, one.id), one.episode), uint64(one.position))
			body, e.Streams = append(body, one.tail...), e.Streams+1
		}
	}
	return body
}

// draftPages lists the changed pages in the record, and all the pages in the manifest.
func (s *state) draftPages(d *draft) {
	for i, p := range s.journal.pages {
		b := &blob{chunk: p.chunk}
		if p.dirty {
			memory, ok := pageMemory.Get().(*[]byte)
			if !ok {
				memory = new([]byte)
			}
			*memory = (*memory)[:0]
			for _, part := range s.pageData(int64(i)) {
				*memory = append(*memory, part...)
			}
			b = d.add(*memory, func(chunk store.Chunk) {
				if i < len(s.journal.pages) { // the ring may have shrunk meanwhile
					s.journal.pages[i].chunk = chunk
				}
				pageMemory.Put(memory)
			})
			s.journal.pages[i].dirty = false
			d.record.Pages = append(d.record.Pages, int64(i))
			d.record.chunks = append(d.record.chunks, b)
		}
		d.manifest.Pages = append(d.manifest.Pages, int64(i))
		d.manifest.chunks = append(d.manifest.chunks, b)
	}
}

func (d *draft) add(data []byte, stored func(store.Chunk)) *blob {
	d.blobs = append(d.blobs, &blob{data: data, stored: stored})
	d.written += int64(len(data))
	return d.blobs[len(d.blobs)-1]
}

func (d *draft) finish(e *entry, body []byte) {
	d.written += recordCost + 8*int64(len(e.chunks))
	if len(body) <= maxInlineBytes {
		e.Body, d.written = body, d.written+int64(len(body))
		return
	}
	for part := range slices.Chunk(body, bodyChunkBytes) {
		e.chunks = append(e.chunks, d.add(part, func(store.Chunk) {}))
	}
}

func (d *draft) putBlobs(ctx context.Context, tx *store.Tx) (err error) {
	for _, b := range d.blobs {
		if b.chunk, err = tx.Put(ctx, b.data); err != nil {
			return err
		}
	}
	return nil
}

// write adds the draft to a transaction. It does not touch the state, so it needs no lock.
func (d *draft) write(ctx context.Context, tx *store.Tx, name string) error {
	if err := d.putBlobs(ctx, tx); err != nil {
		return err
	}
	e, err := d.record.encode()
	if err == nil {
		err = tx.Append(name, Kind, e)
	}
	if err != nil || d.manifest == nil {
		return err
	}
	if e, err = d.manifest.encode(); err != nil {
		return err
	}
	return tx.Fold(name, Kind, e)
}

// useChunks gives the state the chunks of a draft that has been written.
func (d *draft) useChunks() {
	for _, b := range d.blobs {
		b.stored(b.chunk)
	}
}

// releaseStaged frees the memory of the segments whose chunks have been committed.
func (s *state) releaseStaged() {
	for _, c := range s.queues() {
		c.releaseStaged()
	}
}

func (e *entry) encode() (out store.Entry, err error) {
	for _, b := range e.chunks {
		out.Chunks = append(out.Chunks, b.chunk)
	}
	out.Data, err = pack.Marshal(&e.record)
	return out, err
}

// storeFull passes the full segments that are in memory to put, and releases them. It serves an import that may not
// fit in memory.
func (s *state) storeFull(put func([]byte) (store.Chunk, error)) error {
	for _, c := range s.queues() {
		for _, seg := range slices.Backward(c.fullSince(0)) {
			if seg.stored {
				break
			}
			chunk, err := put(seg.memory)
			if err != nil {
				return err
			}
			c.markStored(seg, chunk)
		}
	}
	return nil
}
