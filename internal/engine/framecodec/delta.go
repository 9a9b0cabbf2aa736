package framecodec

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// A delta gives a frame by how it differs from an earlier one, its key, which is not a delta itself. It has:
//
//  1. the byte that names the encoding;
//  2. the key's place, as 8 bytes of offset and 4 of size;
//  3. a byte for each whole block of 64 bytes, whose bits say which of its 8 words differ;
//  4. those words;
//  5. the bytes after the last whole block.

const (
	// HeaderBytes is how much of an encoded frame KeyOf reads.
	HeaderBytes = 1 + 8 + 4

	blockBytes = 64
	wordBytes  = 8

	// untriedKeys is how many keys are not even tried with LZ4 after one that did not compress.
	untriedKeys = 15
)

// A Place says where the caller keeps an encoded frame.
type Place struct{ Offset, Size int64 }

// A Sequence encodes frames of one size that are likely to look alike. The zero value is ready for use.
type Sequence struct {
	key   []byte // decoded
	place Place  // of the key
	// These count the key and its deltas.
	frames, bytes int
	untried       int // how many more keys are to be raw without a try
}

// Append appends the encoded frame to dst, for the caller to keep at some offset. It may be a delta, which needs an
// earlier frame of the sequence. It takes at most one byte more than the frame.
func (s *Sequence) Append(dst, frame []byte, offset int64) []byte {
	start := len(dst)
	// Deltas grow as the picture drifts from its key. A new key pays once a delta would raise their mean size.
	if s.frames > 0 && len(frame) == len(s.key) {
		var fits bool
		if dst, fits = s.appendDelta(dst, frame, s.bytes/s.frames); fits {
			s.frames++
			s.bytes += len(dst) - start
			return dst
		}
	}
	if s.untried > 0 {
		s.untried--
		dst = append(append(dst[:start], raw), frame...)
	} else {
		dst = Append(dst[:start], frame)
		if dst[start] == raw {
			s.untried = untriedKeys
		}
	}
	s.key = append(s.key[:0], frame...)
	s.place = Place{offset, int64(len(dst) - start)}
	s.frames, s.bytes = 1, len(dst)-start
	return dst
}

// appendDelta appends a delta, and reports whether it is within a limit. If not, it may be unfinished.
func (s *Sequence) appendDelta(dst, frame []byte, limit int) (_ []byte, fits bool) {
	le := binary.LittleEndian
	blocks := len(frame) / blockBytes
	rest := frame[blocks*blockBytes:]
	room := limit - HeaderBytes - blocks - len(rest) // for the words
	if room < 0 {
		return dst, false
	}
	dst = slices.Grow(dst, limit+blockBytes)
	dst = append(dst, delta)
	dst = le.AppendUint64(dst, uint64(s.place.Offset))
	dst = le.AppendUint32(dst, uint32(s.place.Size))
	masks := dst[len(dst) : len(dst)+blocks]
	words := dst[len(dst)+blocks : cap(dst)]

	used := 0
	for i := range masks {
		block, old := (*[blockBytes]byte)(frame[i*blockBytes:]), (*[blockBytes]byte)(s.key[i*blockBytes:])
		if *block == *old {
			masks[i] = 0
			continue
		}
		// Every word is written, and kept only if it differs. A branch for that would be mispredicted.
		var mask uint64
		for w := range blockBytes / wordBytes {
			word := le.Uint64(block[w*wordBytes:])
			change := word ^ le.Uint64(old[w*wordBytes:])
			differs := (change | -change) >> 63
			le.PutUint64(words[used:], word)
			used += int(differs) * wordBytes
			mask |= differs << w
		}
		masks[i] = byte(mask)
		if used > room {
			return dst, false
		}
	}
	return append(dst[:len(dst)+blocks+used], rest...), true
}

// KeyOf returns the place of an encoded frame's key, if it is a delta.
func KeyOf(src []byte) (key Place, isDelta bool) {
	if len(src) < HeaderBytes || src[0] != delta {
		return Place{}, false
	}
	le := binary.LittleEndian
	return Place{int64(le.Uint64(src[1:])), int64(le.Uint32(src[9:]))}, true
}

var errDelta = errors.New("the delta does not fit its frame")

// Patch turns dst, which has a delta's decoded key, into the delta's frame. After an error, dst holds anything.
func Patch(dst, src []byte) error {
	blocks := len(dst) / blockBytes
	if len(src) < HeaderBytes+blocks {
		return errDelta
	}
	masks, words := src[HeaderBytes:][:blocks], src[HeaderBytes+blocks:]
	for first := 0; first < blocks; first += 8 { // eight masks at a time, since most are zero
		var eight [8]byte
		copy(eight[:], masks[first:])
		mask := binary.LittleEndian.Uint64(eight[:])
		if len(words) < bits.OnesCount64(mask)*wordBytes {
			return errDelta
		}
		part := dst[first*blockBytes:]
		for ; mask != 0; mask &= mask - 1 {
			*(*[wordBytes]byte)(part[bits.TrailingZeros64(mask)*wordBytes:]) = [wordBytes]byte(words)
			words = words[wordBytes:]
		}
	}
	rest := dst[blocks*blockBytes:]
	if len(words) != len(rest) {
		return errDelta
	}
	copy(rest, words)
	return nil
}
