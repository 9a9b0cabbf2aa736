package tensorfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// storageTypes has PyTorch's class for each dtype. Those that came later have none.
var storageTypes = []string{
	tensor.Bool: "BoolStorage", tensor.Int8: "CharStorage", tensor.Int16: "ShortStorage", tensor.Int32: "IntStorage",
	tensor.Int64: "LongStorage", tensor.Uint8: "ByteStorage", tensor.Float16: "HalfStorage",
	tensor.BFloat16: "BFloat16Storage", tensor.Float32: "FloatStorage", tensor.Float64: "DoubleStorage",
}

// A torchStorage is a storage as the pickle declares it. Its bytes are found by its key once the pickle has been read.
type torchStorage struct {
	storage
	element element
	count   int64
}

// load takes the reference to a storage: its class, its key, its device and its number of elements.
func (u *unpickler) load(id any) any {
	fields, _ := id.(tuple)
	if len(fields) > 1 && fields[0] == "module" { // the old format gives the class of a model with its source code
		return fields[1]
	}
	// A sixth field, in the old format, is a view of a storage, which PyTorch 0.4 dropped.
	if len(fields) < 5 || fields[0] != "storage" || len(fields) > 5 && fields[5] != nil {
		u.fail(errors.New("it refers to something that is not a storage"))
		return nil
	}
	class, _ := fields[1].(global)
	key, isText := fields[2].(string)
	count, isInt := fields[4].(int64)
	s := &torchStorage{element: element{name: string(class)}, count: count}
	s.data = io.NewSectionReader(strings.NewReader(""), 0, 0) // until the bytes are found
	if i := slices.Index(storageTypes, strings.TrimPrefix(string(class), "torch.")); i > 0 && storageTypes[i] != "" {
		s.element.dtype = tensor.DType(i)
	} else if class == "torch.storage.UntypedStorage" {
		s.element.dtype = tensor.Uint8
	}
	// The other classes are complex or quantized. Their sizes are needed to find the storages that follow them.
	wide := map[global]int64{"torch.ComplexFloatStorage": 8, "torch.ComplexDoubleStorage": 16, "torch.QInt32Storage": 4}
	s.size = count * max(s.element.size(), wide[class], 1)
	if u.storages[key] == nil {
		u.storages[key] = s
	}
	// Tensors of different dtypes may share a storage only if it is empty.
	first := u.storages[key]
	if !isText || !isInt || count < 0 || count > 1<<56 || first.count != count || first.element.name != s.element.name && count > 0 {
		u.fail(fmt.Errorf("storage %s has no valid type and size", table.Quote(key)))
	}
	if count == 0 {
		return s
	}
	return first
}

// call stands in for a call of a class or a function. It makes tensors and arrays, and only records any other call.
func (u *unpickler) call(function any, args tuple) any {
	name, _ := function.(global)
	if name == "torch._tensor._rebuild_from_type_v2" && len(args) == 4 { // a tensor of a subclass, or with attributes
		name, _ = args[0].(global)
		args, _ = args[2].(tuple)
	}
	var arg [8]any
	copy(arg[:], args)
	switch name {
	case "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2":
		return u.newTensor(arg, nil, arg[6])
	case "torch._utils._rebuild_tensor_v3":
		return u.newTensor(arg, arg[6], arg[7])
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.Size":
		return arg[0]
	case "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct":
		return new(array) // build fills it in
	case "numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer": // protocol 5
		a := new(array)
		u.setNumPy(a, arg[0], arg[1], arg[2], arg[3] == "F")
		if axes, ok := sizes(arg[4]); ok && a.storage != nil {
			u.transpose(a, axes)
		}
		return a
	case "_codecs.encode": // protocol 2 spells bytes as text
		return u.latin1(arg[0])
	case "collections.OrderedDict":
		if len(args) > 0 {
			u.fail(errors.New("an OrderedDict is in Python 2's form; load the file and save it again"))
		}
	}
	if strings.HasPrefix(string(name), "torch._utils._rebuild_") {
		// Its arguments may be tensors, such as the indices of a sparse one, but they are not the user's.
		return &array{fault: fmt.Errorf("it is made by %s, and only dense tensors are read; convert it or leave it out before saving", table.Quote(string(name)))}
	}
	return &object{class: cmp.Or(name, "?"), args: args}
}

