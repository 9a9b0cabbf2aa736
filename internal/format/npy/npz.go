package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/flate"
)

// MaxDirectoryBytes limits the zip directory of a .npz file, which is held in memory.
const MaxDirectoryBytes = 32 << 20

// A Zip is an open .npz file, or any other zip file whose members are stored or deflated.
type Zip struct {
	// Members has them by name. Of two with one name the last counts, as in NumPy.
	Members map[string]*zip.File
	// Arrays has the names of the .npy members without that ending, and Others the rest. Both are in the file's order.
	Arrays, Others []string
}

// OpenZip reads the directory of a zip file.
func OpenZip(r io.ReaderAt, size int64) (*Zip, error) {
	metered := &meter{r: r, left: MaxDirectoryBytes}
	directory, err := zip.NewReader(metered, size)
	if metered.left < 0 {
		return nil, errDirectory
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("the zip file is truncated or damaged: %w", err)
	}
	metered.left = math.MaxInt64
	directory.RegisterDecompressor(zip.Deflate, flate.NewReader)
	z := &Zip{Members: map[string]*zip.File{}}
	for _, f := range directory.File {
		if name, isArray := strings.CutSuffix(f.Name, ".npy"); !isArray {
			z.Others = append(z.Others, name)
		} else if !z.Has(name) {
			z.Arrays = append(z.Arrays, name)
		}
		z.Members[f.Name] = f
	}
	return z, nil
}

var errDirectory = fmt.Errorf("the zip directory is larger than the limit of %d MiB", MaxDirectoryBytes>>20)

// meter fails once more than left bytes have been asked for.
type meter struct {
	r    io.ReaderAt
	left int64
}

func (m *meter) ReadAt(p []byte, off int64) (int, error) {
	m.left -= int64(len(p))
	if m.left < 0 {
		return 0, errDirectory
	}
	return m.r.ReadAt(p, off)
}

// Has reports whether there is an array of that name.
func (z *Zip) Has(name string) bool { return z.Members[name+".npy"] != nil }

// Open starts reading an array. Several may be open together, but not in different goroutines.
func (z *Zip) Open(name string) (*Array, error) {
	f := z.Members[name+".npy"]
	if f == nil {
		return nil, errors.New("there is no such array")
	}
	r, err := f.Open()
	if err != nil {
		return nil, Truncated(err)
	}
	a, err := Open(r)
	if err == nil && uint64(a.DataBytes()) > f.UncompressedSize64 {
		err = fmt.Errorf("%w: the shape %v needs more bytes than are stored", ErrTruncated, a.Shape)
	}
	return a, err
}
