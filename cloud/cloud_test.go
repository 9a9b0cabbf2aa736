package cloud_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/ladle/ladle/cloud"
	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

func TestFromFileTakesAURL(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" || r.FormValue("sig") != "secret" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "0,1\n1,2\n", r.FormValue("more"))
	}))
	defer web.Close()
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "run.ladle"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for query, want := range map[string]string{
		"sig=secret&as=.npy": "<nil>", "sig=secret&more=3": web.URL + "/e.csv:3", "sig=no-secret": "/e.csv: the server answered 403",
	} {
		_, err := db.Update(t.Context(), "", func(tx *store.Tx) (err error) {
			url := strings.Replace(web.URL, "//", "//me:secret@", 1) + "/e.csv?" + query
			_, err = graph.Create(t.Context(), tx, fmt.Sprint("g", len(query)), graph.FromFile(url, graph.FileOptions{}), graph.BuildOptions{})
			return err
		})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
}
