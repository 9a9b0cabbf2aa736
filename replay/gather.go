package replay

import (
	"encoding/binary"
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
)

// gatherStep is how many rows are prefetched at a time.
const gatherStep = 32

// gather fills the batch's fields. It reads the file.
func (s *state) gather(out *Batch, positions []int64, o SampleOptions) {
	all, last := positions, []int64(nil)
	switch {
	case o.Length > 0:
		all = s.sequences(out, positions, o)
	case o.Steps > 0:
		last = sized(s.scratch.slots, len(positions))
		s.scratch.slots = last
	}
	if mapped.Faulting() {
		s.fetch(all, o.Steps)
	}
	s.copyFields(out.arrays, all, func(f *placedField) bool { return last == nil || !f.fromLastRow })
	if last != nil {
		s.sumRewards(out, positions, last, o)
		s.copyFields(out.arrays, last, func(f *placedField) bool { return f.fromLastRow })
	}
}

// sequences returns the positions of every step of each item, and gives the batch their ids and their number.
func (s *state) sequences(out *Batch, starts []int64, o SampleOptions) []int64 {
	all := sized(s.scratch.slots, len(starts)*o.Length)[:0]
	for i, position := range starts {
		steps, more := int64(0), true
		for range o.Length {
			if more {
				steps++
			}
			out.StepIDs[len(all)] = s.idOf(position)
			all = append(all, position)
			position, more = s.next(position)
		}
		if o.Partial {
			out.Steps[i] = steps
		}
	}
	s.scratch.slots = all
	return all
}

// copyFields fills the arrays of the wanted fields with the rows at some positions.
func (s *state) copyFields(arrays []tensor.Array, positions []int64, wanted func(*placedField) bool) {
	rows := sized(s.scratch.rows, len(positions))
	for i, position := range positions {
		rows[i] = s.row(position)
	}
	mapped.PrefetchRows(rows[:min(gatherStep, len(rows))])
	for first := 0; first < len(rows); first += gatherStep {
		end := min(first+gatherStep, len(rows))
		mapped.PrefetchRows(rows[end:min(end+gatherStep, len(rows))])
		for k := range s.fields {
			f := &s.fields[k]
			if !wanted(f) || f.frames > 0 {
				continue
			}
			dst := arrays[k].Data[int64(first)*f.size:]
			if f.window == nil {
				copyValues(dst, rows[first:end], int(f.offset), int(f.size))
				continue
			}
			for i, position := range positions[first:end] {
				s.readFrames(dst[int64(i)*f.size:][:f.size], f, position)
			}
		}
	}
	if len(s.images) > 0 {
		s.copyImages(arrays, rows, wanted)
	}
	clear(rows) // otherwise they would keep old segments in memory
	s.scratch.rows = rows
}

func copyValues(dst []byte, rows [][]byte, offset, size int) {
	if size == 4 {
		for i, row := range rows {
			*(*[4]byte)(dst[4*i:]) = [4]byte(row[offset:])
		}
		return
	}
	for i, row := range rows {
		copy(dst[i*size:][:size], row[offset:])
	}
}

// sumRewards computes each item's n-step reward, step count and discount. It stores the position of the item's last
// step in last.
func (s *state) sumRewards(out *Batch, positions, last []int64, o SampleOptions) {
	f, le := s.reward, binary.LittleEndian
	width := f.DType.Size()
	sums := sized(s.scratch.numbers, int(f.size)/width)
	s.scratch.numbers = sums
	for i, position := range positions {
		clear(sums)
		discount, steps := 1.0, 0
		for more := true; more && steps < o.Steps; steps++ {
			value := s.row(position)[f.offset:]
			if o.StepRewards {
				copy(out.StepRewards.Data[int64(i*o.Steps+steps)*f.size:], value[:f.size])
			}
			for k := range sums {
				if width == 4 {
					sums[k] += float64(discount * float64(math.Float32frombits(le.Uint32(value[4*k:]))))
				} else {
					sums[k] += float64(discount * math.Float64frombits(le.Uint64(value[8*k:])))
				}
			}
			last[i], discount = position, discount*o.Gamma
			position, more = s.next(position)
		}
		if t := s.terminated; t != nil && t.isSet(s.row(last[i])[t.offset:][:t.size]) {
			discount = 0
		}
		out.Steps[i], out.Discount[i] = int64(steps), discount
		dst := out.arrays[f.index].Data[int64(i)*f.size:]
		for k, sum := range sums {
			if width == 4 {
				le.PutUint32(dst[4*k:], math.Float32bits(float32(sum)))
			} else {
				le.PutUint64(dst[8*k:], math.Float64bits(sum))
			}
		}
	}
}
