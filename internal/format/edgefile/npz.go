package edgefile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

func (j *job) readNPZ(in *infile.File) error {
	file, err := in.Section()
	if err != nil {
		return err
	}
	z, err := npy.OpenZip(file, file.Size())
	switch {
	case err != nil:
		return err
	case len(z.Arrays) == 0:
		return refuseZip(z.Others)
	case j.content != EdgeList:
		return j.readArchivedSide(z)
	case z.Has("edge_index"):
		return j.withArrays(z, "data", func() error { return j.readArchivedEdgeIndex(z, "edge_index", unbounded) })
	}
	for _, prefix := range []string{"", "adj_", "adj_matrix."} {
		if z.Has(prefix+"shape") || z.Has(prefix+"indptr") {
			return j.withArrays(z, prefix+"data", func() error { return j.readSparse(z, prefix) })
		}
	}
	return fmt.Errorf("found neither edge_index nor a SciPy sparse matrix among the arrays %s", table.QuoteAll(z.Arrays))
}

// withArrays reads the edges, and then the arrays that Time and Weight name. The matrix's values are in data.
func (j *job) withArrays(z *npy.Zip, data string, readEdges func() error) error {
	names := [2]string{j.Time, j.Weight}
	for m, name := range names {
		switch {
		case name == "" || z.Has(name):
		case namesValues(name) && z.Has(data):
			names[m] = data
		default:
			return fmt.Errorf("%s: there is no array %s among %s", measureOptions[m], table.Quote(name), table.QuoteAll(z.Arrays))
		}
	}
	if err := readEdges(); err != nil {
		return err
	}
	if j.info.Nodes != unbounded && z.Has(data) && !slices.Contains(names[:], data) {
		j.notef(valuesIgnored)
	}
	for m, name := range names {
		if name == "" {
			continue
		}
		if err := j.readArchivedValues(z, name, measure(m), j.sent); err != nil {
			return err
		}
	}
	return nil
}

// readArchivedSide reads the array that is asked for, or the only one, or OGB's years of nodes.
func (j *job) readArchivedSide(z *npy.Zip) error {
	name, names := j.sideChoice(), z.Arrays
	switch {
	case name != "" && !z.Has(name):
		return fmt.Errorf("there is no array %s among %s", table.Quote(name), table.QuoteAll(names))
	case name != "":
	case len(names) == 1:
		name = names[0]
	case j.content == NodeTimes && z.Has("node_year"):
		name = "node_year"
		j.notef("read the times of nodes from the array %q", name)
	default:
		return fmt.Errorf("cannot tell which of the arrays %s to read; save it alone, as .npy", table.QuoteAll(names))
	}
	return j.readArchivedValues(z, name, j.sideMeasure(), -1)
}

// readArchivedValues reads an array that has a value for each of count edges, or any number if count is -1.
func (j *job) readArchivedValues(z *npy.Zip, name string, m measure, count int64) error {
	a, err := z.Open(name)
	if err == nil && count >= 0 && a.Len() != count {
		err = fmt.Errorf("it has the shape %v, and there are %d edges", a.Shape, count)
	}
	if err == nil {
		err = j.readValues(a, m)
	}
	return inArray(name, err)
}

// refuseZip says what a zip file without arrays is.
func refuseZip(others []string) error {
	switch {
	case slices.ContainsFunc(others, func(name string) bool { return strings.HasPrefix(name, "xl/") }):
		return errors.New("this is an Excel workbook (xlsx), which is not supported; " + convert)
	case slices.Contains(others, "content.xml"):
		return errors.New("this is an OpenDocument file, which is not supported; " + convert)
	case slices.ContainsFunc(others, func(name string) bool { return strings.HasSuffix(name, "/data.pkl") }):
		return errors.New("this is a PyTorch .pt file, which is not supported; " + convert)
	case len(others) == 0:
		return errors.New("the zip archive is empty")
	default:
		return fmt.Errorf("this is a zip archive of %s, not a .npz file; unpack it first", table.QuoteAll(others))
	}
}

// inArray names the array of an error, unless that is nil.
func inArray(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("array %q: %w", name, err)
}

func (j *job) readArchivedEdgeIndex(z *npy.Zip, name string, size [2]int64) error {
	a, err := z.Open(name)
	if err != nil {
		return inArray(name, err)
	}
	// Reading past half of the array needs no temporary copy, even if it is deflated.
	return inArray(name, j.readEdgeIndex(a, size, func(first *npy.Array) (io.Reader, io.Reader, error) {
		second, err := z.Open(name)
		if err == nil {
			_, err = io.CopyN(io.Discard, second, second.DataBytes()/2)
		}
		return first, second, err
	}))
}
