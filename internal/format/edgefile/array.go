package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
)

// unbounded is the size of a matrix that declares none.
var unbounded = [2]int64{-1, -1}

// A halver returns a reader for each half of an array's elements, of which none has been read.
type halver func(a *npy.Array) (first, second io.Reader, err error)

// readNPY reads a file that is one edge index, or one array of times or weights.
func (j *job) readNPY(in *infile.File) error {
	var r io.Reader = in
	halve := func(a *npy.Array) (io.Reader, io.Reader, error) {
		first, err := in.Spool(io.LimitReader(a, a.DataBytes()/2))
		return first, a, err
	}
	if in.Whole != nil {
		whole := io.NewSectionReader(in.Whole, 0, in.Whole.Size())
		r = whole
		halve = func(a *npy.Array) (io.Reader, io.Reader, error) {
			start, err := whole.Seek(0, io.SeekCurrent)
			half := a.DataBytes() / 2
			return a, npy.Exactly(io.NewSectionReader(whole, start+half, whole.Size()), half), err
		}
	}
	switch a, err := npy.Open(r); {
	case err != nil:
		return err
	case j.content != EdgeList:
		return j.readValues(a, j.sideMeasure())
	case j.timed() || j.weighted():
		return errors.New("a .npy edge index holds no times or weights; give them with ‹time_file› or ‹weight_file›")
	default:
		return j.readEdgeIndex(a, unbounded, halve)
	}
}

// readEdgeIndex reads an array of the shape [2, E] or [E, 2]. Its elements are integers, or floats that hold exact
// integers, in either byte order and in C or Fortran order.
func (j *job) readEdgeIndex(a *npy.Array, size [2]int64, halve halver) error {
	if len(a.Shape) != 2 || !slices.Contains(a.Shape, 2) {
		return fmt.Errorf("the array has the shape %v, and an edge index has [2 E] or [E 2]", a.Shape)
	}
	if a.Len() == 4 {
		j.notef("read the 2 by 2 array as [2, E]: a row of sources, then a row of destinations")
	}
	edges := a.Len() / 2
	if sourcesFirst := (a.Shape[0] == 2) != a.Fortran; sourcesFirst {
		first, second, err := halve(a)
		if err != nil {
			return err
		}
		sources, destinations := npy.Array{Header: a.Header, Reader: first}, npy.Array{Header: a.Header, Reader: second}
		return j.readBatches(edges, size, separately(sources.Ints, destinations.Ints))
	}
	pairs := make([]int64, 2*batchLen)
	return j.readBatches(edges, size, func(src, dst []int64) error {
		err := a.Ints(pairs[:2*len(src)])
		if bad, ok := errors.AsType[*npy.ValueError](err); ok {
			bad.Index /= 2
		}
		for i := range src {
			src[i], dst[i] = pairs[2*i], pairs[2*i+1]
		}
		return err
	})
}

// separately fills the two ends of some edges from a sequence each.
func separately(sources, destinations func([]int64) error) func(src, dst []int64) error {
	return func(src, dst []int64) error { return cmp.Or(sources(src), destinations(dst)) }
}

// readBatches checks and sends the edges that fill provides. Messages number edges from 0, as NumPy does.
func (j *job) readBatches(edges int64, size [2]int64, fill func(src, dst []int64) error) error {
	for j.sent < edges {
		n := int(min(batchLen, edges-j.sent))
		batch := [2][]int64{j.ids[0][:n], j.ids[1][:n]}
		if err := fill(batch[0], batch[1]); err != nil {
			if bad, ok := errors.AsType[*npy.ValueError](err); ok {
				return fmt.Errorf("edge %d: the id %v %s", bad.Index, bad.Value, bad.Reason)
			}
			return fmt.Errorf("at or after edge %d: %w", j.sent, err)
		}
		for axis, ids := range batch {
			if err := j.checkRange(ids, axis, size[axis]); err != nil {
				return err
			}
		}
		j.sent += int64(n)
		if err := j.deliver(j.sink.Edges(batch[0], batch[1])); err != nil {
			return err
		}
	}
	return nil
}

// checkRange refuses ids that are negative, beyond the limit, or outside an axis whose size is not -1.
func (j *job) checkRange(ids []int64, axis int, size int64) error {
	highest := j.maxID[axis]
	if size >= 0 {
		highest = min(highest, size-1)
	}
	if allWithin(ids, highest) {
		return nil
	}
	for i, id := range ids {
		edge := j.sent + int64(i)
		switch {
		case id < 0:
			return fmt.Errorf("edge %d: the id %d is negative", edge, id)
		case size >= 0 && id >= size:
			return fmt.Errorf("edge %d: the %s index %d is not below the matrix's size, %d", edge, axisNames[axis], id, size)
		case id > j.maxID[axis]:
			return fmt.Errorf("edge %d: %w", edge, j.beyondLimit(axis, id))
		}
	}
	return nil
}

// allWithin reports whether every id is from 0 to highest, by gathering sign bits instead of branching.
func allWithin(ids []int64, highest int64) bool {
	var signs int64
	for ; len(ids) >= 4; ids = ids[4:] {
		a, b, c, d := ids[0], ids[1], ids[2], ids[3]
		signs |= a | b | c | d | (highest - a) | (highest - b) | (highest - c) | (highest - d)
	}
	for _, id := range ids {
		signs |= id | (highest - id)
	}
	return signs >= 0
}
