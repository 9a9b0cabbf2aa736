package tensor

import (
	"math"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/ladle/ladle/store"
)

const weightsPerLayer = 4096

// weights are those of a model whose trained layers hold n throughout.
func weights(n int64) []Member {
	layer := Of(slices.Repeat([]int64{n}, weightsPerLayer))
	return []Member{{"first", layer}, {"frozen", Of(slices.Repeat([]int64{-1}, weightsPerLayer))}, {"last", layer}}
}

func (f *file) publish(n int64) int64 {
	return must(Publish(f.ctx, f.db, "policy", weights(n), PublishOptions{}))
}

// expectWeights checks that a snapshot has one whole publication, and returns its number.
func (f *file) expectWeights(snap *store.Snapshot) int64 {
	g := must(OpenGroup(snap, "policy"))
	number, _ := g.Number()
	arrays := must(g.Load(f.ctx))
	for _, m := range weights(number) {
		if !slices.Equal(arrays[m.Name].Data, m.Source.(Array).Data) {
			f.Errorf("%s of publication %d has other values", m.Name, number)
		}
	}
	return number
}

func TestPublishingBesideReadersDoesNotGrowTheFile(t *testing.T) {
	const last, readers = 299, 3
	f := newFile(t, tuning{})
	var group sync.WaitGroup
	for range readers {
		group.Go(func() {
			var seen store.Version
			for number := int64(-1); number < last; {
				must(f.db.WaitForChange(f.ctx, "policy", seen))
				snap := must(f.db.Snapshot())
				next := f.expectWeights(snap)
				if next <= number {
					t.Errorf("publication %d came after %d", next, number)
				}
				number, seen = next, snap.Version()
				snap.Close()
			}
		})
	}
	for n := range int64(last + 1) {
		if got := f.publish(n); got != n {
			t.Errorf("publication %d got the number %d", n, got)
		}
	}
	group.Wait()

	// The limit leaves room for pages that wait to be reused, and is a tenth of what keeping all would take.
	if size := must(os.Stat(f.db.Path())).Size(); size > last*2*8*weightsPerLayer/10 {
		t.Errorf("the file has %d bytes", size)
	}
	f.publish(last + 1)
	if log := must(f.snapshot().Log(f.ctx, store.LogOptions{})); len(log) != 2 {
		t.Errorf("the log has %d commits, not just the first and the last", len(log))
	}
}

func TestTagsHoldsAndSnapshotsKeepTheirPublication(t *testing.T) {
	f := newFile(t, tuning{})
	f.publish(0)
	tag := must(f.db.Tag(f.ctx, "best", store.Newest, store.TagOptions{}))
	f.publish(1)
	hold := must(f.db.Tag(f.ctx, "save", store.Newest, store.TagOptions{Hold: true}))
	f.publish(2)
	reader := must(f.db.Snapshot())
	f.publish(3)
	f.publish(4)
	_, err := OpenGroup(must(f.db.SnapshotAt(f.db.Head()-1)), "policy")
	f.expectError(err, store.ErrDiscarded, "expired")
	for want, snap := range []*store.Snapshot{must(f.db.SnapshotAt(tag.Version)), must(f.db.SnapshotAt(hold.Version)), reader} {
		if got := f.expectWeights(snap); got != int64(want) {
			t.Errorf("publication %d is where %d was", got, want)
		}
		snap.Close()
	}
	f.publish(5)
	_, err = OpenGroup(must(f.db.SnapshotAt(reader.Version())), "policy")
	f.expectError(err, store.ErrDiscarded, "expired")

	must(f.db.Rollback(f.ctx, tag.Version, store.RollbackOptions{}))
	if got := f.publish(1); got != 1 {
		t.Errorf("after a rollback to publication 0 came %d", got)
	}
}

func TestPublishingRefusesBadNumbersAndOthersHistory(t *testing.T) {
	f := newFile(t, tuning{})
	f.update(func(tx *store.Tx) error { return CreateGroup(f.ctx, tx, "model", weights(0), GroupOptions{}) })
	f.create("x", Of([]int64{1}))
	for _, name := range []string{"model", "x"} {
		_, err := Publish(f.ctx, f.db, name, weights(1), PublishOptions{})
		f.expectError(err, store.ErrExists, "was not published")
	}
	_, err := Publish(f.ctx, f.db, "policy", weights(1), PublishOptions{Number: new(int64(-1))})
	f.expectError(err, store.ErrInvalid, "negative")
	must(Publish(f.ctx, f.db, "policy", weights(1), PublishOptions{Number: new(int64(math.MaxInt64))}))
	_, err = Publish(f.ctx, f.db, "policy", weights(1), PublishOptions{})
	f.expectError(err, store.ErrInvalid, "largest")
}
