package replay

import (
	"encoding/binary"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// What has no fixed size lies in the state's queue of values, whose records are single bytes. A row refers to it by
// spans.

// A span is a range of the queue of values.
type span struct{ offset, size int64 }

// spanBytes is the size of a stored span: 8 bytes of offset and 4 of size.
const spanBytes = 12

func spanAt(b []byte) span {
	return span{int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint32(b[8:]))}
}

func (p span) put(b []byte) {
	binary.LittleEndian.PutUint64(b, uint64(p.offset))
	binary.LittleEndian.PutUint32(b[8:], uint32(p.size))
}

// pushValue adds bytes to the queue of values.
func (s *state) pushValue(value []byte) span {
	p := span{s.values.count, int64(len(value))}
	s.values.pushAll(value)
	return p
}

// firstPiece returns the segment in which a span begins, and the part of the span that lies there, counted from that
// segment's start.
func (s *state) firstPiece(p span) (*segment, span) {
	c := &s.values
	if p.offset < c.first || p.offset > c.count-p.size {
		mapped.Fail(mapped.Inconsistent("a row refers to a value that is not there"))
	}
	offset := p.offset & c.mask()
	return c.segments[p.offset>>c.shift-c.base], span{offset, min(p.size, c.segmentBytes()-offset)}
}

// readValue copies a span into dst. It reads the file.
func (s *state) readValue(dst []byte, p span) {
	for p.size > 0 {
		seg, piece := s.firstPiece(p)
		if seg.memory != nil {
			copy(dst[:piece.size], seg.memory[piece.offset:])
		} else {
			s.values.mapped(s.object, seg).ReadAt(dst[:piece.size], piece.offset)
		}
		dst, p = dst[piece.size:], span{p.offset + piece.size, p.size - piece.size}
	}
}

// wantValue adds what of a span is in the file to a fetch.
func (s *state) wantValue(f *mapped.Fetch, p span) {
	for p.size > 0 {
		seg, piece := s.firstPiece(p)
		if seg.memory == nil {
			f.Add(s.values.mapped(s.object, seg), piece.offset, piece.size)
		}
		p = span{p.offset + piece.size, p.size - piece.size}
	}
}
