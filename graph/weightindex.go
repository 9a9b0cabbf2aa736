package graph

import "sort"

// A weightIndex maps between the ranks of one column and its cumulative weight. It uses the stored prefix sums, so
// its cost follows the logarithm of the degree.
type weightIndex struct {
	reader
	layout
	runSums []runSums // one for each run
	spare   []runSums
	buf     [sumEvery]int64
}

// runSums relates the column's cumulative weight to the stored prefix sums, for one run.
type runSums struct {
	start wide // the weight of the runs before it
	shift wide // added to a cumulative weight within the run, it gives the stored sum
}

// set points the index at a column.
func (x *weightIndex) set(edges reader, l layout) {
	x.reader, x.layout = edges, l
	if l.runSums == nil {
		x.spare = x.sumRuns(x.spare[:0])
		x.runSums = x.spare
		return
	}
	kept := l.runSums.Load()
	if kept == nil {
		kept = new(x.sumRuns(nil))
		l.runSums.Store(kept)
	}
	x.runSums = *kept
}

func (x *weightIndex) sumRuns(sums []runSums) []runSums {
	var start wide
	for i, run := range x.runs[:len(x.runs)-1] {
		shift := x.sumBefore(run.pos).minus(start)
		sums = append(sums, runSums{start: start, shift: shift})
		if i+2 < len(x.runs) {
			start = x.sumBefore(run.pos + x.runs[i+1].rank - run.rank).minus(shift)
		}
	}
	return sums
}

// sumBefore returns the sum of the weights before a position: the nearest stored sum, plus the weights after that.
func (x *weightIndex) sumBefore(pos int64) wide {
	sum, weights := x.checkpoint(pos/sumEvery), x.buf[:pos%sumEvery]
	x.scanWeights(pos-pos%sumEvery, weights)
	for _, weight := range weights {
		sum.addWeight(weight)
	}
	return sum
}

// before returns the total weight of the column's edges before a rank.
func (x *weightIndex) before(rank int64) wide {
	i := x.runOf(rank)
	return x.sumBefore(x.runs[i].pos + rank - x.runs[i].rank).minus(x.runSums[i].shift)
}

// A weightedEdge is an edge that a weightIndex has found.
type weightedEdge struct {
	rank   int64
	weight int64 // float32 bits
	end    wide  // the weight up to and including it
}

// find returns the edge whose range of cumulative weight contains at.
func (x *weightIndex) find(at wide) weightedEdge {
	// Find the run.
	i := sort.Search(len(x.runSums)-1, func(i int) bool { return x.runSums[i+1].start.above(&at) })
	run, shift := x.runs[i], x.runSums[i].shift
	at = at.plus(shift)

	// Within it, find the last stored sum that is not above at.
	end := run.pos + x.runs[i+1].rank - run.rank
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
