package mapped

import (
	"encoding/binary"
	"reflect"
	"unsafe"
)

// load reads eight bytes at p+off. records.pieceAt has checked that they exist.
func load(p *byte, off uint64) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(p), off))[:])
}

func bytesAt(p *byte, off, n uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(p), off)), n)
}

func add(p *byte, off uint64) *byte { return (*byte)(unsafe.Add(unsafe.Pointer(p), off)) }

// copyWords fills dst with what each pointer points to.
func copyWords[T [1]byte | [2]byte | [4]byte | [8]byte](dst []byte, from []*byte) {
	var zero T
	out := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), len(dst)/len(zero))[:len(from)]
	for i, p := range from {
		out[i] = *(*T)(unsafe.Pointer(p))
	}
}

// Address is where b starts in memory.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Word is a type without pointers, whose memory may be seen as bytes.
type Word interface {
	~bool | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Bytes is the memory of s, in this machine's byte order.
func Bytes[T Word](s []T) []byte { return StructBytes(s) }

// StructBytes is Bytes for structs that hold only words, with no padding.
func StructBytes[T any](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

// Words is the memory of b as whole words, unless it is not aligned for them.
func Words[T Word](b []byte) (words []T, aligned bool) {
	var zero T
	if len(b) < int(unsafe.Sizeof(zero)) {
		return []T{}, true
	}
	if Address(b)%unsafe.Alignof(zero) != 0 {
		return nil, false
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(zero))), true
}

// mapAt returns n bytes at an address in a memory map.
func mapAt(address, n uintptr) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), n)
}

// wholePages widens b, which lies in a memory map, to start on a page boundary.
func wholePages(b []byte, pageSize int) []byte {
	before := int(Address(b) % uintptr(pageSize))
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), -before)), before+len(b))
}

// innerPages shrinks b to the pages that lie wholly within it.
func innerPages(b []byte, page int) []byte {
	b = b[min(len(b), int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))))&(page-1)):]
	return b[:len(b)&-page]
}

// pointerTo returns the address of b for a system call. Converted to uintptr within the call's arguments, it keeps b
// in place until the call returns.
func pointerTo(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// PrivateField points to a nested field of the struct that p points to, even an unexported one.
// It returns nil unless there is such a field of the type T.
func PrivateField[T any](p any, names ...string) *T {
	v := reflect.ValueOf(p).Elem()
	for _, name := range names {
		if v.Kind() != reflect.Struct {
			return nil
		}
		v = v.FieldByName(name)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(v.Addr().UnsafePointer())
}
