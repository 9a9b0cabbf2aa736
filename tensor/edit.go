package tensor

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/store"
)

// Options are the settings of a call that makes a tensor.
type Options struct {
	// Overwrite replaces any object of that name. Chunks that are the same as before are
	// not stored again.
	Overwrite bool
	// TempDir is where work that does not fit in memory is done. The default is the
	// folder of the file.
	TempDir string
	// By records what the rows stand for, if the tensor belongs to a graph.
	By By
	// Columns names the elements of a row, if the rows come from a table. It is kept if there is a name for each.
	Columns []string
}

// tuning has the sizes that an edit works in.
type tuning struct {
	cellBytes, bufferBytes int64
}

// foldEvery is the most records that Open applies, unless the tensor has many chunks.
const foldEvery = 32

// An edit builds a tensor's next layout, and keeps the first error of writing. It changes
// nothing until create or commit.
type edit struct {
	tuning
	ctx      context.Context
	tx       *store.Tx
	name     string
	opts     Options
	old      *Tensor
	replaced *Tensor // the tensor that a new one replaces; nil if there is none
	next     layout
	// readData reads the old rows as they are in next.data. It is nil unless those were rewritten.
	readData func(dst []byte, off int64)
	spare    []byte // the buffer of a run that is finished
	err      error
}

func newEdit(ctx context.Context, tx *store.Tx, name string, opts Options) *edit {
	opts.TempDir = cmp.Or(opts.TempDir, filepath.Dir(tx.Path()))
	t := tuning{
		cellBytes:   int64(cmp.Or(tx.Tuning().ChunkBytes, 1<<20)),
		bufferBytes: int64(cmp.Or(tx.Tuning().BufferBytes, 32<<20)),
	}
	return &edit{tuning: t, ctx: ctx, tx: tx, name: name, opts: opts}
}

// editNew starts an object. It refuses a name that is taken before any work is done.
func editNew(ctx context.Context, tx *store.Tx, name string, opts Options) (*edit, error) {
	e := newEdit(ctx, tx, name, opts)
	exists, err := tx.Exists(name)
	switch {
	case err != nil:
		return nil, err
	case !opts.By.valid():
		return nil, invalid("a tensor can go by node, edge or graph, not by %.40q", opts.By)
	case exists && !opts.Overwrite:
		return nil, errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
	case exists:
		e.replaced, _ = Open(tx, name) // whatever it is, it can be replaced
	}
	return e, nil
}

// editOld starts a change of a tensor that has rows.
func editOld(ctx context.Context, tx *store.Tx, name string, opts Options) (e *edit, err error) {
	e = newEdit(ctx, tx, name, opts)
	if e.old, err = Open(tx, name); err != nil {
		return nil, err
	}
	e.next = e.old.stored
	return e, e.old.needRows()
}

// startEmpty sets the old tensor to an empty one, so that creating a tensor works like appending to it.
func (e *edit) startEmpty(d DType, row Shape, keys keyKind) (err error) {
	if _, err := row.withRows(0).Bytes(d); err != nil {
		return err
	}
	e.next = layout{header: header{DType: d.String(), Shape: row.withRows(0), KeyKind: keys}}
	e.old, err = openLayout(nil, "the new tensor", e.next)
	return err
}

func (e *edit) put(data []byte) (c store.Chunk) {
	if e.err == nil {
		c, e.err = e.tx.Put(e.ctx, data)
	}
	return c
}

// dataWriter returns a writer that appends to the old tensor's rows.
func (e *edit) dataWriter() *runWriter {
	w := e.extend(e.old.stored.data, e.old.data.ReadAt, e.old.stride)
	if e.readData != nil {
		w = e.extend(e.next.data, e.readData, e.old.stride)
	}
	w.replaced = e.replaced
	return w
}

// grow adds n rows to the next layout's shape.
func (e *edit) grow(n int64) error {
	e.next.Shape = e.old.shape.row().withRows(e.old.Len() + n)
	_, err := Shape(e.next.Shape).Bytes(e.old.dtype)
	return err
}

