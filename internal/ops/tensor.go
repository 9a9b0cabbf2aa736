package ops

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// ErrWhichTensor is a group or a file of several tensors, where one is needed.
var ErrWhichTensor = invalid("a tensor of the group must be named")

// TensorRef names a tensor or a group at a version or tag, or at the newest if At is empty.
type TensorRef struct {
	Name string
	Key  string // one tensor of a group
	At   string
}

// only returns the tensor of a group that has just one.
func only(g *tensor.Group) (*tensor.Tensor, error) {
	names := g.Names()
	if len(names) == 1 {
		return g.Tensor(names[0])
	}
	return nil, errWhichMember(g.String(), names)
}

func errWhichMember(where string, names []string) error {
	return errs.New(ErrWhichTensor, "%s has %s, so one must be named: %s", where, plural.Count(len(names), "tensor"), listed(names))
}

func listed(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), 8)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	if len(names) > len(quoted) {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

// open opens the one tensor that ref names. A group with a single tensor counts as that tensor.
func (ref TensorRef) open(call *Call) (o openedObject[*tensor.Tensor], err error) {
	found, err := ref.openEither(call)
	if err != nil {
		return o, err
	}
	o = openedObject[*tensor.Tensor]{version: found.version, release: found.release}
	if o.object = found.object.tensor; o.object == nil {
		if o.object, err = only(found.object.group); err != nil {
			o.release()
		}
	}
	return o, err
}

type tensorOrGroup struct {
	tensor *tensor.Tensor
	group  *tensor.Group
}

// openEither gives a group only if Key does not choose one of its tensors.
func (ref TensorRef) openEither(call *Call) (openedObject[tensorOrGroup], error) {
	o, err := openObject(call, ref.At, func(from store.Reader) (e tensorOrGroup, err error) {
		e.group, err = tensor.OpenGroup(from, ref.Name)
		if errors.Is(err, store.ErrInvalid) { // it is of another kind
			e.tensor, err = tensor.Open(from, ref.Name)
		}
		return e, err
	}, ref.Name)
	switch {
	case err != nil || ref.Key == "":
		return o, err
	case o.object.group == nil:
		err = invalid("%q in %s is a tensor, not a group", ref.Name, call.DB.Path())
	default:
		o.object.tensor, err = o.object.group.Tensor(ref.Key)
		o.object.group = nil
	}
	if err != nil {
		o.release()
	}
	return o, err
}

// A TensorSummary describes a tensor, or a group and its tensors.
type TensorSummary struct {
	Version store.Version `json:"version,omitzero"`
	Name    string        `json:"name"`
	DType   tensor.DType  `json:"dtype,omitzero"`
	Shape   tensor.Shape  `json:"shape,omitzero"`
	Bytes   int64         `json:"bytes"`
	Keyed   bool          `json:"keyed,omitzero"`
	By      tensor.By     `json:"by,omitzero"`
	// Numbering is set for the IDs that dedup made.
	Numbering string            `json:"numbering,omitzero"`
	Tensors   []TensorSummary   `json:"tensors,omitzero"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	// Number is set for a group that was published.
	Number *int64 `json:"number,omitempty"`
}

func summarizeTensor(t *tensor.Tensor, name string) TensorSummary {
	s := TensorSummary{Name: name, DType: t.DType(), Shape: t.Shape(), Bytes: t.Bytes(), Keyed: t.Keyed(), By: t.By()}
	if numbering, ok := t.Numbering(); ok {
		s.Numbering = numbering.String()
	}
	return s
}

func summarizeGroup(g *tensor.Group, name string) TensorSummary {
	s := TensorSummary{Name: name, Tensors: []TensorSummary{}, Metadata: g.Metadata()}
	if number, published := g.Number(); published {
		s.Number = &number
	}
	for _, member := range g.Names() {
		t, _ := g.Tensor(member) // it has just been listed
		s.Tensors = append(s.Tensors, summarizeTensor(t, member))
		s.Bytes += t.Bytes()
	}
	return s
}

// summarizeWritten describes what a transaction has made of a name.
func summarizeWritten(tx *store.Tx, name string) (TensorSummary, error) {
	t, err := tensor.Open(tx, name)
	if err == nil {
		return summarizeTensor(t, name), nil
	}
	if !errors.Is(err, store.ErrInvalid) {
		return TensorSummary{}, err
	}
	g, err := tensor.OpenGroup(tx, name)
	if err != nil {
		return TensorSummary{}, err
	}
	return summarizeGroup(g, name), nil
}

// Words says what it is, as in "float32 [4, 6]".
func (s TensorSummary) Words() string {
	if s.Number != nil {
		return fmt.Sprint(plural.Count(len(s.Tensors), "tensor"), ", published as number ", *s.Number)
	}
	if s.Tensors != nil {
		return plural.Count(len(s.Tensors), "tensor")
	}
	words := fmt.Sprint(s.DType, " ", s.Shape)
	if s.Numbering != "" {
		words += ", IDs"
	}
	if s.Keyed {
		words += ", with keys"
	}
	return words
}

// An Array is a tensor in a reply. In JSON it is nested lists.
type Array struct{ tensor.Array }

// maxJSONElements bounds an Array in JSON, and the lists of one that has no elements.
const maxJSONElements = 1 << 26

// IsZero reports whether the array is absent, so that JSON leaves the field out.
func (a Array) IsZero() bool { return a.DType == 0 }

// CheckPrintable refuses an array that is too large to be written as text in memory.
func (a Array) CheckPrintable() error {
	n := int64(1)
	for _, size := range a.Shape {
		n *= size
		if n > maxJSONElements {
			return invalid("a result of shape %v is too large to print; the limit is %d elements", a.Shape, maxJSONElements)
		}
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (a Array) MarshalJSON() ([]byte, error) {
	if err := a.CheckPrintable(); err != nil {
		return nil, err
	}
	return table.AppendJSON(nil, a.Array), nil
}

// FormatElement gives one element as text.
func (a Array) FormatElement(i int) string { return string(a.AppendElement(nil, i)) }

// AppendElement appends one element to dst as text.
func (a Array) AppendElement(dst []byte, i int) []byte { return table.AppendElement(dst, a.Array, i) }

// keysOf returns nil unless the tensor has keys.
func keysOf(t *tensor.Tensor, rows []int64) ([]string, error) {
	if !t.Keyed() {
		return nil, nil
	}
	keys, err := t.Keys(rows)
	for _, key := range keys.Ints {
		keys.Text = append(keys.Text, strconv.FormatInt(key, 10))
	}
	return orEmpty(keys.Text), err
}

// parseDType returns zero for "".
func parseDType(name string) (tensor.DType, error) {
	if name == "" {
		return 0, nil
	}
	return tensor.ParseDType(name)
}
