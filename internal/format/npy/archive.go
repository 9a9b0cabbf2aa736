package npy

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/mapped"
)

const maxNameBytes = 1<<16 - 1 - len(".npy")

// Archive writes an uncompressed .npz file. The same calls always give the same bytes.
type Archive struct {
	zip   *zip.Writer
	names map[string]bool
}

// NewArchive starts a .npz file on w. It is complete once Close returns nil.
func NewArchive(w io.Writer) *Archive {
	return &Archive{zip: zip.NewWriter(w), names: map[string]bool{}}
}

// Create starts an array. The caller writes its elements before the next call.
func (a *Archive) Create(name string, h Header) (io.Writer, error) {
	if a.names[name] {
		return nil, fmt.Errorf("the archive already has an array %q", name)
	}
	if len(name) > maxNameBytes || strings.Contains(name, "\x00") {
		return nil, fmt.Errorf("a .npz file cannot hold the name %.60q", name)
	}
	a.names[name] = true
	earliest := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) // of zip dates; NumPy writes it too
	w, err := a.zip.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store, Modified: earliest})
	if err != nil {
		return nil, err
	}
	return w, WriteHeader(w, h)
}

// Int64s adds an int64 array whose elements are v in C order. A nil shape makes a scalar.
func (a *Archive) Int64s(name string, shape []int64, v []int64) error {
	h := Header{DType: Int64, Shape: shape}
	if h.check() != nil || h.Len() != int64(len(v)) {
		return fmt.Errorf("array %q: %d elements do not have the shape %v", name, len(v), shape)
	}
	return a.add(name, h, mapped.Bytes(v))
}

// Uint64 adds a uint64 scalar.
func (a *Archive) Uint64(name string, v uint64) error {
	return a.add(name, Header{DType: DType{Kind: Uint, Size: 8}}, binary.LittleEndian.AppendUint64(nil, v))
}

func (a *Archive) add(name string, h Header, data []byte) error {
	w, err := a.Create(name, h)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Strings adds a one-dimensional array of dtype '<U', which loads without pickle. It refuses what that type would
// change: invalid UTF-8, and a NUL at the end of a string.
func (a *Archive) Strings(name string, v []string) error {
	chars := 1
	for _, s := range v {
		if !utf8.ValidString(s) || strings.HasSuffix(s, "\x00") {
			return fmt.Errorf("array %q: NumPy cannot hold the string %.60q", name, s)
		}
		chars = max(chars, utf8.RuneCountInString(s))
	}
	w, err := a.Create(name, Header{DType: DType{Kind: Unicode, Size: 4 * chars}, Shape: []int64{int64(len(v))}})
	element := make([]rune, chars)
	for i := 0; err == nil && i < len(v); i++ {
		clear(element)
		copy(element, []rune(v[i]))
		_, err = w.Write(mapped.Bytes(element))
	}
	return err
}

// Close writes the directory. It does not close the underlying writer.
func (a *Archive) Close() error { return a.zip.Close() }
