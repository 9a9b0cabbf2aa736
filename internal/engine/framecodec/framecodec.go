// Package framecodec compresses the frames of images, each by itself and without loss.
//
// An encoded frame is a byte that names its encoding, and then the encoded bytes. It does not hold
// the frame's length, which the caller knows. The functions are safe for concurrent use.
package framecodec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
)

// The encodings.
const (
	raw     = 0 // the frame's own bytes
	s2Block = 1
)

// Append appends the encoded frame to dst. That takes at most one byte more than the frame.
func Append(dst, frame []byte) []byte {
	dst = slices.Grow(dst, 1+max(s2.MaxEncodedLen(len(frame)), len(frame)))
	block := s2.Encode(dst[len(dst)+1:cap(dst)], frame)
	// A frame that shrinks by less than an eighth is not worth the time to decode it.
	if len(block) >= len(frame)-len(frame)/8 {
		return append(append(dst, raw), frame...)
	}
	return append(dst, s2Block)[:len(dst)+1+len(block)]
}

// Decode fills dst, which has the frame's length, from src, which is exactly what Append appended.
// After an error, dst holds anything.
func Decode(dst, src []byte) error {
	if len(src) == 0 {
		return errors.New("the encoded frame is empty")
	}
	encoding, body := src[0], src[1:]
	switch encoding {
	case raw:
		if len(body) != len(dst) {
			return wrongLength(len(body), len(dst))
		}
		copy(dst, body)
		return nil
	case s2Block:
		length, err := s2.DecodedLen(body)
		if err != nil {
			return err
		}
		if length != len(dst) {
			return wrongLength(length, len(dst))
		}
		_, err = s2.Decode(dst, body)
		return err
	}
	return fmt.Errorf("the frame has the unknown encoding %d", encoding)
}

func wrongLength(got, want int) error {
	return fmt.Errorf("the frame has %d bytes, not %d", got, want)
}
