package replay

import (
	"math/rand/v2"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/framecodec"
	"github.com/ladle/ladle/tensor"
)

// An image is stored as frames. Each is compressed into the queue of values, and the row has its span. A frame that
// a recent row had is not stored again, so the stacks of consecutive steps, and an observation and the next, share
// their frames whatever the order of the streams.
//
// A field has one frame for each index of its first dimension, if those are few and large enough, and otherwise one in
// all. So a channel-last stack is one frame, which is shared only with the next row.
//
// The recent rows are those of the current generation and of the one before. A row's floor is where the older of
// those began in the queue. Neither that row nor a later one refers to anything below it.

const (
	minFrameBytes = 1 << 10
	maxFrames     = 32
	maxKeyBytes   = 32 << 20 // of the decoded frames that are kept to make deltas from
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
	floors  []int64    // by slot
	mapping sync.Mutex // held to map a segment of the values while a batch is decoded

	generations [2]generation // the current one comes first
	seed        uint64        // of the hashes; it is random, so that no input can be made to collide

	// The sequences end with each generation, so a delta's key is above the floor of every row that has the delta.
	frameSequences map[sequenceID]*framecodec.Sequence
	keyBytes       int // that the sequences hold
}

type generation struct {
	spans       map[xxh3.Uint128]span
	floor, rows int64
}

// A sequenceID names the frames that one stream has at one place of its rows.
type sequenceID struct {
	stream uint64
	offset int64
}

// storeFrames stores the images of row i of in, which is the newest, and puts their spans into its stored row.
func (s *state) storeFrames(row []byte, in columns, i int64) {
	current, previous := &s.generations[0], &s.generations[1]
	if current.spans == nil {
		s.seed = rand.Uint64()
		*current = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
		*previous = generation{spans: map[xxh3.Uint128]span{}, floor: s.values.count}
		s.frameSequences = map[sequenceID]*framecodec.Sequence{}
	}
	if current.rows >= min(max(s.Capacity/32, 16), 16<<10) {
		clear(previous.spans)
		*current, *previous = generation{spans: previous.spans, floor: s.values.count}, *current
		clear(s.frameSequences)
		s.keyBytes = 0
	}
	current.rows++

	for _, f := range s.images {
		value, size := in.value(f, i), f.size/f.frames
		for k := range f.frames {
			frame, offset := value[k*size:][:size], f.offset+k*spanBytes
			sum := xxh3.Hash128Seed(frame, s.seed)
			p, found := current.spans[sum]
			if !found {
				p, found = previous.spans[sum]
			}
			if !found {
				p = s.pushFrame(frame, sequenceID{in.integer(s.stream, i), offset})
				current.spans[sum] = p
			}
			p.put(row[offset:])
		}
	}
	s.floors[s.slot(s.rows.count-1)] = previous.floor
	s.values.dropBefore(min(max(s.floors[s.slot(s.rows.first)], s.values.first), previous.floor))
}

// pushFrame compresses a frame into the queue of values.
func (s *state) pushFrame(frame []byte, id sequenceID) span {
	sequence := s.frameSequences[id]
	if sequence == nil && s.keyBytes+len(frame) <= maxKeyBytes {
		sequence = new(framecodec.Sequence)
		s.frameSequences[id] = sequence
		s.keyBytes += len(frame)
	}
	if sequence == nil {
		s.scratch.bytes = framecodec.Append(s.scratch.bytes[:0], frame)
	} else {
		s.scratch.bytes = sequence.Append(s.scratch.bytes[:0], frame, s.values.count)
	}
	return s.pushValue(s.scratch.bytes)
}
