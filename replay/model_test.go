package replay

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

var modelRuns = flag.Int("runs", 40, "how many seeds TestModel tries")

type step struct {
	id                    int64
	priority              float64
	env, episode          int64
	terminated, truncated bool
	reward                float64
	obs, next             [3]int64
}

// A world is the content of a buffer, kept plainly.
type world struct {
	rows []step
	seen float64
}

type model struct {
	*file
	world
	r      *rand.Rand
	spec   Spec
	tags   map[string]world
	issued []int64
	envs   [3]step // the last of each
}

func randomSpec(r *rand.Rand) Spec {
	s := Spec{
		Capacity: []int64{1, 2, 5, 8, 13, 40, 150, 700}[r.IntN(8)], Alpha: []float64{0, 0.5, 0.6, 1}[r.IntN(4)],
		Epsilon: float64(r.IntN(2)) / 8, LargestHeld: r.IntN(3) == 0,
		Fields: []Field{
			{"obs", tensor.Int64, tensor.Shape{3}}, {"env", tensor.Int64, nil}, {"episode", tensor.Int64, nil}, {"reward", tensor.Float64, nil},
			{"terminated", tensor.Bool, nil}, {"truncated", tensor.Bool, nil}, {"next", tensor.Int64, tensor.Shape{3}},
		},
	}
	if r.IntN(5) > 0 {
		s.Episodes = &Episodes{
			Stream: "env", Episode: "episode", Terminated: "terminated", Truncated: "truncated", Reward: "reward",
			Next: map[string]string{"next": "obs"}, DeriveNext: r.IntN(2) == 0, Stacked: []string{"obs"}[:r.IntN(2)],
		}
	}
	return s
}

func arraysOf(steps []step) map[string]tensor.Array {
	var env, episode, obs, next []int64
	var terminated, truncated []bool
	var reward []float64
	for _, s := range steps {
		env, episode, obs, next = append(env, s.env), append(episode, s.episode), append(obs, s.obs[:]...), append(next, s.next[:]...)
		terminated, truncated, reward = append(terminated, s.terminated), append(truncated, s.truncated), append(reward, s.reward)
	}
	n := int64(len(steps))
	return map[string]tensor.Array{
		"obs": tensor.Of(obs, n, 3), "env": tensor.Of(env), "episode": tensor.Of(episode), "reward": tensor.Of(reward),
		"terminated": tensor.Of(terminated), "truncated": tensor.Of(truncated), "next": tensor.Of(next, n, 3),
	}
}

func (m *model) randomRows() (steps []step, rows Rows) {
	r, given := m.r, m.r.IntN(2) == 0
	for range 1 + r.IntN([]int{1, 4, 30, 2 * int(m.spec.Capacity)}[r.IntN(4)]) {
		env := r.IntN(3)
		s := step{env: int64(env), episode: m.envs[env].episode + int64(r.IntN(21)/20), obs: m.envs[env].next, reward: float64(r.IntN(9))}
		if s.terminated, s.truncated = r.IntN(20) == 0, r.IntN(20) == 0; r.IntN(15) == 0 {
			s.obs[r.IntN(3)]++
		}
		if s.next, s.priority = [3]int64{s.obs[1], s.obs[2], r.Int64N(1000)}, float64(r.IntN(12))/2; given {
			rows.Priorities = append(rows.Priorities, s.priority)
		}
		m.envs[env], steps = s, append(steps, s)
	}
	rows.Fields = arraysOf(steps)
	return steps, rows
}

func (m *model) added(steps []step, rows Rows, added Added) {
	if len(m.issued) > 0 && added.First <= m.issued[len(m.issued)-1] || added.Count != int64(len(steps)) {
		m.Fatalf("%v reuses an id, or has the wrong count", added)
	}
	for i, s := range steps {
		if s.id = added.First + int64(i); rows.Priorities == nil {
			if s.priority = m.seen; m.spec.LargestHeld && len(m.rows) > 0 {
				s.priority = slices.MaxFunc(m.rows, func(a, b step) int { return cmp.Compare(a.priority, b.priority) }).priority
			}
			s.priority = cmp.Or(s.priority, 1)
		}
		m.rows, m.seen, m.issued = append(m.rows, s), max(m.seen, s.priority), append(m.issued, s.id)
		m.rows = m.rows[max(0, len(m.rows)-int(m.spec.Capacity)):]
	}
}

