package store

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestTheOlderHalfOfTheReceiptsGoAtTheLimit(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "f"), Options{})
	const each = maxRetryRows / 64
	for commit := range 65 {
		must(db.Update(t.Context(), "", func(tx *Tx) error {
			for i := range each {
				if err := tx.Remember(Receipt{Key: fmt.Sprintf("%02d-%04d", commit, i)}); err != nil {
					return err
				}
			}
			return createCounters(tx, fmt.Sprint("c", commit))
		}))
	}
	for key, want := range map[string]Version{"00-0000": 0, "31-1023": 0, "32-0000": 33, "64-0000": 65, "64-1023": 65, "other": 0} {
		if r := must(db.Receipt(key)); r.Version != want {
			t.Errorf("%s has the version %d, want %d", key, r.Version, want)
		}
	}
}
