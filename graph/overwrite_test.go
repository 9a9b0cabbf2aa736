package graph

import (
	"testing"

	"github.com/ladle/ladle/store"
)

func TestGCFreesARelationThatTheNewestVersionOverwrote(t *testing.T) {
	db := newDB(t)
	create(t, db, star(50_000), BuildOptions{})
	path := db.Path()
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		_, err := Append(t.Context(), tx, "g", star(3), BuildOptions{Overwrite: true})
		return err
	}))
	must(0, db.Close()) // which ends the snapshot of the first version
	db = must(store.Open(t.Context(), path, store.Options{}))
	defer db.Close()
	if freed := must(db.GC(t.Context(), store.GCOptions{KeepLast: 1})).Bytes; freed < 4*50_000 {
		t.Errorf("gc freed %d bytes, which is less than the old edges had", freed)
	}
	equal(t, "edges", []int64{openHead(t, db).NumEdges()}, []int64{3})
}
