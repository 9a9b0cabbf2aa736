package graph

import "github.com/ladle/ladle/internal/rng"

// A drawer picks ranks among the edges of columns. Each node draws from a stream
// of its own, derived from its place in the sample.
type drawer struct {
	// marks[rank] equals mark if the current node has drawn that rank. It serves
	// all but hubs, and stays in the first-level cache.
	marks [markedRanks]uint16
	mark  uint16
	drawn hashTable // the same for a hub
}

const markedRanks = 1 << 13

// draw writes, for each of a run of nodes, the positions of its drawn edges to
// pos and its place to col, from its offset on. place is the first node's.
func (d *drawer) draw(h hop, place int, starts, degrees, offsets, pos, col []int64) {
	for i, start := range starts {
		out, degree := pos[offsets[i]:offsets[i+1]], degrees[i]
		cols := col[offsets[i]:offsets[i+1]]
		for j := range cols {
			cols[j] = int64(place + i)
		}
		stream := rng.Stream(rng.Derive(h.seed, uint64(place+i)))
		switch {
		case h.replace && h.fanout != All:
			independent(stream, start, uint64(degree), out)
		case int64(len(out)) == degree:
			for j := range out {
				out[j] = start + int64(j)
			}
		case degree <= markedRanks:
			d.subset(stream, start, uint64(degree), out)
		default:
			d.hubSubset(stream, start, uint64(degree), out)
		}
	}
}

// independent fills out with start plus ranks below n, drawn with replacement.
func independent(stream rng.Stream, start int64, n uint64, out []int64) {
	for j := range out {
		var rank uint64
		stream, rank = stream.Below(n)
		out[j] = start + int64(rank)
	}
}

// subset fills out with start plus distinct ranks below n, by Floyd's method:
// for each top from n-k to n-1, draw from 0 to top inclusive, and take top
// itself if that rank has been drawn already.
func (d *drawer) subset(stream rng.Stream, start int64, n uint64, out []int64) {
	if d.mark++; d.mark == 0 {
		clear(d.marks[:])
		d.mark = 1
	}
	mark, top := d.mark, n-uint64(len(out))
	for j := range out {
		var rank uint64
		stream, rank = stream.Below(top + 1)
		if d.marks[rank%markedRanks] == mark {
			rank = top
		}
		d.marks[rank%markedRanks] = mark
		out[j] = start + int64(rank)
		top++
	}
}

// hubSubset gives the same result as subset, for any n.
func (d *drawer) hubSubset(stream rng.Stream, start int64, n uint64, out []int64) {
	d.drawn.reset(len(out))
	top := n - uint64(len(out))
	for j := range out {
		var rank uint64
		stream, rank = stream.Below(top + 1)
		if d.drawn.add(rank, uint64(j)) != uint64(j) {
			rank = top
			d.drawn.add(rank, uint64(j))
		}
		out[j] = start + int64(rank)
		top++
	}
}
