package loader

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ladle/ladle/internal/testing/chisq"
	"github.com/ladle/ladle/store"
)

type batch struct {
	items []int64
	seed  uint64
}

func record(_ context.Context, items []int64, seed uint64, out *batch) error {
	out.items, out.seed = append(out.items[:0], items...), seed
	return nil
}

func newLoader(t *testing.T, n int64, opts Options) *Loader[batch] {
	t.Helper()
	l, err := New(Source[batch]{Version: 4, Len: n, Load: record}, opts)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// take returns the rest of the epoch, or its next limit batches.
func take(t *testing.T, l *Loader[batch], limit int) (batches []batch) {
	t.Helper()
	for b, err := range l.Epoch(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		if batches = append(batches, batch{slices.Clone(b.items), b.seed}); len(batches) == limit {
			break
		}
	}
	return batches
}

func TestShardsAreDisjointCompleteAndEquallyLong(t *testing.T) {
	for n := range int64(30) {
		for ranks := 1; ranks <= int(min(max(n, 1), 5)); ranks++ {
			for size := 1; size <= 5; size++ {
				for _, dropLast := range []bool{false, true} {
					checkShards(t, n, Options{BatchSize: size, Ranks: ranks, DropLast: dropLast, Shuffle: size%2 == 0})
				}
			}
		}
	}
}

func checkShards(t *testing.T, n int64, opts Options) {
	seen, seeds, batches := map[int64]bool{}, map[uint64]bool{}, newLoader(t, n, opts).Len()
	for opts.Rank = range opts.Ranks {
		shard := take(t, newLoader(t, n, opts), 0)
		if int64(len(shard)) != batches {
			t.Fatalf("%d items, %+v: %d batches, want %d", n, opts, len(shard), batches)
		}
		for _, b := range shard {
			if len(b.items) == 0 || len(b.items) > opts.BatchSize || opts.DropLast && len(b.items) < opts.BatchSize || seeds[b.seed] {
				t.Fatalf("%d items, %+v: batch %v", n, opts, b)
			}
			seeds[b.seed] = true
			for _, item := range b.items {
				if seen[item] || item < 0 || item >= n {
					t.Fatalf("%d items, %+v: item %d", n, opts, item)
				}
				seen[item] = true
			}
		}
	}
	want := n
	if opts.DropLast || opts.BatchSize == 1 {
		want -= n % int64(opts.BatchSize*opts.Ranks)
	}
	if int64(len(seen)) != want {
		t.Fatalf("%d items, %+v: %d were served, want %d", n, opts, len(seen), want)
	}
}

// Each epoch is cut at random steps, and goes on with another number of ranks.
func TestResumingOnOtherRanksLosesAndRepeatsNothing(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		n := 6 + r.Int64N(60)
		opts := Options{BatchSize: 1 + r.IntN(5), Shuffle: r.IntN(4) > 0, DropLast: r.IntN(4) == 0, Seed: seed, Strata: r.IntN(4), Workers: 1}
		var seen []int64
		var spare int64 // how many items the last ranks may leave out
		for state := (State{Version: 4}); state.Epoch == 0; {
			opts.Ranks = 1 + r.IntN(6)
			var states []State
			limit := 1 + r.IntN(4)
			for opts.Rank = range opts.Ranks {
				l := newLoader(t, n, opts)
				if err := l.Resume(state); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				if spare = 0; opts.DropLast || opts.BatchSize == 1 && l.State().Skipped == 0 {
					spare = int64(opts.Ranks*opts.BatchSize - 1)
				}
				left, steps, batches := l.Left(), slices.Collect(l.Steps(int64(limit))), take(t, l, limit)
				describes := func(s Step, b batch) bool { return slices.Equal(s.Items, b.items) && s.Seed == b.seed }
				if int64(len(batches)) != min(left, int64(limit)) || !slices.EqualFunc(steps, batches, describes) {
					t.Fatalf("seed %d: with %d left, the steps %v came as %v", seed, left, steps, batches)
				}
				if s := l.State(); s.Epoch == 0 && s.Done != steps[len(steps)-1].Done {
					t.Fatalf("seed %d: the steps %v led to %+v", seed, steps, s)
				}
				for _, b := range batches {
					seen = append(seen, b.items...)
				}
				states = append(states, l.State())
			}
			if state = states[0]; len(slices.Compact(states)) > 1 || state.Epoch == 0 && state.Done != int64(len(seen)) {
				t.Fatalf("seed %d: after %d items the ranks are at %+v", seed, len(seen), states)
			}
			if state.Epoch == 1 && state != (State{Version: 4, Epoch: 1}) {
				t.Fatalf("seed %d: the next epoch starts at %+v", seed, state)
			}
		}
		slices.Sort(seen)
		if had := int64(len(seen)); had < n-spare || had > 0 && (seen[0] < 0 || seen[had-1] >= n) || int64(len(slices.Compact(seen))) != had {
			t.Fatalf("seed %d: %d items were served as %v", seed, n, seen)
		}
	}
}

