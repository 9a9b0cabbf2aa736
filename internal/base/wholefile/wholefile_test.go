package wholefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func ok(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Fatalf("%s has %q, want %q; error: %v", path, got, want, err)
	}
}

func wantNames(t *testing.T, want ...string) {
	t.Helper()
	if got, _ := filepath.Glob("*"); !slices.Equal(got, want) {
		t.Fatalf("the folder has %q, want %q", got, want)
	}
}

func TestWriteIsAllOrNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	ok(t, Write("out", text("old")))
	err := Write("out", func(w io.Writer) error { return errors.Join(text("half")(w), io.ErrNoProgress) })
	if !errors.Is(err, io.ErrNoProgress) {
		t.Fatalf("got %v, want fill's error", err)
	}
	wantText(t, "out", "old")
	ok(t, Write("out", text("new")))
	wantText(t, "out", "new")
	wantNames(t, "out")
}

func TestAPrivateFileStaysPrivateThroughout(t *testing.T) {
	t.Chdir(t.TempDir())
	private := func(io.Writer) error {
		names, err := filepath.Glob("*")
		for _, name := range names {
			if info, _ := os.Stat(name); info.Mode() != 0o600 {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
		}
		return err
	}
	ok(t, os.WriteFile("out", nil, 0o600), Write("out", private), private(nil))
}

func TestWriteFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	ok(t, os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "short"), os.Symlink("../target", "a/b/link"))
	for _, content := range []string{"created", "replaced"} {
		ok(t, Write("short/link", text(content)))
		wantText(t, "a/target", content)
	}
	ok(t, os.Symlink("loop", "loop"))
	if err := Write("loop", text("x")); !errors.Is(err, unix.ELOOP) {
		t.Errorf("got %v, want ELOOP", err)
	}
}

func TestAPipeIsWrittenTo(t *testing.T) {
	t.Chdir(t.TempDir())
	ok(t, unix.Mkfifo("pipe", 0o600))
	r, err := os.OpenFile("pipe", os.O_RDONLY|unix.O_NONBLOCK, 0)
	ok(t, err, Write("pipe", text("x")))
	defer r.Close()
	if got, err := io.ReadAll(r); string(got) != "x" {
		t.Errorf("read %q; error: %v", got, err)
	}
}

func TestErrorsNameTheFileThatWasAskedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	err := Write("missing/out", text("x"))
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "cannot create missing/out: no such") {
		t.Errorf("got %v", err)
	}
}

func TestScratchHasNoName(t *testing.T) {
	t.Chdir(t.TempDir())
	f, err := Scratch(".")
	ok(t, err)
	ok(t, text("x")(f))
	wantNames(t)
	ok(t, f.Close())
}
