package rowfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A survey learns the dtype of some text: bool, int64, uint64 or float64, whichever is the first to hold it all.
type survey struct {
	numbers, bools, floats bool
	negative, large        bool // large is above the largest int64
	huge                   error
	missing                error // of the first empty cell
	marks                  table.Marks
}

// add takes marks to say that a point may separate thousands, as a comma always may.
func (s *survey) add(cell []byte, line int64, marks bool) error {
	d, ok := table.ParseDecimal(cell)
	if !ok {
		v, ok := table.ParseWord(cell)
		if !ok {
			return notANumber(cell)
		}
		isBool := v == 0 || v == 1
		s.bools = s.bools || isBool
		s.floats = s.floats || !isBool
		return nil
	}
	s.numbers = true
	if d.Mark != 0 || d.Scientific {
		s.floats = true
		if d.Mark == ',' || marks && !s.marks.PointIsDecimal() {
			s.marks.Add(d, cell, line)
		}
		return nil
	}
	s.negative = s.negative || d.Negative
	if len(d.Whole) > 18 {
		v, fits := d.Integer()
		s.large = s.large || v > math.MaxInt64 && !d.Negative
		if s.huge == nil && (!fits || d.Negative && v > 1<<63) {
			s.huge = infile.Errorf(line, "the integer %s does not fit 64 bits; ‹dtype=float64› rounds it", table.Quote(cell))
		}
	}
	return nil
}

func notANumber(cell []byte) error {
	switch text := string(cell); {
	case !utf8.Valid(cell):
		return infile.ErrNotUTF8
	case table.IsMissing(text):
		return fmt.Errorf("%s is not a number; write nan for a missing value", table.Quote(cell))
	case table.IsNumber(text):
		return fmt.Errorf("%s %w", table.Quote(cell), table.ErrGrouped)
	}
	return fmt.Errorf("%s is not a number", table.Quote(cell))
}

// finish returns the dtype. An empty cell is NaN among floats, as pandas writes it, and a fault among anything else.
func (s *survey) finish(opts Options) (tensor.DType, error) {
	if line, err := s.marks.Check(); err != nil {
		return 0, &infile.LineError{Line: line, Err: err}
	}
	if note := s.marks.Note(); note != "" {
		opts.Note(note)
	}
	dtype, err := opts.DType, error(nil)
	if dtype == 0 {
		dtype, err = s.dtype()
	}
	if s.missing != nil && !dtype.IsFloat() {
		return 0, s.missing
	}
	return dtype, err
}

func (s *survey) dtype() (tensor.DType, error) {
	switch {
	case s.floats || !s.numbers && !s.bools:
		return tensor.Float64, nil
	case !s.numbers:
		return tensor.Bool, nil
	case s.large && !s.negative:
		return tensor.Uint64, s.huge
	}
	return tensor.Int64, s.huge
}

// appendValue converts a cell that a survey has passed.
func appendValue(dst, cell []byte, to tensor.DType) ([]byte, error) {
	var bits uint64
	var fits bool
	if len(cell) == 0 {
		cell = []byte("nan")
	}
	if to.IsFloat() {
		bits, fits = floatBits(cell, to)
	} else {
		bits, fits = integerBits(cell, to)
	}
	if !fits {
		return nil, fmt.Errorf("%s does not fit %v", table.Quote(cell), to)
	}
	return binary.LittleEndian.AppendUint64(dst, bits)[:len(dst)+to.Size()], nil
}

func floatBits(cell []byte, to tensor.DType) (bits uint64, fits bool) {
	precision := 64
	if to == tensor.Float32 {
		precision = 32
	}
	v, fits := table.ParseFloat(cell, precision)
	switch {
	case !fits:
		return 0, false
	case to == tensor.Float64 && v != v:
		return 0x7ff8 << 48, true // NumPy's NaN; Go's has another bit set
	case to == tensor.Float64:
		return math.Float64bits(v), true
	case to == tensor.Float32:
		return uint64(math.Float32bits(float32(v))), true
	}
	half, err := tensor.Of([]float64{v}).Cast(to)
	if err != nil {
		return 0, false
	}
	return uint64(binary.LittleEndian.Uint16(half.Data)), true
}

func integerBits(cell []byte, to tensor.DType) (bits uint64, fits bool) {
	if v, ok := table.ParseDigits(cell); ok && to != tensor.Bool && v>>(8*to.Size()-1) == 0 { // the usual case
		return uint64(v), true
	}
	d, isDecimal := table.ParseDecimal(cell)
	size, whole := d.Integer()
	if !isDecimal {
		word, _ := table.ParseWord(cell)
		size, whole = uint64(word), word == 0 || word == 1
	}
	largest := uint64(math.MaxUint64) >> (64 - 8*to.Size())
	switch {
	case !whole:
		return 0, false
	case size == 0:
		return 0, true
	case to == tensor.Bool:
		return size, size == 1 && !d.Negative
	case !to.IsSigned():
		return size, size <= largest && !d.Negative
	case d.Negative:
		return -size, size <= largest/2+1
	}
	return size, size <= largest/2
}
