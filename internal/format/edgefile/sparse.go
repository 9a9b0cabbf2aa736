package edgefile

import (
	"fmt"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

// sparse is a matrix as scipy.sparse.save_npz stores it, in arrays whose names share a prefix.
type sparse struct {
	z      *npy.NPZ
	prefix string
}

// vector is a run of integers in an archive. Its errors name the array.
type vector struct {
	name   string
	length int64
	array  npy.Array
	ints   *npy.IntReader
}

func (v *vector) Read(dst []int64) error { return inArray(v.name, v.ints.Read(dst)) }

// finish verifies the checksums of vectors that have been read to their ends.
func finish(vectors ...*vector) error {
	for _, v := range vectors {
		if err := npy.ExpectEnd(v.array); err != nil {
			return inArray(v.name, err)
		}
	}
	return nil
}

func (s sparse) vector(name string) (*vector, error) {
	name = s.prefix + name
	a, err := s.z.Open(name)
	if err != nil {
		return nil, inArray(name, err)
	}
	if len(a.Shape) != 1 {
		return nil, inArray(name, fmt.Errorf("expected one dimension, found the shape %v", a.Shape))
	}
	ints, err := npy.NewIntReader(a, a.DType)
	return &vector{name, a.Len(), a, ints}, inArray(name, err)
}

func (s sparse) size() (size [2]int64, err error) {
	v, err := s.vector("shape")
	if err != nil {
		return size, err
	}
	if v.length != 2 {
		return size, inArray(v.name, fmt.Errorf("a matrix has 2 dimensions, and this has %d", v.length))
	}
	if err := v.Read(size[:]); err != nil {
		return size, err
	}
	if min(size[0], size[1]) < 0 {
		return size, inArray(v.name, fmt.Errorf("the size %v is negative", size))
	}
	return size, finish(v)
}

// layout returns "csr", "csc" and so on, or "" if the archive does not say.
func (s sparse) layout() (string, error) {
	name := s.prefix + "format"
	if !s.z.Has(name) {
		return "", nil
	}
	a, err := s.z.Open(name)
	if err != nil {
		return "", inArray(name, err)
	}
	layout, err := a.Text()
	return layout, inArray(name, err)
}

func (j *job) readSparse(s sparse) error {
	size, err := s.size()
	if err != nil {
		return err
	}
	if err := j.declare(size, false); err != nil {
		return err
	}
	layout, err := s.layout()
	if err != nil {
		return err
	}
	switch {
	case layout == "" && s.z.Has(s.prefix+"indptr"):
		j.notef("read the arrays %sindptr and %[1]sindices as CSR, since the file names no format", s.prefix)
		err = j.readCompressed(s, size, 0)
	case layout == "csr":
		err = j.readCompressed(s, size, 0)
	case layout == "csc":
		err = j.readCompressed(s, size, 1)
	case layout == "coo", layout == "":
		err = j.readCoordinates(s, size)
	default:
		err = fmt.Errorf("the sparse format %s is not supported; convert the matrix with tocsr() before saving", table.Quote(layout))
	}
	return err
}

func (j *job) readCoordinates(s sparse, size [2]int64) error {
	if name := s.prefix + "coords"; s.z.Has(name) {
		return inArray(name, j.readArchivedEdgeIndex(s.z, name, size))
	}
	rows, err := s.vector("row")
	if err != nil {
		return err
	}
	columns, err := s.vector("col")
	if err != nil {
		return err
	}
	if rows.length != columns.length {
		return fmt.Errorf("the arrays %q and %q have different lengths, %d and %d", rows.name, columns.name, rows.length, columns.length)
	}
	if err := j.readBatches(rows.length, size, separately(rows, columns)); err != nil {
		return err
	}
	return finish(rows, columns)
}

// readCompressed reads CSR, whose major axis is 0, or CSC, whose major axis is 1.
func (j *job) readCompressed(s sparse, size [2]int64, major int) error {
	indptr, err := s.vector("indptr")
	if err != nil {
		return err
	}
	indices, err := s.vector("indices")
	if err != nil {
		return err
	}
	if indptr.length-1 != size[major] {
		return inArray(indptr.name, fmt.Errorf("it has %d elements, and must have one more than the %d %ss", indptr.length, size[major], axisNames[major]))
	}
	expanded := &expander{indptr: indptr, entries: indices.length, buf: make([]int64, batchLen)}
	fill := separately(expanded, indices)
	if major == 1 {
		fill = separately(indices, expanded)
	}
	if err := j.readBatches(indices.length, size, fill); err != nil {
		return err
	}
	for expanded.taken < indptr.length {
		if err := expanded.step(); err != nil {
			return err
		}
	}
	return finish(indptr, indices)
}

// expander turns an index pointer into the major index of each entry, checking it on the way.
type expander struct {
	indptr       *vector
	entries      int64
	buf, ahead   []int64
	taken        int64 // pointers
	pointer, pos int64 // the last pointer taken, and the entries given out
}

func (e *expander) Read(dst []int64) error {
	for i := range dst {
		// The last pointer is checked to be the number of entries, so this stops before the pointers run out.
		for e.pos == e.pointer {
			if err := e.step(); err != nil {
				return err
			}
		}
		dst[i] = e.taken - 2
		e.pos++
	}
	return nil
}

// step takes the next pointer.
func (e *expander) step() error {
	if len(e.ahead) == 0 {
		e.ahead = e.buf[:min(int64(len(e.buf)), e.indptr.length-e.taken)]
		if err := e.indptr.Read(e.ahead); err != nil {
			return err
		}
	}
	p := e.ahead[0]
	if p < e.pointer || p > e.entries || e.taken == 0 && p != 0 || e.taken == e.indptr.length-1 && p != e.entries {
		return inArray(e.indptr.name, fmt.Errorf("element %d is %d, but the pointers must rise from 0 to the number of entries, %d", e.taken, p, e.entries))
	}
	e.ahead, e.pointer = e.ahead[1:], p
	e.taken++
	return nil
}
