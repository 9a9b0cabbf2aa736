package replay

import (
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/framecodec"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
)

// An image is stored as frames. Each is compressed into the queue of values, and the row has its span. A frame that
// a recent row had is not stored again, so the stacks of consecutive steps, and an observation and the next, share
// their frames whatever the order of the streams.
//
// The recent rows are those of the current generation and of the one before. A row's floor is where the older of
// those began in the queue. Neither that row nor a later one refers to anything below it.

const (
	minFrameBytes = 1 << 10
	maxFrames     = 32
)

// countFrames returns how many frames a field has, or 0 if it is not an image.
func countFrames(f Field, size int64) int64 {
	switch {
	case f.DType != tensor.Uint8 || len(f.Shape) < 2 || size < minFrameBytes:
		return 0
	case f.Shape[0] <= maxFrames && size/f.Shape[0] >= minFrameBytes:
		return f.Shape[0]
	}
	return 1
}

// A frameStore is what a state knows about its frames.
type frameStore struct {
	floors []int64 // by slot

	generations [2]generation // the current one comes first
	seed        uint64        // of the hashes; it is random, so that no input can be made to collide
}

type generation struct {
	spans       map[xxh3.Uint128]span
	floor, rows int64
}

// storeFrames stores the images of row i of in, which is the newest, and puts their spans into its stored row.
func (s *state) storeFrames(row []byte, in columns, i int64) {
	current, previous := &s.generations[0], &s.generations[1]
	if current.spans == nil {
		s.seed = rand.Uint64()
		*current = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
		*previous = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
	}
	if current.rows >= min(max(s.Capacity/32, 16), 16<<10) {
		clear(previous.spans)
		*current, *previous = generation{spans: previous.spans, floor: s.values.count}, *current
	}
	current.rows++

	for _, f := range s.images {
		value, size := in.value(f, i), f.size/f.frames
		for k := range f.frames {
			frame := value[k*size:][:size]
			sum := xxh3.Hash128Seed(frame, s.seed)
			p, found := current.spans[sum]
			if !found {
				p, found = previous.spans[sum]
			}
			if !found {
				s.scratch.bytes = framecodec.Append(s.scratch.bytes[:0], frame)
				p = s.pushValue(s.scratch.bytes)
				current.spans[sum] = p
			}
			p.put(row[f.offset+k*spanBytes:])
		}
	}
	s.floors[s.slot(s.rows.count-1)] = previous.floor
	s.values.dropBefore(min(max(s.floors[s.slot(s.rows.first)], s.values.first), previous.floor))
}

// copyImages fills the arrays of the wanted images from some stored rows. It reads the file.
func (s *state) copyImages(arrays []tensor.Array, rows [][]byte, wanted func(*placedField) bool) {
	if mapped.Faulting() {
		var fetch mapped.Fetch
		s.eachFrame(arrays, rows, wanted, func(_ []byte, p span) { s.wantValue(&fetch, p) })
		fetch.Run()
	}
	s.eachFrame(arrays, rows, wanted, s.readFrame)
}

// eachFrame visits the span of each wanted frame of some stored rows, with its place in the arrays.
func (s *state) eachFrame(arrays []tensor.Array, rows [][]byte, wanted func(*placedField) bool, visit func(dst []byte, p span)) {
	for _, f := range s.images {
		if !wanted(f) {
			continue
		}
		dst, size := arrays[f.index].Data, f.size/f.frames
		for _, row := range rows {
			for k := range f.frames {
				visit(dst[:size], spanAt(row[f.offset+k*spanBytes:]))
				dst = dst[size:]
			}
		}
	}
}

func (s *state) readFrame(dst []byte, p span) {
	if p.size > 2*int64(len(dst)) {
		mapped.Fail(mapped.Inconsistent("a frame is too long"))
	}
	s.scratch.bytes = sized(s.scratch.bytes, int(p.size))
	s.readValue(s.scratch.bytes, p)
	if err := framecodec.Decode(dst, s.scratch.bytes); err != nil {
		mapped.Fail(mapped.Inconsistent("a frame cannot be decoded: " + err.Error()))
	}
}

// checkFrames decodes the frames of a row. It reads the file.
func (s *state) checkFrames(position int64) {
	for _, f := range s.images {
		frame := make([]byte, f.size/f.frames)
		for k := range f.frames {
			s.readFrame(frame, spanAt(s.row(position)[f.offset+k*spanBytes:]))
		}
	}
}
