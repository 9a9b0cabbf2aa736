package graph

import (
	"iter"
	"math"
	"sync/atomic"
)

// A layout says where the edges of one column lie. An edge's rank is its place
// among the column's live edges, by time and id. Draws pick ranks, so they do
// not depend on the layout.
type layout struct {
	// runs ends with an empty run, whose rank is the number of edges.
	runs []run
	// below has the edges of the inherited runs. It is nil if there are none.
	below *keptLayout
	// kept is the layout itself, unless that lies in scratch memory.
	kept *keptLayout
}

// A run is a stretch of edges with consecutive ranks and positions. It ends at the next run's rank.
type run struct{ rank, pos int64 }

// inherited marks a run whose edges have consecutive ranks in the layout below. Its pos is the first of those ranks
// plus this. A small change to a hub thus copies none of the runs that earlier changes have made.
const inherited = 1 << 60

// A keptLayout is a layout that is used again, with what a weightIndex computes for it.
type keptLayout struct {
	layout
	runSums atomic.Pointer[[]runSums]
}

func keepLayout(runs []run, below *keptLayout) *keptLayout {
	k := &keptLayout{layout: layout{runs: runs, below: below}}
	k.kept = k
	return k
}

// inherit returns an equal layout whose runs are few enough to copy. It may store them in spare.
func (l layout) inherit(spare *[2]run) layout {
	if l.kept == nil {
		return l
	}
	*spare = [2]run{{pos: inherited}, {rank: l.len()}}
	return layout{runs: spare[:], below: l.kept}
}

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
	if len(l.runs) == 3 { // as after most appends; which of the two runs has a rank cannot be predicted
		first, second := l.runs[0], l.runs[1]
		jump := second.pos - second.rank - first.pos
		for i, rank := range ranks {
			ranks[i] = first.pos + rank + jump&^((rank-second.rank)>>63)
		}
	} else {
		for i, rank := range ranks {
			r := l.runs[l.runOf(rank)]
			ranks[i] = r.pos + rank - r.rank
		}
	}
	for i := 0; l.below != nil && i < len(ranks); i++ {
		if ranks[i] >= inherited {
			ranks[i], _ = l.below.stretch(ranks[i] - inherited)
		}
	}
}

// stretch returns the position of a rank, and how many edges from there on have consecutive positions.
func (l layout) stretch(rank int64) (pos, n int64) {
	n = math.MaxInt64
	for {
		i := l.runOf(rank)
		pos = l.runs[i].pos + rank - l.runs[i].rank
		n = min(n, l.runs[i+1].rank-rank)
		if pos < inherited {
			return pos, n
		}
		l, rank = l.below.layout, pos-inherited
	}
}

// spans yields the position and length of each stretch of the ranks from lo up
// to hi.
func (l layout) spans(lo, hi int64) iter.Seq2[int64, int64] {
	return func(yield func(pos, n int64) bool) {
		for i := l.runOf(lo); lo < hi; {
			pos, n := l.runs[i].pos+lo-l.runs[i].rank, min(hi, l.runs[i+1].rank)-lo
			if n == 0 {
				i++
				continue
			}
			if pos >= inherited {
				var most int64
				pos, most = l.below.stretch(pos - inherited)
				n = min(n, most)
			}
			if !yield(pos, n) {
				return
			}
			lo += n
		}
	}
}

// ownSpans is like spans, but yields an inherited run as it is.
func (l layout) ownSpans(lo, hi int64) iter.Seq2[int64, int64] {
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
