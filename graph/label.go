package graph

import (
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A labeller gives each node of one type that a sample meets its place in Node.
//
// It has two ways, with the same result. A dense table has a word for every
// node of the type, and is the faster. A hash table serves types too large for
// that, and disjoint samples, where it holds one subgraph's nodes at a time.
type labeller struct {
	set      *NodeSet
	nodes    uint64 // of the type
	disjoint bool
	useDense bool

	// dense[node] is base plus its place, or below base if it has none. Raising
	// base empties the table without touching it.
	dense      []uint32
	base, next uint32
	seeded     bool // dense has this sample's seeds

	table hashTable
	// levels has the seeds, and then the nodes that each hop added. Each is in
	// order of subgraph. parts has the current subgraph's share of each.
	levels, parts []span
}

type span struct{ start, end int }

// maxDenseNodes bounds a dense table, at 128 MiB for each thread.
const maxDenseNodes = 1 << 25

// start takes a set that has its seeds.
func (l *labeller) start(set *NodeSet, t *nodeType, disjoint bool) {
	l.set, l.nodes, l.disjoint, l.useDense, l.seeded = set, uint64(t.count), disjoint, !disjoint && !t.hashed, false
	l.levels = append(l.levels[:0], span{end: len(set.Node)})
	set.PerHop = append(set.PerHop, int64(len(set.Node)))
}

func (l *labeller) frontier() span { return l.levels[len(l.levels)-1] }

func (l *labeller) endHop() {
	level := span{l.frontier().end, len(l.set.Node)}
	l.levels = append(l.levels, level)
	l.set.PerHop = append(l.set.PerHop, int64(level.end-level.start))
}

// seedDense labels the seeds, once. A repeated seed is known by its first place.
func (l *labeller) seedDense() {
	if l.seeded {
		return
	}
	if l.dense == nil {
		l.dense, l.next = make([]uint32, l.nodes), 1
	}
	if l.next > math.MaxUint32-2*maxSampleSize {
		clear(l.dense)
		l.next = 1
	}
	seeds := l.set.Node
	l.base = l.next
	l.next += uint32(len(seeds))
	l.seeded = true
	for i := len(seeds) - 1; i >= 0; i-- {
		l.dense[seeds[i]] = l.base + uint32(i)
	}
}

// A harvest is the edges that one hop drew from one relation, while Row still
// has the sources' own numbers. They are in order of subgraph.
type harvest struct {
	rows, cols []int64
	batch      []int64 // of the nodes that cols refers to
	taken      int     // scratch
}

// checkRoom asks for the memory that relabel will take.
func (l *labeller) checkRoom(all []harvest) error {
	n, each := len(l.set.Node), wordBytes+hashedBytes
	for _, h := range all {
		n += len(h.rows)
	}
	switch {
	case l.useDense:
		n = min(n, len(l.set.Node)+int(l.nodes))
		each = wordBytes
	case l.disjoint: // the table holds one subgraph
		each = 2*wordBytes + hashedBytes/max(l.levels[0].end, 1)
	}
	return checkGrowth(l.set.Node, n, each)
}

// relabel turns the sources into places in Node, and appends those that are new.
func (l *labeller) relabel(all []harvest) {
	set, n, edges := l.set, len(l.set.Node), 0
	for _, h := range all {
		edges += len(h.rows)
	}
	switch {
	case edges == 0:
	case l.useDense:
		l.seedDense()
		set.Node = resize(set.Node, n+int(min(uint64(edges), l.nodes))+1)
		for _, h := range all {
			n = l.relabelDense(h.rows, set.Node, n)
		}
		l.next = l.base + uint32(n)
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

func (l *labeller) relabelDisjoint(all []harvest, n int) int {
	for l.rewind(); ; {
		subgraph := int64(math.MaxInt64)
		for _, h := range all {
			if len(h.cols) > 0 {
				subgraph = min(subgraph, h.batch[h.cols[0]])
			}
		}
		if subgraph == math.MaxInt64 {
			return n
		}
		edges := 0
		for i := range all {
			h := &all[i]
			h.taken = leading(len(h.cols), func(j int) bool { return h.batch[h.cols[j]] == subgraph })
			edges += h.taken
		}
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

// labelStep is how many labels are prefetched while those before are looked up.
const labelStep = 64

// relabelDense has no branch that depends on the data, because whether a node is
// new cannot be predicted. nodes needs one spare element.
func (l *labeller) relabelDense(rows, nodes []int64, n int) int {
	for len(rows) > 0 {
		step := rows[:min(labelStep, len(rows))]
		rows = rows[len(step):]
		mapped.PrefetchWords(l.dense, rows[:min(labelStep, len(rows))])
		n = denseStep(l.dense, l.base, step, nodes, n)
	}
	return n
}

func denseStep(dense []uint32, base uint32, rows, nodes []int64, n int) int {
	for i, node := range rows {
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
	table := l.table
	for i, node := range rows {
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

// rewind goes back to before the first subgraph. A sample that is not disjoint
// has one, and is always at it.
func (l *labeller) rewind() {
	l.parts = append(l.parts[:0], l.levels...)
	for i := 0; l.disjoint && i < len(l.parts); i++ {
		l.parts[i].end = l.parts[i].start
	}
}

// seek moves on to a subgraph, and returns how many nodes it has.
func (l *labeller) seek(subgraph int64) (nodes int) {
	for i, level := range l.levels {
		part := &l.parts[i]
		if l.disjoint {
			rest := l.set.Batch[part.end:level.end]
			part.start = part.end + leading(len(rest), func(j int) bool { return rest[j] < subgraph })
			part.end += leading(len(rest), func(j int) bool { return rest[j] <= subgraph })
		}
		nodes += part.end - part.start
	}
	return nodes
}

// load makes places answer for the current subgraph, leaving room for more nodes.
func (l *labeller) load(more int) {
	if l.useDense {
		l.seedDense()
		return
	}
	for _, part := range l.parts {
		more += part.end - part.start
	}
	l.table.reset(more)
	for _, part := range l.parts {
		for place := part.start; place < part.end; place++ {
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
		nodes[i] = -1
		if s := l.table.find(uint64(node)); s.key != 0 {
			nodes[i] = int64(s.value)
		}
	}
}
