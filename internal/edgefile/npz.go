package edgefile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/npy"
	"github.com/ladle/ladle/internal/table"
)

func (j *job) readNPZ(in *input) error {
	if err := j.setFixedFormat("npz"); err != nil {
		return err
	}
	file := in.file
	if file == nil {
		copied, size, err := j.spool(in)
		if err != nil {
			return err
		}
		defer copied.Close()
		file = io.NewSectionReader(meteredFile{copied, &meter{ctx: j.ctx}}, 0, size)
	}
	z, err := npy.OpenNPZ(file, file.Size())
	if err != nil {
		return err
	}
	if z.Has("edge_index") {
		if err := j.readArchivedEdgeIndex(z, "edge_index"); err != nil {
			return inArray("edge_index", err)
		}
		return nil
	}
	for _, prefix := range []string{"", "adj_", "adj_matrix."} {
		if z.Has(prefix+"shape") || z.Has(prefix+"indptr") {
			return j.readSparse(sparse{z, prefix})
		}
	}
	return refuseZip(z)
}

func refuseZip(z *npy.NPZ) error {
	others := z.Others()
	switch {
	case len(z.Names()) > 0:
		return fmt.Errorf("found neither edge_index nor a SciPy sparse matrix among the arrays %s", table.QuoteAll(z.Names()))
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

func inArray(name string, err error) error { return fmt.Errorf("array %q: %w", name, err) }

func (j *job) readArchivedEdgeIndex(z *npy.NPZ, name string) error {
	first, err := z.Open(name)
	if err != nil {
		return err
	}
	edges, split, err := j.edgeIndexShape(first.Header)
	if err != nil {
		return err
	}
	if !split {
		return j.readEdgeIndex(first.DType, edges, first, nil)
	}
	second, err := openSecondHalf(z, name)
	if err != nil {
		return err
	}
	return j.readEdgeIndex(first.DType, edges, first, second)
}

// openSecondHalf opens an array and reads past half of it, which needs no temporary copy even if it is deflated.
func openSecondHalf(z *npy.NPZ, name string) (npy.Array, error) {
	a, err := z.Open(name)
	if err != nil {
		return a, err
	}
	if _, err = io.CopyN(io.Discard, a, a.DataBytes()/2); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = npy.ErrTruncated
	}
	return a, err
}
