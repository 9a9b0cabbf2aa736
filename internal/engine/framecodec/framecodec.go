// Package framecodec compresses the frames of images without loss.
//
// An encoded frame is a byte that names its encoding, and then the encoded bytes. It does not hold
// the frame's length, which the caller knows.
//
// A frame by itself is compressed with LZ4, because it is encoded once and decoded for many batches.
// On Atari frames that gives the size of S2, and decodes two to four times as fast. Zstandard saves
// another quarter, and decodes six to thirty times as slowly.
//
// A Sequence stores most frames as deltas instead. Where the background is busy and still, as in
// Ms. Pac-Man, they are a third of LZ4's size, and several times as quick to write and to read.
package framecodec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The encodings.
const (
	raw      = 0 // the frame's own bytes
	lz4Block = 1
	delta    = 2
)

// Append appends the frame to dst, encoded by itself. That takes at most one byte more than the frame.
func Append(dst, frame []byte) []byte {
	dst = slices.Grow(dst, 1+len(frame))
	// A frame that shrinks by less than an eighth is not worth the time to decode it.
	start := len(dst) + 1
	room := dst[start : start+len(frame)-len(frame)/8]
	size, err := lz4.CompressBlock(frame, room, nil)
	if size == 0 || err != nil { // either means that the block does not fit
		return append(append(dst, raw), frame...)
	}
	return append(dst, lz4Block)[:start+size]
}

// Decode fills dst, which has the frame's length, from src, which is exactly what Append appended.
// After an error, dst holds anything.
func Decode(dst, src []byte) (err error) {
	if len(src) == 0 {
		return errors.New("the encoded frame is empty")
	}
	encoding, body := src[0], src[1:]
	size := len(body)
	switch encoding {
	case raw:
		copy(dst, body)
	case lz4Block:
		if size, err = lz4.UncompressBlock(body, dst[:len(dst):len(dst)]); err != nil {
			return fmt.Errorf("the frame is not an LZ4 block of %d bytes", len(dst))
		}
	case delta:
		return errors.New("the frame is a delta")
	default:
		return fmt.Errorf("the frame has the unknown encoding %d", encoding)
	}
	if size != len(dst) {
		return fmt.Errorf("the frame has %d bytes, not %d", size, len(dst))
	}
	return nil
}
