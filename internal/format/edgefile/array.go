package edgefile

import (
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
)

// unbounded is the size of a matrix that declares none.
var unbounded = [2]int64{-1, -1}

// readNPY reads a file that is one edge index, or one array of times or weights.
func (j *job) readNPY(in *infile.File) error {
	h, err := npy.ReadHeader(in)
	switch {
	case err != nil:
		return err
	case j.content != EdgeList:
		return j.readValues(npy.Array{Header: h, Reader: in}, j.sideMeasure())
	case j.timed() || j.weighted():
		return errors.New("a .npy edge index holds no times or weights; give them with ‹time_file› or ‹weight_file›")
	}
	edges, split, err := j.edgeIndexShape(h)
	if err != nil {
		return err
	}
	half := h.DataBytes() / 2
	var first, second io.Reader = in, nil
	switch {
	case in.Whole != nil:
		stream := io.NewSectionReader(in.Whole, 0, in.Whole.Size())
		if _, err := npy.ReadHeader(stream); err != nil {
			return err
		}
		start, _ := stream.Seek(0, io.SeekCurrent)
		have := in.Whole.Size() - start
		if have < h.DataBytes() {
			return fmt.Errorf("%w: %d edges take %d bytes, and it has %d", npy.ErrTruncated, edges, h.DataBytes(), have)
		}
		first = stream
		if split {
			second = io.NewSectionReader(in.Whole, start+half, have-half)
		}
	case split:
		sources, err := in.Spool(io.LimitReader(in, half))
		if err != nil {
			return err
		}
		if size := sources.Size(); size < half {
			return fmt.Errorf("edge %d: %w", size/int64(h.DType.Size), npy.ErrTruncated)
		}
		first, second = sources, in
	}
	return j.readEdgeIndex(h.DType, edges, unbounded, first, second)
}

// edgeIndexShape returns the number of edges, and whether all the sources are stored before all the destinations.
func (j *job) edgeIndexShape(h npy.Header) (edges int64, split bool, err error) {
	if len(h.Shape) != 2 || h.Shape[0] != 2 && h.Shape[1] != 2 {
		return 0, false, fmt.Errorf("the array has the shape %v, and an edge index has [2 E] or [E 2]", h.Shape)
	}
	if _, err := npy.NewIntReader(nil, h.DType); err != nil {
		return 0, false, err
	}
	if h.Shape[0] != 2 {
		return h.Shape[0], h.Fortran, nil
	}
	if h.Shape[1] == 2 {
		j.notef("read the 2 by 2 array as [2, E]: a row of sources, then a row of destinations")
	}
	return h.Shape[1], !h.Fortran, nil
}

// readEdgeIndex reads sources from first and destinations from second or, if second is nil, pairs from first.
func (j *job) readEdgeIndex(d npy.DType, edges int64, size [2]int64, first, second io.Reader) error {
	a, err := npy.NewIntReader(first, d)
	if err != nil {
		return err
	}
	if second != nil {
		b, err := npy.NewIntReader(second, d)
		if err != nil {
			return err
		}
		if err := j.readBatches(edges, size, separately(a, b)); err != nil {
			return err
		}
		return npy.ExpectEnd(second)
	}
	pairs := make([]int64, 2*batchLen)
	err = j.readBatches(edges, size, func(src, dst []int64) error {
		err := a.Read(pairs[:2*len(src)])
		if bad := (*npy.ValueError)(nil); errors.As(err, &bad) {
			bad.Index /= 2
		}
		for i := range src {
			src[i], dst[i] = pairs[2*i], pairs[2*i+1]
		}
		return err
	})
	if err != nil {
		return err
	}
	return npy.ExpectEnd(first)
}

// ints fills a slice with the next integers of a sequence.
type ints interface{ Read([]int64) error }

func separately(sources, destinations ints) func(src, dst []int64) error {
	return func(src, dst []int64) error {
		if err := sources.Read(src); err != nil {
			return err
		}
		return destinations.Read(dst)
	}
}

// readBatches checks and sends the edges that fill provides. Messages number edges from 0, as NumPy does.
func (j *job) readBatches(edges int64, size [2]int64, fill func(src, dst []int64) error) error {
	for j.sent < edges {
		n := int(min(batchLen, edges-j.sent))
		batch := [2][]int64{j.ids[0][:n], j.ids[1][:n]}
		if err := fill(batch[0], batch[1]); err != nil {
			if bad := (*npy.ValueError)(nil); errors.As(err, &bad) {
				return fmt.Errorf("edge %d: the id %s %s", bad.Index, bad.Value, bad.Reason)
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
