package graph

import (
	"context"
	"math"

	"github.com/ladle/ladle/internal/engine/spill"
)

// An edgeSorter puts edges in column order. It also tracks the largest values, which decide the widths of the
// arrays.
//
// A record is destination<<32|source, the time if there is one, the stored id, and then the own time and the weight
// if the shape has them.
type edgeSorter struct {
	shape
	sorter  *spill.Sorter
	records []uint64

	count                 int64
	largestSrc, largestID int64
	times, ownTimes       timeRange
}

// signBit makes signed times sort as unsigned words.
const signBit = 1 << 63

// newEdgeSorter saves work if told that edges of one column and time will come in
// order of id.
func newEdgeSorter(s shape, idsAscend bool, dir string, runWords int) *edgeSorter {
	opts := spill.SortOptions{Dir: dir, Width: s.recordWidth(), Shift: 32, RunWords: runWords}
	if s.timed() {
		opts.Ties++
	}
	if !idsAscend {
		opts.Ties++
	}
	return &edgeSorter{shape: s, sorter: spill.NewSorter(opts)}
}

// newMemorySorter sorts n edges without a temporary file.
func newMemorySorter(s shape, n int64) *edgeSorter {
	sorter := newEdgeSorter(s, false, "", int(n+1)*s.recordWidth())
	sorter.sorter.Reserve(n)
	return sorter
}

func (s shape) recordWidth() int {
	width := 2
	for _, has := range [...]bool{s.timed(), s.twoTimes(), s.weighted} {
		if has {
			width++
		}
	}
	return width
}

// recordFields lists the fields of b that follow a record's first word.
func (s shape) recordFields(b *block) (fields []*[]int64, flips []uint64) {
	if s.timed() {
		fields = append(fields, &b.time)
		flips = append(flips, signBit)
	}
	fields, flips = append(fields, &b.id), append(flips, 0)
	if s.twoTimes() {
		fields, flips = append(fields, &b.own), append(flips, 0)
	}
	if s.weighted {
		fields = append(fields, &b.weight)
		flips = append(flips, 0)
	}
	return fields, flips
}

func (s *edgeSorter) add(b *block) error {
	width := s.sorter.Width
	s.records = resize(s.records[:0], b.len()*width)
	records, dst, ids := s.records, b.dst[:b.len()], b.id[:b.len()]
	largestSrc, largestID := s.largestSrc, s.largestID
	for i, src := range b.src {
		records[i*width] = uint64(dst[i])<<32 | uint64(src)
		largestSrc = max(largestSrc, src)
		largestID = max(largestID, ids[i])
	}
	s.count += int64(b.len())
	s.largestSrc = largestSrc
	s.largestID = largestID
	fields, flips := s.recordFields(b)
	for word, f := range fields {
		flip := flips[word]
		for i, v := range *f {
			records[i*width+word+1] = uint64(v) ^ flip
		}
	}
	s.times.add(b.time)
	if s.twoTimes() {
		s.ownTimes.add(b.own)
	}
	return s.sorter.Add(records)
}

// drain passes the edges to fn, once.
func (s *edgeSorter) drain(ctx context.Context, fn func(*block) error) error {
	defer s.close()
	var b block
	width := s.sorter.Width
	fields, flips := s.recordFields(&b)
	return s.sorter.Drain(ctx, func(all []uint64) error {
		for len(all) > 0 {
			n := min(len(all)/width, scanBlock)
			records := all[:n*width]
			b.src, b.dst, all = resize(b.src[:0], n), resize(b.dst[:0], n), all[n*width:]
			for i, dst := 0, b.dst; i < n; i++ {
				ends := records[i*width]
				b.src[i] = int64(ends & math.MaxUint32)
				dst[i] = int64(ends >> 32)
			}
			for word, f := range fields {
				*f = resize((*f)[:0], n)
				for i, values, flip := 0, *f, flips[word]; i < n; i++ {
					values[i] = int64(records[i*width+word+1] ^ flip)
				}
			}
			if s.edgeTimed && !s.twoTimes() {
				b.own = append(b.own[:0], b.time...)
			}
			if err := fn(&b); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *edgeSorter) close() { s.sorter.Close() }
