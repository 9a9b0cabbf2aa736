package tensorfile

import (
	"fmt"
	"strings"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/tensor"
)

// The names by which a .pt file holds NumPy's arrays, as OGB's splits do.
const (
	numpyDType = "numpy.dtype"
	latin1     = "_codecs.encode" // how protocol 2 spells bytes
)

var arrayNames = []string{"numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"}

// An arrayType and an ndarray are made empty, and then given their state.
type (
	arrayType struct {
		dtype     tensor.DType // 0 if no tensor can have it
		bigEndian bool
	}
	ndarray struct{ view *view }
)

func newArrayType(args tuple) *arrayType {
	t := new(arrayType)
	if code, ok := args[0].(string); ok && len(code) == 2 {
		t.dtype, _ = tensor.ParseDType(npy.DType{Kind: npy.Kind(code[0]), Size: int(code[1] - '0')}.String())
	}
	return t
}

// encode turns each character into a byte.
func (t *torchNames) encode(args tuple) (any, error) {
	text, _ := args[0].(string)
	if t.encoded += len(text); t.encoded > maxPickleBytes {
		return nil, errLargePickle
	}
	var data strings.Builder
	data.Grow(len(text))
	for _, c := range text {
		data.WriteByte(byte(c))
	}
	return data.String(), nil
}

// build ignores any other state, such as a state_dict's _metadata, since that is not content.
func (*torchNames) build(object, state any) error {
	fields, _ := state.(tuple)
	switch object := object.(type) {
	case *view:
		return errPickle
	case *arrayType:
		object.bigEndian = len(fields) > 1 && fields[1] == ">"
	case *ndarray:
		return object.set(fields)
	}
	return nil
}

// set takes a version, a shape, a dtype, whether the order is Fortran's, and the data.
func (a *ndarray) set(state tuple) error {
	if len(state) != 5 {
		return errPickle
	}
	shape, isShape := sizes(state[1])
	t, isType := state[2].(*arrayType)
	if !isShape || !isType {
		return errPickle
	}
	if t.dtype == 0 {
		return nil
	}
	data, _ := state[4].(string)
	if size, err := tensor.Shape(shape).Bytes(t.dtype); err != nil || size != int64(len(data)) {
		return fmt.Errorf("a NumPy array of the shape %v has %d bytes", tensor.Shape(shape), len(data))
	}
	s := &storage{dtype: t.dtype, size: int64(len(data)), inline: strings.NewReader(data), bigEndian: t.bigEndian}
	if a.view = (&view{storage: s, dtype: t.dtype, shape: shape, strides: strided.RowMajor(shape)}); state[3] == true {
		a.view.strides = columnMajor(shape)
	}
	return nil
}
