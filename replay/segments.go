package replay

import (
	"sync"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// A segmentQueue is a queue of records of one size, numbered from its creation. They lie in segments of equal
// length. A full segment becomes a chunk, and is then read in place.
type segmentQueue struct {
	size         int64 // of a record
	shift        uint  // a segment has 1<<shift records
	first, count int64 // the records from first up to count are live
	base         int64 // the number of segments[0]
	segments     []*segment
	staged       []*segment // those that keep their memory until a transaction has committed their chunks
	spare        sync.Pool  // of *[]byte, each the memory of a segment
}

type segment struct {
	memory []byte // nil once it is in the file
	stored bool   // it has a chunk
	chunk  store.Chunk
	rows   *mapped.Rows // over chunk, from the first read
}

func (c *segmentQueue) mask() int64 { return 1<<c.shift - 1 }

func (c *segmentQueue) segmentBytes() int64 { return c.size << c.shift }

// push adds a record, and returns its memory for the caller to fill.
func (c *segmentQueue) push() []byte {
	if c.size == 0 { // such records are only counted
		c.count++
		return nil
	}
	record := c.room()[:c.size]
	c.count++
	return record
}

// pushAll adds whole records, which may fill several segments.
func (c *segmentQueue) pushAll(records []byte) {
	for len(records) > 0 {
		n := copy(c.room(), records)
		c.count += int64(n) / c.size
		records = records[n:]
	}
}

// room returns the rest of the segment being filled. It starts a segment if the last is full.
func (c *segmentQueue) room() []byte {
	i := c.count & c.mask()
	if i == 0 {
		s := new(segment)
		if spare, ok := c.spare.Get().(*[]byte); ok {
			s.memory = *spare
		} else {
			s.memory = make([]byte, c.segmentBytes())
		}
		c.segments = append(c.segments, s)
	}
	return c.segments[len(c.segments)-1].memory[i*c.size:]
}

// dropBefore makes first the oldest live record.
func (c *segmentQueue) dropBefore(first int64) {
	for c.first = first; c.base < first>>c.shift && len(c.segments) > 0; c.base++ {
		c.segments[0], c.segments = nil, c.segments[1:]
	}
	c.base = first >> c.shift
}

// at returns a live record. It must run within o.Read.
func (c *segmentQueue) at(o *store.Object, i int64) []byte {
	s := c.segments[i>>c.shift-c.base]
	i &= c.mask()
	if s.memory != nil {
		return s.memory[i*c.size:][:c.size]
	}
	return c.mapped(o, s).At(i)
}

// want adds a live record to a fetch, unless it is in memory. It must run within o.Read.
func (c *segmentQueue) want(f *mapped.Fetch, o *store.Object, i int64) {
	if c.size == 0 {
		return
	}
	if s := c.segments[i>>c.shift-c.base]; s.memory == nil {
		f.Add(c.mapped(o, s), (i&c.mask())*c.size, c.size)
	}
}

// mapped returns the records of a segment that is in the file.
func (c *segmentQueue) mapped(o *store.Object, s *segment) *mapped.Rows {
	if s.rows == nil {
		rows := mapped.NewRows(1<<c.shift, c.size)
		if err := o.Map(rows, []store.Chunk{s.chunk}); err != nil {
			mapped.Fail(err)
		}
		s.rows = rows
	}
	return s.rows
}

// unmap drops the pointers into the file. Each segment is mapped again when it is next read.
func (c *segmentQueue) unmap() {
	for _, s := range c.segments {
		s.rows = nil
	}
}

// fullSince returns the live segments that have been filled since there were count records.
func (c *segmentQueue) fullSince(count int64) []*segment {
	if c.size == 0 {
		return nil
	}
	return c.segments[max(count>>c.shift-c.base, 0) : c.count>>c.shift-c.base]
}

// openSince returns the records of the segment being filled, from count on. Later pushes leave
// them as they are.
func (c *segmentQueue) openSince(count int64) []byte {
	start := c.count &^ c.mask()
	if start == c.count || c.size == 0 {
		return nil
	}
	return c.segments[len(c.segments)-1].memory[max(count-start, 0)*c.size : (c.count-start)*c.size]
}

// markStored records that a segment has become a chunk, and releases its memory.
func (c *segmentQueue) markStored(s *segment, chunk store.Chunk) {
	if memory := s.memory; memory != nil {
		c.spare.Put(&memory)
	}
	s.memory, s.stored, s.chunk = nil, true, chunk
}

// markStaged records the chunk that a transaction has for a segment. That cannot be read before the commit, so the
// segment keeps its memory until releaseStaged.
func (c *segmentQueue) markStaged(s *segment, chunk store.Chunk) {
	s.stored, s.chunk = true, chunk
	c.staged = append(c.staged, s)
}

func (c *segmentQueue) releaseStaged() {
	for _, s := range c.staged {
		c.markStored(s, s.chunk)
	}
	c.staged = nil
}
