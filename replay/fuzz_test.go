package replay

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

// FuzzRecords puts any bytes in place of a buffer's manifest and its next record.
func FuzzRecords(f *testing.F) {
	spec := randomSpec(rand.New(rand.NewPCG(2, 6)))
	spec.Capacity, spec.Episodes = 100, &Episodes{Stream: "env", Terminated: "terminated", Reward: "reward", Stacked: []string{"obs"}}
	m := &model{r: rand.New(rand.NewPCG(1, 1)), spec: spec, file: newFile(f, spec, Options{})}
	var manifest, record store.Entry
	for m.shared.state.len() < 100 || record.Data == nil {
		_, rows := m.randomRows()
		must(m.Add(f.Context(), rows))
		snap := must(m.db.Snapshot())
		if o := must(snap.Object("buf", Kind)); len(o.Log()) > 0 {
			manifest, record = o.Manifest(), o.Log()[0]
			m.tag("chunks")
		}
		snap.Close()
	}
	fuzzRecords(f, m.db, manifest, record, []SampleOptions{{BatchSize: 3}, {BatchSize: 3, Length: 2}, {BatchSize: 3, Steps: 2, Gamma: 1}})
}

func fuzzRecords(f *testing.F, db *store.DB, manifest, record store.Entry, draws []SampleOptions) {
	f.Add(manifest.Data, record.Data)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		tx := must(db.Begin())
		defer tx.Abort()
		ok(tx.Create("fuzzed", Kind, store.Entry{Data: first, Chunks: manifest.Chunks}))
		ok(tx.Append("fuzzed", Kind, store.Entry{Data: second, Chunks: record.Chunks}))
		v, err := OpenView(tx, "fuzzed")
		if err == nil {
			v.IDs()
			err = errors.Join(errOf(v.Stats(3)), v.Check(t.Context()))
			for _, o := range draws {
				err = errors.Join(err, v.Sample(new(Batch), o))
			}
		}
		if sound := string(first) == string(manifest.Data) && string(second) == string(record.Data); err != nil &&
			(sound || !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrInvalid)) {
			t.Fatal(err)
		}
	})
}

// FuzzRolloutRecords is FuzzRecords for a buffer of rollouts that has holes.
func FuzzRolloutRecords(f *testing.F) {
	file := newFile(f, rolloutSpec(8, Rollouts{Group: "prompt", GroupSize: 2, MaxDraws: 2, Later: []string{"reward"}}), Options{})
	rows := rolloutRows(slices.Repeat([]rollout{{prompt: "p", tokens: count(0, 3), priority: 1}}, 3))
	var manifest, record store.Entry
	for i := 0; i < 5 || record.Data == nil; i++ {
		must(file.Delete(f.Context(), []int64{must(file.Add(f.Context(), rows)).First + 1}))
		snap := must(file.db.Snapshot())
		if o := must(snap.Object("buf", Kind)); len(o.Log()) > 0 {
			manifest, record = o.Manifest(), o.Log()[0]
			file.tag("chunks")
		}
		snap.Close()
	}
	fuzzRecords(f, file.db, manifest, record, []SampleOptions{
		{BatchSize: 1, Groups: true}, {MaxTokens: 7}, {BatchSize: 2, AtLeast: map[string]int64{"version": 0}},
	})
}
