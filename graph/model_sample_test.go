package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
)

// An audit checks one sample against a world.
type audit struct {
	*testing.T
	world
	seeds    Seeds
	opts     SampleOptions
	temporal bool
	sample   *Sample // the directional one
}

func (a audit) set(name string) NodeSet {
	return a.sample.Nodes[slices.IndexFunc(a.sample.Nodes, func(s NodeSet) bool { return s.Type == name })]
}

// A met is a node in a subgraph.
type met struct{ batch, node int64 }

func (a audit) at(name string, place int64) met {
	set := a.set(name)
	if len(set.Batch) == 0 {
		return met{node: set.Node[place]}
	}
	return met{set.Batch[place], set.Node[place]}
}

func hopOf(counts []int64, hop int) (lo, hi int64) {
	for _, n := range counts[:hop] {
		lo += n
	}
	return lo, lo + counts[hop]
}

// eligible lists the edges that may be drawn for a node, oldest first.
func (a audit) eligible(t EdgeType, to met) (list []worldEdge, timed bool) {
	rel, born := a.relation(t), a.nodes[t.Src].times
	timed = rel.timed || born != nil
	when := func(e worldEdge) int64 {
		switch {
		case born == nil:
			return e.time
		case rel.timed:
			return max(e.time, born[e.src])
		}
		return born[e.src]
	}
	for _, e := range rel.list {
		if timed && a.temporal {
			age := a.sample.Times[to.batch] - when(e)
			if age < 0 || age == 0 && a.opts.Before || a.opts.Window > 0 && age > a.opts.Window {
				continue
			}
		}
		if e.dst == to.node && !a.excluded(t, e) {
			list = append(list, e)
		}
	}
	slices.SortStableFunc(list, func(x, y worldEdge) int { return cmp.Compare(when(x), when(y)) })
	return list, timed
}

func (a audit) excluded(t EdgeType, e worldEdge) bool {
	l, _ := a.seeds.(Links)
	if !l.Exclude || t != l.Type && t != a.opposite(l.Type) && !slices.Contains(l.ExcludeIn, t) {
		return false
	}
	for i, src := range l.Src {
		along, against := e.src == src && e.dst == l.Dst[i], e.dst == src && e.src == l.Dst[i]
		if along && t.Src == l.Type.Src || against && t.Src == l.Type.Dst {
			return true
		}
	}
	return false
}

// checkDraws checks the edges that each node drew at one hop.
func (a audit) checkDraws(set EdgeSet, hop int) {
	fanout, ok := a.opts.Fanouts[set.Type]
	if !ok {
		fanout = a.opts.Fanout
	}
	k, rel := fanout[hop], a.relation(set.Type)
	i, end := hopOf(set.PerHop, hop)
	for place, last := hopOf(a.set(set.Type.Dst).PerHop, hop); place < last; place++ {
		to := a.at(set.Type.Dst, place)
		pool, timed := a.eligible(set.Type, to)
		if a.opts.Strategy == Last && timed && k != All {
			pool = pool[max(0, len(pool)-k):]
		}
		if a.opts.Weighted && rel.weighted {
			pool = slices.DeleteFunc(pool, func(e worldEdge) bool { return e.weight == 0 })
		}
		want, replace := len(pool), a.opts.Replace && k != All
		if k != All && want > 0 && (replace || k < want) {
			want = k
		}
		for ; i < end && set.Col[i] == place; i, want = i+1, want-1 {
			from := a.at(set.Type.Src, set.Row[i])
			at := slices.IndexFunc(pool, func(e worldEdge) bool { return e.id == set.Edge[i] && e.src == from.node })
			if at < 0 || from.batch != to.batch || rel.timed && set.Time[i] != pool[at].time {
				a.Fatalf("%s: %v drew edge %d from %v, which is not among %v", set.Type, to, set.Edge[i], from, pool)
			}
			if !replace {
				pool = slices.Delete(pool, at, at+1)
			}
		}
		if want != 0 {
			a.Fatalf("%s: %v drew %d too few at hop %d", set.Type, to, want, hop)
		}
	}
	equal(a, "edges of the hop", []int64{i}, []int64{end})
}

