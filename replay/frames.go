package replay

import (
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/framecodec"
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

	preparedBytes = 8 << 20 // of the rows whose frames are prepared together
	partFrames    = 4       // that one goroutine compresses at a time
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
	prepared    preparedFrames
}

type generation struct {
	spans       map[xxh3.Uint128]span
	floor, rows int64
}

// preparedFrames has the frames of the next rows of an add. They are compressed ahead, so that idle cores can help.
type preparedFrames struct {
	sums    []xxh3.Uint128       // of every frame, in order
	used    int                  // how many of those have been stored
	fresh   map[xxh3.Uint128]int // the places in encoded of those that no recent row has
	encoded [][]byte
	memory  []byte // of encoded
}

// storeFrames stores the images of row i of the n that in has. That is the newest, and gets their spans.
func (s *state) storeFrames(row []byte, in columns, i, n int64) {
	current, previous := &s.generations[0], &s.generations[1]
	if current.spans == nil {
		s.seed = rand.Uint64()
		*current = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
		*previous = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
		s.prepared.fresh = map[xxh3.Uint128]int{}
	}
	if current.rows >= min(max(s.Capacity/32, 16), 16<<10) {
		clear(previous.spans)
		*current, *previous = generation{spans: previous.spans, floor: s.values.count}, *current
	}
	current.rows++

	prepared := &s.prepared
	if prepared.used == len(prepared.sums) {
		s.prepareFrames(in, i, min(n, i+max(preparedBytes/s.valueBytes, 1)))
	}
	for _, f := range s.images {
		for k := range f.frames {
			sum := prepared.sums[prepared.used]
			prepared.used++
			p, found := s.findFrame(sum)
			if !found {
				p = s.pushFrame(sum, in.frame(f, i, k))
			}
			p.put(row[f.offset+k*spanBytes:])
		}
	}
	s.floors[s.slot(s.rows.count-1)] = previous.floor
	s.values.dropBefore(min(max(s.floors[s.slot(s.rows.first)], s.values.first), previous.floor))
}

// frame returns frame k of an image of row i.
func (c columns) frame(f *placedField, i, k int64) []byte {
	size := f.size / f.frames
	return c.value(f, i)[k*size:][:size]
}

// findFrame returns the span of the frame with some hash, if a recent row has it.
func (s *state) findFrame(sum xxh3.Uint128) (p span, found bool) {
	if p, found = s.generations[0].spans[sum]; !found {
		p, found = s.generations[1].spans[sum]
	}
	return p, found
}

// pushFrame adds a frame to the queue of values, and to the current generation.
func (s *state) pushFrame(sum xxh3.Uint128, frame []byte) (p span) {
	if place, ok := s.prepared.fresh[sum]; ok {
		p = s.pushValue(s.prepared.encoded[place])
	} else { // its generation has ended since it was prepared
		s.scratch.bytes = framecodec.Append(s.scratch.bytes[:0], frame)
		p = s.pushValue(s.scratch.bytes)
	}
	s.generations[0].spans[sum] = p
	return p
}

// prepareFrames hashes the frames of the rows of in from first up to end, and compresses those that are new.
func (s *state) prepareFrames(in columns, first, end int64) {
	prepared := &s.prepared
	prepared.sums, prepared.used = prepared.sums[:0], 0
	clear(prepared.fresh)
	var frames [][]byte
	var bytes int // the most that they take when encoded
	for i := first; i < end; i++ {
		for _, f := range s.images {
			for k := range f.frames {
				frame := in.frame(f, i, k)
				sum := xxh3.Hash128Seed(frame, s.seed)
				prepared.sums = append(prepared.sums, sum)
				_, listed := prepared.fresh[sum]
				if _, stored := s.findFrame(sum); !stored && !listed {
					prepared.fresh[sum] = len(frames)
					frames = append(frames, frame)
					bytes += 1 + len(frame)
				}
			}
		}
	}

	prepared.memory = sized(prepared.memory, bytes)
	prepared.encoded = prepared.encoded[:0]
	memory := prepared.memory
	for _, frame := range frames {
		prepared.encoded = append(prepared.encoded, memory[:0:1+len(frame)])
		memory = memory[1+len(frame):]
	}
	inParts(len(frames), partFrames, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			prepared.encoded[i] = framecodec.Append(prepared.encoded[i], frames[i])
		}
	})
}
