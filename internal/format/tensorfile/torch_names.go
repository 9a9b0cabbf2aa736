package tensorfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// storageTypes has PyTorch's class for each dtype. Those that came later have none.
var storageTypes = []string{
	tensor.Bool: "BoolStorage", tensor.Int8: "CharStorage", tensor.Int16: "ShortStorage", tensor.Int32: "IntStorage",
	tensor.Int64: "LongStorage", tensor.Uint8: "ByteStorage", tensor.Float16: "HalfStorage",
	tensor.BFloat16: "BFloat16Storage", tensor.Float32: "FloatStorage", tensor.Float64: "DoubleStorage",
}

// The names that a .pt file may use, besides dtypes and storage types.
const (
	orderedDict    = "collections.OrderedDict"
	untypedStorage = "torch.storage.UntypedStorage"
	rebuildV1      = "torch._utils._rebuild_tensor"
	rebuildV2      = "torch._utils._rebuild_tensor_v2"
	rebuildV3      = "torch._utils._rebuild_tensor_v3"
	fromType       = "torch._tensor._rebuild_from_type_v2"
	torchSize      = "torch.Size"
)

var (
	dictNames      = []string{orderedDict, "collections.Counter", "collections.defaultdict"}
	parameterNames = []string{"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state"}
	// opaqueNames make the settings that checkpoints carry beside their tensors.
	opaqueNames = []string{
		"torch.Tensor", "torch.device", "torch.torch_version.TorchVersion", "argparse.Namespace",
		"numpy.ndarray", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar",
		"__builtin__.set", "builtins.set", "__builtin__.dict", "builtins.dict", "__builtin__.bytes",
	}
)

// A storage is a run of bytes in the file, which views share.
type storage struct {
	key   string
	dtype tensor.DType
	size  int64 // in bytes
	// inline has the bytes of a NumPy array, which lie in the pickle.
	inline    *strings.Reader
	bigEndian bool
}

// A view is a tensor. Its offset and strides are in elements.
type view struct {
	storage *storage
	dtype   tensor.DType
	offset  int64
	shape   tensor.Shape
	strides []int64
}

// torchNames is the vocabulary of torch.save.
type torchNames struct {
	storages map[string]*storage
	encoded  int
}

func newTorchNames() *torchNames { return &torchNames{storages: map[string]*storage{}} }

var knownNames = slices.Concat(dictNames, parameterNames, opaqueNames, arrayNames,
	[]string{rebuildV1, rebuildV2, rebuildV3, fromType, torchSize, numpyDType, latin1})

func (*torchNames) lookUp(name string) (any, error) {
	if short, ok := strings.CutPrefix(name, "torch."); ok {
		if i := slices.Index(storageTypes, short); i > 0 && short != "" {
			return tensor.DType(i), nil
		}
		if d, err := tensor.ParseDType(short); err == nil {
			return d, nil
		}
	}
	if lower := strings.ToLower(name); strings.HasPrefix(lower, "torch.float") || strings.HasPrefix(lower, "torch.complex") {
		return nil, fmt.Errorf("a tensor is of %s, which is not one of Ladle's dtypes; convert it or leave it out before saving", table.Quote(name))
	}
	if name == untypedStorage {
		return tensor.Uint8, nil
	}
	if slices.Contains(knownNames, name) {
		return global(name), nil
	}
	return nil, fmt.Errorf("the name %s is unknown; only dense tensors of Ladle's dtypes, dicts, lists and plain values are read, "+
		"so save a state_dict rather than an object", table.Quote(name))
}

func (t *torchNames) load(id any) (any, error) {
	fields, _ := id.(tuple)
	// A sixth field, in the old format, is a view of a storage, which PyTorch 0.4 dropped.
	if len(fields) < 5 || fields[0] != "storage" || len(fields) > 5 && fields[5] != nil {
		return nil, errors.New("it refers to something that is not a storage")
	}
	dtype, _ := fields[1].(tensor.DType)
	key, isText := fields[2].(string)
	count, isInt := fields[4].(int64)
	size, err := tensor.Shape{count}.Bytes(dtype)
	s := &storage{key: key, dtype: dtype, size: size}
	if t.storages[key] == nil {
		t.storages[key] = s
	}
	if err != nil || !isText || !isInt || t.storages[key].size != size {
		return nil, fmt.Errorf("storage %s has no valid type and size", table.Quote(key))
	}
	return s, nil
}

func (t *torchNames) call(function global, args tuple) (any, error) {
	switch name := string(function); {
	case name == rebuildV1, name == rebuildV2, name == rebuildV3:
		return newView(name, args)
	case name == fromType && len(args) == 4:
		inner, _ := args[0].(global)
		innerArgs, _ := args[2].(tuple)
		if inner != fromType {
			return t.call(inner, innerArgs)
		}
	case (name == torchSize || slices.Contains(parameterNames, name)) && len(args) > 0:
		return args[0], nil
	case name == orderedDict && len(args) > 0:
		return nil, errors.New("an OrderedDict is in Python 2's form; load the file and save it again")
	case name == numpyDType && len(args) > 0:
		return newArrayType(args), nil
	case name == latin1 && len(args) > 0:
		return t.encode(args)
	case slices.Contains(arrayNames, name):
		return new(ndarray), nil
	case slices.Contains(dictNames, name):
		return &collection{dict: true}, nil
	case slices.Contains(opaqueNames, name):
		return opaque{}, nil
	}
	return nil, errPickle
}

// newView takes a storage, an offset, a shape and strides; then two arguments about gradients, a dtype in version 3,
// and perhaps flags.
func newView(version string, args tuple) (any, error) {
	args = append(slices.Clone(args[:min(len(args), 8)]), make(tuple, 8)...)
	s, isStorage := args[0].(*storage)
	offset, isInt := args[1].(int64)
	shape, isShape := sizes(args[2])
	strides, areStrides := sizes(args[3])
	if !isStorage || !isInt || offset < 0 || !isShape || !areStrides || len(shape) != len(strides) {
		return nil, errors.New("a tensor has no valid storage, offset, shape and strides")
	}
	v, flags := &view{s, s.dtype, offset, shape, strides}, args[6]
	if version == rebuildV3 {
		v.dtype, _ = args[6].(tensor.DType)
		flags = args[7]
	}
	if c, ok := flags.(*collection); ok && len(c.items) > 0 {
		return nil, errors.New("a tensor is a negated or conjugated view; call resolve_neg() or resolve_conj() before saving")
	}
	return v, nil
}

func sizes(v any) ([]int64, bool) {
	items, ok := v.(tuple)
	if len(items) > maxDepth {
		return nil, false
	}
	values := make([]int64, len(items))
	for i, item := range items {
		n, isInt := item.(int64)
		values[i], ok = n, ok && isInt && n >= 0
	}
	return values, ok
}