func (m *model) randomUpdate() (ids []int64, priorities []float64) {
	for range m.r.IntN(20) {
		id := m.r.Int64N(1000)
		if n := len(m.issued); n > 0 && m.r.IntN(10) > 0 {
			id = m.issued[n-1-m.r.IntN(min(n, 2*int(m.spec.Capacity)))]
		}
		ids, priorities = append(ids, id), append(priorities, float64(m.r.IntN(14))/2)
	}
	return ids, priorities
}

func (m *model) updated(ids []int64, priorities []float64, got Updated) {
	applied := 0
	for k, id := range ids {
		if i := slices.IndexFunc(m.rows, func(s step) bool { return s.id == id }); i >= 0 {
			m.rows[i].priority, m.seen, applied = priorities[k], max(m.seen, priorities[k]), applied+1
		}
	}
	m.same([]int{got.Applied, got.Skipped}, []int{applied, len(ids) - applied})
}

// follow returns up to n steps of the episode from row i on, and whether it is over after them.
func (m *model) follow(w world, i, n int) (steps []step, over bool) {
	for steps = w.rows[i : i+1 : i+1]; len(steps) < n; steps = append(steps, w.rows[i]) {
		s, e := w.rows[i], m.spec.Episodes
		k := slices.IndexFunc(w.rows[i+1:], func(other step) bool { return other.env == s.env })
		if s.terminated || s.truncated || k < 0 {
			return steps, s.terminated || s.truncated
		}
		i += k + 1
		if next := w.rows[i]; next.episode != s.episode || next.obs != s.next ||
			len(e.Stacked) > 0 && !slices.Equal(next.obs[:2], s.obs[1:]) {
			return steps, true
		}
	}
	return steps, false
}

func (m *model) randomDraw() SampleOptions {
	r := m.r
	o := SampleOptions{
		BatchSize: 1 + r.IntN(50), Seed: r.Uint64(), Beta: float64(r.IntN(4)) * 0.3,
		NormalizeByBatch: r.IntN(3) == 0, Uniform: r.IntN(5) == 0, Stratified: r.IntN(2) == 0,
	}
	if n := min(1+2*r.IntN(2), int(m.spec.Capacity)); m.spec.Episodes != nil && r.IntN(3) == 0 {
		o.Steps, o.Gamma = n, 0.5
	} else if m.spec.Episodes != nil && r.IntN(2) == 0 {
		o.Length = n
	}
	return o
}

func (m *model) verifyBatch(w world, o SampleOptions, b *Batch, err error) {
	leaves, items, total, least := map[int64]float64{}, map[int64][]step{}, 0.0, math.Inf(1)
	for i, s := range w.rows {
		n, leaf := max(o.Steps, o.Length, 1), math.Pow(s.priority+m.spec.Epsilon, m.spec.Alpha)
		if o.Uniform {
			leaf = 1
		}
		if steps, over := m.follow(w, i, n); leaf > 0 && (len(steps) == n || over && o.Steps > 0) {
			leaves[s.id], items[s.id], total, least = leaf, steps, total+leaf, min(least, leaf)
		}
	}
	if total == 0 {
		m.expectError(err, ErrNotReady, `replay "buf"`)
		return
	}
	if ok(err); o.NormalizeByBatch {
		least = leaves[slices.MinFunc(b.IDs, func(a, b int64) int { return cmp.Compare(leaves[a], leaves[b]) })]
	}
	var want []step
	for i, id := range b.IDs {
		if math.Abs(b.Probability[i]/(leaves[id]/total)-1) > 1e-9 || math.Abs(b.Weight[i]-math.Pow(least/leaves[id], o.Beta)) > 1e-9 {
			m.Fatalf("%+v: item %d has the probability %v and the weight %v; its leaf is %v of %v", o, id, b.Probability[i], b.Weight[i], leaves[id], total)
		}
		steps := items[id]
		if o.Steps > 0 {
			s, last, discount := steps[0], steps[len(steps)-1], math.Pow(o.Gamma, float64(len(steps)))
			s.reward, s.next, s.terminated, s.truncated = 0, last.next, last.terminated, last.truncated
			for k, one := range steps {
				s.reward += math.Pow(o.Gamma, float64(k)) * one.reward
			}
			if last.terminated {
				discount = 0
			}
			m.same([]any{b.Steps[i], b.Discount[i]}, []any{len(steps), discount})
			steps = []step{s}
		}
		want = append(want, steps...)
	}
	for name, a := range arraysOf(want) {
		if got := b.Fields[name]; !bytes.Equal(got.Data, a.Data) || got.Check() != nil || got.Shape[0] != int64(o.BatchSize) {
			m.Fatalf("%+v: %s is %v, want %v", o, name, got, a)
		}
	}
}

