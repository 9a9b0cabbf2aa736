package graph

import "sort"

// A ruler measures the weights of one column, laid end to end in order of rank.
// It uses the stored sums, so its cost follows the logarithm of the degree.
type ruler struct {
	reader
	layout
	rules []rule // one for each run
	spare []rule
	buf   [sumEvery]int64
}

// A rule places one run on a ruler.
type rule struct {
	start wide // the weight of the runs before it
	shift wide // what turns a measure within it into a stored sum
}

func (r *ruler) set(edges reader, l layout) {
	r.reader, r.layout = edges, l
	if l.rules == nil {
		r.spare = r.measure(r.spare[:0])
		r.rules = r.spare
		return
	}
	kept := l.rules.Load()
	if kept == nil {
		kept = new(r.measure(nil))
		l.rules.Store(kept)
	}
	r.rules = *kept
}

func (r *ruler) measure(rules []rule) []rule {
	var start wide
	for i, run := range r.runs[:len(r.runs)-1] {
		shift := r.sumBefore(run.pos).minus(start)
		rules = append(rules, rule{start: start, shift: shift})
		if i+2 < len(r.runs) {
			start = r.sumBefore(run.pos + r.runs[i+1].rank - run.rank).minus(shift)
		}
	}
	return rules
}

// sumBefore extends the stored sums to any position.
func (r *ruler) sumBefore(pos int64) wide {
	sum, weights := r.checkpoint(pos/sumEvery), r.buf[:pos%sumEvery]
	r.scanWeights(pos-pos%sumEvery, weights)
	for _, weight := range weights {
		sum.addWeight(weight)
	}
	return sum
}

// before is the weight of the edges before a rank.
func (r *ruler) before(rank int64) wide {
	i := r.runOf(rank)
	return r.sumBefore(r.runs[i].pos + rank - r.runs[i].rank).minus(r.rules[i].shift)
}

// A mark is one edge on a ruler.
type mark struct {
	rank   int64
	weight int64 // float32 bits
	end    wide  // the weight up to and including it
}

// find returns the edge that covers a measure.
func (r *ruler) find(at wide) mark {
	i := sort.Search(len(r.rules)-1, func(i int) bool { return r.rules[i+1].start.above(&at) })
	run, shift := r.runs[i], r.rules[i].shift
	at = at.plus(shift)
	end := run.pos + r.runs[i+1].rank - run.rank
	first := run.pos / sumEvery
	first += int64(sort.Search(int((end-1)/sumEvery-first), func(j int) bool {
		sum := r.checkpoint(first + int64(j) + 1)
		return sum.above(&at)
	}))
	sum, pos := r.checkpoint(first), first*sumEvery
	weights := r.buf[:min(sumEvery, end-pos)]
	r.scanWeights(pos, weights)
	for j, weight := range weights {
		sum.addWeight(weight)
		if sum.above(&at) && weight != 0 && pos+int64(j) >= run.pos {
			return mark{rank: run.rank + pos + int64(j) - run.pos, weight: weight, end: sum.minus(shift)}
		}
	}
	inconsistent("the sums of its weights are wrong")
	return mark{}
}
