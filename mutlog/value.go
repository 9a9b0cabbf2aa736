package mutlog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"
)

// An Item is a key and its value.
type Item struct {
	Key   string
	Value any
}

// A Map is a JSON object that keeps the order of its keys. None may occur twice.
type Map []Item

func (m Map) all() iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for _, item := range m {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// repeatedKey returns the place of the first key that has occurred before, or -1.
func (m Map) repeatedKey() int {
	seen := make(map[string]bool, min(len(m), 8))
	for i, item := range m {
		if seen[item.Key] {
			return i
		}
		seen[item.Key] = true
	}
	return -1
}

func (m Map) checkKeys() error {
	if i := m.repeatedKey(); i >= 0 {
		return fmt.Errorf("the key %.100q occurs twice", m[i].Key)
	}
	for _, item := range m {
		if !utf8.ValidString(item.Key) {
			return fmt.Errorf("the key %.40q is not UTF-8", item.Key)
		}
	}
	return nil
}

// An encoded value is a tag followed by its data, as docs/internals/state-format.md describes.
const (
	tagNull byte = iota
	tagFalse
	tagTrue
	tagInt
	tagUint
	tagFloat
	tagString
	tagBytes
	tagArray
	tagMap
)

// A valueError says where in a value the fault lies.
type valueError struct {
	path  string
	cause error
}

func (e valueError) Error() string { return fmt.Sprintf("at %.200s, %v", e.path, e.cause) }

var (
	errTooDeep  = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooLarge = fmt.Errorf("it has more than %d bytes", maxValueBytes)
)

func withPath(step string, err error) error {
	var inner valueError
	switch {
	case errors.Is(err, errTooDeep) || errors.Is(err, errTooLarge):
		return err
	case errors.As(err, &inner):
		return valueError{step + inner.path, inner.cause}
	}
	return valueError{step, err}
}

func encodeValue(v any) ([]byte, error) { return encodeValueIn(nil, v) }

// encodeValueIn reuses the memory of buf.
func encodeValueIn(buf []byte, v any) ([]byte, error) {
	data, err := appendValue(buf[:0], v, 0)
	if err == nil && len(data) > maxValueBytes {
		return nil, errTooLarge
	}
	return data, err
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendValue(dst []byte, v any, depth int) ([]byte, error) {
	if len(dst) > maxValueBytes {
		return nil, errTooLarge
	}
	switch v := v.(type) {
	case nil:
		return append(dst, tagNull), nil
	case bool:
		if v {
			return append(dst, tagTrue), nil
		}
		return append(dst, tagFalse), nil
	case int64:
		return binary.AppendVarint(append(dst, tagInt), v), nil
	case uint64:
		return binary.AppendUvarint(append(dst, tagUint), v), nil
	case float64:
		return binary.LittleEndian.AppendUint64(append(dst, tagFloat), math.Float64bits(v)), nil
	case string:
		if !utf8.ValidString(v) {
			return nil, fmt.Errorf("the text %.40q is not UTF-8; store it as bytes", v)
		}
		return appendText(append(dst, tagString), v), nil
	case []byte:
		return appendText(append(dst, tagBytes), v), nil
	case []any:
		return appendArray(dst, len(v), func(i int) any { return v[i] }, depth)
	case Map:
		return appendMap(dst, v, depth)
	}
	return appendConverted(dst, reflect.ValueOf(v), depth)
}

func appendArray(dst []byte, n int, item func(int) any, depth int) (_ []byte, err error) {
	if depth == maxDepth {
		return nil, errTooDeep
	}
	dst = binary.AppendUvarint(append(dst, tagArray), uint64(n))
	for i := range n {
		if dst, err = appendValue(dst, item(i), depth+1); err != nil {
			return nil, withPath(fmt.Sprintf("[%d]", i), err)
		}
	}
	return dst, nil
}

func appendMap(dst []byte, m Map, depth int) (_ []byte, err error) {
	if depth == maxDepth {
		return nil, errTooDeep
	}
	if err := m.checkKeys(); err != nil {
		return nil, err
	}
	dst = binary.AppendUvarint(append(dst, tagMap), uint64(len(m)))
	for _, item := range m {
		if dst, err = appendValue(appendText(dst, item.Key), item.Value, depth+1); err != nil {
			return nil, withPath(fmt.Sprintf("[%.40q]", item.Key), err)
		}
	}
	return dst, nil
}

// appendConverted converts any other Go type to one of the value types, and appends that.
func appendConverted(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	for hops := 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; hops++ {
		v = v.Elem()
		if hops == maxDepth {
			return nil, errTooDeep
		}
	}
	switch kind := v.Kind(); {
	case !v.IsValid():
		return appendValue(dst, nil, depth)
	case v.Type() == reflect.TypeFor[Map]():
		return appendValue(dst, v.Interface(), depth)
	case kind == reflect.Bool:
		return appendValue(dst, v.Bool(), depth)
	case v.CanInt():
		return appendValue(dst, v.Int(), depth)
	case v.CanUint():
		return appendValue(dst, v.Uint(), depth)
	case v.CanFloat():
		return appendValue(dst, v.Float(), depth)
	case kind == reflect.String:
		return appendValue(dst, v.String(), depth)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return appendValue(dst, v.Bytes(), depth)
	case kind == reflect.Slice || kind == reflect.Array:
		return appendArray(dst, v.Len(), func(i int) any { return v.Index(i).Interface() }, depth)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		m := make(Map, 0, v.Len())
		for key, value := range v.Seq2() {
			m = append(m, Item{key.String(), value.Interface()})
		}
		slices.SortFunc(m, func(a, b Item) int { return cmp.Compare(a.Key, b.Key) })
		return appendMap(dst, m, depth)
	}
	return nil, fmt.Errorf("a %s cannot be stored", v.Type())
}
