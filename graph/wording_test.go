package graph_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

func TestErrorsAndNotesNameTheFieldsOfOptions(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "f"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	create := func(content string, opts graph.FileOptions) (summary graph.Summary, err error) {
		_, err = db.Update(t.Context(), "", func(tx *store.Tx) error {
			edges := graph.FromReader(strings.NewReader(content), "‹dst›.csv", opts)
			summary, err = graph.Create(t.Context(), tx, "g", edges, graph.BuildOptions{})
			return err
		})
		return summary, err
	}

	_, err = create("a,b,t\n1,2,01/02/2024\n", graph.FileOptions{Time: "t"})
	for _, want := range []string{`"‹dst›.csv"`, `DateOrder: "dmy" or DateOrder: "mdy"`} {
		if !errors.Is(err, store.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid argument with %s", err, want)
		}
	}

	summary, err := create("a,b,t\n1,2,3\n", graph.FileOptions{Time: "t"})
	if notes := strings.Join(summary.Notes, "\n"); err != nil || !strings.Contains(notes, "Src and Dst") {
		t.Errorf("got the notes %q, and %v", notes, err)
	}
}
