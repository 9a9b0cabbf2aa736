package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A rollout is a row of a rolloutModel's buffer, kept plainly.
type rollout struct {
	id, group, version int64
	prompt             string
	tokens             []int64
	reward             float64 // NaN until it is filled in
	priority           float64
	draws              int
}

func (r rollout) String() string { return fmt.Sprint(r.id, r.version, r.prompt, r.tokens, r.reward) }

// A rolloutModel has rollouts, or with packed only their versions in a buffer of rows of one size.
type rolloutModel struct {
	*file
	r       *rand.Rand
	spec    Spec
	rules   Rollouts
	packed  bool
	rows    []rollout
	tags    map[string][]rollout
	issued  []int64
	groups  int64
	longest int
}

func rolloutSpec(capacity int64, rules Rollouts) Spec {
	return Spec{Capacity: capacity, Alpha: 1, Rollouts: &rules, Fields: []Field{
		{"version", tensor.Int64, nil}, Text("prompt"), {"tokens", tensor.Int64, tensor.Shape{AnyLength}}, {"reward", tensor.Float64, nil},
	}}
}

func newRolloutModel(t *testing.T, seed uint64) *rolloutModel {
	r := rand.New(rand.NewPCG(seed, 19))
	m := &rolloutModel{r: r, tags: map[string][]rollout{}, packed: seed%5 == 4, longest: []int{3, 900, 6000}[r.IntN(3)]}
	capacity := []int64{3, 7, 16, 60}[r.IntN(4)]
	m.spec = Spec{Capacity: capacity, Alpha: 1, Fields: []Field{{"version", tensor.Int64, nil}}}
	if !m.packed {
		m.rules = Rollouts{MaxDraws: r.IntN(3), Later: []string{"reward"}}
		if r.IntN(3) > 0 {
			m.rules.Group, m.rules.GroupSize = "prompt", 1+r.IntN(3)
		}
		m.spec = rolloutSpec(capacity, m.rules)
	}
	m.file = newFile(t, m.spec, []Options{{}, {Buffered: true}, {Buffered: true, FlushInterval: 100 * time.Microsecond}}[r.IntN(3)])
	return m
}

func rolloutRows(rollouts []rollout) Rows {
	var versions, tokens []int64
	var prompts []byte
	var rewards []float64
	rows := Rows{Offsets: map[string][]int64{"prompt": {0}, "tokens": {0}}, Filled: map[string][]bool{}}
	for _, one := range rollouts {
		versions, rewards = append(versions, one.version), append(rewards, one.reward)
		prompts, tokens = append(prompts, one.prompt...), append(tokens, one.tokens...)
		rows.Offsets["prompt"] = append(rows.Offsets["prompt"], int64(len(prompts)))
		rows.Offsets["tokens"] = append(rows.Offsets["tokens"], int64(len(tokens)))
		rows.Filled["reward"] = append(rows.Filled["reward"], !math.IsNaN(one.reward))
		rows.Priorities = append(rows.Priorities, one.priority)
	}
	rows.Fields = map[string]tensor.Array{
		"version": tensor.Of(versions), "prompt": tensor.Of(prompts), "tokens": tensor.Of(tokens), "reward": tensor.Of(rewards),
	}
	return rows
}

func (m *rolloutModel) rolloutsOf(b *Batch) (all []rollout) {
	for i, id := range b.IDs {
		one := rollout{id: id, version: ints(b.Fields["version"])[i]}
		if !m.packed {
			one.prompt = string(b.Fields["prompt"].Data[b.Offsets["prompt"][i]:b.Offsets["prompt"][i+1]])
			one.tokens = must(tensor.Values[int64](b.Fields["tokens"]))[b.Offsets["tokens"][i]:b.Offsets["tokens"][i+1]]
			one.reward = must(tensor.Values[float64](b.Fields["reward"]))[i]
		}
		all = append(all, one)
	}
	return all
}

func (m *rolloutModel) randomRollouts() ([]rollout, Rows) {
	r := m.r
	rollouts := make([]rollout, 1+r.IntN([]int{1, 6, int(m.spec.Capacity)}[r.IntN(3)]))
	prompt := ""
	for i := range rollouts {
		one := &rollouts[i]
		one.version, one.priority = r.Int64N(9)-3, float64(1+r.IntN(4))
		if m.packed {
			continue
		}
		if r.IntN(3) == 0 {
			prompt = strings.Repeat("é", r.IntN(4))
		}
		one.prompt, one.tokens = prompt, count(r.IntN(1000), r.IntN(m.longest))
		one.reward = []float64{1, 2, 3, math.NaN()}[r.IntN(4)]
	}
	rows := rolloutRows(rollouts)
	if m.packed {
		rows = Rows{Fields: map[string]tensor.Array{"version": rows.Fields["version"]}, Priorities: rows.Priorities}
	}
	return rollouts, rows
}

