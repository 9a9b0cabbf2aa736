package cloud

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/ogb"
	"github.com/ladle/ladle/internal/remote"
	"github.com/ladle/ladle/tables"
)

var tree = map[string]string{
	"d/day=2/part-10.csv": "1", "d/day=2/part-2.csv": "2", "d/day=10/a b+c#.csv": "3", "d/day=10/.a.crc": "4", "d/_SUCCESS": "", "d/README.md": "5",
	"delta/_delta_log/0.json": "1", "delta/a.csv": "1", "running/_temporary/x": "1", "running/a.csv": "1", "mixed/a.csv": "1", "mixed/b.jsonl": "1",
	"few/x-00000-of-00002.csv": "1", "splits/train.csv": "1", "splits/test.csv": "1", "iceberg/metadata/v1.metadata.json": "1",
	"shop/schema.json": `{"users": {"key": "id"}}`, "shop/users.csv": "id\n1\n", "shop/orders/0.csv": "a\n", "shop/orders/1.csv": "a\n",
	"ogbn_arxiv/raw/edge.csv": "0,1\n", "ogbn_arxiv/raw/num-node-list.csv": "2\n", "ogbn_arxiv/split/time/train.csv": "0\n",
}

// newHub imitates the Hub, with the private data set o/n, whose files it redirects to another server.
func newHub(t *testing.T, files *server) {
	folder := fstest.MapFS{}
	for name, content := range tree {
		folder[name] = &fstest.MapFile{Data: []byte(content)}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/datasets/o/n/revision/{revision}", func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains([]string{"main", "refs/convert/parquet", "a/b"}, r.PathValue("revision")) {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"sha": "c0ffee"}`)
	})
	list := func(w http.ResponseWriter, r *http.Request) {
		dir := path.Clean(r.PathValue("dir"))
		entries, err := folder.ReadDir(dir)
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		i, _ := strconv.Atoi(r.FormValue("cursor"))
		if i+1 < len(entries) {
			w.Header().Set("Link", fmt.Sprintf(`<%s/elsewhere?cursor=%d>; rel="next"`, files.URL, i+1))
		}
		kind := map[bool]string{true: "directory", false: "file"}[entries[i].IsDir()]
		_ = json.NewEncoder(w).Encode([]any{map[string]any{"type": kind, "path": path.Join(dir, entries[i].Name()), "size": must(entries[i].Info()).Size()}})
	}
	routes.HandleFunc("/api/datasets/o/n/tree/c0ffee", list)
	routes.HandleFunc("/api/datasets/o/n/tree/c0ffee/{dir}", list)
	routes.HandleFunc("/datasets/o/n/resolve/c0ffee/{file...}", func(w http.ResponseWriter, r *http.Request) {
		_, file, _ := strings.Cut(r.URL.EscapedPath(), "c0ffee")
		http.Redirect(w, r, files.URL+"/b"+file, http.StatusFound)
	})
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hf_secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(hub.Close)
	t.Setenv("HF_ENDPOINT", hub.URL+"/")
	t.Setenv("HF_TOKEN", "hf_secret")
}

func TestRemoteFoldersHaveTheRulesOfLocalOnes(t *testing.T) {
	local := t.TempDir()
	for name, content := range tree {
		if err := os.CopyFS(local, fstest.MapFS{name: {Data: []byte(content)}}); err != nil {
			t.Fatal(err)
		}
	}
	// These are the marks that other tools make for a folder.
	marked := map[string]string{"d": "", "d/": "", "shop/orders_$folder$": ""}
	maps.Copy(marked, tree)
	newHub(t, newServer(t, tree))
	newServer(t, marked)

	describe := func(root string) (lines []string) {
		for _, names := range []string{
			"d", "d/", "d/*", "d/**/part-?.csv", "d/day={2,10}/*", "d/day=2", "d/day=2 d/day=10 d/_SUCCESS", "d/day=2/part-2.csv", "none", "none/*", "*/train.csv",
			"delta", "delta/*.csv", "running", "running/a.csv running/_temporary", "mixed", "mixed/*.csv", "few", "splits", "iceberg",
		} {
			files := remote.NewFiles(t.Context())
			parts, err := infile.List(files, strings.Fields(root+"/"+strings.ReplaceAll(names, " ", " "+root+"/")))
			line := fmt.Sprint(names, parts, err)
			for _, part := range parts {
				content, err := readAll(files, part.Path)
				line += fmt.Sprint(string(content), err)
			}
			lines = append(lines, line)
		}
		sources, schema, err := tables.Dir(root + "/shop")
		lines = append(lines, fmt.Sprint(schema != nil, err))
		for _, source := range sources {
			lines = append(lines, fmt.Sprint(source.Name, len(source.Parts), source.Parts[0].Name))
		}
		for _, dir := range []string{"/ogbn_arxiv", "/ogbn_arxiv/raw/", "/d"} {
			files := remote.NewFiles(t.Context())
			plan, err := ogb.NewPlan(files, root+dir, ogb.Options{Undirected: new(false)})
			lines = append(lines, fmt.Sprint(ogb.IsDataSet(files, root+dir), string(must(json.Marshal(plan))), err))
		}
		return strings.Split(strings.NewReplacer(root, "", local, "").Replace(strings.Join(lines, "\n")), "\n")
	}
	want := describe(local)
	if !strings.Contains(want[0], "part-2.csv [{day 2 false}]} {/d/day=2/part-10.csv") {
		t.Fatalf("the local folder gives %s", want[0])
	}
	for _, root := range []string{"s3://b", "gs://b", "file://" + local, "hf://datasets/o/n", "hf://datasets/o/n@refs/convert/parquet", "hf://datasets/o/n@a%2Fb"} {
		for i, got := range describe(root) {
			if got != want[min(i, len(want)-1)] {
				t.Errorf("%s gives\n%s, want\n%s", root, got, want[min(i, len(want)-1)])
			}
		}
	}
}

func TestAFailedListingIsNotTakenForAShortOne(t *testing.T) {
	s := newServer(t, tree)
	s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if r.FormValue("prefix") == "iceberg/metadata/" || r.FormValue("prefix") == "d/day=10/" {
			refuse(w, 500, "InternalError")
			return nil
		}
		return w
	}
	for _, location := range []string{"s3://b/iceberg", "s3://b/d", "s3://b/d/*/*.csv"} {
		_, err := infile.List(remote.NewFiles(t.Context()), []string{location})
		wantError(t, err, "InternalError")
	}
}

func TestTheHubsToken(t *testing.T) {
	files := newServer(t, tree)
	newHub(t, files)
	read := func() error {
		_, err := readAll(remote.NewFiles(t.Context()), "hf://datasets/o/n/shop/users.csv")
		return err
	}
	home := t.TempDir()
	t.Setenv("HF_TOKEN", "")
	t.Setenv("HF_TOKEN_PATH", "")
	t.Setenv("HF_HOME", home)
	wantError(t, read(), "HF_TOKEN does not allow it")
	if err := os.WriteFile(filepath.Join(home, "token"), []byte("hf_secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := read(); err != nil || files.requests[0].Header.Get("Authorization") != "" {
		t.Errorf("the token was passed on, or %v", err)
	}
	for _, location := range []string{"hf://gpt2", "hf://datasets/squad", "hf://o/n@/x", "hf://buckets/o/n"} {
		_, err := readAll(remote.NewFiles(t.Context()), location)
		wantError(t, err, "the URL must be")
	}
}
