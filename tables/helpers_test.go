package tables

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// files has the content of each file by its name. A name such as orders/1.csv is a part of a table.
type files map[string]string

func (f files) sources() (sources []Source) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		table := name[:strings.IndexAny(name, "/.")]
		if len(sources) == 0 || sources[len(sources)-1].Name != table {
			sources = append(sources, Source{Name: table})
		}
		last := &sources[len(sources)-1]
		last.Parts = append(last.Parts, graph.Part{Name: name, Open: func() (io.Reader, func(), error) {
			return strings.NewReader(f[name]), func() {}, nil
		}})
	}
	return sources
}

type fixture struct {
	testing.TB
	db *store.DB
}

func newFixture(t testing.TB) fixture {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "run.ladle"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return fixture{t, db}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// try imports as the graph g. Without a schema it appends.
func (f fixture) try(schema string, given files, opts Options) (summary Summary, err error) {
	if opts.Append = opts.Append || schema == ""; schema != "" {
		if opts.Schema, err = ParseSchema([]byte(schema)); err != nil {
			return summary, err
		}
	}
	_, err = f.db.Update(f.Context(), "", func(tx *store.Tx) error {
		summary, err = Import(f.Context(), tx, "g", given.sources(), opts)
		if err != nil && tx.Writes() > 0 {
			f.Errorf("the import wrote before it failed with %v", err)
		}
		return err
	})
	return summary, err
}

func (f fixture) load(schema string, given files, opts Options) Summary {
	f.Helper()
	summary, err := f.try(schema, given, opts)
	if err == nil {
		err = f.open().Graph().Check(f.Context())
	}
	if err != nil {
		f.Fatal(err)
	}
	return summary
}

func (f fixture) open() *Tables {
	snap := must(f.db.Snapshot())
	f.Cleanup(snap.Close)
	return must(Open(snap, "g"))
}

func allRows(t testing.TB, ts *Tables, table string) Rows {
	var numbers []int64
	for row := range must(ts.Table(table)).Rows {
		numbers = append(numbers, row)
	}
	return must(ts.Rows(t.Context(), table, numbers))
}

// dump gives a line for each column of a table.
func (f fixture) dump(table string) string {
	var lines []string
	for _, c := range allRows(f, f.open(), table).Columns {
		text, err := json.Marshal(c.Values)
		if err != nil { // an infinity
			text = fmt.Append(nil, c.Values)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", c.Name, c.Type, text))
	}
	return strings.Join(lines, "\n")
}

// edges lists the ends of a relation's edges, sorted.
func edgesOf(t testing.TB, g *graph.Graph, relation graph.EdgeType) (ends [][2]int64) {
	err := g.Edges(t.Context(), graph.ExportOptions{Type: relation}, func(b graph.EdgeBlock) error {
		for i := range b.Src {
			ends = append(ends, [2]int64{b.Src[i], b.Dst[i]})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sortEnds(ends)
}

func sortEnds(ends [][2]int64) [][2]int64 {
	slices.SortFunc(ends, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	return ends
}
