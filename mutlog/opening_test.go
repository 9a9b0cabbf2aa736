package mutlog

import (
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// Each round is folded only on a branch that a rollback then leaves.
func TestRollbacksPastFoldsDoNotLengthenWhatOpeningReads(t *testing.T) {
	for _, how := range []string{"own commit", "same commit", "whole file"} {
		db := newDB(t)
		update(t, db, func(tx *store.Tx) { must(CreateDict(t.Context(), tx, "d", nil)) })
		var revision int64
		for range 8 {
			version := editDict(t, db, "d", func(d *Dict) {
				if how == "same commit" {
					check(t, d.Rollback(revision))
				}
				for i := range 1000 {
					check(t, d.Set("step", i))
				}
				revision = must(d.Revision())
			})
			editDict(t, db, "d", func(d *Dict) { check(t, d.Set("large", make([]byte, foldBytes))) })
			switch how {
			case "own commit":
				editDict(t, db, "d", func(d *Dict) { check(t, d.Rollback(revision)) })
			case "whole file":
				must(db.Rollback(t.Context(), version, store.RollbackOptions{}))
			}
		}
		if n := len(must(must(OpenDict(head(t, db), "d")).Reproduce(revision)).j.object.Log()); n > 2*foldEvery {
			t.Errorf("%s: opening reads %d records", how, n)
		}
	}
}

func TestScatteredEditsDoNotMakeOpeningReadAList(t *testing.T) {
	db, item := newDB(t), strings.Repeat("x", leafWeight)
	update(t, db, func(tx *store.Tx) { must(CreateList(t.Context(), tx, "l", slices.Repeat([]any{item}, 300))) })
	update(t, db, func(tx *store.Tx) {
		l := must(OpenList(tx, "l"))
		for i := range 300 {
			check(t, l.Set(i, i))
		}
	})
	l := must(OpenList(head(t, db), "l"))
	same(t, "the last item", must(l.Get(-1)), any(int64(299)))
	if read := l.j.state.dirtied; read == 0 || read > maxDirtiedBytes {
		t.Errorf("opening read %d bytes of items", read)
	}
}
