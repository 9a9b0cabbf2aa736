package rowfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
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
	if d.Mark != 0 || len(cell) > len(d.Whole)+1 && bytes.ContainsAny(cell, "eE") {
		s.floats = true
		if d.Mark == ',' || marks && !s.marks.PointIsDecimal() {
			s.marks.Add(d, cell, line)
		}
		return nil
	}
	s.negative = s.negative || d.Negative
	if len(d.Whole) > 18 {
		v, err := strconv.ParseUint(string(d.Whole), 10, 64)
		s.large = s.large || v > math.MaxInt64 && !d.Negative
		if s.huge == nil && (err != nil || d.Negative && v > 1<<63) {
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

var plainSpelling = strings.NewReplacer(",", ".", "\u2212", "-")

// shortDecimal reads a number of up to 15 digits and a point. Both the digits and the power of ten are then exact as
// floats, so one division rounds correctly.
func shortDecimal(cell []byte) (float64, bool) {
	digits, negative := bytes.CutPrefix(cell, []byte("-"))
	if len(digits) > 15 {
		return 0, false
	}
	var whole int64
	point := len(digits) - 1
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			whole = 10*whole + int64(c-'0')
		case c == '.':
			point = i
		default:
			return 0, false
		}
	}
	v := float64(whole) / math.Pow10(len(digits)-1-point)
	if negative {
		v = -v
	}
	return v, true
}

func floatBits(cell []byte, to tensor.DType) (bits uint64, fits bool) {
	if to == tensor.Float64 {
		if v, ok := shortDecimal(cell); ok {
			return math.Float64bits(v), true
		}
	}
	precision := 64
	if to == tensor.Float32 {
		precision = 32
	}
	v, err := strconv.ParseFloat(string(cell), precision)
	if err != nil {
		if v, fits = table.ParseWord(cell); !fits {
			if v, err = strconv.ParseFloat(plainSpelling.Replace(string(cell)), precision); err != nil {
				return 0, false
			}
		}
	}
	switch {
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
	digits, negative := bytes.CutPrefix(cell, []byte("-"))
	v, ok := table.ParseWhole(digits)
	size := uint64(v)
	if !ok {
		if size, negative, ok = exactInteger(cell); !ok {
			return 0, false
		}
	}
	largest := uint64(math.MaxUint64) >> (64 - 8*to.Size())
	switch {
	case size == 0:
		return 0, true
	case to == tensor.Bool:
		return size, size == 1 && !negative
	case !to.IsSigned():
		return size, size <= largest && !negative
	case negative:
		return -size, size <= largest/2+1
	}
	return size, size <= largest/2
}

// exactInteger reads any spelling of a whole number.
func exactInteger(cell []byte) (size uint64, negative, ok bool) {
	if v, ok := table.ParseWord(cell); ok {
		return uint64(v), false, v == 0 || v == 1
	}
	const maxDigits = 1000
	var r big.Rat
	if len(cell) <= maxDigits {
		_, ok = r.SetString(plainSpelling.Replace(string(cell)))
	}
	negative = r.Sign() < 0
	return r.Abs(&r).Num().Uint64(), negative, ok && r.IsInt() && r.Num().IsUint64()
}
