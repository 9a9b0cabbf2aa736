package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/ladle/ladle/internal/format/table"
)

// maxWeight is the shortest spelling of the largest float32, and a little above it.
const maxWeight = 3.4028235e38

var errMissingWeight = errors.New("missing weight")

// weightColumn is the weights of a batch, and what all the weights so far have shown.
type weightColumn struct {
	values    []float64
	ints      []int64 // on their way to values
	marks     table.Marks
	vanishing int64 // positive, but zero as a float32
	spelling  []byte
}

func (c *weightColumn) parse(text []byte, line int64) (float64, error) {
	text = bytes.TrimSpace(text)
	d, ok := table.ParseDecimal(text)
	if !ok {
		return 0, refuseWeight(text)
	}
	c.marks.Add(d, text, line)
	c.spelling = append(append(append(c.spelling[:0], d.Whole...), '.'), d.Fraction...)
	if d.Exponent != 0 {
		c.spelling = strconv.AppendInt(append(c.spelling, 'e'), int64(d.Exponent), 10)
	}
	// The spelling is sound, so the only error is overflow, which gives an infinity.
	w, _ := strconv.ParseFloat(string(c.spelling), 64)
	if d.Negative {
		w = -w
	}
	w, fault := c.admit(w)
	if fault != "" {
		return 0, fmt.Errorf("the weight %s %s", table.Quote(text), fault)
	}
	return w, nil
}

// admit returns a weight as the sink gets it, or what is wrong with it.
func (c *weightColumn) admit(w float64) (admitted float64, fault string) {
	switch {
	case math.IsNaN(w):
		return 0, "is not a number"
	case w < 0:
		return 0, "is negative"
	case w > maxWeight:
		return 0, "is above the limit of 3.4e38"
	case w > 0 && w <= math.SmallestNonzeroFloat32/2:
		c.vanishing++
	}
	return min(math.Abs(w), math.MaxFloat32), ""
}

// refuseWeight says why a text is no number.
func refuseWeight(text []byte) error {
	switch w, err := strconv.ParseFloat(string(text), 64); {
	case len(text) == 0:
		return errMissingWeight
	case err == nil && math.IsInf(w, 0):
		return fmt.Errorf("the weight %s is infinite", table.Quote(text))
	case table.IsMissing(string(text)):
		return fmt.Errorf("%w: found %s", errMissingWeight, table.Quote(text))
	case table.IsNumber(string(text)) && !bytes.ContainsAny(text, "eE"):
		return fmt.Errorf("the weight %s %w", table.Quote(text), table.ErrGrouped)
	}
	return fmt.Errorf("the weight %s is not a number", table.Quote(text))
}
