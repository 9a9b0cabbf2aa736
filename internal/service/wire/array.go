package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// Array reads an array in any of its forms. It is loose if it came as nested lists. Its dtype is then the first of
// bool, int64, uint64 and float64 that holds all its values.
func (d *Decoder) Array() (a tensor.Array, loose bool) {
	switch d.Kind() {
	case Extension:
		a = d.outsideArray()
	case Map:
		var fields struct {
			DType tensor.DType
			Shape tensor.Shape
			Data  []byte
		}
		d.Decode(&fields)
		a = tensor.Array(fields)
	default:
		a, loose = d.looseArray(), true
	}
	if err := a.Check(); err != nil {
		d.Fail(err)
		return tensor.Array{}, false
	}
	return a, loose
}

func (d *Decoder) outsideArray() (a tensor.Array) {
	words, ext := d.src.data()
	le := binary.LittleEndian
	if ext != extArray || len(words) < 16 || len(words)%8 != 0 || len(words) > 1024 || le.Uint64(words[8:]) > math.MaxUint8 {
		d.Fail(errors.New("the extension is not an array"))
		return a
	}
	for word := range slices.Chunk(words[16:], 8) {
		a.Shape = append(a.Shape, int64(le.Uint64(word)))
	}
	offset := le.Uint64(words)
	a.DType = tensor.DType(words[8])
	size, err := a.Shape.Bytes(a.DType)
	if err == nil && (offset > uint64(len(d.Outside)) || uint64(size) > uint64(len(d.Outside))-offset) {
		err = errors.New("the array lies beyond the bytes that were sent")
	}
	if err != nil {
		d.Fail(err)
		return a
	}
	a.Data = d.Outside[offset:][:size:size]
	return a
}

// nestedLists collects the numbers of nested lists, both as integers and as floats, until the dtype is known.
type nestedLists struct {
	shape                                          tensor.Shape
	words                                          []uint64
	floats                                         []float64
	depth                                          int // the depth of the numbers, or -1 before the first
	hasNumber, hasFloat, hasNegative, exceedsInt64 bool
}

func (d *Decoder) looseArray() tensor.Array {
	n := &nestedLists{depth: -1}
	n.read(d, 0)
	a := tensor.Of(n.words)
	switch {
	case n.hasFloat || n.hasNegative && n.exceedsInt64:
		a = tensor.Of(n.floats)
	case !n.hasNumber && len(n.words) > 0:
		a, _ = a.Cast(tensor.Bool)
	case !n.exceedsInt64:
		a.DType = tensor.Int64
	}
	a.Shape = n.shape
	return a
}

var errRagged = errors.New("the lists are ragged")

func (n *nestedLists) read(d *Decoder, depth int) {
	if d.Kind() != List {
		n.add(d)
		if n.depth >= 0 && n.depth != depth || depth < len(n.shape) {
			d.Fail(errRagged)
		}
		n.depth = depth
		return
	}
	if depth == len(n.shape) {
		n.shape = append(n.shape, -1)
	}
	var count int64
	d.Items(func() {
		count++
		n.read(d, depth+1)
	})
	if n.shape[depth] >= 0 && n.shape[depth] != count || n.depth >= 0 && n.depth <= depth {
		d.Fail(errRagged)
	}
	n.shape[depth] = count
}

func (n *nestedLists) add(d *Decoder) {
	var one number
	k := d.Kind()
	switch k {
	case Text:
		word, _ := d.src.data()
		f, known := map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}[string(word)]
		one.float = f
		if !known {
			d.Fail(fmt.Errorf("%s is not a number", table.Quote(word)))
		}
	case Bool, Number:
		one = d.src.scalar()
	default:
		d.expect(Number)
	}
	d.grow(32)
	word, fits := one.int64()
	n.hasNumber = n.hasNumber || k != Bool
	n.hasFloat = n.hasFloat || !one.whole || one.isFloat
	n.hasNegative = n.hasNegative || one.negative
	n.exceedsInt64 = n.exceedsInt64 || !fits
	n.words = append(n.words, uint64(word))
	n.floats = append(n.floats, one.float)
}
