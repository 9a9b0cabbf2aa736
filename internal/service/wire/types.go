package wire

import (
	"encoding"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/ladle/ladle/tensor"
)

// The msgpack extensions.
const (
	extArray = 1 // an array whose bytes lie outside the message
	extJSON  = 2 // a value as JSON text
)

// A Marshaler returns a value to encode in its place, or nil to have its own fields encoded.
type Marshaler interface{ MarshalWire(*Encoder) any }

// An Unmarshaler reads its own value.
type Unmarshaler interface{ UnmarshalWire(*Decoder) }

// A Defaulter is given its defaults before its fields are read.
type Defaulter interface{ SetDefaults() }

// JSON is a value as JSON text. A request in JSON gives the value itself, and one in msgpack gives the text.
type JSON string

var (
	arrayType = reflect.TypeFor[tensor.Array]()
	rawType   = reflect.TypeFor[json.RawMessage]()
	jsonType  = reflect.TypeFor[JSON]()
)

// A Field is one key of a struct.
type Field struct {
	Key  string
	Type reflect.Type

	index               []int
	omitEmpty, omitZero bool
}

// A typeInfo caches what reflection tells about a type.
type typeInfo struct {
	fields                                 []Field
	byKey                                  map[string]*Field
	marshals, unmarshals, defaults, isText bool
}

var infos sync.Map

func infoOf(t reflect.Type) *typeInfo {
	if known, ok := infos.Load(t); ok {
		return known.(*typeInfo) //nolint:forcetypeassert // only this function stores
	}
	p := reflect.PointerTo(t)
	i := &typeInfo{
		byKey: map[string]*Field{}, marshals: t.Implements(reflect.TypeFor[Marshaler]()), unmarshals: p.Implements(reflect.TypeFor[Unmarshaler]()),
		defaults: p.Implements(reflect.TypeFor[Defaulter]()), isText: p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()),
	}
	if t.Kind() == reflect.Struct {
		i.fields = Fields(t)
	}
	for k := range i.fields {
		i.byKey[i.fields[k].Key] = &i.fields[k]
	}
	infos.Store(t, i)
	return i
}

// Fields lists the keys of a struct, with those of the structs that it embeds.
func Fields(t reflect.Type) (all []Field) {
	for _, f := range reflect.VisibleFields(t) {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && f.Type.Kind() == reflect.Struct || !f.IsExported() || f.Tag.Get("wire") == "-" ||
			f.Type.Kind() == reflect.Func || f.Type == reflect.TypeFor[io.Writer]() {
			continue
		}
		if key == "" {
			key = snakeCase(f.Name)
		}
		if !slices.ContainsFunc(all, func(other Field) bool { return other.Key == key }) {
			all = append(all, Field{key, f.Type, f.Index, options == "omitempty", options == "omitzero"})
		}
	}
	return all
}

// snakeCase turns a name such as EdgeIDs into edge_ids.
func snakeCase(name string) string {
	var out strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
