package graph

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A weigher draws edges in proportion to their weights.
//
// The eligible weights are laid end to end. A draw takes 64 random bits as a
// fraction of their total, and picks the edge that covers that point. Without
// replacement a repeat is drawn again, and once the edges taken hold half of the
// total they are cut out, so a pick needs at most two draws on average.
//
// All of that is exact. So the two ways of doing it here, one for small columns
// and one for any, pick the same edges.
type weigher struct {
	weights, sums []int64

	ruler ruler
	taken []mark
	gaps  []gap
	seen  hashTable
}

// maxNarrow is the most edges for which reading all weights beats a ruler.
const maxNarrow = 512

// draw fills out with ranks from lo up to hi, and returns how many. That is fewer
// than it has room for if too few weights are above zero.
func (w *weigher) draw(stream rng.Stream, r reader, l layout, lo, hi int64, replace bool, out []int64) int {
	switch {
	case !replace && int64(len(out)) == hi-lo:
		return takePositive(r, l, lo, out)
	case hi-lo <= maxNarrow && w.scale(r, l, lo, hi):
		return w.drawNarrow(stream, lo, replace, out)
	}
	w.ruler.set(r, l)
	return w.drawWide(stream, lo, hi, replace, out)
}

func readWeights(r reader, l layout, lo int64, weights []int64) {
	for pos, n := range l.spans(lo, lo+int64(len(weights))) {
		r.scanWeights(pos, weights[:n])
		weights = weights[n:]
	}
}

func takePositive(r reader, l layout, lo int64, out []int64) (n int) {
	readWeights(r, l, lo, out)
	for i, weight := range out {
		out[n] = lo + int64(i)
		n += int(min(weight, 1))
	}
	return n
}

// scale reads the weights as integers in a unit of their own. It fails if they
// are so unequal that their sum would need more than 63 bits.
func (w *weigher) scale(r reader, l layout, lo, hi int64) bool {
	w.weights, w.sums = resize(w.weights[:0], int(hi-lo)), resize(w.sums[:0], int(hi-lo))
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

func (w *weigher) drawNarrow(stream rng.Stream, lo int64, replace bool, out []int64) (n int) {
	weights, sums := w.weights, w.sums
	for total, held := sums[len(sums)-1], int64(0); n < len(out) && total > 0; {
		var fraction uint64
		stream, fraction = stream.Next()
		at, _ := bits.Mul64(fraction, uint64(total))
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

// A gap is where an edge was cut out of a ruler.
type gap struct {
	at   wide // on the shortened ruler
	skip wide // the weight cut out so far, this edge's included
}

func (w *weigher) drawWide(stream rng.Stream, lo, hi int64, replace bool, out []int64) (n int) {
	start := w.ruler.before(lo)
	total := w.ruler.before(hi).minus(start)
	var held wide
	w.taken, w.gaps = w.taken[:0], w.gaps[:0]
	if !replace {
		w.seen.reset(len(out))
	}
	for repeats := 0; n < len(out) && total != (wide{}); {
		var fraction uint64
		stream, fraction = stream.Next()
		at := start.plus(total.share(fraction))
		if i := sort.Search(len(w.gaps), func(i int) bool { return w.gaps[i].at.above(&at) }); i > 0 {
			at = at.plus(w.gaps[i-1].skip)
		}
		m := w.ruler.find(at)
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

func (w *weigher) cutTaken() {
	slices.SortFunc(w.taken, func(a, b mark) int { return cmp.Compare(a.rank, b.rank) })
	w.gaps = w.gaps[:0]
	var skip wide
	for _, m := range w.taken {
		skip.addWeight(m.weight)
		w.gaps = append(w.gaps, gap{at: m.end.minus(skip), skip: skip})
	}
}
