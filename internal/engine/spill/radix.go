package spill

import (
	"math"
	"math/bits"

	"github.com/ladle/ladle/internal/engine/mapped"
)

const maxDigitBits = 12

// sort is a least-significant-digit radix sort of each key's distance from the
// smallest. The result is in records or in the scratch buffer.
func (s *Sorter) sort(records []uint64) []uint64 {
	if len(records) == 0 {
		return records
	}
	low, high := uint64(math.MaxUint64), uint64(0)
	for i := 0; i < len(records); i += s.Width {
		low, high = min(low, records[i]), max(high, records[i])
	}
	low = low >> s.Shift << s.Shift
	if len(s.scratch) < len(records) {
		s.scratch = mapped.Large(len(records))
	}
	from, to := records, s.scratch[:len(records)]
	keyBits := uint(bits.Len64((high - low) >> s.Shift))
	widest := uint(maxDigitBits)
	if s.Width == 1 {
		widest = 8 // passes are cheap, so use more of them and keep their targets in the first-level cache
	}
	passes := (keyBits + widest - 1) / widest
	for pass := range passes {
		digitBits := (keyBits + passes - 1) / passes
		distribute(from, to, s.Width, low, s.Shift+pass*digitBits, 1<<digitBits-1)
		from, to = to, from
	}
	if s.Ties > 0 {
		s.breakTies(from, to)
	}
	return from
}

// distribute is a stable counting sort by one digit of the first word less low.
func distribute(from, to []uint64, width int, low uint64, shift uint, mask uint64) {
	var next [1 << maxDigitBits]uint32
	shift, mask = shift&63, mask%(1<<maxDigitBits)
	for i := 0; i < len(from); i += width {
		next[(from[i]-low)>>shift&mask] += uint32(width)
	}
	var at uint32
	for digit, words := range next[:mask+1] {
		next[digit], at = at, at+words
	}
	if width == 1 {
		for _, word := range from {
			p := &next[(word-low)>>shift&mask]
			to[*p] = word
			*p++
		}
		return
	}
	if width == 2 {
		for ; len(from) >= 2; from = from[2:] {
			p := &next[(from[0]-low)>>shift&mask]
			*(*[2]uint64)(to[*p:]) = [2]uint64(from)
			*p += 2
		}
		return
	}
	for ; len(from) >= width; from = from[width:] {
		p := &next[(from[0]-low)>>shift&mask]
		for j, word := range from[:width] {
			to[int(*p)+j] = word
		}
		*p += uint32(width)
	}
}