func (m *rolloutModel) members(group int64) []rollout {
	return slices.DeleteFunc(slices.Clone(m.rows), func(one rollout) bool { return one.group != group })
}

func (m *rolloutModel) added(rollouts []rollout, added Added) {
	size, together := max(m.rules.GroupSize, 1), 0
	for i, one := range rollouts {
		if len(m.rows) == int(m.spec.Capacity) {
			oldest := m.rows[0].group
			m.rows = slices.DeleteFunc(m.rows, func(other rollout) bool { return other.group == oldest })
		}
		one.id, one.group = added.First+int64(i), math.MaxInt64
		for _, other := range m.rows {
			if other.prompt == one.prompt && len(m.members(other.group)) < size {
				one.group = min(one.group, other.group)
			}
		}
		differs := func(other rollout) bool { return other.prompt != one.prompt }
		switch {
		case together > 0:
			one.group = m.groups
			together--
		case i+size <= len(rollouts) && !slices.ContainsFunc(rollouts[i:i+size], differs):
			together = size - 1
			fallthrough
		case one.group == math.MaxInt64:
			m.groups++
			one.group = m.groups
		}
		m.rows, m.issued = append(m.rows, one), append(m.issued, one.id)
	}
}

func (m *rolloutModel) someIDs() (ids []int64) {
	for range m.r.IntN(int(m.spec.Capacity)) {
		if n := len(m.issued); n > 0 {
			ids = append(ids, m.issued[n-1-m.r.IntN(min(n, int(m.spec.Capacity)))])
		}
	}
	return ids
}

func (m *rolloutModel) find(id int64) *rollout {
	if i := slices.IndexFunc(m.rows, func(one rollout) bool { return one.id == id }); i >= 0 {
		return &m.rows[i]
	}
	return nil
}

func (m *rolloutModel) deleted(ids []int64, got Updated) {
	had := len(m.rows)
	m.rows = slices.DeleteFunc(m.rows, func(one rollout) bool { return slices.Contains(ids, one.id) })
	m.same(got.Applied, had-len(m.rows))
}

// randomSet returns a change of some rows, and a function that makes it in the model.
func (m *rolloutModel) randomSet() ([]int64, Rows, func()) {
	ids, name := m.someIDs(), []string{"reward", "reward", "tokens", "version"}[m.r.IntN(4)]
	values := make([]rollout, len(ids))
	for i := range values {
		values[i] = rollout{version: m.r.Int64N(9), reward: m.r.Float64(), tokens: count(i, m.r.IntN(m.longest))}
	}
	all := rolloutRows(values)
	rows := Rows{Fields: map[string]tensor.Array{name: all.Fields[name]}, Offsets: map[string][]int64{name: all.Offsets[name]}}
	return ids, rows, func() {
		for i, id := range ids {
			switch one := m.find(id); {
			case one == nil:
			case name == "reward":
				one.reward = values[i].reward
			case name == "tokens":
				one.tokens = values[i].tokens
			default:
				one.version = values[i].version
			}
		}
	}
}

// items returns what a draw can give, by the id of each item's first row, and the sum of their priorities.
func (m *rolloutModel) items(o SampleOptions) (items map[int64][]rollout, total float64) {
	items = map[int64][]rollout{}
	least, bounded := o.AtLeast["version"]
	barred := func(one rollout) bool { return math.IsNaN(one.reward) || bounded && one.version < least }
	for _, one := range m.rows {
		item := []rollout{one}
		if o.Groups {
			item = m.members(one.group)
		}
		if item[0].id == one.id && !slices.ContainsFunc(item, barred) && (!o.Groups || len(item) == m.rules.GroupSize) {
			items[one.id], total = item, total+meanPriority(item, o)
		}
	}
	return items, total
}

func meanPriority(item []rollout, o SampleOptions) (mean float64) {
	if o.Uniform {
		return 1
	}
	for _, one := range item {
		mean += one.priority / float64(len(item))
	}
	return mean
}

