package strided

import (
	"cmp"
	"slices"
)

// callBytes is the fixed cost of one read or write, expressed in bytes moved.
const callBytes = 8 << 10

// A layout is a view with as few dimensions as it can have, but at least one.
type layout struct {
	size           int64
	shape, strides []int64
	byStride       []int // the dimensions, from the smallest stride
}

func simplify(v View) layout {
	l := layout{size: int64(v.Size)}
	for i, n := range v.Shape {
		switch last := len(l.shape) - 1; {
		case n == 1:
		case last >= 0 && l.strides[last] == n*v.Strides[i]:
			l.shape[last] *= n
			l.strides[last] = v.Strides[i]
		default:
			l.shape = append(l.shape, n)
			l.strides = append(l.strides, v.Strides[i])
		}
	}
	if len(l.shape) == 0 {
		l.shape, l.strides = []int64{1}, []int64{1}
	}
	for d := range l.shape {
		l.byStride = append(l.byStride, d)
	}
	slices.SortStableFunc(l.byStride, func(a, b int) int { return cmp.Compare(l.strides[a], l.strides[b]) })
	return l
}

func product(sizes []int64) int64 {
	n := int64(1)
	for _, size := range sizes {
		n *= size
	}
	return n
}

// readPlan says how a box is read. One call reads span elements, which cover the inner dimensions with the smallest
// strides, along with any small gaps. Each index of the other dimensions takes a call of its own.
func (l layout) readPlan(box []int64) (inner int, span, calls int64) {
	span, calls = 1, 1
	for i, d := range l.byStride {
		if inner == i && (box[d] == 1 || l.strides[d] <= span+callBytes/l.size) {
			inner, span = i+1, span+(box[d]-1)*l.strides[d]
		} else {
			calls *= box[d]
		}
	}
	return inner, span, calls
}

// outer is the number of leading dimensions of a box that break it into runs of the result.
func (l layout) outer(box []int64) int {
	d := len(box) - 1
	for d > 0 && box[d] == l.shape[d] {
		d--
	}
	return d
}

// inOrder reports whether boxes of this size follow each other in the result.
func (l layout) inOrder(box []int64) bool { return product(box[:l.outer(box)]) == 1 }

func (l layout) fits(box []int64, buffer int64) bool {
	_, span, calls := l.readPlan(box)
	return product(box) <= buffer/l.size && span <= buffer/l.size/calls
}

// cost is about the bytes moved for each element.
func (l layout) cost(box []int64) float64 {
	_, span, calls := l.readPlan(box)
	moved := float64(calls) * float64(span*l.size+callBytes)
	if !l.inOrder(box) {
		moved += float64(product(box[:l.outer(box)]))*callBytes + float64(3*product(box)*l.size)
	}
	return moved / float64(product(box))
}

// chooseBox halves the whole array until a box fits the buffer. It tries two ways and takes the cheaper: halving
// the leading dimensions first, which needs no scratch file, and making the cheapest cut at each step.
func (l layout) chooseBox(buffer int64) []int64 {
	halved := func(box []int64, d int) []int64 {
		box = slices.Clone(box)
		box[d] = (box[d] + 1) / 2
		return box
	}
	ordered, greedy := l.shape, l.shape
	for !l.fits(ordered, buffer) {
		ordered = halved(ordered, slices.IndexFunc(ordered, func(n int64) bool { return n > 1 }))
	}
	for !l.fits(greedy, buffer) {
		var best []int64
		for d, n := range greedy {
			if cut := halved(greedy, d); n > 1 && (best == nil || l.cost(cut) < l.cost(best)) {
				best = cut
			}
		}
		greedy = best
	}
	if l.cost(greedy) < l.cost(ordered) {
		return greedy
	}
	return ordered
}
