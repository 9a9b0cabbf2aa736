package npy

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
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

// Add adds an array that is in memory.
func (a *Archive) Add(name string, array tensor.Array) error {
	h, err := HeaderOf(array.DType, array.Shape)
	if err := cmp.Or(err, array.Check()); err != nil {
		return err
	}
	w, err := a.Create(name, h)
	if err == nil {
		_, err = w.Write(array.Data)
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
