package graph

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

// Two relations are imported apart, under any names and in any order, and then changed through one of them.
func TestRelationsImportedApartStayEachOthersReverses(t *testing.T) {
	for seed := range short.Seeds(uint64(48)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 5))
			p := &pairHistory{
				T: t, r: r, db: newDB(t), sizes: pick(r, tuning{}, tuning{changes: -1}),
				byName: seed&1 == 0, shuffled: seed&2 == 0, ownWeights: seed&4 == 0, timed: chance(r, 2),
			}
			p.start()
			for range 8 {
				p.change()
				p.compare()
			}
		})
	}
}

type pairHistory struct {
	*testing.T
	r     *rand.Rand
	db    *store.DB
	sizes tuning
	// byName leaves the two to be found by their names, as in a file of format 1.
	byName, shuffled, ownWeights, timed bool

	forward, back EdgeType
	edges         int // that each should have
}

func (p *pairHistory) someEdges(n int) (list []worldEdge) {
	for range n {
		list = append(list, worldEdge{src: p.r.Int64N(4), dst: p.r.Int64N(5), time: p.r.Int64N(2), weight: pick[float32](p.r, 1, 2)})
	}
	return list
}

func (p *pairHistory) add(tx *store.Tx, t EdgeType, list []worldEdge) error {
	build := Append
	if !must(tx.Exists("g")) {
		build = Create
	}
	_, err := build(p.Context(), tx, "g", world{}.source(t, list, p.timed, true), BuildOptions{Type: t, IDs: IndexIDs, tuning: p.sizes})
	return err
}

func (p *pairHistory) start() {
	p.forward = EdgeType{Src: "a", Name: "x", Dst: pick(p.r, "a", "b")}
	if p.back = p.forward.Reversed(); !p.byName {
		p.back.Name = "y"
	}
	list := p.someEdges(60)
	var reverses []worldEdge
	for _, e := range list {
		if p.ownWeights {
			e.weight += 5
		}
		reverses = append(reverses, e.flipped())
	}
	if p.edges = len(list); p.shuffled {
		p.r.Shuffle(len(reverses), func(i, j int) { reverses[i], reverses[j] = reverses[j], reverses[i] })
	}
	commitChange(p, p.db, func(tx *store.Tx) {
		must(0, cmp.Or(p.add(tx, p.forward, list), p.add(tx, p.back, reverses)))
		if !p.byName {
			must(0, PairReverses(p.Context(), tx, "g"))
		}
	})
	// The first change is one that both kinds of pair take.
	p.delete(p.forward)
	p.compare()
}

func (p *pairHistory) change() {
	switch t := pick(p.r, p.forward, p.forward, p.back); {
	case t == p.back && !p.ownWeights:
		wantRefused(p.T, p.db, store.ErrInvalid, "change those instead", func(tx *store.Tx) error { return p.add(tx, t, p.someEdges(1)) })
	case chance(p.r, 2):
		p.delete(t)
	case p.ownWeights:
		wantRefused(p.T, p.db, store.ErrInvalid, "both in one call", func(tx *store.Tx) error { return p.add(tx, t, p.someEdges(1)) })
	default:
		commitChange(p, p.db, func(tx *store.Tx) { must(0, p.add(tx, t, p.someEdges(3))) })
		p.edges += 3
	}
}

func (p *pairHistory) delete(t EdgeType) {
	e, opts := pick(p.r, listedEdges(p.T, openHead(p, p.db), t)...), DeleteOptions{Type: t, tuning: p.sizes}
	commitChange(p, p.db, func(tx *store.Tx) {
		if chance(p.r, 3) {
			p.edges -= int(must(DeleteEdges(p.Context(), tx, "g", world{}.source(t, []worldEdge{e}, false, false), opts)))
		} else {
			p.edges -= int(must(DeleteEdgeIDs(p.Context(), tx, "g", []int64{e.id}, opts)))
		}
	})
}