func (m *rolloutModel) draw() {
	r := m.r
	o := SampleOptions{BatchSize: 1, Seed: r.Uint64(), Distinct: r.IntN(2) == 0, Uniform: r.IntN(3) == 0, Peek: r.IntN(4) == 0}
	o.Groups = m.rules.Group != "" && r.IntN(3) > 0
	if !o.Groups || m.spec.Capacity > 8 {
		o.BatchSize += r.IntN(3)
	}
	if r.IntN(2) == 0 {
		o.AtLeast = map[string]int64{"version": r.Int64N(4) - 2}
	}
	if !m.packed && r.IntN(4) == 0 {
		o.MaxTokens = int64(3 * m.longest)
	}
	distinct := o.Distinct || o.Groups || m.rules.MaxDraws > 0
	items, total := m.items(o)

	// A buffer that has just been loaded draws what one with a past does.
	b, again := new(Batch), new(Batch)
	var errAgain error
	compared := r.IntN(3) == 0
	if compared {
		m.view("", func(v *View) { errAgain = v.Sample(again, o) })
	}
	err := m.Sample(m.Context(), b, o)
	if compared {
		m.same([]any{errAgain, m.rolloutsOf(again), again.Weight}, []any{err, m.rolloutsOf(b), b.Weight})
	}
	if len(items) == 0 || distinct && len(items) < o.BatchSize && (o.MaxTokens == 0 || err != nil) {
		m.expectError(err, ErrNotReady, `replay "buf"`)
		return
	}
	ok(err)
	var want []rollout
	drawn, tokens := 0, 0
	for len(want) < len(b.IDs) {
		id := b.IDs[len(want)]
		item := items[id]
		if item == nil || math.Abs(b.Probability[len(want)]-meanPriority(item, o)/total) > 1e-9 {
			m.Fatalf("%+v: the item %d is not to be drawn, or not with the probability %v", o, id, b.Probability[len(want)])
		}
		if distinct {
			delete(items, id)
		}
		want, drawn = append(want, item...), drawn+1
	}
	m.same(m.rolloutsOf(b), want)
	for _, one := range want {
		tokens += len(one.tokens)
		if m.rules.MaxDraws > 0 && !o.Peek {
			m.find(one.id).draws++
		}
	}
	if o.MaxTokens == 0 && drawn != o.BatchSize || o.MaxTokens > 0 && int64(tokens) > o.MaxTokens {
		m.Fatalf("%+v: it drew %d items with %d tokens", o, drawn, tokens)
	}
	m.rows = slices.DeleteFunc(m.rows, func(one rollout) bool { return one.draws > 0 && one.draws == m.rules.MaxDraws })
}

func (m *rolloutModel) verify(v *View, want []rollout) {
	b := new(Batch)
	ok(v.Get(b, GetOptions{}))
	m.same(m.rolloutsOf(b), want)
	m.same([]any{v.IDs(), v.Priorities(), must(v.Stats(3)).Len}, []any{b.IDs, b.Priority, len(want)})
	for name, a := range b.Fields {
		m.same(must(tensor.ReadAll(must(v.Field(m.Context(), name)))).Data, a.Data)
		m.same(must(v.Offsets(name)), b.Offsets[name])
	}
	ok(v.Check(m.Context()))
}

// transact commits an add, a change and a deletion together.
func (m *rolloutModel) transact() {
	rollouts, rows := m.randomRollouts()
	ids, values, set := m.randomSet()
	doomed := m.someIDs()
	var added *Added
	var deleted *Updated
	m.update(func(tx *store.Tx) error {
		added = must(m.AddTx(tx, rows))
		if !m.packed {
			must(m.SetTx(tx, ids, values))
		}
		deleted = must(m.DeleteTx(tx, doomed))
		return nil
	})
	m.added(rollouts, *added)
	if !m.packed {
		set()
	}
	m.deleted(doomed, *deleted)
}

func (m *rolloutModel) act() {
	ctx, tag := m.Context(), fmt.Sprint("tag", m.r.IntN(2))
	switch k := m.r.IntN(100); {
	case k < 30:
		rollouts, rows := m.randomRollouts()
		m.added(rollouts, must(m.Add(ctx, rows)))
	case k < 45:
		ids := m.someIDs()
		m.deleted(ids, must(m.Delete(ctx, ids)))
	case k < 55 && !m.packed:
		ids, rows, set := m.randomSet()
		must(m.Set(ctx, ids, rows))
		set()
	case k < 60:
		ids := m.someIDs()
		must(m.Update(ctx, ids, slices.Repeat([]float64{7}, len(ids))))
		for _, id := range ids {
			cmp.Or(m.find(id), new(rollout)).priority = 7
		}
	case k < 83:
		m.draw()
	case k < 87:
		m.view("", func(v *View) { m.verify(v, m.rows) })
	case k < 90:
		m.transact()
	case k < 93:
		m.tag(tag)
		m.tags[tag] = slices.Clone(m.rows)
	case k < 95 && m.tags[tag] != nil:
		must(m.db.Rollback(ctx, must(m.db.Resolve(tag)), store.RollbackOptions{}))
		m.rows = slices.Clone(m.tags[tag])
	case k < 98:
		m.reopen()
	case k < 99:
		must(m.db.Compact(ctx))
	default:
		must(m.Flush(ctx))
		m.shared.flushLock <- struct{}{}
		must(m.shared.handle.Expire(ctx, m.r.Int64N(8000)))
		<-m.shared.flushLock
	}
}