// write stores a source's elements, and makes the next layout describe them.
func (e *edit) write(src Source) error {
	s, err := open(src)
	if err == nil {
		err = e.startEmpty(s.DType, s.Shape.row(), "")
	}
	if err != nil {
		return err
	}
	w := e.dataWriter()
	size, err := w.ReadFrom(s.Reader)
	if err == nil {
		e.next.Shape, err = s.shapeOf(size)
		e.next.data = w.finish()
	}
	return cmp.Or(err, e.err)
}

// addRows appends the rows that fill writes and counts. They have the dtype d, and have passed checkAppend.
func (e *edit) addRows(d DType, fill func(io.Writer) (rows int64, err error)) error {
	if e.old.stored.Numbering != "" {
		return e.addCodes(d, fill)
	}
	w := e.dataWriter()
	n, err := fill(w)
	if err != nil {
		return err
	}
	e.next.data = w.finish()
	return cmp.Or(e.err, e.grow(n))
}

// checkAppend checks that rows of a dtype and shape can be appended.
func (t *Tensor) checkAppend(d DType, shape Shape) error {
	switch numbering := t.stored.Numbering; {
	case numbering == "":
		return t.checkRows(d, shape)
	case numbering != Arrival.String():
		return invalid("%s holds IDs in the %s numbering, which new rows would change; append to the codes and deduplicate them again, or use the %v numbering", t, numbering, Arrival)
	case !d.IsInteger() || len(shape) == 0 || len(shape) > 2 || shape.row().elements() != t.shape[1]-1:
		return invalid("%s holds IDs, so it takes rows of %d integer codes and adds the last column; these are %v %v", t, t.shape[1]-1, d, shape.row())
	}
	return nil
}

// checkRows checks that rows have the tensor's own dtype and row shape.
func (t *Tensor) checkRows(d DType, shape Shape) error {
	switch {
	case len(shape) != len(t.shape) || !slices.Equal(shape.row(), t.shape.row()):
		return invalid("data of shape %v does not fit %s, which has the shape %v", shape, t, t.shape)
	case d != t.dtype:
		return errs.New(ErrDType, "data of %v does not fit %s, which holds %v", d, t, t.dtype)
	}
	return nil
}

// create stores the next layout as a new tensor.
func (e *edit) create() error {
	e.next.By = e.opts.By
	if shape := e.next.Shape; len(shape) == 2 && shape[1] > 1 && shape[1] == int64(len(e.opts.Columns)) {
		e.next.columns = e.opts.Columns
	}
	if len(e.next.Shape) == 0 && (e.opts.By == ByNode || e.opts.By == ByEdge) {
		return invalid("a scalar has no rows, so it cannot go by %s", e.opts.By)
	}
	manifest, err := e.next.entry(new(layout))
	if err != nil {
		return err
	}
	return e.replace(Kind, manifest)
}

func (e *edit) replace(kind store.Kind, manifest store.Entry) error {
	exists, err := e.tx.Exists(e.name)
	if err = cmp.Or(e.err, err); err == nil && exists {
		err = e.tx.Remove(e.name)
	}
	if err != nil {
		return err
	}
	return e.tx.Create(e.name, kind, manifest)
}

// commit adds the change to the old tensor's log, unless there is none.
func (e *edit) commit() error {
	change, err := e.next.entry(&e.old.stored)
	if err = cmp.Or(e.err, err); err != nil || len(change.Chunks) == 0 && slices.Equal(e.next.Shape, e.old.shape) {
		return err
	}
	if err := e.tx.Append(e.name, Kind, change); err != nil {
		return err
	}
	if !e.shouldFold(change) {
		return nil
	}
	whole, err := e.next.entry(new(layout))
	if err != nil {
		return err
	}
	return e.tx.Fold(e.name, Kind, whole)
}

// shouldFold reports whether a change is worth a new manifest, which costs a few bytes for each chunk.
func (e *edit) shouldFold(change store.Entry) bool {
	chunks := len(e.next.data) + len(e.next.log)
	records := len(e.old.object.Log())
	size := chunking.Size(change.Chunks)
	if slices.Equal(e.next.data, e.old.stored.data) { // the change only adds to the overlay, and replaces little
		return records >= max(foldEvery, chunks/16) || records >= foldEvery && int64(records)*size >= int64(chunks)<<10
	}
	// A large change folds too, so that the version does not hold on to what it replaced.
	return records >= max(foldEvery, chunks/16) || size >= e.cellBytes/2
}
