package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// blockLen is how many elements are converted at a time, few enough to stay in cache.
const blockLen = 8192

// ValueError reports an element that is not exactly an int64.
type ValueError struct {
	Index  int64 // among the elements that the IntReader has read, from 0
	Value  string
	Reason string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("element %d is %s, which %s", e.Index, e.Value, e.Reason)
}

// IntReader converts a stream of elements to int64. It never reads ahead.
type IntReader struct {
	r     io.Reader
	dtype DType
	buf   []byte
	done  int64
}

// NewIntReader reads elements of an integer type, or of a float type of up to 64 bits, from r.
func NewIntReader(r io.Reader, d DType) (*IntReader, error) {
	if !d.valid() || d.Size > 8 || d.Kind != Int && d.Kind != Uint && d.Kind != Float {
		return nil, fmt.Errorf("the array has dtype %s, and integers are needed", d)
	}
	return &IntReader{r: r, dtype: d, buf: make([]byte, blockLen*d.Size)}, nil
}

// Read fills dst. It fails with [ErrTruncated] if the stream ends first, and with a [*ValueError] at a fraction, at an
// integer beyond int64, or at a float so large that it may stand for several integers.
func (r *IntReader) Read(dst []int64) error {
	for block := range slices.Chunk(dst, blockLen) {
		if err := r.load(block); err != nil {
			return err
		}
		if err := r.interpret(block); err != nil {
			err.Index += r.done
			return err
		}
		r.done += int64(len(block))
	}
	return nil
}

// load reads the bits of up to blockLen elements.
func (r *IntReader) load(block []int64) error {
	size := r.dtype.Size
	raw := r.buf[:len(block)*size]
	if _, err := io.ReadFull(r.r, raw); err != nil {
		return truncated(err)
	}
	if r.dtype.BigEndian {
		for element := range slices.Chunk(raw, size) {
			slices.Reverse(element)
		}
	}
	widen(block, raw, size)
	return nil
}

// widen loads little-endian elements, extending them with zeros.
func widen(dst []int64, raw []byte, size int) {
	le := binary.LittleEndian
	switch size {
	case 1:
		for i := range dst {
			dst[i] = int64(raw[i])
		}
	case 2:
		for i := range dst {
			dst[i] = int64(le.Uint16(raw[2*i:]))
		}
	case 4:
		for i := range dst {
			dst[i] = int64(le.Uint32(raw[4*i : 4*i+4]))
		}
	default:
		for ; len(dst) >= 4 && len(raw) >= 32; dst, raw = dst[4:], raw[32:] {
			dst[0], dst[1] = int64(le.Uint64(raw[0:8])), int64(le.Uint64(raw[8:16]))
			dst[2], dst[3] = int64(le.Uint64(raw[16:24])), int64(le.Uint64(raw[24:32]))
		}
		for i := range dst {
			dst[i] = int64(le.Uint64(raw[8*i:]))
		}
	}
}

// interpret replaces the bits of each element by its value.
func (r *IntReader) interpret(v []int64) *ValueError {
	switch d := r.dtype; {
	case d.Kind == Int && d.Size < 8:
		shift := uint(64-8*d.Size) & 63
		for i, bits := range v {
			v[i] = bits << shift >> shift
		}
	case d.Kind == Uint && d.Size == 8:
		for i, bits := range v {
			if bits < 0 {
				return &ValueError{int64(i), strconv.FormatUint(uint64(bits), 10), "does not fit in int64"}
			}
		}
	case d.Kind == Float:
		for i, bits := range v {
			f, exactBelow := float(uint64(bits), d.Size)
			if f != math.Trunc(f) {
				return &ValueError{int64(i), fmt.Sprint(f), "is not a whole number"}
			}
			if math.Abs(f) >= exactBelow {
				return &ValueError{int64(i), fmt.Sprint(f), fmt.Sprintf("is too large for %s to hold exactly", d)}
			}
			v[i] = int64(f)
		}
	}
	return nil
}

// float decodes an IEEE 754 value, and returns the bound from which its type rounds distinct integers together.
func float(bits uint64, size int) (f, exactBelow float64) {
	switch size {
	case 8:
		return math.Float64frombits(bits), 1 << 53
	case 4:
		return float64(math.Float32frombits(uint32(bits))), 1 << 24
	}
	switch exponent, fraction := int(bits>>10&31), float64(bits&1023); {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 31:
		f = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		f = math.NaN()
	}
	if bits>>15 != 0 {
		f = -f
	}
	return f, 1 << 11
}

// AppendInt64s appends v to dst as elements of type [Int64].
func AppendInt64s(dst []byte, v []int64) []byte {
	dst = slices.Grow(dst, 8*len(v))
	for _, x := range v {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(x))
	}
	return dst
}
