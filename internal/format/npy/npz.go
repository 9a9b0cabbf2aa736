package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// MaxDirectoryBytes limits the zip directory of a .npz file, which is held in memory.
const MaxDirectoryBytes = 32 << 20

// NPZ is an open .npz file.
type NPZ struct {
	arrays        map[string]*zip.File
	order, others []string
}

// OpenZip reads the directory of a zip file, whose members may be stored or deflated.
func OpenZip(r io.ReaderAt, size int64) (*zip.Reader, error) {
	metered := &meter{r: r, left: MaxDirectoryBytes}
	z, err := zip.NewReader(metered, size)
	if metered.left < 0 {
		return nil, errDirectory
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("the zip file is truncated or damaged: %w", err)
	}
	metered.left = math.MaxInt64
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return z, nil
}

// OpenNPZ is [OpenZip] and then [ArraysOf].
func OpenNPZ(r io.ReaderAt, size int64) (*NPZ, error) {
	z, err := OpenZip(r, size)
	if err != nil {
		return nil, err
	}
	return ArraysOf(z), nil
}

// ArraysOf finds the arrays of a zip file. Of two with one name, the last counts.
func ArraysOf(z *zip.Reader) *NPZ {
	n := &NPZ{arrays: map[string]*zip.File{}}
	for _, f := range z.File {
		if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
			if !n.Has(name) {
				n.order = append(n.order, name)
			}
			n.arrays[name] = f
		} else {
			n.others = append(n.others, f.Name)
		}
	}
	return n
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

// Names lists the arrays in sorted order.
func (n *NPZ) Names() []string { return slices.Sorted(maps.Keys(n.arrays)) }

// InOrder lists the arrays as the file does.
func (n *NPZ) InOrder() []string { return n.order }

// Others lists the members that are not arrays.
func (n *NPZ) Others() []string { return n.others }

// Has reports whether there is an array of that name.
func (n *NPZ) Has(name string) bool { return n.arrays[name] != nil }

// Array is a member of a .npz file, positioned at its first element. It need not be closed. Its checksum is verified
// on reading to the end, which [ExpectEnd] does.
type Array struct {
	Header
	io.Reader
}

// Open starts reading an array. Several may be open together, but not in different goroutines.
func (n *NPZ) Open(name string) (Array, error) {
	f := n.arrays[name]
	if f == nil {
		return Array{}, errors.New("there is no such array")
	}
	r, err := f.Open()
	if err != nil {
		return Array{}, Truncated(err)
	}
	h, err := ReadHeader(r)
	if err != nil {
		return Array{}, err
	}
	if uint64(h.DataBytes()) > f.UncompressedSize64 {
		return Array{}, fmt.Errorf("%w: the shape %v needs more bytes than are stored", ErrTruncated, h.Shape)
	}
	return Array{h, r}, nil
}

// Text reads an array that holds one string of up to 4,096 bytes, of kind [Bytes] or [Unicode].
func (a Array) Text() (string, error) {
	d := a.DType
	if a.Len() != 1 || d.Kind != Bytes && d.Kind != Unicode || d.Size > 4096 {
		return "", fmt.Errorf("expected one short string, found dtype %s and shape %v", d, a.Shape)
	}
	texts, err := a.Texts(1)
	if err != nil {
		return "", err
	}
	return texts[0], ExpectEnd(a)
}

// Texts reads the next n elements of an array of kind [Bytes] or [Unicode].
func (a Array) Texts(n int) ([]string, error) {
	d := a.DType
	raw, texts := make([]byte, d.Size), make([]string, n)
	for i := range texts {
		if _, err := io.ReadFull(a, raw); err != nil {
			return nil, Truncated(err)
		}
		if d.Kind == Unicode && d.BigEndian {
			SwapBytes(raw, 4)
		}
		text := string(raw)
		if d.Kind == Unicode {
			runes, _ := mapped.Words[rune](raw) // raw starts an allocation of whole characters, so it is aligned
			text = string(runes)
		}
		texts[i] = strings.TrimRight(text, "\x00")
	}
	return texts, nil
}
