package mutlog

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/ladle/ladle/store"
)

func numbered(n int) (dict Map, list []any) {
	for i := range n {
		dict, list = append(dict, Item{fmt.Sprint("key", i), fmt.Sprintf("in the dict %06d", i)}), append(list, fmt.Sprintf("in the list %06d", i))
	}
	return dict, list
}

func TestGetDoesNotReadTheRest(t *testing.T) {
	dict, list := numbered(30_000)
	db := newPair(t, dict, list)
	check(t, db.Close())
	file := must(os.ReadFile(db.Path()))
	check(t, os.WriteFile(db.Path(), bytes.ReplaceAll(file, []byte("t 015000"), []byte("t ??????")), 0o600))
	db = must(store.Open(t.Context(), db.Path(), store.Options{}))
	defer db.Close()
	d, l := must(OpenDict(head(t, db), "d")), must(OpenList(head(t, db), "l"))
	for _, i := range []int{0, 29_999} {
		same(t, "value", must(d.Get(dict[i].Key)), dict[i].Value)
		same(t, "item", must(l.Get(i)), list[i])
	}
	same(t, "lengths", must(d.Len())+must(l.Len()), 60_000)
	for _, err := range []error{errorOf(d.Get("key15000")), errorOf(l.Get(15_000)), d.Check(t.Context()), l.Check(t.Context())} {
		wantError(t, err, store.ErrDamaged, "")
	}

	// Opening applies the records, so one on a damaged chunk would take the rest with it.
	version := editList(t, db, "l", func(l *List) {
		order := make([]int, len(list))
		for i := range order {
			order[i] = i
		}
		for _, err := range []error{l.Set(15_000, 0), l.Insert(15_000, 0), l.Delete(15_000), l.Permute(order)} {
			wantError(t, err, store.ErrDamaged, "")
		}
	})
	same(t, "version", version, 1)
}

func TestDerivingCopiesNoChunkAndOutlivesItsBase(t *testing.T) {
	dict, list := numbered(30_000)
	db := newPair(t, dict, list)
	before := must(db.Check(t.Context())).ChunkBytes
	update(t, db, func(tx *store.Tx) {
		must(DeriveDict(t.Context(), tx, "d2", must(OpenDict(tx, "d"))))
		must(DeriveList(t.Context(), tx, "l2", must(OpenList(tx, "l"))))
	})
	same(t, "bytes of chunks", must(db.Check(t.Context())).ChunkBytes, before)

	// The base's only version is discarded while the transaction is open.
	snap := must(db.SnapshotAt(1))
	update(t, db, func(tx *store.Tx) {
		for _, name := range []string{"d", "l", "d2", "l2"} {
			check(t, tx.Remove(name))
		}
	})
	update(t, db, func(tx *store.Tx) {
		must(DeriveDict(t.Context(), tx, "d3", must(OpenDict(snap, "d"))))
		must(DeriveList(t.Context(), tx, "l3", must(OpenList(snap, "l"))))
		snap.Close()
		must(db.GC(t.Context(), store.GCOptions{KeepLast: 1}))
	})
	must(db.GC(t.Context(), store.GCOptions{KeepLast: 1}))
	same(t, "bytes of chunks", must(db.Check(t.Context())).ChunkBytes, before)
	d, l := must(OpenDict(head(t, db), "d3")), must(OpenList(head(t, db), "l3"))
	same(t, "content", asJSON(contentOf(d))+asJSON(contentOf(l)), asJSON(dict)+asJSON(list))
	same(t, "base", *must(d.Base()), Base{Name: "d", Version: 1})
}
