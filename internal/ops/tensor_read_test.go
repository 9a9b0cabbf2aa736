package ops

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func TestASliceCanStartAtAKey(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Update(t.Context(), "", func(tx *store.Tx) error {
		return tensor.Create(t.Context(), tx, "x", tensor.Of([]int8{10, 11, 12, 13}), tensor.Options{})
	})
	if err != nil {
		t.Fatal(err)
	}
	show := func(key string, rows Range) (*TensorShowReply, error) {
		return TensorShow(t.Context(), &Call{DB: db}, TensorShowRequest{TensorRef: TensorRef{Name: "x"}, Slice: []Range{rows}, FromKey: &key})
	}
	for rows, want := range map[Range][]byte{{Start: 5, End: 7}: {11, 12}, {End: End}: {11, 12, 13}} {
		if got, err := show("1", rows); err != nil || got.FirstRow != 1 || !slices.Equal(got.Values.Data, want) {
			t.Errorf("%v gave %+v, %v", rows, got, err)
		}
	}
	if _, err := show("4", Range{End: 1}); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown key gave %v", err)
	}
	if _, err := show("1", Range{End: -1}); !errors.Is(err, store.ErrInvalid) {
		t.Errorf("a negative end gave %v", err)
	}
}
