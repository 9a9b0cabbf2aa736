package tensor

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// Kind is what the store calls a tensor.
const Kind store.Kind = "tensor"

// A Tensor reads one version of a tensor. It is safe for concurrent use. Keep it between
// reads: it remembers where its pages are.
type Tensor struct {
	object *store.Object // nil for the empty tensor that a new one is built on
	where  string        // how errors name it
	stored layout
	dtype  DType
	shape  Shape
	stride int64 // the bytes of a row

	data    *mapped.Rows
	overlay *overlay
	keys    keyTable
	idIndex []*mapped.Rows
}

// Open opens the tensor called name. It reads no element.
func Open(from store.Reader, name string) (*Tensor, error) {
	o, err := from.Object(name, Kind)
	if err != nil {
		return nil, err
	}
	l, err := layoutOf(o)
	if err != nil {
		return nil, err
	}
	return openLayout(o, o.String(), l)
}

func openLayout(o *store.Object, where string, l layout) (*Tensor, error) {
	t := &Tensor{object: o, where: where, stored: l, shape: l.Shape}
	var err error
	if t.dtype, err = ParseDType(l.DType); err == nil {
		_, err = t.shape.Bytes(t.dtype)
	}
	if err != nil {
		return nil, o.Damaged("%v", err)
	}
	t.stride = t.shape.row().elements() * int64(t.dtype.Size())
	runs := &runOpener{object: o}
	t.data = runs.open(l.data, t.Len(), t.stride)
	t.overlay = runs.openOverlay(&l, t.Len(), t.stride)
	t.keys = runs.openKeys(&l, t.Len())
	if l.Numbering != "" {
		runs.expect(slices.Contains(numberings[:], l.Numbering) && t.dtype.IsInteger() && t.overlay.empty() &&
			len(t.shape) == 2 && t.shape[1] > 1 && t.shape[1] <= maxCodes+1, "IDs")
		t.idIndex = runs.openIndex(l.idIndex, idEntryBytes, t.Len())
	}
	if runs.err != nil {
		return nil, runs.err
	}
	return t, nil
}

// A runOpener maps the runs of one object, and keeps the first error.
type runOpener struct {
	object *store.Object
	err    error
}

func (o *runOpener) expect(sound bool, what string) {
	if !sound && o.err == nil {
		o.err = o.object.Damaged("the manifest describes its %s wrongly", what)
	}
}

func (o *runOpener) open(r run, records, stride int64) *mapped.Rows {
	rows := mapped.NewRows(records, stride)
	if o.err == nil && o.object != nil {
		o.err = o.object.Map(rows, r)
	}
	return rows
}

func (o *runOpener) openAll(r run, stride int64) *mapped.Rows {
	return o.open(r, chunking.Size(r)/stride, stride)
}

func (o *runOpener) openArray(r run, stride int) *mapped.Array {
	a := mapped.NewArray(chunking.Size(r)/int64(stride), stride)
	if o.err == nil {
		o.err = o.object.Map(a, r)
	}
	return a
}

func (o *runOpener) openOverlay(l *layout, length, stride int64) *overlay {
	v := &overlay{length: length, stride: stride}
	var slots int64
	sound := len(l.patches)%2 == 0 && len(l.slotMaps) == 2*len(l.slotSpecs) && (len(l.patches) == 0 || len(l.slotMaps) == 0) &&
		len(l.patches)+len(l.slotMaps) <= 2*maxSlotMaps
	for i := 0; sound && i < len(l.patches); i += 2 {
		rows := o.openAll(l.patches[i], 8)
		v.patches = append(v.patches, rows)
		slots += rows.Len()
		sound = rows.Len() > 0 && rows.Len()*stride == chunking.Size(l.patches[i+1])
	}
	for i, spec := range l.slotSpecs {
		if sound = sound && spec.valid(); sound {
			directory := o.openArray(l.slotMaps[2*i], wordBytes)
			v.stored = append(v.stored, newSlotMap(spec, slots, directory, o.openArray(l.slotMaps[2*i+1], spec.entryBytes())))
			slots += spec.Slots
		}
	}
	o.expect(sound && (slots == 0 || stride > 0), "overwritten rows")
	v.log = o.open(l.wholeLog(), slots, stride)
	return v
}

// openIndex expects an entry for each row.
func (o *runOpener) openIndex(runs []run, stride, rows int64) (index []*mapped.Rows) {
	for _, r := range runs {
		index = append(index, o.openAll(r, stride))
		rows -= index[len(index)-1].Len()
	}
	o.expect(rows == 0, "index")
	return index
}

// read runs fn, which may read the map.
func (t *Tensor) read(fn func()) error {
	return t.readErr(func() error {
		fn()
		return nil
	})
}

// readErr is like read, for a function that returns an error.
func (t *Tensor) readErr(fn func() error) error {
	if t.object == nil {
		return fn()
	}
	return t.object.Read(fn)
}

// String names the tensor, for messages.
func (t *Tensor) String() string { return t.where }

// Version is the version of the file that the tensor was opened at.
func (t *Tensor) Version() store.Version { return t.object.Version() }

// DType is the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns a copy of the shape.
func (t *Tensor) Shape() Shape { return append(Shape{}, t.shape...) }

// Len is the number of rows. A scalar counts as one.
func (t *Tensor) Len() int64 { return t.shape.rows() }

// Bytes is the size of the elements together.
func (t *Tensor) Bytes() int64 { return t.data.Size() }

func (t *Tensor) needRows() error {
	if len(t.shape) == 0 {
		return invalid("%s is a scalar, which has no rows", t)
	}
	return nil
}

// index resolves an index of a dimension, counting a negative one from the end.
func (t *Tensor) index(i int64, dim int) (int64, error) {
	switch n := t.shape[dim]; {
	case i >= 0 && i < n:
		return i, nil
	case i < 0 && i >= -n:
		return i + n, nil
	case dim == 0:
		return 0, notFound("row %d is out of range: %s has the shape %v", i, t, t.shape)
	}
	return 0, notFound("index %d of dimension %d is out of range: %s has the shape %v", i, dim, t, t.shape)
}

// Columns is what Options.Columns was when the tensor was made. The caller must not change it.
func (t *Tensor) Columns() []string { return t.stored.columns }
