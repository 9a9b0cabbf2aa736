package ops

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/service/wire"
)

// A ByType has a value for some of a graph's node types or edge types. In JSON it
// is an object in the graph's order, or the one value itself if it is Flat.
type ByType[T any] struct {
	Flat   bool
	Types  []string
	Values []T
}

// isFlat reports whether a graph has just one type of each kind.
func isFlat(g *graph.Graph) bool { return len(g.NodeTypes()) == 1 && len(g.Relations()) <= 1 }

func (b *ByType[T]) add(name string, value T) {
	b.Types = append(b.Types, name)
	b.Values = append(b.Values, value)
}

// All yields each type and its value.
func (b ByType[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for i, name := range b.Types {
			if !yield(name, b.Values[i]) {
				return
			}
		}
	}
}

// Get returns the value for a type, or the zero value.
func (b ByType[T]) Get(name string) (value T) {
	if i := slices.Index(b.Types, name); i >= 0 {
		return b.Values[i]
	}
	return value
}

// IsZero reports whether there is no value, so that JSON leaves the field out.
func (b ByType[T]) IsZero() bool { return len(b.Values) == 0 }

// MarshalWire implements wire.Marshaler.
func (b ByType[T]) MarshalWire(e *wire.Encoder) any {
	switch {
	case e.Verbatim:
		return nil
	case b.Flat && len(b.Values) == 1:
		return b.Values[0]
	}
	object := wire.Object{}
	for name, value := range b.All() {
		object = append(object, wire.Item{Key: name, Value: value})
	}
	return object
}

// MarshalJSON implements json.Marshaler.
func (b ByType[T]) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false) // the caller's encoder decides that
	if b.Flat && len(b.Values) == 1 {
		err := enc.Encode(b.Values[0])
		return out.Bytes(), err
	}
	out.WriteByte('{')
	for i, name := range b.Types {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := enc.Encode(name); err != nil {
			return nil, err
		}
		out.WriteByte(':')
		if err := enc.Encode(b.Values[i]); err != nil {
			return nil, err
		}
	}
	return append(out.Bytes(), '}'), nil
}