func TestRolloutModel(t *testing.T) {
	for seed := range short.Seeds(uint64(*modelRuns) * 3 / 4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newRolloutModel(t, seed)
			for range 150 {
				m.act()
			}
			m.view("", func(v *View) { m.verify(v, m.rows) })
			for _, tag := range slices.Sorted(maps.Keys(m.tags)) {
				m.view(tag, func(v *View) { m.verify(v, m.tags[tag]) })
			}
		})
	}
}

func TestOneRolloutThatStaysKeepsNoOthers(t *testing.T) {
	f := newFile(t, rolloutSpec(16, Rollouts{MaxDraws: 1, Later: []string{"reward"}}), Options{Buffered: true})
	waiting := rollout{prompt: "waits", tokens: count(0, 100), reward: math.NaN(), priority: 1}
	id := must(f.Add(t.Context(), rolloutRows([]rollout{waiting}))).First
	rows := rolloutRows(slices.Repeat([]rollout{{tokens: count(0, 2000), priority: 1}}, 8))
	for range 400 { // which is 51 MB
		must(f.Add(t.Context(), rows))
		f.draw(SampleOptions{BatchSize: 8})
	}
	f.reopen()
	b := new(Batch)
	ok(f.Get(b, GetOptions{Lacking: "reward"}))
	f.same([]any{b.IDs, ints(b.Fields["tokens"]), b.Filled}, []any{[]int64{id}, waiting.tokens, map[string][]bool{"reward": {false}}})
	if size := must(os.Stat(f.db.Path())).Size(); size > 5<<20 {
		t.Errorf("the file has %d bytes", size)
	}

	// Once it has gone, the ring shrinks again.
	must(f.Delete(t.Context(), []int64{id}))
	for range 10 {
		must(f.Add(t.Context(), rows))
		f.draw(SampleOptions{BatchSize: 8})
	}
	f.reopen()
	f.same(f.shared.state.ring, 16)
}

func TestDistinctDrawsAreSuccessive(t *testing.T) {
	f := newFile(t, numbered(3, 1), Options{})
	f.put(count(0, 3), 1, 2, 5)
	const draws = 6000
	pairs := map[string]float64{}
	for seed := range uint64(draws) {
		pairs[fmt.Sprint(f.draw(SampleOptions{BatchSize: 2, Distinct: true, Seed: seed}).IDs)]++
	}
	weights, chi := []float64{1, 2, 5}, 0.0
	for a, first := range weights {
		for b, second := range weights {
			if want := draws * first / 8 * second / (8 - first); a != b {
				chi += math.Pow(pairs[fmt.Sprint([]int{a, b})]-want, 2) / want
			}
		}
	}
	if len(pairs) != 6 || chi > 20.5 { // the 99.9th percentile, for five degrees of freedom
		t.Errorf("the pairs are %v, with a chi-square of %v", pairs, chi)
	}
}

func TestACountedDrawRepeatsAtItsReceipt(t *testing.T) {
	f := newFile(t, rolloutSpec(100, Rollouts{MaxDraws: 1, Later: []string{"reward"}}), Options{Buffered: true})
	must(f.Add(t.Context(), rolloutRows(slices.Repeat([]rollout{{tokens: count(0, 5), priority: 1}}, 20))))
	o, b, again := SampleOptions{BatchSize: 5, Seed: 3}, new(Batch), new(Batch)
	ok(f.SampleKeyed(t.Context(), b, o, store.RetryKey{Name: "learner"}))
	f.reopen()
	f.same(must(f.Len()), 15)
	f.view(fmt.Sprint(must(f.db.Receipt("learner")).Numbers[0]), func(v *View) { ok(v.Sample(again, o)) })
	f.same(again.IDs, b.IDs)
}
