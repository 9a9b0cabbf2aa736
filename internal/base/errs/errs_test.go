package errs

import (
	"errors"
	"io"
	"io/fs"
	"testing"
)

func TestNewMatchesItsClassAndItsCause(t *testing.T) {
	err := New(fs.ErrInvalid, "line %d: %w", 3, io.EOF)
	if got, want := err.Error(), "line 3: EOF"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for class, want := range map[error]bool{fs.ErrInvalid: true, io.EOF: true, fs.ErrExist: false} {
		if errors.Is(err, class) != want {
			t.Errorf("errors.Is(err, %v) is not %v", class, want)
		}
	}
}
