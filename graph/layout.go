package graph

import (
	"iter"
	"sync/atomic"
)

// A layout says where the edges of one column lie. An edge's rank is its place
// among the column's live edges, by time and id. Draws pick ranks, so they do
// not depend on the layout.
type layout struct {
	// runs ends with an empty run, whose rank is the number of edges.
	runs []run
	// runSums, unless nil, caches what a weightIndex computes for this layout.
	runSums *atomic.Pointer[[]runSums]
}

// A run is a stretch of edges with consecutive ranks and positions. It ends at the next run's rank.
type run struct{ rank, pos int64 }

func (l layout) len() int64 { return l.runs[len(l.runs)-1].rank }

// runOf returns the last run that starts at or before a rank.
func (l layout) runOf(rank int64) int {
	lo, n := 0, len(l.runs)-1
	for ; n > 1; n -= n / 2 {
		if l.runs[lo+n/2].rank <= rank {
			lo += n / 2
		}
	}
	return lo
}

// locate turns ranks into positions.
func (l layout) locate(ranks []int64) {
	for i, rank := range ranks {
		r := l.runs[0]
		if rank >= l.runs[1].rank {
			r = l.runs[l.runOf(rank)]
		}
		ranks[i] = r.pos + rank - r.rank
	}
}

// spans yields the position and length of each stretch of the ranks from lo up
// to hi.
func (l layout) spans(lo, hi int64) iter.Seq2[int64, int64] {
	return func(yield func(pos, n int64) bool) {
		for i := l.runOf(lo); lo < hi; i++ {
			end := min(hi, l.runs[i+1].rank)
			if end > lo && !yield(l.runs[i].pos+lo-l.runs[i].rank, end-lo) {
				return
			}
			lo = end
		}
	}
}

// without returns the runs that are left once some ascending ranks are taken out.
func (l layout) without(ranks []int64) []run {
	var b layoutBuilder
	var from int64
	keepUpTo := func(rank int64) {
		for pos, n := range l.spans(from, rank) {
			b.add(pos, n)
		}
		from = rank + 1
	}
	for _, rank := range ranks {
		keepUpTo(rank)
	}
	keepUpTo(l.len())
	return b.finish()
}

type layoutBuilder struct {
	runs      []run
	rank, end int64
}

// add appends n edges from pos on.
func (b *layoutBuilder) add(pos, n int64) {
	if n == 0 {
		return
	}
	if len(b.runs) == 0 || pos != b.end {
		b.runs = append(b.runs, run{rank: b.rank, pos: pos})
	}
	b.rank, b.end = b.rank+n, pos+n
}

func (b *layoutBuilder) finish() []run {
	if len(b.runs) == 0 {
		b.runs = append(b.runs, run{})
	}
	return append(b.runs, run{rank: b.rank})
}
