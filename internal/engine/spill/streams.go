package spill

import (
	"context"
	"encoding/binary"
)

// streamBlock is about how many bytes of a stream are written and read together.
const streamBlock = 16 << 10

// streams holds many sequences of records in one file. A record is a number and a string.
type streams struct {
	file file
	each []stream
}

type stream struct {
	file    *file
	blocks  []extent // each has whole records
	pending []byte
	records int64
}

type extent struct{ at, size int64 }

func newStreams(dir string, n int) *streams {
	s := &streams{file: file{dir: dir}, each: make([]stream, n)}
	for i := range s.each {
		s.each[i].file = &s.file
	}
	return s
}

// readers returns a reader for each stream.
func (s *streams) readers(ctx context.Context) []*streamReader {
	readers := make([]*streamReader, len(s.each))
	for i := range readers {
		readers[i] = s.each[i].reader(ctx)
	}
	return readers
}

func (s *streams) close() {
	s.file.close()
	s.each = nil
}

func (s *stream) add(number int64, text []byte) error {
	s.pending = binary.AppendUvarint(s.pending, uint64(number))
	s.pending = binary.AppendUvarint(s.pending, uint64(len(text)))
	s.pending = append(s.pending, text...)
	s.records++
	if len(s.pending) < streamBlock {
		return nil
	}
	s.blocks = append(s.blocks, extent{s.file.size, int64(len(s.pending))})
	err := s.file.write(s.pending)
	s.pending = s.pending[:0]
	return err
}

// reset forgets the records.
func (s *stream) reset() { *s = stream{file: s.file} }

// A streamReader reads a stream from its start. Nothing may be added to that stream meanwhile.
type streamReader struct {
	ctx    context.Context
	stream *stream
	block  int // the next to read
	buffer []byte
	unread []byte
}

func (s *stream) reader(ctx context.Context) *streamReader { return &streamReader{ctx: ctx, stream: s} }

// next returns a record, which must exist. The text lasts until the next call.
func (r *streamReader) next() (number int64, text []byte, err error) {
	if len(r.unread) == 0 {
		if err := r.refill(); err != nil {
			return 0, nil, err
		}
	}
	value, n := binary.Uvarint(r.unread)
	text, r.unread = cutString(r.unread[n:])
	return int64(value), text, nil
}

func (r *streamReader) refill() error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.block == len(r.stream.blocks) {
		r.unread = r.stream.pending
		return nil
	}
	block := r.stream.blocks[r.block]
	r.block++
	r.buffer = append(r.buffer[:0], make([]byte, block.size)...)
	r.unread = r.buffer
	return r.stream.file.read(r.buffer, block.at)
}
