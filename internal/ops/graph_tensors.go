package ops

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/ladle/ladle/internal/plural"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A GraphTensor is a file of a data set that is stored with its graph: features, labels or a split.
type GraphTensor struct {
	Name  string
	Input Input
	Key   string
	// Rows, unless negative, is how many there must be. Matrix gives one column two dimensions.
	Rows   int64
	Matrix bool
	By     string // as in an import of a tensor
}

func (req *GraphImportRequest) tensorNames() (names []string) {
	for _, t := range req.Tensors {
		names = append(names, t.Name)
	}
	return names
}

// checkTensorNames refuses before any input is read.
func (req *GraphImportRequest) checkTensorNames(tx *store.Tx) (err error) {
	for i := 0; i < len(req.Tensors) && err == nil && !req.Overwrite; i++ {
		err = mustBeFree(tx, req.Tensors[i].Name)
	}
	return err
}

func (req *GraphImportRequest) importTensor(ctx context.Context, tx *store.Tx, t GraphTensor, reply *GraphImportReply) error {
	r := &tensorReader{TensorReading: TensorReading{Key: t.Key, Header: new(false), TempDir: cmp.Or(req.TempDir, filepath.Dir(tx.Path()))}}
	c, release, err := r.open(ctx, t.Input)
	if err != nil {
		return err
	}
	defer release()
	req.Progress.watch("reading "+t.Name, c.Members)
	if c.Grouped {
		err = tensor.CreateGroup(ctx, tx, t.Name, c.Members, tensor.GroupOptions{Overwrite: req.Overwrite})
	} else {
		s := c.Members[0].Stream()
		if t.Rows >= 0 && (len(s.Shape) == 0 || s.Shape[0] != t.Rows) {
			return invalid("%s has the shape %v, but its data set declares %s", t.Input.Name, s.Shape, plural.Count(t.Rows, "row"))
		}
		if t.Matrix && len(s.Shape) == 1 {
			s.Shape = tensor.Shape{s.Shape[0], 1}
		}
		if s.DType == tensor.Float64 && !holdsArrays(TensorFormatOf(t.Input.Name)) { // as OGB reads its text
			s = s.Cast(tensor.Float32)
		}
		err = tensor.Create(ctx, tx, t.Name, s, tensor.Options{Overwrite: req.Overwrite, By: tensor.By(t.By)})
	}
	if err != nil {
		return about(t.Input.Name, err)
	}
	summary, err := summarizeWritten(tx, t.Name)
	reply.Tensors, reply.Notes = append(reply.Tensors, summary), append(reply.Notes, r.notes...)
	return err
}