// subgraphs gives each node the place of the seed that it was reached from, or 0
// if they all share one subgraph. Batch cannot tell apart the ends of a link.
func (a audit) subgraphs() map[string][]int64 {
	all, seeds := map[string][]int64{}, int64(0)
	for _, set := range a.sample.Nodes {
		all[set.Type] = make([]int64, len(set.Node))
		for i := int64(0); len(set.Batch) > 0 && i < set.PerHop[0]; i++ {
			all[set.Type][i], seeds = seeds, seeds+1
		}
	}
	for hop := range a.opts.Fanout {
		for _, set := range a.sample.Edges {
			for i, end := hopOf(set.PerHop, hop); i < end; i++ {
				if first, _ := hopOf(a.set(set.Type.Src).PerHop, hop+1); set.Row[i] >= first {
					all[set.Type.Src][set.Row[i]] = all[set.Type.Dst][set.Col[i]]
				}
			}
		}
	}
	return all
}

// places maps each node of a subgraph to its first place.
func (a audit) places(name string, subgraphs []int64) map[met]int64 {
	places := map[met]int64{}
	for place, node := range slices.Backward(a.set(name).Node) {
		places[met{subgraphs[place], node}] = int64(place)
	}
	return places
}

// checkNodes checks that each hop added just the sources that were new.
func (a audit) checkNodes() {
	subgraphs := a.subgraphs()
	for _, nodes := range a.sample.Nodes {
		places := a.places(nodes.Type, subgraphs[nodes.Type])
		for hop := range a.opts.Fanout {
			first, end := hopOf(nodes.PerHop, hop+1)
			reached := map[int64]bool{}
			for _, set := range a.sample.Edges {
				for i, last := hopOf(set.PerHop, hop); i < last && set.Type.Src == nodes.Type; i++ {
					row := set.Row[i]
					if want, ok := places[met{subgraphs[set.Type.Dst][set.Col[i]], nodes.Node[row]}]; !ok || row != want || row >= end {
						a.Fatalf("%s: edge %d has the row %d; want %d", set.Type, i, row, want)
					}
					if row >= first {
						reached[row] = true
					}
				}
			}
			equal(a, "new nodes", []int64{int64(len(reached))}, []int64{end - first})
		}
	}
}

// A placed is an edge of a sample.
type placed struct{ col, row, id, time int64 }

func comparePlaced(a, b placed) int {
	return cmp.Or(cmp.Compare(a.col, b.col), cmp.Compare(a.row, b.row), cmp.Compare(a.id, b.id))
}

func placedEdges(set EdgeSet) (list []placed) {
	times := slices.Concat(set.Time, make([]int64, len(set.Edge)))
	for i, id := range set.Edge {
		list = append(list, placed{set.Col[i], set.Row[i], id, times[i]})
	}
	return list
}

func (a audit) checkInduced(induced *Sample) {
	subgraphs := a.subgraphs()
	for _, set := range induced.Edges {
		var want []placed
		places := a.places(set.Type.Src, subgraphs[set.Type.Src])
		for col, subgraph := range subgraphs[set.Type.Dst] {
			pool, _ := a.eligible(set.Type, a.at(set.Type.Dst, int64(col)))
			for _, e := range pool {
				if row, ok := places[met{subgraph, e.src}]; ok {
					want = append(want, placed{int64(col), row, e.id, e.time})
				}
			}
		}
		equal(a, "induced "+set.Type.String(), slices.SortedFunc(slices.Values(placedEdges(set)), comparePlaced), slices.SortedFunc(slices.Values(want), comparePlaced))
	}
}

func (a audit) checkBidirectional(both *Sample) {
	drawn, opposite := map[EdgeType][]placed{}, map[EdgeType]EdgeType{}
	for _, set := range a.sample.Edges {
		drawn[set.Type] = placedEdges(set)
	}
	for t, rel := range a.edges {
		if opposite[t] = t; rel.mirror != "" || t.Src != t.Dst {
			back := cmp.Or(a.opposite(t), t.Reversed())
			opposite[t], opposite[back] = back, t
		}
	}
	equal(a, "sets", []int{len(both.Edges)}, []int{len(opposite)})
	for _, set := range both.Edges {
		first := map[[2]int64]placed{}
		for _, e := range slices.Backward(drawn[opposite[set.Type]]) {
			e.row, e.col = e.col, e.row
			first[[2]int64{e.col, e.row}] = e
		}
		for _, e := range slices.Backward(drawn[set.Type]) {
			first[[2]int64{e.col, e.row}] = e
		}
		equal(a, "bidirectional "+set.Type.String(), placedEdges(set), slices.SortedFunc(maps.Values(first), comparePlaced))
	}
}