func TestStrataKeepEachRanksItemsWhateverItsSeed(t *testing.T) {
	for rank := range 3 {
		l := newLoader(t, 50, Options{BatchSize: 50, Shuffle: true, Seed: uint64(rank), Rank: rank, Ranks: 3, Strata: 3})
		want := take(t, newLoader(t, 50, Options{BatchSize: 50, Rank: rank, Ranks: 3}), 0)[0].items
		first, second := take(t, l, 0)[0].items, take(t, l, 0)[0].items
		if slices.Equal(first, second) || !slices.Equal(slices.Sorted(slices.Values(first)), want) {
			t.Errorf("rank %d got %v and then %v; want two orders of %v", rank, first, second, want)
		}
	}
}

func TestOnlyAStateBetweenEpochsSuitsOtherOptions(t *testing.T) {
	l := newLoader(t, 20, Options{BatchSize: 2})
	take(t, l, 1)
	middle := l.State()
	take(t, l, 0)
	for _, other := range []*Loader[batch]{
		newLoader(t, 21, Options{BatchSize: 2}), newLoader(t, 20, Options{BatchSize: 3}), newLoader(t, 20, Options{BatchSize: 2, Seed: 1}),
		newLoader(t, 20, Options{BatchSize: 2, Shuffle: true}), newLoader(t, 20, Options{BatchSize: 2, DropLast: true}),
		newLoader(t, 20, Options{BatchSize: 2, Strata: 2}),
	} {
		if within, between := other.Resume(middle), other.Resume(l.State()); !errors.Is(within, store.ErrInvalid) || between != nil {
			t.Errorf("%+v: got %v within an epoch, and %v after it", other.plan, within, between)
		}
	}
}

