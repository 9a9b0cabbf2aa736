package replay

import (
	"fmt"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestEpisodesAreListedApartFromOtherStreams(t *testing.T) {
	f := threeEpisodes(t)
	format := func(e Episode) string { return fmt.Sprintln(e.FirstID, e.LastID, e.Steps, e.Partial, e.End, *e.Reward) }
	f.view("", func(v *View) {
		list, total, err := v.Episodes(1, 5)
		ok(err)
		f.same([]any{total, len(list)}, "[3 2]")
		f.same(format(list[0])+format(list[1]), "2 8 4 true terminated 50\n1 3 2 false terminated 41\n")

		e, ids, err := v.EpisodeOf(7)
		ok(err)
		f.same(format(e), "5 9 3 false open 93\n")
		f.same(ids, "[5 7 9]")

		_, _, err = v.EpisodeOf(0)
		f.expectError(err, store.ErrNotFound, "no row with the id 0")
	})
}