// checkPlaces checks that each edge of a sample is the one at its place in the listing, and
// that each node has its time.
func (a audit) checkPlaces(s *Sample, bidirectional bool) {
	for _, set := range s.Edges {
		of := set.Type
		if _, stored := a.edges[of]; !stored && a.opposite(of) == (EdgeType{}) { // the sample has added it
			of = EdgeType{Src: of.Dst, Name: strings.TrimPrefix(of.Name, "rev_"), Dst: of.Src}
		}
		rel, listing := a.relation(of), a.listing(of)
		equal(a, "places of "+set.Type.String(), []int{len(set.Place)}, []int{len(set.Edge)})
		for i, place := range set.Place {
			got := worldEdge{src: a.at(set.Type.Src, set.Row[i]).node, dst: a.at(set.Type.Dst, set.Col[i]).node, id: set.Edge[i]}
			if rel.timed {
				got.time = set.Time[i]
			}
			if rel.weighted {
				got.weight = set.Weight[i]
			}
			unstored := bidirectional && !rel.undirected && rel.mirror == ""
			if want := listing[place]; got != want && (!unstored || got != want.flipped()) {
				a.Fatalf("%s: the edge %v has the place of %v", set.Type, got, want)
			}
		}
	}
	for _, set := range s.Nodes {
		var want []int64
		for i := 0; a.nodes[set.Type].times != nil && i < len(set.Node); i++ {
			want = append(want, a.nodes[set.Type].times[set.Node[i]])
		}
		equal(a, "times of "+set.Type, set.Time, want)
	}
}

// checkSeeds checks where the seeds stand, their times, and any negatives.
func (a audit) checkSeeds() {
	if l, ok := a.seeds.(Links); ok {
		a.checkLinks(l)
		return
	}
	var times []int64
	next, seed := map[string]int64{}, int64(0)
	for _, some := range a.seeds.(Mixed) {
		for i, node := range some.IDs {
			want := met{node: node}
			if a.temporal || a.opts.Disjoint {
				want.batch = seed
			}
			equal(a, "seed", []met{a.at(some.Type, next[some.Type])}, []met{want})
			if next[some.Type], seed = next[some.Type]+1, seed+1; some.Times != nil {
				times = append(times, some.Times[i])
			} else if a.temporal {
				times = append(times, a.nodes[some.Type].times[node])
			}
		}
	}
	equal(a, "seed times", a.sample.Times, times)
}

func (a audit) checkLinks(l Links) {
	got, n := a.sample.Links, len(l.Src)
	src, dst := slices.Clone(got.Src), slices.Clone(got.Dst)
	negatives := int(float64(n)*l.Negatives.Amount + 0.99)
	for j := 0; l.Negatives.Triplet && j < negatives; j++ {
		src, dst = append(src, got.Src[j%n]), append(dst, got.NegativeDst[j%n*(negatives/n)+j/n])
	}
	equal(a, "numbers of links", []int{got.Positives, len(src), len(dst)}, []int{n, n + negatives, n + negatives})
	equal(a, "link times", a.sample.Times, l.Times)
	rel := a.relation(l.Type)
	weightless := func(weights []float32, m met) bool { return len(weights) > 0 && weights[m.node] == 0 }
	for i := range src {
		from, to, batch := a.at(l.Type.Src, src[i]), a.at(l.Type.Dst, dst[i]), int64(0)
		if a.temporal || a.opts.Disjoint {
			batch = int64(i % n)
		}
		if equal(a, "batch of a link", []int64{from.batch, to.batch}, []int64{batch, batch}); i < n {
			equal(a, "link", []int64{from.node, to.node}, []int64{l.Src[i], l.Dst[i]})
			rel.list = append(rel.list, worldEdge{src: from.node, dst: to.node})
			continue
		}
		if l.Negatives.Checked && slices.ContainsFunc(rel.list, func(e worldEdge) bool { return e.src == from.node && e.dst == to.node }) {
			a.Fatalf("the negative %v to %v is an edge", from, to)
		}
		if weightless(l.DstWeights, to) || !l.Negatives.Triplet && weightless(l.SrcWeights, from) {
			a.Fatalf("the negative %v to %v has the weight 0", from, to)
		}
		if !a.exists(l.Type.Dst, to) || !l.Negatives.Triplet && !a.exists(l.Type.Src, from) {
			a.Fatalf("the negative %v to %v does not exist yet", from, to)
		}
	}
}

func (a audit) exists(name string, m met) bool {
	born := a.nodes[name].times
	return !a.temporal || born == nil || born[m.node] < a.sample.Times[m.batch] || born[m.node] == a.sample.Times[m.batch] && !a.opts.Before
}
