// Package npy reads and writes NumPy's .npy and .npz files as streams.
//
// A .npy file is a [Header] followed by the bytes of the elements, and a .npz file is a zip of such files. Nothing
// here allocates in proportion to a size that a file declares, and nothing reads a pickle. Errors do not name the
// file; callers add that.
package npy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ladle/ladle/tensor"
)

const (
	// Magic starts every .npy file.
	Magic = "\x93NUMPY"
	// MaxHeaderBytes limits the dictionary of a header.
	MaxHeaderBytes = 1<<16 - 1
	// MaxDims limits the length of a shape, as NumPy does.
	MaxDims = 64
)

// ErrTruncated reports a file that ends before its header or its elements do.
var ErrTruncated = errors.New("the file is truncated")

// Header describes an array.
type Header struct {
	DType   DType
	Fortran bool    // the first index varies fastest
	Shape   []int64 // empty for a scalar
}

// Len returns the number of elements. It cannot overflow on a header from [ReadHeader].
func (h Header) Len() int64 {
	n := int64(1)
	for _, dim := range h.Shape {
		n *= dim
	}
	return n
}

// DataBytes returns the size of the elements together.
func (h Header) DataBytes() int64 { return h.Len() * int64(h.DType.Size) }

func (h Header) check() error {
	if len(h.Shape) > MaxDims {
		return fmt.Errorf("the shape has %d dimensions; the limit is %d", len(h.Shape), MaxDims)
	}
	size := int64(max(h.DType.Size, 1))
	for _, dim := range h.Shape {
		if dim < 0 {
			return fmt.Errorf("the shape %v has a negative length", h.Shape)
		}
		// Half the range leaves callers room to add an offset.
		if dim > math.MaxInt64/2/size {
			return fmt.Errorf("the shape %v is too large", h.Shape)
		}
		size *= max(dim, 1)
	}
	return nil
}

// ReadHeader reads a header of version 1, 2 or 3 and leaves r at the first element.
func ReadHeader(r io.Reader) (Header, error) {
	var start [len(Magic) + 2]byte
	n, err := io.ReadFull(r, start[:])
	if !strings.HasPrefix(Magic, string(start[:min(n, len(Magic))])) {
		return Header{}, errors.New("not a .npy file: it does not start with NumPy's signature")
	}
	if err != nil {
		return Header{}, Truncated(err)
	}
	major, minor := start[len(Magic)], start[len(Magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return Header{}, fmt.Errorf(".npy version %d.%d is not supported; versions 1.0 to 3.0 are", major, minor)
	}
	var length [4]byte // version 1 has only two
	if _, err := io.ReadFull(r, length[:2*min(major, 2)]); err != nil {
		return Header{}, Truncated(err)
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > MaxHeaderBytes {
		return Header{}, fmt.Errorf("the .npy header takes %d bytes; the limit is %d", size, MaxHeaderBytes)
	}
	dict := make([]byte, size)
	if _, err := io.ReadFull(r, dict); err != nil {
		return Header{}, Truncated(err)
	}
	return parseDict(string(dict))
}

// These match a header's Python dictionary, once it has no spaces and only single quotes. Python 2 wrote a long integer
// with the suffix L.
var (
	dictPattern  = regexp.MustCompile(`^\{` + strings.Repeat(`('\w+'):('[^']*'|True|False|\((?:-?\d+L?,)*(?:-?\d+L?)?\)),?`, 3) + `\}$`)
	shapePattern = regexp.MustCompile(`-?\d+`)
)

func parseDict(dict string) (h Header, err error) {
	compact := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `"`, "'").Replace(dict)
	if strings.Contains(compact, "'descr':[") || strings.Contains(compact, "'descr':(") {
		return h, errors.New("the array has a structured dtype; save its fields as plain arrays")
	}
	values := map[string]string{}
	for m, i := dictPattern.FindStringSubmatch(compact), 1; i < len(m); i += 2 {
		values[m[i]] = m[i+1]
	}
	descr := values["'descr'"]
	order := values["'fortran_order'"]
	shape := values["'shape'"]
	if !strings.HasPrefix(descr, "'") || order != "True" && order != "False" || !strings.HasPrefix(shape, "(") {
		return h, fmt.Errorf("the .npy header is malformed: %.100q", strings.TrimSpace(dict))
	}
	h.Fortran = order == "True"
	for _, digits := range shapePattern.FindAllString(shape, -1) {
		dim, _ := strconv.ParseInt(digits, 10, 64) // one out of range becomes the largest, which check refuses
		h.Shape = append(h.Shape, dim)
	}
	if h.DType, err = ParseDType(strings.Trim(descr, "'")); err != nil {
		return Header{}, err
	}
	return h, h.check()
}

// WriteHeader writes a version 1 header, padded so that the elements start at a multiple of 64 bytes.
func WriteHeader(w io.Writer, h Header) error {
	if err := h.check(); err != nil {
		return err
	}
	shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(h.Shape), "[]"), " ", ", ")
	if len(h.Shape) == 1 {
		shape += ","
	}
	order := "False"
	if h.Fortran {
		order = "True"
	}
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", h.DType.descr(), order, shape)
	const prefix = len(Magic) + 4
	dict += strings.Repeat(" ", 63-(prefix+len(dict))%64) + "\n"
	out := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(dict)))
	_, err := w.Write(append(out, dict...))
	return err
}

// Exactly reads size bytes from r. It withholds the last of them unless r ends there.
func Exactly(r io.Reader, size int64) io.Reader { return &exactReader{R: r, N: size} }

type exactReader io.LimitedReader

func (e *exactReader) Read(p []byte) (int, error) {
	n, err := (*io.LimitedReader)(e).Read(p)
	if e.N > 0 {
		return n, Truncated(err)
	}
	if err == nil || err == io.EOF {
		_, err = io.ReadFull(e.R, make([]byte, 1))
	}
	if err != io.EOF {
		return 0, cmp.Or(Truncated(err), errors.New("more bytes follow the end of the array"))
	}
	return n, io.EOF
}

// Truncated turns the end of a stream into [ErrTruncated], for a read that needed more.
func Truncated(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return err
}

// HeaderOf describes a tensor as NumPy does.
func HeaderOf(d tensor.DType, shape tensor.Shape) (Header, error) {
	if d == tensor.BFloat16 {
		return Header{}, errors.New("NumPy has no bfloat16; write safetensors or .pt, or convert to float32 with ‹dtype›")
	}
	// NumPy's letter for a kind is the first of its name.
	return Header{DType: DType{Kind: Kind(d.String()[0]), Size: d.Size()}, Shape: shape}, nil
}
