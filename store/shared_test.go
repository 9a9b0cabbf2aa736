package store

import (
	"runtime"
	"testing"
	"time"
)

func TestVersionsOfOneObjectShareValues(t *testing.T) {
	db := fresh(t, "a", "b")
	valueOf := func(name string) *int {
		snap := must(db.Snapshot())
		defer snap.Close()
		return Shared[int](must(snap.Object(name, must(snap.Stat(name)).Kind)))
	}
	*valueOf("a") = 7
	must(bump(db, "a", delta{}))
	runtime.GC()
	same(t, []int{*valueOf("a"), *valueOf("b")}, []int{7, 0})

	// Once no version is open and their time is up, they are freed.
	known := func() int {
		db.shared.mu.Lock()
		defer db.shared.mu.Unlock()
		for _, values := range db.shared.byObject {
			if v := values.Value(); v != nil {
				v.timer.Reset(0)
			}
		}
		return len(db.shared.byObject)
	}
	for try := 0; known() > 0; try++ {
		if try == 1000 {
			t.Fatal("the values are never freed")
		}
		time.Sleep(time.Millisecond)
		runtime.GC()
	}
	same(t, *valueOf("a"), 0)
}
