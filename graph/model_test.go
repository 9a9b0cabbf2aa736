package graph

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

type request struct {
	seeds Seeds
	opts  SampleOptions
}

func randomRequest(r *rand.Rand, g *Graph) request {
	fanout := func(hops int) (f []int) {
		for range hops {
			f = append(f, pick(r, All, 0, 1, 2, 2, 3, 5))
		}
		return f
	}
	o := SampleOptions{
		Fanout: fanout(r.IntN(4)), Replace: chance(r, 3), Disjoint: chance(r, 3), Weighted: g.weighted && chance(r, 2),
		IgnoreTime: chance(r, 6), EdgeTimes: true, EdgeWeights: true, EdgePlaces: true, NodeTimes: true, Seed: r.Uint64(),
	}
	if len(g.relations) > 0 && chance(r, 2) {
		o.Fanouts = map[EdgeType][]int{pick(r, g.Relations()...).Type: fanout(len(o.Fanout))}
	}
	temporal := g.timed && !o.IgnoreTime
	if temporal {
		o.Strategy, o.Before, o.Window = pick(r, Uniform, Last), chance(r, 3), pick[int64](r, 0, 0, 3, 10)
	}
	some := func(name string, n int) (nodes, times []int64) {
		for range n {
			if nodes = append(nodes, r.Int64N(must(g.NodeType(name)).Count)); temporal {
				times = append(times, randomTime(r)+pick[int64](r, 0, 1, 9))
			}
		}
		return nodes, times
	}
	if chance(r, 3) {
		l, n := Links{LabelOnly: len(g.relations) == 0 || chance(r, 5)}, 1+r.IntN(4)
		if l.LabelOnly {
			l.Type = EdgeType{Src: pick(r, g.NodeTypes()...).Name, Name: "label", Dst: pick(r, g.NodeTypes()...).Name}
		} else {
			l.Type, l.Exclude = pick(r, g.Relations()...).Type, chance(r, 2)
		}
		for _, other := range g.Relations() {
			// One that leads back and is no pair has to be named, or else the links' own type.
			back := other.Type.Src == l.Type.Dst && other.Type.Dst == l.Type.Src
			if l.Exclude && back && other.Opposite == (EdgeType{}) {
				l.ExcludeIn = append(l.ExcludeIn, pick(r, other.Type, l.Type))
			}
		}
		weights := func(name string) (w []float32) {
			for range must(g.NodeType(name)).Count * pick[int64](r, 0, 0, 1) {
				w = append(w, pick[float32](r, 0, 1, 2.5))
			}
			return w
		}
		l.SrcWeights, l.DstWeights = weights(l.Type.Src), weights(l.Type.Dst)
		l.Src, _ = some(l.Type.Src, n)
		l.Dst, l.Times = some(l.Type.Dst, n)
		l.Negatives = pick(r, Negatives{}, Negatives{Amount: 0.5}, Negatives{Amount: 2.5, Checked: true}, Negatives{Amount: 2, Triplet: true, Checked: chance(r, 2)})
		l.Negatives.Checked = l.Negatives.Checked && !l.LabelOnly
		return request{l, o}
	}
	var m Mixed
	for range 1 + r.IntN(3) {
		t := pick(r, g.NodeTypes()...)
		nodes := Nodes{Type: t.Name}
		if nodes.IDs, nodes.Times = some(t.Name, r.IntN(5)); t.Timed && chance(r, 2) {
			nodes.Times = nil
		}
		m = append(m, nodes)
	}
	return request{m, o}
}

