package graph

import (
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A labeller gives each sampled node of one type its place in NodeSet.Node.
//
// It has two methods, with the same result. A dense table has a word for every node of the type, and is faster. A
// hash table serves types that are too large for that. It also serves disjoint samples, where it holds one
// subgraph's nodes at a time.
type labeller struct {
	set      *NodeSet
	nodes    uint64 // of the type
	disjoint bool
	useDense bool

	// dense[node] is base plus the node's place, or below base if the node is not in the sample. Raising base
	// empties the table without touching it.
	dense      []uint32
	base, next uint32
	seeded     bool // dense has this sample's seeds

	table nodeTable
	// levels has the ranges of Node that hold the seeds, and then each hop's new nodes. Each range is in order of
	// subgraph. current has the current subgraph's part of each range.
	levels, current []span
}

type span struct{ start, end int }

// maxDenseNodes bounds a dense table, at 128 MiB for each thread.
const maxDenseNodes = 1 << 25

// start begins a sample. The seeds are already in set.
func (l *labeller) start(set *NodeSet, t *nodeType, disjoint bool) {
	l.set = set
	l.nodes = uint64(t.count)
	l.disjoint = disjoint
	l.useDense = !disjoint && !t.hashed
	l.seeded = false
	l.levels = append(l.levels[:0], span{end: len(set.Node)})
	set.PerHop = append(set.PerHop, int64(len(set.Node)))
}

func (l *labeller) frontier() span { return l.levels[len(l.levels)-1] }

func (l *labeller) endHop() {
	level := span{l.frontier().end, len(l.set.Node)}
	l.levels = append(l.levels, level)
	l.set.PerHop = append(l.set.PerHop, int64(level.end-level.start))
}

// seedDense puts the seeds in the dense table, once for each sample. A repeated seed gets its first place.
func (l *labeller) seedDense() {
	if l.seeded {
		return
	}
	// The last sample may have been of another version, with fewer nodes.
	if nodes := int(l.nodes); cap(l.dense) < nodes {
		l.dense = mapped.LargeOf[uint32](nodes + nodes/8)
	}
	l.dense = l.dense[:l.nodes]
	if l.next == 0 {
		l.next = 1
	}
	if l.next > math.MaxUint32-2*maxSampleSize {
		clear(l.dense[:cap(l.dense)])
		l.next = 1
	}
	seeds := l.set.Node
	l.base = l.next
	l.next += uint32(len(seeds))
	l.seeded = true
	dense, base := l.dense, l.base
	for i := len(seeds) - 1; i >= 0; i-- {
		dense[seeds[i]] = base + uint32(i)
	}
}

// drawnEdges is the edges that one hop drew from one relation, in order of subgraph. rows still holds the sources'
// node numbers.
type drawnEdges struct {
	rows, cols []int64
	batch      []int64 // the subgraph of each node that cols refers to
	taken      int     // how many of the edges belong to the current subgraph
}

// checkMemory asks for the memory that relabel will take.
func (l *labeller) checkMemory(all []drawnEdges) error {
	n, each := len(l.set.Node), wordBytes+hashedBytes
	for _, h := range all {
		n += len(h.rows)
	}
	if l.disjoint { // the table holds one subgraph
		each = 2*wordBytes + hashedBytes/max(l.levels[0].end, 1)
	}
	return checkGrowth(l.set.Node, n, each)
}

// relabel turns the sources into places in Node, and appends those that are new. It uses the hash table.
func (l *labeller) relabel(all []drawnEdges) {
	set, n, edges := l.set, len(l.set.Node), 0
	for _, h := range all {
		edges += len(h.rows)
	}
	switch {
	case edges == 0:
	case l.disjoint:
		set.Node, set.Batch = resize(set.Node, n+edges), resize(set.Batch, n+edges)
		n = l.relabelDisjoint(all, n)
		set.Batch = set.Batch[:n]
	default:
		set.Node = resize(set.Node, n+edges)
		l.rewind()
		l.load(edges)
		for _, h := range all {
			n = l.relabelHashed(h.rows, set.Node, n)
		}
	}
	set.Node = set.Node[:n]
}

// relabelDisjoint relabels one subgraph at a time. n is the number of nodes so far, and the new number is returned.
func (l *labeller) relabelDisjoint(all []drawnEdges, n int) int {
	for l.rewind(); ; {
		// Find the next subgraph that has edges.
		subgraph := int64(math.MaxInt64)
		for _, h := range all {
			if len(h.cols) > 0 {
				subgraph = min(subgraph, h.batch[h.cols[0]])
			}
		}
		if subgraph == math.MaxInt64 {
			return n
		}

		// Count its edges in each relation.
		edges := 0
		for i := range all {
			h := &all[i]
			h.taken = countLeading(len(h.cols), func(j int) bool { return h.batch[h.cols[j]] == subgraph })
			edges += h.taken
		}

		// Load its nodes into the hash table, and relabel those edges.
		l.seek(subgraph)
		l.load(edges)
		first := n
		for i := range all {
			h := &all[i]
			n = l.relabelHashed(h.rows[:h.taken], l.set.Node, n)
			h.rows, h.cols = h.rows[h.taken:], h.cols[h.taken:]
		}
		fill(l.set.Batch[first:n], subgraph)
	}
}

// expect prepares relabelDense for some more edges.
func (l *labeller) expect(edges int) error {
	had := len(l.set.Node)
	room := had + int(min(uint64(edges), l.nodes)) + 1
	if err := checkGrowth(l.set.Node, room, wordBytes); err != nil {
		return err
	}
	l.seedDense()
	l.set.Node = resize(l.set.Node, room)[:had]
	return nil
}

// relabelDense turns sources into places in Node, and appends those that are new. It uses the dense table.
func (l *labeller) relabelDense(rows []int64) {
	nodes := l.set.Node
	n := labelDense(l.dense, l.base, rows, nodes[:cap(nodes)], len(nodes))
	if n < 0 {
		mapped.Fail(errBadSource)
	}
	l.set.Node = nodes[:n]
	l.next = l.base + uint32(n)
}

// labelDenseGo relabels rows, and appends new nodes at nodes[n]. It returns the new count, or -1 if a row is not a
// node.
//
// It has no branch on whether a node is new, because the CPU cannot predict that. It always writes the node to
// nodes[n], and advances n only for a new one. So nodes needs one spare element.
func labelDenseGo(dense []uint32, base uint32, rows, nodes []int64, n int) int {
	for i, node := range rows {
		if uint64(node) >= uint64(len(dense)) {
			return -1
		}
		place := int64(dense[node]) - int64(base)
		isNew := place >> 63 // all ones or none
		place ^= (place ^ int64(n)) & isNew
		dense[node] = base + uint32(place)
		rows[i] = place
		nodes[n] = node
		n -= int(isNew)
	}
	return n
}

func (l *labeller) relabelHashed(rows, nodes []int64, n int) int {
	table := &l.table
	for i, node := range rows {
		table.prefetch(rows, i)
		if uint64(node) >= l.nodes {
			mapped.Fail(errBadSource)
		}
		place := table.add(uint64(node), uint64(n))
		rows[i] = int64(place)
		if place == uint64(n) {
			nodes[n] = node
			n++
		}
	}
	return n
}

// rewind moves to just before the first subgraph. A sample that is not disjoint has one subgraph, which is always
// current.
func (l *labeller) rewind() {
	l.current = append(l.current[:0], l.levels...)
	for i := 0; l.disjoint && i < len(l.current); i++ {
		l.current[i].end = l.current[i].start
	}
}

// seek moves on to a subgraph, and returns how many nodes it has.
func (l *labeller) seek(subgraph int64) (nodes int) {
	for i, level := range l.levels {
		part := &l.current[i]
		if l.disjoint {
			rest := l.set.Batch[part.end:level.end]
			part.start = part.end + countLeading(len(rest), func(j int) bool { return rest[j] < subgraph })
			part.end += countLeading(len(rest), func(j int) bool { return rest[j] <= subgraph })
		}
		nodes += part.end - part.start
	}
	return nodes
}

// load fills the table with the current subgraph's nodes, and leaves room for more.
func (l *labeller) load(more int) {
	if l.useDense {
		l.seedDense()
		return
	}
	for _, part := range l.current {
		more += part.end - part.start
	}
	l.table.reset(more)
	for _, part := range l.current {
		for place := part.start; place < part.end; place++ {
			l.table.prefetch(l.set.Node[:part.end], place)
			l.table.add(uint64(l.set.Node[place]), uint64(place))
		}
	}
}

// places turns nodes into their places, or a negative number if they have none.
func (l *labeller) places(nodes []int64) {
	if l.useDense {
		for i, node := range nodes {
			nodes[i] = int64(l.dense[node]) - int64(l.base)
		}
		return
	}
	for i, node := range nodes {
		l.table.prefetch(nodes, i)
		nodes[i] = l.table.place(uint64(node))
	}
}
