package pack

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// Unmarshal decodes exactly one value into what pointer points to, which keeps no reference to data.
//
// It reads what Marshal writes for bools, numbers, strings, bytes, slices, arrays, pointers and structs. A key that a
// struct lacks is skipped, and an integer that does not fit its field is an error.
func Unmarshal(data []byte, pointer any) error {
	// Walk the data first. That bounds its depth, and proves each declared length before anything is allocated.
	r := NewReader(data)
	r.skip()
	if err := r.End(); err != nil {
		return err
	}
	r = NewReader(data)
	r.decode(reflect.ValueOf(pointer).Elem())
	return r.End()
}

func (r *Reader) decode(v reflect.Value) {
	switch kind := v.Kind(); {
	case r.Type() == TypeNil:
		r.Nil()
		v.SetZero()
	case kind == reflect.Bool:
		v.SetBool(r.Bool())
	case v.CanInt():
		n := r.Int()
		if v.OverflowInt(n) {
			r.Fail(errRange)
		}
		v.SetInt(n)
	case v.CanUint():
		n := r.Uint()
		if v.OverflowUint(n) {
			r.Fail(errRange)
		}
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(r.Float())
	case kind == reflect.String:
		v.SetString(string(r.Bytes()))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.decode(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(bytes.Clone(r.Bytes()))
	case kind == reflect.Slice || kind == reflect.Array:
		r.decodeItems(v)
	case kind == reflect.Struct:
		r.decodeStruct(v)
	default:
		r.Fail(fmt.Errorf("msgpack cannot be decoded into a %v", v.Type()))
	}
}

func (r *Reader) decodeItems(v reflect.Value) {
	n := r.Array()
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	if n > v.Len() {
		r.Fail(fmt.Errorf("a msgpack array of %d items does not fit a %v", n, v.Type()))
	}
	for i := 0; i < n && !r.Failed(); i++ {
		r.decode(v.Index(i))
	}
}

func (r *Reader) decodeStruct(v reflect.Value) {
	fields := fieldsOf(v.Type())
	for range r.Map() {
		if index, known := fields[string(r.Bytes())]; known {
			r.decode(v.FieldByIndex(index))
		} else {
			r.skip()
		}
	}
}

// fieldCache holds the result of fieldsOf for each type.
var fieldCache sync.Map

// fieldsOf maps the keys of a struct to the indexes of its fields. A key is a field's msgpack tag, or else its name.
// The fields of an embedded struct count as those of the outer struct.
func fieldsOf(t reflect.Type) map[string][]int {
	if known, ok := fieldCache.Load(t); ok {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
		switch {
		case field.Anonymous:
			for inner, index := range fieldsOf(field.Type) {
				fields[inner] = append([]int{field.Index[0]}, index...)
			}
		case field.IsExported():
			fields[cmp.Or(key, field.Name)] = field.Index
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
