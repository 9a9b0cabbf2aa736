package mapped

import (
	"encoding/binary"
	"unsafe"
)

// load reads eight bytes at p+off. Array.touch has checked that they exist.
func load(p *byte, off uint64) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(p), off))[:])
}

func bytesAt(p *byte, off, n uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(p), off)), n)
}

// Address is where b starts in memory.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Word is a type without pointers, whose memory may be seen as bytes.
type Word interface{ ~uint32 | ~uint64 | ~int64 }

// Bytes is the memory of s, in this machine's byte order.
func Bytes[T Word](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

// wholePages widens b, which lies in a memory map, to start on a page boundary.
func wholePages(b []byte, pageSize int) []byte {
	before := int(Address(b) % uintptr(pageSize))
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), -before)), before+len(b))
}
