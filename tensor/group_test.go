package tensor

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestAGroupIsSavedAndLoadedAsOne(t *testing.T) {
	f, r := newFile(t, tuning{cellBytes: 1 << 16}), rand.New(rand.NewPCG(1, 1))
	members := []Member{{"frozen", random(r, BFloat16, 500, 400)}, {"step", random(r, Int64)}, {"none", random(r, Bool, 0, 3)}, {"bias", random(r, Float32, 9)}}
	save := func() {
		f.update(func(tx *store.Tx) error {
			return CreateGroup(f.ctx, tx, "model", members, GroupOptions{Overwrite: true, Metadata: map[string]string{"format": "pt"}})
		})
	}
	save()
	members[3].Source = random(r, Float32, 9)
	if n := f.newBytes(save); n != 36 {
		t.Errorf("saving again with one new bias took %d bytes", n)
	}
	g := must(OpenGroup(f.snapshot(), "model"))
	if names := g.Names(); !slices.Equal(names, []string{"frozen", "step", "none", "bias"}) || g.Metadata()["format"] != "pt" || g.Check(f.ctx) != nil {
		t.Errorf("the group has %q and %v", names, g.Metadata())
	}
	for _, m := range members {
		f.expect(must(g.Load(f.ctx))[m.Name], m.Source)
		f.expect(must(g.Tensor(m.Name)), m.Source)
	}
	_, err := g.Tensor("weight")
	f.expectError(err, store.ErrNotFound, `"weight"`)
	_, err = Open(f.snapshot(), "model")
	f.expectError(err, store.ErrInvalid, "is a group, not a tensor")
}