func (p *pairHistory) compare() {
	g := openHead(p, p.db)
	if r := must(g.Relation(p.back)); r.Opposite != p.forward || !r.Paired || r.SharesIDs == p.shuffled || r.Reverse == p.ownWeights {
		p.Fatalf("got %+v", r)
	}
	var sides [2][]string
	for side, t := range []EdgeType{p.forward, p.back} {
		for _, e := range listedEdges(p.T, g, t) {
			if side == 1 {
				e = e.flipped()
			}
			if p.shuffled {
				e.id = 0
			}
			if p.ownWeights {
				e.time, e.weight = 0, 0
			}
			sides[side] = append(sides[side], fmt.Sprint(e))
		}
		slices.Sort(sides[side])
	}
	equal(p, "the reverses", sides[1], sides[0])
	equal(p, "their number", []int{len(sides[0])}, []int{p.edges})

	link := pick(p.r, listedEdges(p.T, g, p.forward)...)
	s := must(g.Sample(p.Context(), Links{Type: p.forward, Src: []int64{link.src}, Dst: []int64{link.dst}, Exclude: true},
		SampleOptions{Fanout: []int{All}, IgnoreTime: true}))
	sources, targets, set := s.Nodes[len(s.Nodes)-1].Node, s.Nodes[0].Node, s.Edges[1]
	for i, row := range set.Row {
		if sources[row] == link.dst && targets[set.Col[i]] == link.src {
			p.Fatalf("the reverse of the link %v was drawn", link)
		}
	}
}

func TestOnlyAnUnambiguousReverseIsPaired(t *testing.T) {
	there, back := FromSlices([]int64{0, 1}, []int64{1, 2}), FromSlices([]int64{2, 1}, []int64{1, 0})
	other := FromSlices([]int64{1, 2}, []int64{1, 0})
	for _, c := range []struct {
		names  []string
		edges  []Source
		paired []bool
	}{
		{[]string{"x", "y", "z"}, []Source{there, other, back}, []bool{true, false, true}},
		{[]string{"x", "y", "z"}, []Source{there, back, back}, []bool{false, false, false}},
		{[]string{"x", "y", "rev_x"}, []Source{there, back, back}, []bool{true, false, true}},
		{[]string{"x", "rev_x"}, []Source{there, other}, []bool{false, false}},
	} {
		db := newDB(t)
		commitChange(t, db, func(tx *store.Tx) {
			must(0, CreateNodes(t.Context(), tx, "g", NewNodes{Type: "a", Count: 3}, false))
			for i, name := range c.names {
				must(Append(t.Context(), tx, "g", c.edges[i], BuildOptions{Type: EdgeType{Src: "a", Name: name, Dst: "a"}}))
			}
			must(0, PairReverses(t.Context(), tx, "g"))
		})
		var paired []bool
		for _, r := range openHead(t, db).Relations() {
			paired = append(paired, r.Paired)
		}
		equal(t, fmt.Sprint("the pairs among ", c.names), paired, c.paired)
	}
}

func TestAnAddedReverseGetsNoInventedTimeOrWeight(t *testing.T) {
	db := newDB(t)
	create(t, db, FromSlices([]int64{0}, []int64{0}).WithTimes([]int64{7}).WithWeights([]float32{2}), BuildOptions{Type: buys})
	commitChange(t, db, func(tx *store.Tx) {
		must(Append(t.Context(), tx, "g", FromSlices([]int64{1}, []int64{0}).WithWeights([]float32{3}), BuildOptions{Type: buys.Reversed()}))
	})
	s := must(openHead(t, db).Sample(t.Context(), Mixed{{Type: "user", IDs: []int64{0}}, {Type: "item", IDs: []int64{0}}},
		SampleOptions{Fanout: []int{All}, Subgraph: Bidirectional, IgnoreTime: true, EdgeTimes: true, EdgeWeights: true, EdgePlaces: true}))
	equal(t, "ids and places", slices.Concat(s.Edges[0].Edge, s.Edges[0].Place), []int64{0, -1, 0, -1})
	equal(t, "weights", s.Edges[0].Weight, []float32{2, 3})
	equal(t, "times", slices.Concat(s.Edges[0].Time, s.Edges[1].Time), nil)
}
