package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/ladle/ladle/internal/format/table"
)

// maxWeight is the shortest spelling of the largest float32, and a little above it.
const maxWeight = 3.4028235e38

// weightColumn is the weights of a batch, and what all the weights so far have shown.
type weightColumn struct {
	values    []float64
	ints      []int64 // on their way to values
	marks     table.Marks
	vanishing int64 // positive, but zero as a float32
}

func (c *weightColumn) parse(text []byte, line int64) (float64, error) {
	text = bytes.TrimSpace(text)
	d, ok := table.ParseDecimal(text)
	if !ok {
		if word, _ := table.ParseWord(text); math.IsInf(word, 0) {
			return 0, fmt.Errorf("the weight %s is infinite", table.Quote(text))
		}
		return 0, table.RefuseValue("weight", text, errors.New("is not a number"))
	}
	c.marks.Add(d, text, line)
	w, _ := table.ParseFloat(text, 64) // an overflow is above the limit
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