// auditRequest returns nil if there is no negative to draw.
func auditRequest(t *testing.T, w world, g *Graph, req request) *Sample {
	s, err := g.Sample(t.Context(), req.seeds, req.opts)
	if errors.Is(err, store.ErrInvalid) && (strings.Contains(err.Error(), "negative can be drawn") || strings.Contains(err.Error(), "no negative was found")) {
		return nil
	}
	a := audit{T: t, world: w, seeds: req.seeds, opts: req.opts, temporal: g.timed && !req.opts.IgnoreTime, sample: must(s, err)}
	a.checkSeeds()
	for _, set := range s.Edges {
		for hop := range req.opts.Fanout {
			a.checkDraws(set, hop)
		}
	}
	a.checkNodes()
	a.checkPlaces(s, false)
	for kind, check := range map[Subgraph]func(*Sample){Induced: a.checkInduced, Bidirectional: a.checkBidirectional} {
		req.opts.Subgraph = kind
		shaped := must(g.Sample(t.Context(), req.seeds, req.opts))
		check(shaped)
		a.checkPlaces(shaped, kind == Bidirectional)
	}
	return s
}

// Three files get the same history. One never folds its changes, one does at every
// step and one now and then, and all must draw alike.
func TestHistoriesAgreeWithABruteForceModel(t *testing.T) {
	for seed := range short.Seeds(uint64(24)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			steps := 14
			if seed == 1 {
				steps = 2 * foldEvery
			}
			runHistory(t, rand.New(rand.NewPCG(seed, 3)), steps, seed%4 > 0)
		})
	}
}

func runHistory(t *testing.T, r *rand.Rand, steps int, mayBeTimed bool) {
	sizes := []tuning{{}, {changes: -1, runWords: 64, pagesPerChunk: 1, keyBytes: 1}, {changes: 40, keyBytes: 150}}
	dbs := []*store.DB{newDB(t), newDB(t), newDB(t)}
	layering := []tier{{tail: 1 + r.Int64N(30), growth: r.Int64N(3)}, {tail: 1 + r.Int64N(5), growth: r.Int64N(2)}, {}}
	type moment struct {
		version store.Version
		world   world
		request request
		sample  *Sample
	}
	var past []moment
	w := world{map[string]worldNodes{}, map[EdgeType]worldEdges{}}
	for step := range steps {
		var apply func(i int)
		if step > 0 && chance(r, 8) && steps < foldEvery {
			back := pick(r, past...)
			w, apply = back.world, func(i int) { must(dbs[i].Rollback(t.Context(), back.version, store.RollbackOptions{})) }
		} else {
			var change mutation
			switch w = w.clone(); {
			case len(w.edges) > 0 && chance(r, 3):
				change = w.shrink(t, r)
			case chance(r, 5):
				change = w.populate(t, r, mayBeTimed)
			default:
				change = w.grow(t, r, mayBeTimed)
			}
			apply = func(i int) {
				must(dbs[i].Update(t.Context(), "", func(tx *store.Tx) error { return change(tx, sizes[i]) }))
			}
		}
		var graphs []*Graph
		for i, db := range dbs {
			apply(i)
			graphs = append(graphs, openLayered(t, db, layering))
			w.compare(t, graphs[i])
		}
		for _, nodes := range graphs[2].nodeTypes {
			nodes.hashed = true
		}
		for _, g := range graphs[1:] {
			for _, r := range g.relations {
				r.hubDegree = 1
			}
		}
		now := moment{version: dbs[0].Head(), world: w}
		for range 140 / steps {
			req := randomRequest(r, graphs[0])
			if s := auditRequest(t, w, graphs[0], req); s != nil {
				sameSample(t, "always folded", must(graphs[1].Sample(t.Context(), req.seeds, req.opts)), s)
				sameSample(t, "sometimes folded", must(graphs[2].Sample(t.Context(), req.seeds, req.opts)), s)
				now.request, now.sample = req, s
				req.opts.Subgraph = Induced
				scanned := must(graphs[0].Sample(t.Context(), req.seeds, req.opts))
				for _, g := range graphs[1:] {
					sameSample(t, "induced through indexes", must(g.Sample(t.Context(), req.seeds, req.opts)), scanned)
				}
			}
		}
		past = append(past, now)
	}
	for _, then := range past {
		snap := must(dbs[2].SnapshotAt(then.version))
		g := must(Open(snap, "g"))
		if then.world.compare(t, g); then.sample != nil {
			sameSample(t, "an older version", must(g.Sample(t.Context(), then.request.seeds, then.request.opts)), then.sample)
		}
		snap.Close()
	}
}
