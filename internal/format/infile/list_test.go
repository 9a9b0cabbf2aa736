package infile

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/remote"
)

func create(t *testing.T, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func listed(t *testing.T, paths ...string) (found []string) {
	t.Helper()
	parts, err := List(remote.NewFiles(t.Context()), paths)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		found = append(found, part.Path)
	}
	return found
}

func TestPartsComeInTheOrderOfTheirNumbers(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	var want []string
	for day := 0; day < 2000; day += 1 + random.IntN(day+3) {
		for part := 0; part < 200; part += 1 + random.IntN(3*part+3) {
			want = append(want, fmt.Sprintf("out/day=%d/part-%0*d.csv", day, random.IntN(5), part))
			create(t, want[len(want)-1])
		}
	}
	for _, path := range []string{"out", "./out/", "out/*", "out/**", "o?t/*/*.csv"} {
		if got := listed(t, path); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", path, got, want)
		}
	}
}

func TestEndingsThatDoNotMakeAnotherFormat(t *testing.T) {
	for _, names := range [][]string{
		{"0.part", "1.part"}, {"000000_0", "000001_0.gz"}, {"a.CSV", "b.csv.zst"}, {"edges.csv.1", "edges.csv.2"},
		{"part-0-5f.c000.snappy.parquet", "part-1-5f.c001.zstd.parquet"}, {"latest.csv", "train.csv"}, {"_k=1/a", "_k=2/a"},
	} {
		dir := t.TempDir()
		for _, name := range names {
			create(t, filepath.Join(dir, name))
		}
		if got := listed(t, dir); len(got) != len(names) {
			t.Errorf("%v gives %v", names, got)
		}
	}
}

func TestALinkThatLeadsNowhereIsAnError(t *testing.T) {
	for _, target := range []string{"missing", "."} {
		dir := t.TempDir()
		create(t, dir+"/a.csv")
		if err := os.Symlink(target, dir+"/b.csv"); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{dir, dir + "/*.csv"} {
			if parts, err := List(remote.NewFiles(t.Context()), []string{path}); err == nil || !strings.Contains(err.Error(), "b.csv") {
				t.Errorf("a link to %s gives %v, %v", target, parts, err)
			}
		}
	}
}

// Any value comes back from the name that Hive gives its folder.
func FuzzPartition(f *testing.F) {
	f.Add("São Paulo/SP")
	f.Add("a=b%20+")
	f.Add("")
	f.Fuzz(func(t *testing.T, value string) {
		parts, err := List(remote.NewFiles(t.Context()), []string{"k=" + url.PathEscape(value) + "/a.csv", "k=100%/a.csv"})
		if value == "__HIVE_DEFAULT_PARTITION__" {
			t.Skip()
		}
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []string{value, "100%"} {
			if got := parts[i].Partitions; !slices.Equal(got, []Partition{{Name: "k", Value: want}}) {
				t.Errorf("%s has %v", parts[i].Path, got)
			}
		}
	})
}
