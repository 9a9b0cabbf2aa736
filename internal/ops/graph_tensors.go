package ops

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A GraphTensor is a file of a data set that is stored with its graph: features, labels or a split. A CSV file is
// read as OGB reads it: as int64 or else float32, with NaN for an empty field.
type GraphTensor struct {
	// Name is the tensor's. If it is empty, that is the graph's name, a slash and Attribute.
	Name, Attribute string
	Input           Input
	Key             string
	// Rows, unless negative, is how many there must be. Matrix gives one column two dimensions.
	Rows   int64
	Matrix bool
	By     string // as in an import of a tensor
	// Role is empty, "labels" or "split". Labels are int64 if all are whole numbers, and float32 if not.
	// A split is int64, or a group if it is a .pt file. One that cannot be opened is left out with a note.
	Role string
}

func (req *GraphImportRequest) nameOf(t GraphTensor) string {
	return cmp.Or(t.Name, req.Name+"/"+t.Attribute)
}

// tensorNames lists the tensors that the import writes or removes.
func (req *GraphImportRequest) tensorNames() (names []string) {
	for _, t := range req.Tensors {
		names = append(names, req.nameOf(t))
	}
	for _, attribute := range req.Superseded {
		names = append(names, req.nameOf(GraphTensor{Attribute: attribute}))
	}
	return names
}

// checkTensorNames checks the tensors' roles and names, before any input is read.
func (req *GraphImportRequest) checkTensorNames(tx *store.Tx) error {
	for _, t := range req.Tensors {
		if !slices.Contains([]string{"", "labels", "split"}, t.Role) {
			return invalid("the role of a tensor must be labels, split or empty, not %.100q", t.Role)
		}
	}
	seen := map[string]bool{}
	for _, name := range req.tensorNames() {
		if seen[name] {
			return invalid("two inputs would both be the tensor %q", name)
		}
		seen[name] = true
		if req.Overwrite {
			continue
		}
		if err := mustBeFree(tx, name); err != nil {
			return err
		}
	}
	return nil
}

// importTensors stores the request's tensors. added has the number of edges that each relation has added.
func (req *GraphImportRequest) importTensors(ctx context.Context, tx *store.Tx, added []int64, reply *GraphImportReply) error {
	for _, attribute := range req.Superseded {
		if err := removeIfThere(tx, req.nameOf(GraphTensor{Attribute: attribute})); err != nil {
			return err
		}
	}
	for _, t := range req.Tensors {
		t.Name = req.nameOf(t)
		// A data set need not declare how many edges it has.
		for i := 0; t.Rows < 0 && tensor.By(t.By) == tensor.ByEdge && i < len(added); i++ {
			if len(added) == 1 || strings.HasPrefix(t.Attribute, req.Relations[i].Type+"/") {
				t.Rows = added[i]
			}
		}
		if err := req.importTensor(ctx, tx, t, reply); err != nil {
			return err
		}
	}
	return nil
}

func removeIfThere(tx *store.Tx, name string) error {
	if exists, err := tx.Exists(name); err != nil || !exists {
		return err
	}
	return tx.Remove(name)
}

func (req *GraphImportRequest) importTensor(ctx context.Context, tx *store.Tx, t GraphTensor, reply *GraphImportReply) error {
	r := &tensorReader{TensorReading: TensorReading{Key: t.Key, Header: new(false), TempDir: cmp.Or(req.TempDir, filepath.Dir(tx.Path()))}}
	in, format := t.Input, TensorFormatOf(t.Input.Name)
	if format == "csv" {
		r.Separator, in = ",", withNaNs(ctx, in)
	}
	c, release, err := r.open(ctx, in)
	if t.Role == "split" && format == "pt" && errors.Is(err, store.ErrInvalid) {
		// A pickle can hold anything, and the graph is of use without it.
		reply.Notes = append(reply.Notes, "left out "+t.Name+": "+err.Error())
		return removeIfThere(tx, t.Name)
	}
	if err != nil {
		return err
	}
	defer release()
	req.Progress.watch("reading "+t.Name, c.Members)
	if c.Grouped {
		err = tensor.CreateGroup(ctx, tx, t.Name, c.Members, tensor.GroupOptions{Overwrite: req.Overwrite})
	} else {
		err = t.create(ctx, tx, c.Members[0].Stream(), tensor.Options{Overwrite: req.Overwrite, By: tensor.By(t.By), TempDir: r.TempDir})
	}
	if err != nil {
		return about(t.Input.Name, err)
	}
	summary, err := summarizeWritten(tx, t.Name)
	reply.Tensors = append(reply.Tensors, summary)
	reply.Notes = append(reply.Notes, r.notes.list()...)
	return err
}