func (m *model) verifyView(w world, v *View) {
	var ids []int64
	var priorities []float64
	for _, s := range w.rows {
		ids, priorities = append(ids, s.id), append(priorities, s.priority)
	}
	m.same([]any{v.IDs(), v.Priorities(), must(v.Stats(0)).Largest}, []any{ids, priorities, w.seen})
	for name, want := range arraysOf(w.rows) {
		if got := must(tensor.ReadAll(must(v.Field(m.Context(), name)))); !bytes.Equal(got.Data, want.Data) {
			m.Fatalf("%s is %v, want %v", name, got, want)
		}
	}
	ok(v.Check(m.Context()))
}

// transact commits an add and an update with a dict, unless that conflicts.
func (m *model) transact() {
	ctx, tx := m.Context(), must(m.db.Begin())
	defer tx.Abort()
	steps, rows := m.randomRows()
	ids, priorities := m.randomUpdate()
	added, updated := must(m.AddTx(tx, rows)), must(m.UpdateTx(tx, ids, priorities))
	name := fmt.Sprint("dict", m.r.Uint64())
	create := func(tx *store.Tx) error { return errOf(mutlog.CreateDict(ctx, tx, name, nil)) }
	ok(create(tx))
	switch m.r.IntN(4) {
	case 0:
		m.update(create)
		m.expectError(errOf(tx.Commit(ctx, "")), store.ErrConflict, name)
		return
	case 1:
		other, rows := m.randomRows()
		m.added(other, rows, must(m.Add(ctx, rows)))
	}
	m.same(must(tx.Commit(ctx, "")), added.Version)
	m.added(steps, rows, *added)
	m.updated(ids, priorities, *updated)
}

func (m *model) act() {
	ctx, tag := m.Context(), fmt.Sprint("tag", m.r.IntN(3))
	w, tagged := m.tags[tag]
	switch k := m.r.IntN(100); {
	case k < 35:
		steps, rows := m.randomRows()
		m.added(steps, rows, must(m.Add(ctx, rows)))
	case k < 50:
		ids, priorities := m.randomUpdate()
		m.updated(ids, priorities, must(m.Update(ctx, ids, priorities)))
	case k < 72:
		o, b := m.randomDraw(), new(Batch)
		m.verifyBatch(m.world, o, b, m.Sample(ctx, b, o))
	case k < 80: // a buffer that has just been loaded draws what one with a past does
		o, live, again := m.randomDraw(), new(Batch), new(Batch)
		err := m.Sample(ctx, live, o)
		m.view("", func(v *View) {
			m.verifyView(m.world, v)
			m.same([]any{v.Sample(again, o), spell(again), again.IDs}, []any{err, spell(live), live.IDs})
		})
	case k < 85:
		m.transact()
	case k < 89:
		m.tag(tag)
		m.tags[tag] = world{slices.Clone(m.rows), m.seen}
	case k < 92 && tagged:
		must(m.db.Rollback(ctx, must(m.db.Resolve(tag)), store.RollbackOptions{}))
		m.world = world{slices.Clone(w.rows), w.seen}
	case k < 95:
		m.reopen()
	case k < 96:
		must(m.db.GC(ctx, store.GCOptions{KeepLast: 1 + m.r.IntN(30)}))
	case k < 97:
		must(m.db.Compact(ctx))
	case k < 98:
		must(m.db.Check(ctx))
	default: // sooner than the buffer would
		must(m.Flush(ctx))
		m.shared.flushLock <- struct{}{}
		must(m.shared.handle.Expire(ctx, m.r.Int64N(8000)))
		<-m.shared.flushLock
	}
}

func TestModel(t *testing.T) {
	for seed := range short.Seeds(uint64(*modelRuns)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 6))
			m := &model{r: r, spec: randomSpec(r), tags: map[string]world{}}
			m.file = newFile(t, m.spec, []Options{{}, {Buffered: true}, {Buffered: true, FlushInterval: 100 * time.Microsecond}}[r.IntN(3)])
			for range 150 {
				m.act()
			}
			for _, tag := range slices.Sorted(maps.Keys(m.tags)) {
				m.view(tag, func(v *View) { m.verifyView(m.tags[tag], v) })
			}
			for v := range must(m.db.Resolve("")) { // each version is whole, or says that it is gone
				snap, err := m.db.SnapshotAt(v + 1)
				if err == nil {
					var view *View
					if view, err = OpenView(snap, "buf"); err == nil {
						err = view.Check(t.Context())
					}
					must(snap.List(t.Context()))
					snap.Close()
				}
				if err != nil && !errors.Is(err, store.ErrDiscarded) {
					t.Fatal(err)
				}
			}
		})
	}
}