// newTensor takes a storage, an offset, a shape and strides.
func (u *unpickler) newTensor(arg [8]any, dtype, flags any) *array {
	s, isStorage := arg[0].(*torchStorage)
	offset, isInt := arg[1].(int64)
	shape, isShape := sizes(arg[2])
	strides, areStrides := sizes(arg[3])
	if !isStorage || !isInt || offset < 0 || !isShape || !areStrides || len(shape) != len(strides) {
		u.fail(errors.New("a tensor has no valid storage, offset, shape and strides"))
		return nil
	}
	a := &array{element: s.element, shape: shape, strides: strides, offset: offset, storage: &s.storage}
	if name, ok := dtype.(global); ok {
		a.element = elementNamed(strings.TrimPrefix(string(name), "torch."))
	}
	if a.element.dtype == 0 {
		a.fault = fmt.Errorf("it is of %s, which is not one of Ladle's dtypes; convert it or leave it out before saving", table.Quote(a.element.name))
	} else if set, ok := flags.(*object); ok && len(set.pairs) > 0 {
		a.fault = errors.New("it is a negated or conjugated view; call resolve_neg() or resolve_conj() before saving")
	}
	u.tensors = append(u.tensors, a)
	return a
}

// build gives an object its state. That of a NumPy array is a version, a shape, a dtype, whether the order is Fortran's,
// and the data.
func (u *unpickler) build(target, state any) {
	switch target := target.(type) {
	case *object:
		target.state = state
	case *array:
		fields, _ := state.(tuple)
		u.require(len(fields) == 5 && target.storage == nil)
		if u.err == nil {
			u.setNumPy(target, fields[4], fields[2], fields[1], fields[3] == true)
		}
	}
}

// setNumPy fills in an array. One of strings, dates or objects gets no storage, and so counts as no tensor.
func (u *unpickler) setNumPy(a *array, data, dtype, dims any, fortran bool) {
	shape, isShape := sizes(dims)
	t, isObject := dtype.(*object)
	u.require(isShape && isObject)
	if u.err != nil || len(t.args) == 0 {
		return
	}
	code, _ := t.args[0].(string)
	d, _ := npy.ParseDType(code) // an unknown one has no element either
	a.element, a.shape = elementNamed(d.String()), shape
	if a.element.dtype == 0 {
		return
	}
	raw, _ := data.(string)
	if size, err := a.shape.Bytes(a.element.dtype); err != nil || size != int64(len(raw)) {
		u.fail(fmt.Errorf("a NumPy array of the shape %v has %d bytes", a.shape, len(raw)))
	}
	state, _ := t.state.(tuple)
	a.storage = &storage{size: int64(len(raw)), bigEndian: len(state) > 1 && state[1] == ">"}
	a.storage.data = io.NewSectionReader(strings.NewReader(raw), 0, a.storage.size)
	if fortran {
		a.strides = columnMajor(shape)
	}
	u.tensors = append(u.tensors, a)
}

// transpose puts the axes of a row-major array in the given order.
func (u *unpickler) transpose(a *array, axes []int64) {
	shape, strides := a.shape, strided.RowMajor(a.shape)
	a.shape, a.strides = nil, nil
	for _, axis := range axes {
		u.require(len(axes) == len(shape) && axis < int64(len(shape)))
		if u.err == nil {
			a.shape = append(a.shape, shape[axis])
			a.strides = append(a.strides, strides[axis])
		}
	}
}

// latin1 turns each character into a byte.
func (u *unpickler) latin1(v any) string {
	text, _ := v.(string)
	u.decoded += len(text)
	if u.decoded > maxPickleBytes {
		u.fail(errLargePickle)
		return ""
	}
	var data strings.Builder
	data.Grow(len(text))
	for _, c := range text {
		data.WriteByte(byte(c))
	}
	return data.String()
}

// sizes reads a tuple of integers that are not negative.
func sizes(v any) ([]int64, bool) {
	items, ok := v.(tuple)
	if len(items) > npy.MaxDims {
		return nil, false
	}
	values := make([]int64, len(items))
	for i, item := range items {
		n, isInt := item.(int64)
		values[i], ok = n, ok && isInt && n >= 0
	}
	return values, ok
}
