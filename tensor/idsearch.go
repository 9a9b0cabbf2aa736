package tensor

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// An idSearch makes many searches of the index of IDs in step. A step of one search reads an entry and then its row,
// and so would wait twice for memory or the disk. Here each step of all of them is two gathers, whose waits overlap.
// Its methods must run within a read.
type idSearch struct {
	ctx    context.Context
	reader *codeReader
	flip   uint64

	places  []int64 // the entries that the next probe reads
	entries []uint32
	rows    []int64
}

func (t *Tensor) idSearch(ctx context.Context) *idSearch {
	return &idSearch{ctx: ctx, reader: t.codeReader(), flip: t.dtype.signFlip()}
}

// block is how many searches are made together.
func (s *idSearch) block() int { return int(s.reader.blockRows()) }

// probe returns the IDs at s.places of a run, end to end. They are valid until the next call.
func (s *idSearch) probe(index *mapped.Rows) []uint64 {
	mapped.FailIfDone(s.ctx)
	s.entries = slices.Grow(s.entries[:0], len(s.places))[:len(s.places)]
	index.Gather(mapped.Bytes(s.entries), s.places)
	s.rows = s.rows[:0]
	for _, row := range s.entries {
		s.rows = append(s.rows, int64(row))
	}
	return s.reader.gather(s.rows)
}

// A bracket holds a place in a run that is being searched for. The place is from low to high, both included.
type bracket struct{ low, high int64 }

func (b bracket) open() bool { return b.low < b.high }

// A match is the search for the entries that start with a prefix. Once it is done they are those from start.low up to
// end.low.
type match struct{ start, end bracket }

func (m match) empty() bool { return m.start.low >= m.end.low }

// narrow takes in how the entry at a place compares with the prefix. Each such fact serves both brackets.
func (m *match) narrow(place int64, order int) {
	if order < 0 {
		m.start.low = max(m.start.low, place+1)
	} else {
		m.start.high = min(m.start.high, place)
	}
	if order <= 0 {
		m.end.low = max(m.end.low, place+1)
	} else {
		m.end.high = min(m.end.high, place)
	}
}

// matchAll finds the entries of a run that start with each prefix.
func (s *idSearch) matchAll(index *mapped.Rows, prefixes [][]uint64) []match {
	matches := make([]match, len(prefixes))
	open := make([]int, 0, len(prefixes))
	for i, prefix := range prefixes {
		// An unsigned tensor has no negative code, whatever its bits.
		if s.flip != 0 || !slices.ContainsFunc(prefix, func(code uint64) bool { return int64(code) < 0 }) {
			matches[i] = match{bracket{0, index.Len()}, bracket{0, index.Len()}}
			open = append(open, i)
		}
	}
	for {
		open = slices.DeleteFunc(open, func(i int) bool { return !matches[i].start.open() && !matches[i].end.open() })
		if len(open) == 0 {
			return matches
		}
		s.places = s.places[:0]
		for _, i := range open {
			b := matches[i].start
			if !b.open() {
				b = matches[i].end
			}
			s.places = append(s.places, (b.low+b.high)/2)
		}
		ids, width := s.probe(index), s.reader.width
		for j, i := range open {
			matches[i].narrow(s.places[j], compareCodes(ids[j*width:][:width], prefixes[i], s.flip))
		}
	}
}

// A gap is the entries between two that start with the same prefix. Their next codes are known, with the sign flipped.
type gap struct {
	prefix              int
	first, last         int64
	firstCode, lastCode uint64
}

// mayHideCode reports whether an entry within the gap could have a third code.
func (g gap) mayHideCode() bool { return g.last-g.first > 1 && g.lastCode-g.firstCode > 1 }

// collectNext appends to found[i] the distinct codes that follow prefix i in a run, unordered and with the sign
// flipped. It halves each gap that may hide a code, so k codes among n entries cost about k log(n/k) reads, and about
// 2k if the codes are consecutive.
func (s *idSearch) collectNext(index *mapped.Rows, prefixes, found [][]uint64) error {
	width := s.reader.width
	var gaps, step []gap
	matches := s.matchAll(index, prefixes)

	// Read the first and the last entry of each prefix.
	s.places = s.places[:0]
	for i, m := range matches {
		if !m.empty() && len(prefixes[i]) < width {
			step = append(step, gap{prefix: i, first: m.start.low, last: m.end.low - 1})
			s.places = append(s.places, m.start.low, m.end.low-1)
		}
	}
	ids := s.probe(index)
	for j, g := range step {
		level := len(prefixes[g.prefix])
		g.firstCode = ids[2*j*width+level] ^ s.flip
		g.lastCode = ids[(2*j+1)*width+level] ^ s.flip
		found[g.prefix] = append(found[g.prefix], g.firstCode)
		if g.lastCode != g.firstCode {
			found[g.prefix] = append(found[g.prefix], g.lastCode)
		}
		if g.mayHideCode() {
			gaps = append(gaps, g)
		}
	}

	// Split the newest gaps first, which keeps their number small.
	for count := 0; len(gaps) > 0; {
		rest := max(0, len(gaps)-s.block())
		step, gaps = append(step[:0], gaps[rest:]...), gaps[:rest]
		s.places = s.places[:0]
		for _, g := range step {
			s.places = append(s.places, (g.first+g.last)/2)
		}
		ids := s.probe(index)
		for j, g := range step {
			code := ids[j*width+len(prefixes[g.prefix])] ^ s.flip
			if code != g.firstCode && code != g.lastCode {
				found[g.prefix] = append(found[g.prefix], code)
				count++
			}
			left, right := g, g
			left.last, left.lastCode = s.places[j], code
			right.first, right.firstCode = s.places[j], code
			if left.mayHideCode() {
				gaps = append(gaps, left)
			}
			if right.mayHideCode() {
				gaps = append(gaps, right)
			}
		}
		if count > maxNextCodes {
			return errTooManyCodes
		}
	}
	return nil
}
