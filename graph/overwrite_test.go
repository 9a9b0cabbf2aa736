package graph

import (
	"fmt"
	"slices"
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

func TestStoringTheSameGraphAgainAddsNoChunk(t *testing.T) {
	db := newDB(t)
	var keys []string
	for i := range 5000 {
		keys = append(keys, fmt.Sprint("user ", i*i%4001))
	}
	likes := EdgeType{Src: "user", Name: "likes", Dst: "tag"}
	chunksAfter := func(change func(*store.Tx)) int {
		commitChange(t, db, change)
		snap := must(db.Snapshot())
		defer snap.Close()
		return len(must(snap.Inspect(t.Context(), "g")).Chunks)
	}
	whole := func(tx *store.Tx) {
		must(Create(t.Context(), tx, "g", keyPairs(keys...), BuildOptions{Type: shopFollows, Reverse: true, Overwrite: true}))
		must(AddNodes(t.Context(), tx, "g", NewNodes{Type: "tag", Keys: slices.Values([]string{"new", "old"})}))
		must(Append(t.Context(), tx, "g", keyPairs(keys[0], "old", keys[1], "new"), BuildOptions{Type: likes}))
	}
	overwrite := func(keys []string) func(*store.Tx) {
		return func(tx *store.Tx) {
			must(Append(t.Context(), tx, "g", keyPairs(keys...), BuildOptions{Type: shopFollows, Overwrite: true}))
		}
	}
	first := chunksAfter(whole)
	want := graphContent(t, openHead(t, db))
	equal(t, "chunks", []int{chunksAfter(whole), chunksAfter(overwrite(keys))}, []int{first, first})
	if g := openHead(t, db); graphContent(t, g) != want || g.Overwrites() != 1 {
		t.Errorf("after %d overwrites the graph differs", g.Overwrites())
	}
	slices.Reverse(keys) // which gives chunks of the same sizes
	chunksAfter(overwrite(keys))
	g := openHead(t, db)
	equal(t, "the first source", must(g.Keys("user", []int64{listedEdges(t, g, shopFollows)[0].src})), keys[:1])
}
