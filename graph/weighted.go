package graph

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A weightedPicker draws edges in proportion to their weights.
//
// The eligible weights are laid end to end. A draw takes 64 random bits as a fraction of their total, and picks the
// edge that covers that point. Without replacement, an edge that was already taken is drawn again. Once the taken
// edges hold half of the total they are cut out, so a pick needs at most two draws on average.
//
// The arithmetic is exact. So drawSmall, which reads all of a column's weights, and drawLarge, which uses the
// stored prefix sums, pick the same edges.
type weightedPicker struct {
	weights, sums []int64

	index   weightIndex
	taken   []weightedEdge
	cutouts []cutout
	seen    hashTable
}

// maxSmallColumn is the most edges for which reading all the weights is faster than using a weightIndex.
const maxSmallColumn = 512

// draw fills out with ranks from lo up to hi, and returns how many. That is fewer
// than it has room for if too few weights are above zero.
func (w *weightedPicker) draw(stream rng.Stream, r reader, l layout, lo, hi int64, replace bool, out []int64) int {
	switch {
	case !replace && int64(len(out)) == hi-lo:
		return takePositive(r, l, lo, out)
	case hi-lo <= maxSmallColumn && w.scale(r, l, lo, hi):
		return w.drawSmall(stream, lo, replace, out)
	}
	w.index.set(r, l)
	return w.drawLarge(stream, lo, hi, replace, out)
}

func readWeights(r reader, l layout, lo int64, weights []int64) {
	for pos, n := range l.spans(lo, lo+int64(len(weights))) {
		r.scanWeights(pos, weights[:n])
		weights = weights[n:]
	}
}

// takePositive takes every edge whose weight is above zero, and returns how many there are.
func takePositive(r reader, l layout, lo int64, out []int64) (n int) {
	readWeights(r, l, lo, out)
	for i, weight := range out {
		out[n] = lo + int64(i)
		n += int(min(weight, 1))
	}
	return n
}

// scale reads the weights as integers, in the unit of the smallest weight's last bit, and sums them. It reports
// false if they are so unequal that their sum would need more than 63 bits.
func (w *weightedPicker) scale(r reader, l layout, lo, hi int64) bool {
	w.weights = resize(w.weights[:0], int(hi-lo))
	w.sums = resize(w.sums[:0], int(hi-lo))
	readWeights(r, l, lo, w.weights)
	belowLeast, most := uint64(math.MaxUint64), int64(0)
	for _, weight := range w.weights {
		belowLeast, most = min(belowLeast, uint64(weight-1)), max(most, weight) // zero wraps round
	}
	_, unit := splitWeight(int64(belowLeast + 1))
	if _, top := splitWeight(most); 24+top-unit+uint(bits.Len(uint(len(w.weights)))) > 63 {
		return false
	}
	var sum int64
	weights, sums := w.weights, w.sums[:len(w.weights)]
	for i, weight := range weights {
		mantissa, shift := splitWeight(weight)
		weight = int64(mantissa << ((shift - unit) & 63))
		sum += weight
		weights[i], sums[i] = weight, sum
	}
	return true
}

func (w *weightedPicker) drawSmall(stream rng.Stream, lo int64, replace bool, out []int64) (n int) {
	weights, sums := w.weights, w.sums
	for total, held := sums[len(sums)-1], int64(0); n < len(out) && total > 0; {
		var fraction uint64
		stream, fraction = stream.Next()
		at, _ := bits.Mul64(fraction, uint64(total))
		// Find the first sum above at, by a binary search without branches.
		i := 0
		for size := uint(len(sums)); size > 1; size -= size / 2 {
			half := int(size / 2)
			i += half &^ int((int64(at)-sums[i+half-1])>>63)
		}
		if weights[i] == 0 {
			continue // it was taken before
		}
		out[n] = lo + int64(i)
		n++
		if replace {
			continue
		}
		held, weights[i] = held+weights[i], 0
		if held >= total-held && n < len(out) {
			total, held = 0, 0
			for j, weight := range weights {
				total += weight
				sums[j] = total
			}
		}
	}
	return n
}

// A cutout marks where a taken edge was cut out of the line of weights.
type cutout struct {
	at   wide // on the shortened line
	skip wide // the weight cut out so far, this edge's included
}

func (w *weightedPicker) drawLarge(stream rng.Stream, lo, hi int64, replace bool, out []int64) (n int) {
	start := w.index.before(lo)
	total := w.index.before(hi).minus(start)
	var held wide
	w.taken, w.cutouts = w.taken[:0], w.cutouts[:0]
	if !replace {
		w.seen.reset(len(out))
	}
	for repeats := 0; n < len(out) && total != (wide{}); {
		var fraction uint64
		stream, fraction = stream.Next()
		at := start.plus(total.share(fraction))
		if i := sort.Search(len(w.cutouts), func(i int) bool { return w.cutouts[i].at.above(&at) }); i > 0 {
			at = at.plus(w.cutouts[i-1].skip)
		}
		m := w.index.find(at)
		if !replace && w.seen.add(uint64(m.rank), uint64(n)) != uint64(n) {
			repeats++
			if repeats > 1000 { // each has a chance of less than a half
				inconsistent("the sums of its weights are wrong")
			}
			continue
		}
		out[n], repeats = m.rank, 0
		n++
		if replace {
			continue
		}
		w.taken = append(w.taken, m)
		held.addWeight(m.weight)
		if rest := total.minus(held); !rest.above(&held) && n < len(out) {
			total, held = rest, wide{}
			w.cutTaken()
		}
	}
	return n
}

// cutTaken makes a cutout of every edge taken so far.
func (w *weightedPicker) cutTaken() {
	slices.SortFunc(w.taken, func(a, b weightedEdge) int { return cmp.Compare(a.rank, b.rank) })
	w.cutouts = w.cutouts[:0]
	var skip wide
	for _, m := range w.taken {
		skip.addWeight(m.weight)
		w.cutouts = append(w.cutouts, cutout{at: m.end.minus(skip), skip: skip})
	}
}
