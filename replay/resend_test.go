package replay

import (
	"testing"

	"github.com/ladle/ladle/store"
)

func TestUpdatesReachRowsThatAreAddedAgain(t *testing.T) {
	f := newFile(t, numbered(10, 1), Options{})
	f.put(count(0, 1))
	f.tag("durable")
	first := f.put(count(1, 2))
	second := f.put(count(3, 2))
	// A rollback loses the rows and keeps their ids taken, as a crash does.
	must(f.db.Rollback(f.Context(), must(f.db.Resolve("durable")), store.RollbackOptions{}))
	f.reopen()
	again := func(x int, former ...int64) (Added, error) {
		return f.AddAgain(f.Context(), xs(count(x, 2), 1, 1), store.RetryKey{}, &Resend{former})
	}

	f.same(must(f.Update(f.Context(), []int64{first.First, second.First}, []float64{11, 13})).Skipped, 2)
	f.same(must(again(3, second.First)).First, second.First)
	if overtaken := must(again(1, first.First)); overtaken.First < second.First+2 {
		t.Errorf("the ids do not rise: %d follows %d", overtaken.First, second.First)
	}
	f.same(must(f.Update(f.Context(), []int64{first.First + 1, second.First + 1}, []float64{12, 14})).Applied, 2)
	f.reopen()
	f.view("", func(v *View) {
		f.same(ints(must(v.Field(f.Context(), "x"))), []int{0, 3, 4, 1, 2})
		f.same(v.Priorities(), []int{1, 13, 14, 11, 12})
	})
	for _, id := range []int64{-1, 1000, 1<<63 - 1} {
		f.expectError(errOf(again(5, id)), store.ErrInvalid, "never gave")
	}
}
