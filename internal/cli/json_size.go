package cli

import (
	"reflect"
	"strconv"

	"github.com/ladle/ladle/internal/ops"
)

// jsonCopies is how many times its text an encoding takes, in buffers that double.
const jsonCopies = 4

// jsonSize estimates the length of a reply's arrays and strings as JSON.
func jsonSize(v reflect.Value) (size int64) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return jsonSize(v.Elem())
	case reflect.Struct:
		if a, ok := reflect.TypeAssert[ops.Array](v); ok && !a.IsZero() {
			return sumOfSample(len(a.Data)/a.DType.Size(), func(i int) int64 { return int64(len(a.FormatElement(i))) })
		}
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				size += jsonSize(v.Field(i))
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return int64(v.Len())
		}
		return sumOfSample(v.Len(), func(i int) int64 { return jsonSize(v.Index(i)) })
	case reflect.String:
		return int64(v.Len()) + 2
	case reflect.Int, reflect.Int64:
		return int64(len(strconv.FormatInt(v.Int(), 10)))
	case reflect.Float64:
		return int64(len(strconv.FormatFloat(v.Float(), 'g', -1, 64)))
	}
	return size
}

// sumOfSample estimates the length of n items, and their commas, from some of them.
func sumOfSample(n int, size func(i int) int64) (sum int64) {
	some := min(n, 61) // a prime, so as not to meet just one column of a matrix
	for i := range some {
		sum += size(i*n/some) + 1
	}
	return sum * int64(n) / int64(max(some, 1))
}