// The order and the seeds are a promise to users, like the draws.
func TestGoldenOrder(t *testing.T) {
	l := newLoader(t, 7, Options{BatchSize: 4, Shuffle: true, Seed: 1})
	const want = "[{[4 3 5 2] 9155368100021107087} {[0 1 6] 26118607041564793}] [{[1 0 3 6] 1957413623927120425} {[2 5 4] 5302744876755782289}]"
	if got := fmt.Sprint(take(t, l, 0), take(t, l, 0)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := take(t, newLoader(t, 5, Options{BatchSize: 3}), 0); fmt.Sprint(got[0].items, got[1].items) != "[0 1 2] [3 4]" {
		t.Errorf("without shuffling: %v", got)
	}
	sum := sha256.New()
	for i := range 600 {
		ranks := 1 + i%4
		opts := Options{BatchSize: 1 + i%5, Shuffle: i%7 > 0, DropLast: i%3 == 0, Seed: uint64(i), Rank: i / 4 % ranks, Ranks: ranks}
		l := newLoader(t, int64(4+i%37), opts)
		fmt.Fprintln(sum, take(t, l, 0), take(t, l, 0))
	}
	if got, want := fmt.Sprintf("%.12x", sum.Sum(nil)), "9bfdf940a6e64c01b946a513"; got != want {
		t.Errorf("the shards hash to %s, want %s", got, want)
	}
}

func TestShuffleIsUniform(t *testing.T) {
	orders, all := map[string]int{}, map[string]float64{}
	small, large := newPlan(5, 0, Options{BatchSize: 5, Ranks: 1, Shuffle: true}), newPlan(1000, 0, Options{BatchSize: 2, Ranks: 1, Shuffle: true})
	firsts, gaps := map[int64]int{}, map[int64]int{}
	for epoch := range int64(30000) {
		items, _ := small.batch(nil, epoch, 0)
		orders[fmt.Sprint(items)]++
		all[fmt.Sprint(items)] = 1
		items, _ = large.batch(nil, epoch, 3)
		firsts[items[0]]++
		gaps[(items[1]-items[0]+1000)%1000-1]++
	}
	err := errors.Join(chisq.Test(orders, all), chisq.Test(firsts, chisq.Uniform(1000)), chisq.Test(gaps, chisq.Uniform(999)))
	if err != nil || len(all) != 120 {
		t.Errorf("%d of 120 orders occurred: %v", len(all), err)
	}
}

func TestBatchesDependOnlyOnTheirNumbers(t *testing.T) {
	opts := Options{BatchSize: 7, Shuffle: true, Seed: 5, Workers: 1}
	l := newLoader(t, 100, opts)
	want := slices.Concat(take(t, l, 0), take(t, l, 0), take(t, l, 0))

	// Each loader takes four batches and hands its state on.
	var got []batch
	for state := (State{Version: 4}); state.Epoch < 3; state = l.State() {
		opts.Workers++
		l = newLoader(t, 100, opts)
		if err := l.Resume(state); err != nil {
			t.Fatal(err)
		}
		got = append(got, take(t, l, 4)...)
	}
	var one batch
	if err := l.Load(t.Context(), 1, 2, &one); err != nil || !reflect.DeepEqual(one, want[17]) || !reflect.DeepEqual(got, want) {
		t.Errorf("%v:\n got %v and %v\nwant %v", err, got, one, want)
	}
}

func TestWorkersRunTogether(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	l, _ := New(Source[batch]{Len: 3, Load: func(ctx context.Context, items []int64, seed uint64, out *batch) error {
		together.Done()
		together.Wait() // for ever, unless all three are being made at once
		return record(ctx, items, seed, out)
	}}, Options{Workers: 3})
	if got := take(t, l, 0); len(got) != 3 || got[2].items[0] != 2 {
		t.Errorf("got %v", got)
	}
}

func TestAFailedBatchIsNotConsumed(t *testing.T) {
	for _, fail := range []func() error{func() error { return errors.New("boom") }, func() error { panic("boom") }} {
		l, _ := New(Source[batch]{Len: 9, Load: func(_ context.Context, items []int64, _ uint64, _ *batch) error {
			if items[0] == 4 {
				return fail()
			}
			return nil
		}}, Options{Workers: 2})
		var last error
		for _, last = range l.Epoch(t.Context()) { //nolint:revive // only the last result matters
		}
		if last == nil || !strings.Contains(last.Error(), "boom") || l.State().Batch != 4 {
			t.Errorf("%v at %+v", last, l.State())
		}
	}
}

func TestCancelEndsAnEpoch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l := newLoader(t, 1<<50, Options{Shuffle: true})
	var results []error
	for _, err := range l.Epoch(ctx) {
		results = append(results, err)
		cancel()
	}
	if !slices.Equal(results, []error{nil, context.Canceled}) {
		t.Errorf("got %v", results)
	}
}

func TestBadOptionsAndStates(t *testing.T) {
	for _, opts := range []Options{{BatchSize: -1}, {Ranks: -1}, {Rank: 1}, {Rank: -1}, {Workers: 5000}, {Ranks: 4}, {Strata: -1}} {
		if _, err := New(Source[batch]{Len: 3, Load: record}, opts); !errors.Is(err, store.ErrInvalid) {
			t.Errorf("%+v: %v", opts, err)
		}
	}
	for _, s := range []State{{Version: 3}, {Version: 4, Epoch: -1}, {Version: 4, Batch: 3}, {Version: 4, Batch: -1}, {Version: 4, Done: 4}, {Version: 4, Skipped: 1}} {
		if err := newLoader(t, 3, Options{}).Resume(s); !errors.Is(err, store.ErrInvalid) {
			t.Errorf("%+v: %v", s, err)
		}
	}
}
