package store

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/ladle/ladle/internal/testing/powercut"
)

var cuts = flag.Int("cuts", 300, "how many images TestPowerCuts tries")

// cutWorkload returns what is wrong with n images, and how many had chunks staged.
func cutWorkload(t *testing.T, n int, mode ...string) (failures []error, whileStaging int) {
	path := tempPath(t)
	ok(t, must(Open(ctx, path, Options{})).Close())
	path = must(filepath.EvalSymlinks(path))
	rec, r := powercut.Record(t, path, child(t, nil, "workload", append([]string{path, "40"}, mode...)...)), rand.New(rand.NewPCG(1, 0))
	for range n {
		image, printed := rec.Cut(r)
		ok(t, os.WriteFile(path, image, 0o600))
		staged, err := verifyWorkload(path, printed)
		if err != nil {
			failures = append(failures, err)
		}
		if staged {
			whileStaging++
		}
	}
	t.Logf("%d images, %d with chunks staged, %d failed", n, whileStaging, len(failures))
	return failures, whileStaging
}

func TestPowerCuts(t *testing.T) {
	failures, whileStaging := cutWorkload(t, *cuts, "sync", "compact")
	for _, err := range failures {
		t.Error(err)
	}
	if whileStaging == 0 {
		t.Error("no cut fell during staging")
	}
}

func TestPowerCutsLoseCommitsWithoutSyncs(t *testing.T) {
	if failures, _ := cutWorkload(t, 60, "nosync"); len(failures) == 0 {
		t.Error("nothing was lost, so the images prove nothing")
	}
}
