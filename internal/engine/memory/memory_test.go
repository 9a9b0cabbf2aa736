package memory

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/base/errs"
)

func TestWhatIsHeldCountsAndGarbageDoesNot(t *testing.T) {
	capped := []bound{{bytes: 256 << 20, setBy: "the test"}}
	held := make([]byte, 128<<20)
	err := check(128<<20, capped)
	if !errors.Is(err, errs.ErrInvalid) || !errors.Is(err, ErrShort) || !strings.Contains(err.Error(), "256 MiB that the test allows") {
		t.Errorf("with half of it held: %v", err)
	}
	runtime.KeepAlive(held)
	if err := check(128<<20, capped); err != nil {
		t.Errorf("with nothing held: %v", err)
	}
}
