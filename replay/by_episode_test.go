package replay

import (
	"math"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// threeEpisodes has two streams. The steps 10 to 14 and 20 to 21 are episodes that are over, and 30 to 32 is open. Step
// 10 has been dropped.
func threeEpisodes(t *testing.T) *file {
	f := newFile(t, Spec{Capacity: 9, Episodes: &Episodes{Stream: "env", Terminated: "done", Reward: "r"}, Fields: []Field{
		{"x", tensor.Int64, nil}, {"env", tensor.Int64, nil}, {"done", tensor.Bool, nil}, {"r", tensor.Float64, nil},
	}}, Options{})
	for _, x := range []int64{10, 20, 11, 21, 12, 30, 13, 31, 14, 32} {
		must(f.Add(t.Context(), Rows{Fields: map[string]tensor.Array{
			"x": tensor.Of([]int64{x}), "env": tensor.Of([]int64{min(x/20, 1)}), "done": tensor.Of([]bool{x == 14 || x == 21}), "r": tensor.Of([]float64{float64(x)}),
		}}))
		f.draw(SampleOptions{BatchSize: 1, Length: 1, ByEpisode: true}) // so the table of episodes has a past
	}
	return f
}

// expectShares draws many items, from the buffer and from a view of it, and compares how often each comes.
func (f *file) expectShares(o SampleOptions, item func(b *Batch, i int) [4]int64, want map[[4]int64]float64) {
	f.Helper()
	o.BatchSize = 20_000
	b, got := f.draw(o), map[[4]int64]float64{}
	for i := range o.BatchSize {
		got[item(b, i)] += 1 / float64(o.BatchSize)
	}
	for key, share := range want {
		if len(got) != len(want) || math.Abs(got[key]-share) > 0.015 {
			f.Fatalf("%+v: the shares are %v, want %v", o, got, want)
		}
	}
	f.view("", func(v *View) {
		again := new(Batch)
		ok(v.Sample(again, o))
		f.same([]any{again.IDs, again.Goal}, []any{b.IDs, b.Goal})
	})
}

func xAt(a tensor.Array, i int) int64 { return int64(integer(a.Data[8*i:][:8])) }

func TestSlicesChooseAnEpisodeFirst(t *testing.T) {
	f := threeEpisodes(t)
	slice := func(b *Batch, i int) (item [4]int64) {
		for k := range 3 {
			item[k] = xAt(b.Fields["x"], 3*i+k)
		}
		if len(b.Steps) > 0 {
			item[3] = b.Steps[i]
		}
		return item
	}
	f.expectShares(SampleOptions{Length: 3, ByEpisode: true}, slice,
		map[[4]int64]float64{{11, 12, 13}: 0.25, {12, 13, 14}: 0.25, {30, 31, 32}: 0.5})
	f.expectShares(SampleOptions{Length: 3, ByEpisode: true, Partial: true}, slice,
		map[[4]int64]float64{{11, 12, 13, 3}: 1. / 6, {12, 13, 14, 3}: 1. / 6, {20, 21, 21, 2}: 1. / 3, {30, 31, 32, 3}: 1. / 3})

	b, steps := f.draw(SampleOptions{BatchSize: 5, Length: 3, Partial: true}), new(Batch)
	ok(f.Get(steps, GetOptions{IDs: b.StepIDs}))
	f.same(ints(steps.Fields["x"]), ints(b.Fields["x"]))
}

func TestGoalsComeFromEpisodesThatAreOver(t *testing.T) {
	f := threeEpisodes(t)
	pair := func(b *Batch, i int) [4]int64 { return [4]int64{xAt(b.Fields["x"], i), xAt(b.Goal["x"], i)} }
	for _, goal := range []Goal{FutureGoal, FinalGoal, EpisodeGoal} {
		want := map[[4]int64]float64{}
		for _, episode := range [][]int64{{11, 12, 13, 14}, {20, 21}} {
			for i, x := range episode {
				goals := episode[map[Goal]int{FutureGoal: i, FinalGoal: len(episode) - 1}[goal]:]
				for _, y := range goals {
					want[[4]int64{x, y}] = 1 / float64(6*len(goals))
				}
			}
		}
		f.expectShares(SampleOptions{Goal: goal, GoalFields: []string{"x"}}, pair, want)
	}
}

func TestPartialReturnsTakeTheNewestSteps(t *testing.T) {
	f := threeEpisodes(t)
	b := f.draw(SampleOptions{BatchSize: 200, Steps: 3, Gamma: 1, Partial: true, StepRewards: true})
	i := slices.Index(ints(b.Fields["x"]), 31)
	f.same([]any{b.Steps[i], b.Discount[i], must(tensor.Values[float64](b.Fields["r"]))[i]}, []any{2, 1, 63})
	f.same(must(tensor.Values[float64](b.StepRewards))[3*i:][:3], []int{31, 32, 0})
}

func TestGetReadsByIDAndByIndex(t *testing.T) {
	f, b := threeEpisodes(t), new(Batch)
	ok(f.Get(b, GetOptions{Index: []int64{0, -1}, Fields: []string{"x"}}))
	f.same([]any{b.IDs, len(b.Fields), ints(b.Fields["x"])}, []any{[]int{1, 9}, 1, []int{20, 32}})
	f.expectError(f.Get(b, GetOptions{IDs: []int64{0}}), store.ErrNotFound, "no row with the id 0")
	f.expectError(f.Get(b, GetOptions{Index: []int64{9}}), store.ErrInvalid, "outside its 9 rows")
	f.expectError(errOf(f.Delete(t.Context(), []int64{1})), store.ErrInvalid, "cannot be deleted")
}
