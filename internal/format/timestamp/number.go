package timestamp

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/ladle/ladle/internal/format/table"
)

// number is whole + billionths/1e9, with billionths from 0 to 999,999,999.
type number struct{ whole, billionths int64 }

func (n number) less(m number) bool {
	return n.whole < m.whole || n.whole == m.whole && n.billionths < m.billionths
}

// times multiplies by a scale that divides a billion or is a multiple of it, rounding down. Overflow wraps around, so
// the result is right whenever it fits.
func (n number) times(scale int64) int64 {
	if scale >= billion {
		return n.whole*scale + n.billionths*(scale/billion)
	}
	return n.whole*scale + n.billionths*scale/billion
}

// fits reports whether times does not overflow.
func (n number) fits(scale int64) bool {
	if limit := math.MaxInt64 / scale; -limit < n.whole && n.whole < limit {
		return true
	}
	product := new(big.Int).Mul(big.NewInt(n.whole), big.NewInt(scale))
	return product.Add(product, big.NewInt(number{0, n.billionths}.times(scale))).IsInt64()
}

func (n number) String() string {
	if n.billionths == 0 {
		return strconv.FormatInt(n.whole, 10)
	}
	sum := new(big.Rat).Add(big.NewRat(n.whole, 1), big.NewRat(n.billionths, billion))
	return string(bytes.TrimRight([]byte(sum.FloatString(9)), "0"))
}

// evaluate returns the value of d, rounded down to a billionth, and whether d is a whole number. It fails if that is
// beyond int64.
func evaluate(d table.Decimal) (n number, isWhole, ok bool) {
	size, billionths, dropped, ok := d.Fixed()
	if !ok || size > 1<<63 {
		return n, false, false
	}
	n.billionths = billionths
	isWhole = n.billionths == 0 && !dropped
	if !d.Negative {
		n.whole = int64(size)
		return n, isWhole, size < 1<<63
	}
	if !isWhole {
		size++
		n.billionths = billion - n.billionths
		if dropped {
			n.billionths--
		}
	}
	n.whole = int64(-size)
	return n, isWhole, size <= 1<<63
}

// isRounded reports an exponent that stands for digits which a program has cut off: a spreadsheet's 1.08204E+09, or
// printf's 1.08204e+09. People write 1.7e9, and R writes 1.082e+09 only when that is exact.
func isRounded(d table.Decimal, text []byte) bool {
	return d.Exponent > len(d.Fraction) &&
		(bytes.Contains(text, []byte("E+")) || len(d.Fraction) > 3 && bytes.Contains(text, []byte("e+")))
}
