package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

// A vector is an array of one dimension in an archive. Its errors name it.
type vector struct {
	*npy.Array
	name string
}

func openVector(z *npy.Zip, name string) (vector, error) {
	a, err := z.Open(name)
	if err == nil && len(a.Shape) != 1 {
		err = fmt.Errorf("expected one dimension, found the shape %v", a.Shape)
	}
	return vector{a, name}, inArray(name, err)
}

func (v vector) read(dst []int64) error { return inArray(v.name, v.Ints(dst)) }

// readSparse reads a matrix as scipy.sparse.save_npz stores it, in arrays whose names share a prefix. Every stored
// entry is an edge, even an explicit zero, and edges keep their stored order.
func (j *job) readSparse(z *npy.Zip, prefix string) error {
	size, sizeErr := sparseSize(z, prefix+"shape")
	layout, layoutErr := sparseLayout(z, prefix+"format")
	if err := cmp.Or(sizeErr, layoutErr, j.declare(size, false)); err != nil {
		return err
	}
	switch {
	case layout == "" && z.Has(prefix+"indptr"):
		j.notef("read the arrays %sindptr and %[1]sindices as CSR, since the file names no format", prefix)
		fallthrough
	case layout == "csr":
		return j.readCompressed(z, prefix, size, 0)
	case layout == "csc":
		return j.readCompressed(z, prefix, size, 1)
	case layout != "coo" && layout != "":
		return fmt.Errorf("the sparse format %s is not supported; convert the matrix with tocsr() before saving", table.Quote(layout))
	case z.Has(prefix + "coords"):
		return j.readArchivedEdgeIndex(z, prefix+"coords", size)
	}
	rows, rowsErr := openVector(z, prefix+"row")
	columns, columnsErr := openVector(z, prefix+"col")
	if err := cmp.Or(rowsErr, columnsErr); err != nil {
		return err
	}
	if rows.Len() != columns.Len() {
		return fmt.Errorf("the arrays %q and %q have different lengths, %d and %d", rows.name, columns.name, rows.Len(), columns.Len())
	}
	return j.readBatches(rows.Len(), size, separately(rows.read, columns.read))
}

func sparseSize(z *npy.Zip, name string) (size [2]int64, err error) {
	v, err := openVector(z, name)
	if err == nil && v.Len() == 2 {
		err = v.read(size[:])
	}
	if err == nil && (v.Len() != 2 || min(size[0], size[1]) < 0) {
		err = inArray(name, errors.New("expected the numbers of rows and of columns"))
	}
	return size, err
}

// sparseLayout returns "csr", "csc" and so on, or "" if the archive does not say.
func sparseLayout(z *npy.Zip, name string) (string, error) {
	if !z.Has(name) {
		return "", nil
	}
	var texts []string
	a, err := z.Open(name)
	if err == nil {
		texts, err = a.Texts(min(a.Len(), 2)) // with a second it names no format
	}
	return strings.Join(texts, " "), inArray(name, err)
}

// readCompressed reads CSR, whose major axis is 0, or CSC, whose major axis is 1.
func (j *job) readCompressed(z *npy.Zip, prefix string, size [2]int64, major int) error {
	indptr, indptrErr := openVector(z, prefix+"indptr")
	indices, indicesErr := openVector(z, prefix+"indices")
	if err := cmp.Or(indptrErr, indicesErr); err != nil {
		return err
	}
	if indptr.Len()-1 != size[major] {
		return inArray(indptr.name, fmt.Errorf("it has %d elements, and must have one more than the %d %ss", indptr.Len(), size[major], axisNames[major]))
	}
	expanded := &expander{indptr: indptr, entries: indices.Len(), buf: make([]int64, batchLen)}
	fill := separately(expanded.read, indices.read)
	if major == 1 {
		fill = separately(indices.read, expanded.read)
	}
	err := j.readBatches(indices.Len(), size, fill)
	for err == nil && expanded.taken < indptr.Len() {
		err = expanded.step()
	}
	return err
}

// expander turns an index pointer into the major index of each entry, checking it on the way.
type expander struct {
	indptr       vector
	entries      int64
	buf, ahead   []int64
	taken        int64 // pointers
	pointer, pos int64 // the last pointer taken, and the entries given out
}

func (e *expander) read(dst []int64) error {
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
		e.ahead = e.buf[:min(int64(len(e.buf)), e.indptr.Len()-e.taken)]
		if err := e.indptr.read(e.ahead); err != nil {
			return err
		}
	}
	p := e.ahead[0]
	if p < e.pointer || p > e.entries || e.taken == 0 && p != 0 || e.taken == e.indptr.Len()-1 && p != e.entries {
		return inArray(e.indptr.name, fmt.Errorf("element %d is %d, but the pointers must rise from 0 to the number of entries, %d", e.taken, p, e.entries))
	}
	e.ahead, e.pointer = e.ahead[1:], p
	e.taken++
	return nil
}
