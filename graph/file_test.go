package graph

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ladle/ladle/store"
)

func TestFromFileTakesAFolderOrAGlob(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"src=10/0.csv": {Data: []byte("dst\nc\n")}, "src=9/0.csv": {Data: []byte("dst\na\nb\n")}, "src=9/1.csv": {}, "_SUCCESS": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, dir + "/*/*.csv"} {
		g := create(t, newDB(t), FromFile(path, FileOptions{}), BuildOptions{IDs: KeyIDs})
		if got := strings.Join(must(g.Keys("", []int64{0, 1, 2, 3, 4})), " "); got != "9 a b 10 c" {
			t.Errorf("%s has the nodes %s", path, got)
		}
	}
	if _, err := tryCreate(t.Context(), newDB(t), FromFile(dir+"/*.npy", FileOptions{}), BuildOptions{}); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a glob without matches: %v", err)
	}
}

func TestOnlyOnePartIsOpenAtATime(t *testing.T) {
	open, most := 0, 0
	part := func(name, text string) Part {
		return Part{Name: name, Open: func() (io.Reader, func(), error) {
			open++
			most = max(most, open)
			return strings.NewReader(text), func() { open-- }, nil
		}}
	}
	parts := []Part{part("a", "0 1\n"), part("b", "1 2\n"), part("c", "2 3\n4\n"), part("d", "0 1\n")}
	_, err := tryCreate(t.Context(), newDB(t), FromParts("all", parts, FileOptions{}), BuildOptions{})
	if !errors.Is(err, store.ErrInvalid) || !strings.HasPrefix(err.Error(), "c:2: ") || open != 0 || most != 1 {
		t.Errorf("%d are open, and at most %d were: %v", open, most, err)
	}
}
