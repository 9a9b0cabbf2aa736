package graph

import (
	"math"

	"github.com/ladle/ladle/internal/mapped"
)

// A labeller gives each node that a sample meets its place in Node.
//
// It has two ways, with the same result. A dense table has a word for every
// node of the graph, and is the faster. A hash table serves graphs too large
// for that, and disjoint samples, where it holds one seed's nodes at a time.
type labeller struct {
	disjoint bool
	useDense bool
	nodes    uint64 // in the graph

	// dense[node] is base plus its place, or below base if it has none. Raising
	// base empties the table without touching it.
	dense      []uint32
	base, next uint32

	table hashTable
	// groups has, for the seeds and then each hop, where the nodes of each
	// subgraph start in Node, and then their end. A sample that is not disjoint
	// has one subgraph.
	groups    []int
	subgraphs int
}

// maxDenseNodes bounds a dense table, at 128 MiB for each thread.
const maxDenseNodes = 1 << 25

// start labels the seeds. A repeated seed is known by its first place.
func (l *labeller) start(out *Sample, nodes int64, disjoint, hashed bool) {
	l.disjoint, l.nodes, l.useDense = disjoint, uint64(nodes), !disjoint && !hashed
	l.groups, l.subgraphs = append(l.groups[:0], 0), 1
	if disjoint {
		l.subgraphs = len(out.Node)
		for i := range out.Node {
			out.Batch, l.groups = append(out.Batch, int64(i)), append(l.groups, i+1)
		}
		return
	}
	l.groups = append(l.groups, len(out.Node))
	if !l.useDense {
		return
	}
	if l.dense == nil {
		l.dense, l.next = make([]uint32, nodes), 1
	}
	if l.next > math.MaxUint32-2*maxSampleSize {
		clear(l.dense)
		l.next = 1
	}
	l.base = l.next
	l.next += uint32(len(out.Node))
	for i := len(out.Node) - 1; i >= 0; i-- {
		l.dense[out.Node[i]] = l.base + uint32(i)
	}
}

// relabel turns the sources in Row, from edge first on, into places in Node,
// and appends those that are new.
func (l *labeller) relabel(out *Sample, first int) {
	n := len(out.Node)
	rows, cols := out.Row[first:], out.Col[first:]
	if l.useDense {
		out.Node = resize(out.Node, n+int(min(uint64(len(rows)), l.nodes))+1)
		n = l.relabelDense(rows, out.Node, n)
		out.Node, l.next, l.groups[1] = out.Node[:n], l.base+uint32(n), n
		return
	}
	out.Node = resize(out.Node, n+len(rows))
	levels := len(l.groups) / (l.subgraphs + 1)
	l.groups = append(l.groups, n)
	for subgraph := range l.subgraphs {
		// The frontier is in order of subgraph, and so are its edges.
		count, end := 0, int64(l.group(levels-1, subgraph).end)
		for count < len(cols) && cols[count] < end {
			count++
		}
		if count > 0 {
			l.load(out.Node, subgraph, levels, count)
			n = l.relabelHashed(rows[:count], out.Node, n)
			rows, cols = rows[count:], cols[count:]
		}
		l.groups = append(l.groups, n)
		for l.disjoint && len(out.Batch) < n {
			out.Batch = append(out.Batch, int64(subgraph))
		}
	}
	out.Node = out.Node[:n]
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
		dense[node], rows[i], nodes[n] = base+uint32(place), place, node
		n -= int(isNew)
	}
	return n
}

func (l *labeller) relabelHashed(rows, nodes []int64, n int) int {
	for i, node := range rows {
		if uint64(node) >= l.nodes {
			mapped.Fail(mapped.Inconsistent("an edge has a source that is not a node"))
		}
		place := l.table.add(uint64(node), uint64(n))
		if rows[i] = int64(place); place == uint64(n) {
			nodes[n] = node
			n++
		}
	}
	return n
}

type span struct{ start, end int }

// group is the part of Node that a subgraph gained at a level: 0 for the seeds,
// then one for each hop.
func (l *labeller) group(level, subgraph int) span {
	i := level*(l.subgraphs+1) + subgraph
	return span{l.groups[i], l.groups[i+1]}
}

// load fills the hash table with a subgraph's nodes, leaving room for more.
func (l *labeller) load(nodes []int64, subgraph, levels, more int) {
	for level := range levels {
		g := l.group(level, subgraph)
		more += g.end - g.start
	}
	l.table.reset(more)
	for level := range levels {
		g := l.group(level, subgraph)
		for place := g.start; place < g.end; place++ {
			l.table.add(uint64(nodes[place]), uint64(place))
		}
	}
}

// eachSubgraph calls fn with each part of Node, in order of subgraph. Meanwhile
// places answers for that subgraph.
func (l *labeller) eachSubgraph(nodes []int64, fn func(span) error) error {
	levels := len(l.groups) / (l.subgraphs + 1)
	for subgraph := range l.subgraphs {
		if !l.useDense {
			l.load(nodes, subgraph, levels, 0)
		}
		for level := range levels {
			if err := fn(l.group(level, subgraph)); err != nil {
				return err
			}
		}
	}
	return nil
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
