package graph

import (
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/chisq"
	"github.com/ladle/ladle/store"
)

var buys = EdgeType{Src: "user", Name: "buys", Dst: "item"}

// countNegatives draws many for one link, and counts each pair of nodes.
func countNegatives(t *testing.T, g *Graph, l Links) (map[[2]int64]int, error) {
	l.Negatives.Amount = 6000
	s, err := g.Sample(t.Context(), l, SampleOptions{Seed: 3})
	if err != nil {
		return nil, err
	}
	src, dst := s.Links.Src[1:], s.Links.Dst[1:]
	if l.Negatives.Triplet {
		src, dst = slices.Repeat(s.Links.Src, 6000), s.Links.NegativeDst
	}
	counts := map[[2]int64]int{}
	for i := range src {
		counts[[2]int64{s.Nodes[0].Node[src[i]], s.Nodes[1].Node[dst[i]]}]++
	}
	return counts, nil
}

func TestTheOnlyTrueNegativeIsAlwaysDrawn(t *testing.T) {
	db := newDB(t)
	opts := BuildOptions{Type: buys, Nodes: map[string]NodeOptions{"item": {Count: 3}}}
	some, all := create(t, db, FromSlices([]int64{0, 0}, []int64{0, 1}), opts), create(t, db, FromSlices([]int64{0, 0, 0}, []int64{0, 1, 2}), opts)
	for _, triplet := range []bool{false, true} {
		l := Links{Src: []int64{0}, Dst: []int64{0}, Negatives: Negatives{Triplet: triplet, Checked: true}}
		if counts := must(countNegatives(t, some, l)); counts[[2]int64{0, 2}] != 6000 {
			t.Errorf("triplet %v: got %v; want only item 2", triplet, counts)
		}
		_, err := countNegatives(t, all, l)
		wantError(t, err, store.ErrInvalid, `is linked to every "item" node`)
		l.Dst[0] = 2 // a link of the batch is no negative either
		_, err = countNegatives(t, some, l)
		wantError(t, err, store.ErrInvalid, "no true negative")
	}
}

// So few pairs are free that many negatives come from the list of non-edges.
func TestNegativesAreUniformAmongTheFreePairsThatExist(t *testing.T) {
	const users, items, now = 3, 90, 59
	free := [][2]int64{{0, 31}, {0, 50}, {0, 89}, {2, 30}, {2, 70}}
	var src, dst, born []int64
	for item := range int64(items) {
		born = append(born, items-1-item)
		for user := range int64(users) {
			if !slices.Contains(free, [2]int64{user, item}) && item > 3 {
				src, dst = append(src, user), append(dst, item)
			}
		}
	}
	g := create(t, newDB(t), FromSlices(src, dst), BuildOptions{Type: buys, Nodes: map[string]NodeOptions{"item": {Times: born}, "user": {Times: []int64{5, now + 1, 0}}}})
	var every [][2]int64
	for item := int64(items - 1 - now); item < items; item++ {
		every = append(every, [2]int64{0, item}, [2]int64{2, item})
	}
	for negatives, pairs := range map[Negatives][][2]int64{{}: every, {Checked: true}: free, {Checked: true, Triplet: true}: free[:3]} {
		odds := map[[2]int64]float64{}
		for _, pair := range pairs {
			odds[pair] = 1
		}
		counts := must(countNegatives(t, g, Links{Src: []int64{0}, Dst: []int64{40}, Times: []int64{now}, Negatives: negatives}))
		if err := chisq.Test(counts, odds); err != nil {
			t.Errorf("%+v: %v", negatives, err)
		}
	}
	_, err := countNegatives(t, g, Links{Src: []int64{0}, Dst: []int64{40}, Times: []int64{-1}})
	wantError(t, err, store.ErrInvalid, "exists by its time")
}

func TestWeightedNegativesFollowTheWeightsOfTheNodesThatExist(t *testing.T) {
	users, items, born := []float32{1, 0, 3}, []float32{2, 50, 0, 1, 4}, []int64{3, 9, 2, 1, 0}
	g := create(t, newDB(t), FromSlices([]int64{0, 2}, []int64{0, 4}), BuildOptions{Type: buys, Nodes: map[string]NodeOptions{"item": {Times: born}}})
	l := Links{Src: []int64{0}, Dst: []int64{0}, Times: []int64{5}, SrcWeights: users, DstWeights: items}
	for _, l.Negatives = range []Negatives{{}, {Checked: true}, {Triplet: true}} {
		odds := map[[2]int64]float64{}
		for user := range int64(len(users)) {
			for item := range int64(len(items)) {
				isEdge := item == 2*user && user != 1
				if w := users[user] * items[item]; w > 0 && born[item] <= 5 && (!isEdge || !l.Negatives.Checked) && (user == 0 || !l.Negatives.Triplet) {
					odds[[2]int64{user, item}] = float64(w)
				}
			}
		}
		if err := chisq.Test(must(countNegatives(t, g, l)), odds); err != nil {
			t.Errorf("%+v: %v", l.Negatives, err)
		}
	}
	l.Negatives = Negatives{Amount: 1, Triplet: true, Checked: true}
	for words, weights := range map[string][]float32{
		"2 weights for 5": {1, 1}, "finite and not negative": {1, -1, 1, 1, 1}, "has the weight 0": {0, 1, 0, 0, 0}, "in 4096 draws": {1, 0, 0, 0, 0},
	} {
		l.DstWeights = weights
		_, err := g.Sample(t.Context(), l, SampleOptions{})
		wantError(t, err, store.ErrInvalid, words)
	}
}