// create stores s with the shape and the dtype that OGB's loader gives it.
func (t GraphTensor) create(ctx context.Context, tx *store.Tx, s tensor.Stream, opts tensor.Options) error {
	if t.Rows >= 0 && (len(s.Shape) == 0 || s.Shape[0] != t.Rows) {
		return invalid("%s has the shape %v, but its data set declares %s", t.Input.Name, s.Shape, plural.Count(t.Rows, "row"))
	}
	if t.Matrix && len(s.Shape) == 1 {
		s.Shape = tensor.Shape{s.Shape[0], 1}
	}
	switch {
	case t.Role == "labels" && s.DType.IsFloat():
		return createLabels(ctx, tx, t.Name, s, opts)
	case t.Role != "":
		s = s.Cast(tensor.Int64)
	case s.DType != tensor.Int64 && !holdsArrays(TensorFormatOf(t.Input.Name)):
		s = s.Cast(tensor.Float32)
	}
	return tensor.Create(ctx, tx, t.Name, s, opts)
}

// createLabels stores floats as int64 if all are whole. They wait in a temporary file until that is known.
func createLabels(ctx context.Context, tx *store.Tx, name string, s tensor.Stream, opts tensor.Options) error {
	s = s.Cast(tensor.Float64)
	file, err := wholefile.Scratch(opts.TempDir)
	if err != nil {
		return err
	}
	defer file.Close()
	dtype, size := tensor.Int64, int64(0)
	block := make([]byte, 64<<10)
	for end := false; !end; {
		n, err := io.ReadFull(s.Reader, block)
		// A truncated file gives a wrapped error, which is neither of these.
		end = err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !end {
			return err
		}
		for i := 0; i+8 <= n; i += 8 {
			v := math.Float64frombits(binary.LittleEndian.Uint64(block[i:]))
			if v != math.Trunc(v) || math.Abs(v) >= 1<<63 {
				dtype = tensor.Float32
			}
		}
		if _, err := file.Write(block[:n]); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		size += int64(n)
	}
	s.Reader = io.NewSectionReader(file, 0, size)
	return tensor.Create(ctx, tx, name, s.Cast(dtype), opts)
}

// withNaNs returns a CSV file that has nan in each empty field, which is how pandas writes a missing value.
func withNaNs(ctx context.Context, in Input) Input {
	filled := in
	filled.Open = func() (io.Reader, func(), error) {
		src, release, err := in.open()
		if err != nil {
			return nil, nil, err
		}
		text, err := infile.Open(ctx, src, infile.Options{})
		if err != nil {
			release()
			return nil, nil, in.fault(err)
		}
		return &nanFiller{text: bufio.NewReader(text)}, func() { text.Close(); release() }, nil
	}
	return filled
}

// A nanFiller copies CSV text, with nan for each field that is empty or "". It leaves blank lines alone.
type nanFiller struct {
	text       *bufio.Reader
	inField    bool // the current field has some text
	afterComma bool // the current field is not the first of its line
	out, ready []byte
	err        error
}

func (f *nanFiller) Read(p []byte) (int, error) {
	for len(f.ready) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.fill()
	}
	n := copy(p, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}

func (f *nanFiller) fill() {
	out := f.out[:0]
	for len(out) < 64<<10 {
		c, err := f.text.ReadByte()
		endsLine := err != nil || c == '\n' || c == '\r'
		if !f.inField && (c == ',' || endsLine && f.afterComma) {
			out = append(out, "nan"...)
		}
		if err != nil {
			f.err = err
			break
		}
		if c == '"' && !f.inField && f.skipQuote() {
			out = append(out, "nan"...)
		} else {
			out = append(out, c)
		}
		f.inField = c != ',' && !endsLine
		f.afterComma = c == ',' || f.afterComma && !endsLine
	}
	f.out, f.ready = out, out
}

// skipQuote passes over the next byte if it is a quote.
func (f *nanFiller) skipQuote() bool {
	next, _ := f.text.Peek(1) // a reader that has failed fails again at the next read
	if len(next) == 0 || next[0] != '"' {
		return false
	}
	_, _ = f.text.Discard(1)
	return true
}
