package spill

import (
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// arrayBytes is how much of an Array is held before it is written.
const arrayBytes = 1 << 20

// An Array is written once, from start to end, and then read in any order. A large one is read through a memory
// map, so the system keeps as much of it in memory as there is room for.
type Array[T mapped.Word] struct {
	file    file
	length  int64
	pending []T
	mapping []byte
	used    int // values read since the map was last evicted
}

// NewArray returns an empty array that spills into dir.
func NewArray[T mapped.Word](dir string) *Array[T] { return &Array[T]{file: file{dir: dir}} }

// Len is the number of values.
func (a *Array[T]) Len() int64 { return a.length }

// Add appends some values.
func (a *Array[T]) Add(values ...T) error {
	a.pending = append(a.pending, values...)
	a.length += int64(len(values))
	if len(mapped.Bytes(a.pending)) < arrayBytes {
		return nil
	}
	err := a.file.write(mapped.Bytes(a.pending))
	a.pending = a.pending[:0]
	return err
}

// Finish ends the writing and returns the values, which are read-only and last until Close. It may be called again.
func (a *Array[T]) Finish() (_ []T, err error) {
	if a.file.size == 0 {
		return a.pending, nil
	}
	if a.mapping == nil {
		if err := a.file.write(mapped.Bytes(a.pending)); err != nil {
			return nil, err
		}
		a.pending = nil
		if a.mapping, err = unix.Mmap(int(a.file.f.Fd()), 0, int(a.file.size), unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return nil, a.file.failed("map", err)
		}
	}
	values, _ := mapped.Words[T](a.mapping) // a map is aligned
	return values, nil
}

// evictEvery is how many values may be read before an Array's pages leave the resident memory of the process.
const evictEvery = 8 << 20

// Used notes that n values have been read, so that a pass over a large array does not keep it all resident.
func (a *Array[T]) Used(n int) {
	if a.used += n; a.used >= evictEvery && a.length > evictEvery {
		a.used = 0
		_ = unix.Madvise(a.mapping, unix.MADV_DONTNEED) // only a hint
	}
}

// Close empties the array, and frees the memory and the disk space.
func (a *Array[T]) Close() {
	if a.mapping != nil {
		_ = unix.Munmap(a.mapping) // it fails only for what is not a map
	}
	a.file.close()
	*a = Array[T]{file: a.file}
}

// Strings is like an Array, for byte strings.
type Strings struct {
	array  Array[byte] // each string follows its length
	record []byte
	count  int64
	bytes  []byte // once it is finished
}

// NewStrings returns an empty sequence that spills into dir.
func NewStrings(dir string) *Strings { return &Strings{array: *NewArray[byte](dir)} }

// Len is the number of strings.
func (s *Strings) Len() int64 { return s.count }

// Add appends a copy of text, and returns its address for At.
func (s *Strings) Add(text []byte) (address int64, err error) {
	address = s.array.Len()
	s.record = append(binary.AppendUvarint(s.record[:0], uint64(len(text))), text...)
	s.count++
	return address, s.array.Add(s.record...)
}

// Finish ends the writing. It must come before At and All, and may be called again.
func (s *Strings) Finish() (err error) {
	s.bytes, err = s.array.Finish()
	return err
}

// At returns the string at an address. It is read-only and lasts until Close.
func (s *Strings) At(address int64) []byte {
	text, _ := cutString(s.bytes[address:])
	return text
}

// All yields the strings in order.
func (s *Strings) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := s.bytes; len(rest) > 0; {
			var text []byte
			text, rest = cutString(rest)
			if !yield(text) {
				return
			}
		}
	}
}

// cutString splits off a string that follows its length.
func cutString(b []byte) (text, rest []byte) {
	length, n := binary.Uvarint(b)
	return b[n:][:length:length], b[n:][length:]
}

// Close empties the sequence, and frees the memory and the disk space.
func (s *Strings) Close() {
	s.array.Close()
	*s = Strings{array: s.array}
}
