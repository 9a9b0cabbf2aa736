package tensor

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// An Array is a tensor in memory. It shares none with the file.
type Array struct {
	DType DType
	Shape Shape
	// Data has the elements in row-major order, little-endian.
	Data []byte
}

// An Element is a Go type that is a dtype. Float16 and BFloat16 have none: use Array.Cast,
// or Data.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func dtypeOf[T Element]() DType {
	return [...]DType{
		reflect.Bool: Bool, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
		reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
		reflect.Float32: Float32, reflect.Float64: Float64,
	}[reflect.TypeFor[T]().Kind()]
}

// Of returns an array that shares the memory of values. Without a shape it has one
// dimension.
func Of[T Element](values []T, shape ...int64) Array {
	if len(shape) == 0 {
		shape = Shape{int64(len(values))}
	}
	return Array{DType: dtypeOf[T](), Shape: shape, Data: mapped.Bytes(values)}
}

// Values returns the elements of an array, converted as by Cast. If they need no
// converting, the slice may share the array's memory.
func Values[T Element](a Array) ([]T, error) {
	a, err := a.Cast(dtypeOf[T]())
	if err != nil {
		return nil, err
	}
	if a.DType == Bool && slices.ContainsFunc(a.Data, func(b byte) bool { return b > 1 }) {
		a.Data = bytes.Clone(a.Data)
		for i, b := range a.Data {
			a.Data[i] = min(b, 1)
		}
	}
	values, aligned := mapped.Words[T](a.Data)
	if !aligned {
		values = make([]T, len(a.Data)/a.DType.Size())
		copy(mapped.Bytes(values), a.Data)
	}
	return values, nil
}

// Check reports whether the dtype, the shape and the data agree.
func (a Array) Check() error {
	size, err := a.Shape.Bytes(a.DType)
	if err == nil && size != int64(len(a.Data)) {
		err = invalid("an array of %v %v takes %d bytes, but has %d", a.DType, a.Shape, size, len(a.Data))
	}
	return err
}

// Reset makes a an array of some rows, with any content. It reuses a's memory if that is
// large enough.
func (a *Array) Reset(d DType, rows int64, row Shape) error {
	a.DType = d
	a.Shape = append(append(a.Shape[:0], rows), row...)
	size, err := a.Shape.Bytes(d)
	if err == nil && size > maxResultBytes {
		err = invalid("a result of %v %v takes %d bytes; the limit is %d GiB", d, a.Shape, size, maxResultBytes>>30)
	}
	if err == nil && int64(cap(a.Data)) < size {
		err = memory.Check(size)
	}
	if err != nil {
		a.clear()
		return err
	}
	room := size
	if int64(cap(a.Data)) < size {
		if cap(a.Data) > 0 {
			room += size / 8 // the batches of a loader vary in size
		}
		a.Data = mapped.Bytes(make([]uint64, (room+7)/8))
	}
	a.Data = a.Data[:size]
	return nil
}

func (a *Array) clear() { *a = Array{Shape: a.Shape[:0], Data: a.Data[:0]} }

// Stream reads the array.
func (a Array) Stream() Stream {
	return Stream{DType: a.DType, Shape: a.Shape, Reader: bytes.NewReader(a.Data)}
}
