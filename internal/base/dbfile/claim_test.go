package dbfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// claimedElsewhere returns a locked file that a process of another machine has claimed.
func claimedElsewhere(t *testing.T) (f *os.File, claim string, owner wholefile.Owner) {
	path := filepath.Join(t.TempDir(), "f")
	owner = wholefile.Self()
	owner.Machine++
	err := os.WriteFile(path, nil, 0o600)
	if err == nil {
		f, err = OpenLocked(t.Context(), path, false)
	}
	if err == nil {
		t.Cleanup(func() { f.Close() })
		claim, err = claimPath(f)
	}
	if err == nil {
		err = os.WriteFile(claim, []byte(owner.String()+" true node7\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f, claim, owner
}

func noWait(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), 0, errs.ErrLocked)
	t.Cleanup(cancel)
	return ctx
}

func TestAClaimOfAnotherMachineHoldsWhileItBeatsWhateverItsClockSays(t *testing.T) {
	f, claim, _ := claimedElsewhere(t)
	late := time.Now().Add(-time.Hour)
	_ = os.Chtimes(claim, late, late)
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			late = late.Add(time.Second / 8)
			_ = os.Chtimes(claim, late, late)
		}
	}()
	if _, err := TakeClaim(noWait(t), f); !errors.Is(err, errs.ErrLocked) || !strings.Contains(err.Error(), "on node7") {
		t.Fatal(err)
	}
}

func TestAClaimOfAnotherMachineEndsWithoutBeats(t *testing.T) {
	defer func(b, end time.Duration) { beat, term = b, end }(beat, term)
	beat, term = 10*time.Millisecond, 100*time.Millisecond
	f, claim, owner := claimedElsewhere(t)
	c, err := TakeClaim(noWait(t), f)
	if err != nil || c.Previous != owner {
		t.Fatal(c, err)
	}
	for first := readClaim(claim); readClaim(claim).info.ModTime().Equal(first.info.ModTime()); {
		time.Sleep(beat) // until it has had a beat of its own
	}
	c.Release()
	if _, err := os.Stat(claim); err == nil {
		t.Error("the claim is left behind")
	}
}
