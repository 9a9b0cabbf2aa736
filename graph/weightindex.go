package graph

import "sort"

// A weightIndex maps between the ranks of one column and its cumulative weight. It uses the stored prefix sums, so
// its cost follows the logarithm of the degree.
type weightIndex struct {
	reader
	column summedLayout
	spare  []runSums
	buf    [sumEvery]int64
}

// A summedLayout is a layout with the sums of each of its runs.
type summedLayout struct {
	layout
	sums []runSums
}

// runSums relates the column's cumulative weight to the stored prefix sums, for one run.
type runSums struct {
	start wide // the weight of the runs before it
	shift wide // added to a cumulative weight within the run, it gives the stored sum, or the weight in the layout below
}

// set points the index at a column.
func (x *weightIndex) set(edges reader, l layout) {
	x.reader = edges
	if l.kept != nil {
		x.column = x.summed(l.kept)
		return
	}
	x.spare = x.sumRuns(x.spare[:0], l)
	x.column = summedLayout{l, x.spare}
}

func (x *weightIndex) summed(l *keptLayout) summedLayout {
	sums := l.runSums.Load()
	if sums == nil {
		sums = new(x.sumRuns(nil, l.layout))
		l.runSums.Store(sums)
	}
	return summedLayout{l.layout, *sums}
}

func (x *weightIndex) sumRuns(sums []runSums, l layout) []runSums {
	var start wide
	for i, run := range l.runs[:len(l.runs)-1] {
		shift := x.sumBefore(l.below, run.pos).minus(start)
		sums = append(sums, runSums{start: start, shift: shift})
		if i+2 < len(l.runs) {
			start = x.sumBefore(l.below, run.pos+l.runs[i+1].rank-run.rank).minus(shift)
		}
	}
	return sums
}

// sumBefore returns the sum of the weights before a position: the nearest stored sum, plus the weights after that.
// For an inherited position it is the weight before that rank in below.
func (x *weightIndex) sumBefore(below *keptLayout, pos int64) wide {
	if pos >= inherited {
		l := x.summed(below)
		return x.beforeIn(&l, pos-inherited)
	}
	sum, weights := x.checkpoint(pos/sumEvery), x.buf[:pos%sumEvery]
	x.scanWeights(pos-pos%sumEvery, weights)
	for _, weight := range weights {
		sum.addWeight(weight)
	}
	return sum
}

// before returns the total weight of the column's edges before a rank.
func (x *weightIndex) before(rank int64) wide { return x.beforeIn(&x.column, rank) }

func (x *weightIndex) beforeIn(l *summedLayout, rank int64) wide {
	i := l.runOf(rank)
	return x.sumBefore(l.below, l.runs[i].pos+rank-l.runs[i].rank).minus(l.sums[i].shift)
}

// A weightedEdge is an edge that a weightIndex has found.
type weightedEdge struct {
	rank   int64
	weight int64 // float32 bits
	end    wide  // the weight up to and including it
}

// find returns the edge whose range of cumulative weight contains at.
func (x *weightIndex) find(at wide) weightedEdge { return x.findIn(&x.column, at) }

func (x *weightIndex) findIn(l *summedLayout, at wide) weightedEdge {
	// Find the run.
	i := sort.Search(len(l.sums)-1, func(i int) bool { return l.sums[i+1].start.above(&at) })
	run, shift := l.runs[i], l.sums[i].shift
	at = at.plus(shift)
	if run.pos >= inherited {
		below := x.summed(l.below)
		e := x.findIn(&below, at)
		return weightedEdge{rank: run.rank + e.rank - (run.pos - inherited), weight: e.weight, end: e.end.minus(shift)}
	}

	// Within it, find the last stored sum that is not above at.
	end := run.pos + l.runs[i+1].rank - run.rank
	first := run.pos / sumEvery
	first += int64(sort.Search(int((end-1)/sumEvery-first), func(j int) bool {
		sum := x.checkpoint(first + int64(j) + 1)
		return sum.above(&at)
	}))

	// Add weights from there until the sum passes at.
	sum, pos := x.checkpoint(first), first*sumEvery
	weights := x.buf[:min(sumEvery, end-pos)]
	x.scanWeights(pos, weights)
	for j, weight := range weights {
		sum.addWeight(weight)
		if sum.above(&at) && weight != 0 && pos+int64(j) >= run.pos {
			return weightedEdge{rank: run.rank + pos + int64(j) - run.pos, weight: weight, end: sum.minus(shift)}
		}
	}
	inconsistent("the sums of its weights are wrong")
	return weightedEdge{}
}
