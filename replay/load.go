package replay

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

func newState(l *layout) *state {
	s := &state{layout: l, episodes: episodes{streams: map[uint64]*stream{}}, ring: l.Capacity}
	if !l.loose {
		s.rows.size = l.rowBytes
	}
	s.rows.shift = uint(bits.TrailingZeros64(uint64(l.segmentLen(s.rows.size))))
	s.tails.size = l.tailBytes
	s.tails.shift = uint(bits.TrailingZeros64(uint64(l.segmentLen(l.tailBytes))))
	if len(l.images) > 0 || l.loose {
		s.values.size = 1
		s.values.shift = uint(bits.TrailingZeros64(uint64(l.valueSegmentLen())))
	}
	return s
}

func malformed(what string) { mapped.Fail(mapped.Inconsistent("a record has " + what)) }

// load builds a state from a manifest and its log. It reads the priorities, the links, the segment being filled
// and each open episode's newest row.
func load(o *store.Object) (s *state, err error) {
	err = o.Read(func() error {
		manifest := decode(o.Manifest())
		s = stateOf(manifest.Spec)
		s.object = o
		s.apply(manifest, o.Manifest().Chunks)
		s.journal.logBytes = 0
		s.journal.foldedRows = s.rows.first
		s.journal.foldedValues = s.values.first
		for _, e := range o.Log() {
			s.apply(decode(e), e.Chunks)
		}
		s.journal.counts = s.counts()
		s.countHoles()
		if s.loose {
			s.rebuildLoose()
		}
		if s.Episodes != nil {
			s.rebuildSuccessors()
			s.readExpectations()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func decode(e store.Entry) (r record) {
	if err := pack.Unmarshal(e.Data, &r); err != nil {
		malformed("no valid form: " + err.Error())
	}
	return r
}

func stateOf(spec *storedSpec) *state {
	if spec == nil {
		malformed("no settings")
	}
	l, err := newLayout(spec.spec(), spec.ValueShift > 0)
	if err != nil {
		malformed("impossible settings: " + err.Error())
	}
	if max(spec.RowShift, spec.TailShift) > 30 || spec.ValueShift > 26 || max(l.rowBytes<<spec.RowShift, l.tailBytes<<spec.TailShift) > maxRowBytes {
		malformed("segments that are too large")
	}
	s := newState(l)
	s.rows.shift, s.tails.shift = uint(spec.RowShift), uint(spec.TailShift)
	s.values.shift = uint(spec.ValueShift)
	return s
}

// A reader hands out a record's chunks and then its body, and fails if there is too little.
type reader struct {
	chunks []store.Chunk
	body   []byte
}

func (in *reader) take(n int64) (chunks []store.Chunk) {
	if n < 0 || n > int64(len(in.chunks)) {
		malformed("too few chunks")
	}
	chunks, in.chunks = in.chunks[:n], in.chunks[n:]
	return chunks
}

func (in *reader) bytes(count, size int64) (b []byte) {
	if count < 0 || size > 0 && count > int64(len(in.body))/size {
		malformed("too short a body")
	}
	b, in.body = in.body[:count*size], in.body[count*size:]
	return b
}

// fill reads chunks, which must be exactly as long as the parts together.
func (s *state) fill(chunks []store.Chunk, parts ...[]byte) {
	var size, offset int64
	for _, part := range parts {
		size += int64(len(part))
	}
	data := mapped.NewRows(size, 1)
	if err := s.object.Map(data, chunks); err != nil {
		mapped.Fail(err)
	}
	for _, part := range parts {
		data.ReadAt(part, offset)
		offset += int64(len(part))
	}
}

// apply advances the state by one record or manifest.
func (s *state) apply(r record, chunks []store.Chunk) {
	ring := cmp.Or(r.Slots, s.Capacity)
	added, first, used := r.Rows-s.rows.count, max(r.First, r.Rows-ring, 0), min(r.Rows, ring)
	if ring < s.Capacity || ring > maxCapacity || first < s.rows.first || first > r.Rows ||
		s.Episodes != nil && (r.Slots != 0 || r.First != 0) || r.Rows < s.rows.count || r.Rows > math.MaxInt64/4 || r.Tails < s.tails.count || r.Tails > 2*r.Rows ||
		r.FirstTail < s.tails.first || r.FirstTail > r.Tails ||
		r.Values < s.values.count || r.Values > math.MaxInt64/4 || r.FirstValue < s.values.first || r.FirstValue > r.Values {
		malformed("impossible counts")
	}

	// Divide the chunks into full segments, pages of priorities, and the body.
	in := &reader{chunks: chunks, body: r.Body}
	full := [...][]store.Chunk{
		in.take(s.rows.filledBy(first, r.Rows)), in.take(s.tails.filledBy(r.FirstTail, r.Tails)), in.take(s.values.filledBy(r.FirstValue, r.Values)),
	}
	pages := in.take(int64(len(r.Pages)))
	if len(in.chunks) > 0 {
		in.body = make([]byte, chunking.Size(in.chunks))
		s.fill(in.chunks, in.body)
	}
	s.journal.logBytes += int64(len(in.body)) + recordCost
	if ring != s.ring { // the record has every page anew
		s.ring, s.lap = ring, first-first%ring
		s.priorities, s.floors, s.marks, s.journal.pages = nil, nil, nil, nil
	}
	if grown := used - s.slotsInUse(); grown*s.slotBytes() > chunking.Size(pages)+int64(len(in.body)) {
		malformed("too few priorities")
	}

	// Load the rows, the tails, the values and the ids.
	s.rows.load(first, r.Rows, full[0], in)
	s.tails.load(r.FirstTail, r.Tails, full[1], in)
	s.values.load(r.FirstValue, r.Values, full[2], in)
	s.loadIDs(r.IDs)
	s.dropBefore(first)
	if err := s.checkResize(used, 0); err != nil {
		mapped.Fail(err)
	}
	s.resize(used)

	// Load the priorities and the links, from the body or from whole pages.
	s.maxSeen = r.Seen
	if len(pages) == 0 {
		s.loadPriorities(in, min(added, used), r.Updates)
	}
	for i, number := range r.Pages {
		parts := s.pageData(number)
		s.fill(pages[i:i+1], parts[:]...)
		s.journal.pages[number] = page{chunk: pages[i]}
	}
	le := binary.LittleEndian

	// Load the open streams.
	for range r.Streams {
		b := in.bytes(1, s.streamBytes())
		one := &stream{id: le.Uint64(b), episode: le.Uint64(b[8:]), position: int64(le.Uint64(b[16:])), tail: bytes.Clone(b[24:])}
		s.streams[one.id] = one
		if s.Episodes == nil || one.position < first || one.position >= r.Rows {
			malformed("an impossible stream")
		}
	}
	if len(in.body) > 0 {
		malformed("too long a body")
	}
}

// filledBy returns how many live segments become full if the queue advances to the records from first up to count.
func (c *segmentQueue) filledBy(first, count int64) int64 {
	if c.size == 0 {
		return 0
	}
	return count>>c.shift - max(c.count, first)>>c.shift
}

// load advances the queue to count records. It takes the full segments from chunks, and the remaining records from
// the body.
func (c *segmentQueue) load(first, count int64, full []store.Chunk, in *reader) {
	if c.size == 0 {
		c.first, c.count = first, count
		return
	}
	if start := count &^ c.mask(); start > c.count {
		last := len(c.segments) - 1
		if c.count&c.mask() != 0 {
			c.markStored(c.segments[last], store.Chunk{})
			c.segments = c.segments[:last]
		}
		c.count = start
	}
	c.dropBefore(first)
	for _, chunk := range full {
		if chunk.Size() != c.segmentBytes() {
			malformed("a segment of the wrong size")
		}
		c.segments = append(c.segments, &segment{stored: true, chunk: chunk})
	}
	c.pushAll(in.bytes(count-c.count, c.size))
}

func (s *state) loadIDs(flat []int64) {
	for pair := range slices.Chunk(flat, 2) {
		run := idRun{pair[0], pair[1]}
		if n := len(s.ids); run.position < 0 || run.position >= s.rows.count || run.id < 0 ||
			n > 0 && (run.position <= s.ids[n-1].position || run.id <= s.idOf(run.position)) {
			malformed("ids that do not ascend")
		}
		s.ids = append(s.ids, run)
	}
	if s.span() > 0 && (len(s.ids) == 0 || s.ids[0].position > s.rows.first) {
		malformed("rows without ids")
	}
}

func (s *state) loadPriorities(in *reader, added, updates int64) {
	for part := range slotParts {
		s.eachSlotRange(added, func(lo, hi int64) {
			to := s.slotData(lo, hi)[part]
			copy(to, in.bytes(1, int64(len(to))))
			for number := lo / pageSlots; number*pageSlots < hi; number++ {
				s.journal.pages[number].dirty = true
			}
		})
	}
	le := binary.LittleEndian
	for update := range slices.Chunk(in.bytes(updates, s.updateBytes()), int(s.updateBytes())) {
		slot := int64(le.Uint32(update))
		s.priorities[slot] = math.Float64frombits(le.Uint64(update[4:]))
		s.journal.pages[slot/pageSlots].dirty = true
		if s.loose {
			copy(mapped.StructBytes(s.marks[slot:slot+1]), update[12:])
		}
	}
}

// countHoles checks the priorities, and counts the rows that are gone.
func (s *state) countHoles() {
	var live int64
	for slot, p := range s.priorities {
		if p == gone && s.Episodes == nil {
			continue
		}
		live++
		if !within(p, 0, s.priorityLimit) || s.slots().position(int64(slot)) >= s.rows.count {
			malformed("an impossible priority")
		}
	}
	s.holes = s.span() - live
	if live > s.Capacity || s.span() > 0 && !s.isLive(s.rows.first) || !within(s.maxSeen, 0, s.priorityLimit) {
		malformed("impossible priorities")
	}
}

// rebuildSuccessors derives the successors from the links, and checks them against the tails and the streams.
func (s *state) rebuildSuccessors() {
	tail := s.tails.first
	for position := s.rows.first; position < s.rows.count; position++ {
		s.setSuccessors(position, tail)
		tail += tailsOf(s.links[s.slot(position)])
	}
	maps.DeleteFunc(s.streams, func(_ uint64, one *stream) bool { return !s.isOpen(one.position) })
	open := 0
	for _, w := range s.successors {
		if w == 0 {
			open++
		}
	}
	if tail != s.tails.count || open != len(s.streams) {
		malformed("episodes that do not join")
	}
}
