package replay

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/chisq"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// drawn lists the values of x that many draws give.
func (f *file) drawn(o SampleOptions) (values []int64) {
	o.BatchSize = 4000
	all := ints(f.draw(o).Fields["x"])
	for i := 0; i < len(all); i += max(o.Length, 1) {
		values = append(values, all[i])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func TestDrawsHaveTheStatedProbabilities(t *testing.T) {
	for _, alpha := range []float64{0, 0.6, 1} {
		spec := numbered(90, alpha)
		spec.Epsilon, spec.Episodes = 0.25, &Episodes{}
		f := newFile(t, spec, Options{})
		priorities := make([]float64, 130)
		for i := range priorities {
			priorities[i] = float64(i * i % 17)
		}
		f.put(count(0, 130), priorities...)
		for name, o := range map[string]SampleOptions{
			"independent": {BatchSize: 64}, "uniform": {BatchSize: 64, Uniform: true}, "sequences": {BatchSize: 64, Length: 5},
			// Few strata, since many would fit better than chance.
			"stratified": {BatchSize: 3, Stratified: true}, "stratified uniform": {BatchSize: 4, Stratified: true, Uniform: true},
		} {
			weights, counts := map[int64]float64{}, map[int64]int{}
			for x := 40; x <= 130-max(o.Length, 1); x++ {
				if weights[int64(x)] = math.Pow(priorities[x]+0.25, alpha); o.Uniform {
					weights[int64(x)] = 1
				}
			}
			for o.Seed = range uint64(40000 / o.BatchSize) {
				for _, id := range f.draw(o).IDs {
					counts[id]++
				}
			}
			if err := chisq.Test(counts, weights); err != nil {
				t.Errorf("alpha %v, %s: %v", alpha, name, err)
			}
		}
	}
}

func TestAStratifiedDrawTakesOneFromEachPart(t *testing.T) {
	for _, alpha := range []float64{0, 1} {
		f := newFile(t, numbered(64, alpha), Options{})
		f.put(count(0, 64))
		for i, id := range f.draw(SampleOptions{BatchSize: 16, Stratified: true}).IDs {
			f.same(id/4, i)
		}
	}
}

// A change here changes every user's batches.
func TestGoldenDraws(t *testing.T) {
	f := newFile(t, numbered(10, 0.6), Options{})
	f.put(count(0, 13), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
	b := f.draw(SampleOptions{BatchSize: 6, Seed: 1, Beta: 0.4})
	f.same([]any{b.IDs, b.Probability[0], b.Weight[0]}, "[[10 10 7 11 11 8] 0.11845887553339352 0.7844407630774525]")
	f.same(f.draw(SampleOptions{BatchSize: 6, Seed: 1, Stratified: true}).IDs, "[10 11 4 5 7 9]")
	f.same(f.draw(SampleOptions{BatchSize: 6, Seed: 1, Uniform: true}).IDs, "[4 3 10 5 4 11]")
}

func TestPow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 200000 {
		x, y := math.Exp2((r.Float64()*2-1)*[]float64{1, 30, 1020}[r.IntN(3)]), r.Float64()*[]float64{1, 10}[r.IntN(2)]
		if want := math.Pow(x, y); want > 1e-300 && want < 1e300 && !(math.Abs(pow(x, y)/want-1) < 1e-12) {
			t.Fatalf("%v^%v: got %v, want %v", x, y, pow(x, y), want)
		}
	}
	if got := []float64{pow(1, 0.6), pow(0, 0.6), pow(0, 0), pow(16, 0.25), pow(1e-300, 9), pow(0x1p-1060, 0.25)}; !slices.Equal(got, []float64{1, 0, 1, 2, 0, 0x1p-265}) {
		t.Error(got)
	}
}

func TestFaultsOfOtherBuffers(t *testing.T) {
	t.Run("only live items are drawn", func(t *testing.T) {
		f := newFile(t, numbered(500, 0.6), Options{})
		f.put(count(1, 100))
		f.same(f.drawn(SampleOptions{}), count(1, 100))
	})
	t.Run("alpha is applied once", func(t *testing.T) {
		f := newFile(t, numbered(8, 0.5), Options{})
		f.put(count(0, 2), 16, 1)
		f.put(count(2, 1))
		f.same(must(f.Stats(3)).Top, []Item{{0, 16, 4.0 / 9}, {2, 16, 4.0 / 9}, {1, 1, 1.0 / 9}})
	})
	t.Run("an overwritten item is skipped", func(t *testing.T) {
		f := newFile(t, numbered(2, 1), Options{})
		f.put(count(0, 3))
		f.same(must(f.Update(t.Context(), []int64{0, 1}, []float64{9, 3})), Updated{Applied: 1, Skipped: 1, Version: 3})
		f.reopen()
		f.put(count(3, 1), 5)
		f.view("3", func(v *View) { f.same(v.Priorities(), []float64{3, 1}) })
		f.view("", func(v *View) { f.same([]any{v.Priorities(), ints(must(v.Field(t.Context(), "x")))}, "[[1 5] [2 3]]") })
	})
	t.Run("a zero priority", func(t *testing.T) {
		f := newFile(t, numbered(8, 1), Options{})
		f.put(count(0, 3), 0, 1, 4)
		b, weights := f.draw(SampleOptions{BatchSize: 99, Beta: 1}), map[int64]float64{}
		for i, id := range b.IDs {
			weights[id] = b.Weight[i]
		}
		f.same(weights, map[int64]float64{1: 1, 2: 0.25})
	})
	t.Run("sequences keep to an episode", func(t *testing.T) {
		spec := numbered(100, 0)
		spec.Fields, spec.Episodes = append(spec.Fields, Field{Name: "e", DType: tensor.Uint8}), &Episodes{Episode: "e"}
		f, rows := newFile(t, spec, Options{}), xs(count(0, 10))
		rows.Fields["e"] = tensor.Of([]uint8{3, 3, 0, 1, 1, 1, 2, 2, 2, 3})
		must(f.Add(t.Context(), rows))
		f.same(f.drawn(SampleOptions{Length: 3}), []int{3, 6})
	})
	t.Run("sequences wrap the array but not the data", func(t *testing.T) {
		spec := numbered(8, 0.6)
		spec.Episodes = &Episodes{}
		f := newFile(t, spec, Options{})
		f.put(count(0, 12))
		f.same(f.drawn(SampleOptions{Length: 3}), count(4, 6))
		for sequence := range slices.Chunk(ints(f.draw(SampleOptions{BatchSize: 99, Length: 3}).Fields["x"]), 3) {
			f.same(sequence, count(int(sequence[0]), 3))
		}
	})
	t.Run("a time limit keeps the last observation and bootstraps", func(t *testing.T) {
		spec := numbered(8, 0)
		spec.Fields = append(spec.Fields, Field{"next", tensor.Int64, nil}, Field{"r", tensor.Float32, nil}, Field{"end", tensor.Float32, nil}, Field{"cut", tensor.Bool, nil})
		spec.Episodes = &Episodes{Terminated: "end", Truncated: "cut", Reward: "r", Next: map[string]string{"next": "x"}, DeriveNext: true}
		f := newFile(t, spec, Options{})
		must(f.Add(t.Context(), Rows{Fields: map[string]tensor.Array{
			"x": tensor.Of([]int64{10, 11, 20, 21}), "next": tensor.Of([]int64{11, 12, 21, 22}), "r": tensor.Of([]float32{1, 2, 4, 8}),
			"end": tensor.Of([]float32{float32(math.Copysign(0, -1)), 0, 0, 1}), "cut": tensor.Of([]bool{false, true, false, false}),
		}}))
		b := f.draw(SampleOptions{BatchSize: 4, Stratified: true, Steps: 3, Gamma: 0.5})
		f.same([]any{ints(b.Fields["next"]), ints(b.Fields["r"]), b.Discount}, "[[12 12 22 22] [2 2 8 8] [0.25 0.5 0 0]]")
	})
}

func TestAResumedRunDrawsTheSameRows(t *testing.T) {
	train := func(f *file, from, to int) (batches []string) {
		for step := from; step < to; step++ {
			f.put(count(step*700, 700))
			b := f.draw(SampleOptions{BatchSize: 32, Seed: uint64(step), Beta: 0.4})
			batches = append(batches, spell(b))
			for i, x := range ints(b.Fields["x"]) {
				b.Weight[i] = float64(x%97) / 7
			}
			must(f.Update(t.Context(), b.IDs, b.Weight))
		}
		return batches
	}
	spec := numbered(2*pageSlots+100, 0.6)
	whole, cut := newFile(t, spec, Options{Buffered: true}), newFile(t, spec, Options{})
	want, got := train(whole, 0, 160), train(cut, 0, 60)
	checkpoint := cut.tag("checkpoint")
	train(cut, 500, 620)
	cut.reopen()
	must(cut.db.Rollback(t.Context(), checkpoint, store.RollbackOptions{}))
	got = append(got, train(cut, 60, 120)...)
	cut.reopen()
	if got = append(got, train(cut, 120, 160)...); !slices.Equal(got, want) {
		t.Error("the batches differ")
	}
	if a, b := must(whole.Stats(0)).NewestID, must(cut.Stats(0)).NewestID; b < a+120*700 {
		t.Errorf("the newest ids are %d and %d", a, b)
	}
}

func TestBadCallsNameTheirCauseAndChangeNothing(t *testing.T) {
	spec := numbered(8, 0.6)
	spec.Fields, spec.MinSize = append(spec.Fields, Field{"obs", tensor.Float32, tensor.Shape{2}}), 3
	f, out := newFile(t, spec, Options{}), new(Batch)
	good := map[string]tensor.Array{"x": tensor.Of(count(0, 2)), "obs": tensor.Of(make([]float32, 4), 2, 2)}
	add := func(name string, a tensor.Array, priorities ...float64) error {
		fields := maps.Clone(good)
		if fields[name] = a; a.DType == 0 {
			delete(fields, name)
		}
		return errOf(f.Add(t.Context(), Rows{Fields: fields, Priorities: priorities}))
	}
	sample := func(o SampleOptions) error { return f.Sample(t.Context(), out, o) }
	f.expectError(sample(SampleOptions{BatchSize: 1}), ErrNotReady, `replay "buf": it is empty`)
	ok(add("x", good["x"]))
	before := fmt.Sprint(must(f.Stats(8)))
	for words, err := range map[string]error{
		`"obs" is float32, but was given float64`:          add("obs", tensor.Of(make([]float64, 4), 2, 2)),
		`has the shape [2] in each row, but was given [4]`: add("obs", tensor.Of(make([]float32, 4))),
		`"obs" was given 1 rows, but "x" was given 2`:      add("obs", tensor.Of(make([]float32, 2))),
		"was given 12 bytes for 2 rows":                    add("obs", tensor.Of(make([]float32, 3), 2, 2)),
		`the field "obs" is missing`:                       add("obs", tensor.Array{}),
		`there is no field "y"`:                            add("y", good["x"]),
		"index 1 is NaN":                                   add("x", good["x"], 1, math.NaN()),
		"index 1 is +Inf":                                  add("x", good["x"], 1, math.Inf(1)),
		"1 priorities for 2 rows":                          add("x", good["x"], 1),
		"index 1 is -1; it must":                           errOf(f.Update(t.Context(), []int64{0, 1}, []float64{5, -1})),
		"no id is negative":                                errOf(f.Update(t.Context(), []int64{0, -1}, []float64{5, 5})),
		"1 priorities for 2 ids":                           errOf(f.Update(t.Context(), []int64{0, 1}, []float64{5})),
		"is sampled from 3 on":                             sample(SampleOptions{BatchSize: 1}),
		"batch size":                                       sample(SampleOptions{}),
		"passes the limit":                                 sample(SampleOptions{BatchSize: math.MaxInt}),
		"beta":                                             sample(SampleOptions{BatchSize: 1, Beta: math.NaN()}),
		"without episodes":                                 sample(SampleOptions{BatchSize: 1, Length: 2}),
		"to the capacity":                                  sample(SampleOptions{BatchSize: 1, Length: 9}),
	} {
		f.expectError(err, store.ErrInvalid, words)
	}
	// A stream that fails half way has had some of its rows added in memory.
	n := int64(600_000)
	_, err := f.db.Update(t.Context(), "", func(tx *store.Tx) error {
		return errOf(f.Import(tx, Streams{
			Fields:     map[string]tensor.Source{"x": tensor.Of(make([]int64, n)), "obs": tensor.Of(make([]float32, 2*n), n, 2)},
			Priorities: tensor.Of(append(make([]int8, n-1), -1)),
		}))
	})
	f.expectError(err, store.ErrInvalid, "index 599999 is -1")
	f.same(must(f.Stats(8)), before)
}

func TestBadSpecs(t *testing.T) {
	f := newFile(t, numbered(1, 0), Options{})
	for words, change := range map[string]func(*Spec){
		"capacity must be":              func(s *Spec) { s.Capacity = 1 << 30 },
		"1 to 1024 fields":              func(s *Spec) { s.Fields = nil },
		"alpha":                         func(s *Spec) { s.Alpha = -1 },
		"epsilon":                       func(s *Spec) { s.Epsilon = math.NaN() },
		"minimum size":                  func(s *Spec) { s.MinSize = 9 },
		"two fields":                    func(s *Spec) { s.Fields[1].Name = "x" },
		`cannot be called "priority"`:   func(s *Spec) { s.Fields[1].Name = "priority" },
		"unknown dtype":                 func(s *Spec) { s.Fields[1].DType = 0 },
		"limit of 64 MiB":               func(s *Spec) { s.Fields[1].Shape = tensor.Shape{1 << 27} },
		`no field "done"`:               func(s *Spec) { s.Episodes = &Episodes{Terminated: "done"} },
		"it must be one integer":        func(s *Spec) { s.Episodes = &Episodes{Stream: "obs"} },
		"both the stream and":           func(s *Spec) { s.Episodes = &Episodes{Stream: "x", Episode: "x"} },
		`it must be like "x", int64`:    func(s *Spec) { s.Episodes = &Episodes{Next: map[string]string{"obs": "x"}} },
		"it must be two frames or more": func(s *Spec) { s.Episodes = &Episodes{Stacked: []string{"x"}} },
		"none can be derived":           func(s *Spec) { s.Episodes = &Episodes{DeriveNext: true} },
	} {
		spec := numbered(8, 1)
		spec.Fields = append(spec.Fields, Field{"obs", tensor.Uint8, tensor.Shape{2}})
		change(&spec)
		_, err := f.db.Update(t.Context(), "", func(tx *store.Tx) error { return Create(tx, "other", spec, CreateOptions{}) })
		f.expectError(err, store.ErrInvalid, words)
	}
}
