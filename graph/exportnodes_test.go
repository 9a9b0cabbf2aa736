package graph

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func TestExportNodesWritesIntegerKeysOnlyIfTheyArePlain(t *testing.T) {
	g := create(t, newDB(t), FromKeys(func(yield func(string, string) bool) {
		_ = yield("900", "-5") && yield("007", "900")
	}), BuildOptions{})
	opts := ExportNodesOptions{
		Format: "jsonl", Nodes: must(g.Lookup("", []string{"-5"})), KeyColumn: "id", IntegerKeys: []string{"node"},
		Columns: []NodeColumn{{Name: "near", Values: tensor.Of([]int8{0, -1}, 1, 2), KeysOf: "node"}},
	}
	var out strings.Builder
	if rows := must(g.ExportNodes(t.Context(), &out, opts)); rows != 1 || out.String() != `{"id":-5,"near":[900,null]}`+"\n" {
		t.Errorf("wrote %d rows: %s", rows, &out)
	}
	for want, column := range map[string]NodeColumn{
		`one is "007"`:  {Name: "near", Values: tensor.Of([]int8{2}), KeysOf: "node"},
		"the data ends": {Name: "short", Values: tensor.Of([]int8{2}, 1, 2)},
		"has no name":   {Values: tensor.Of([]int8{2})},
	} {
		opts.Columns = []NodeColumn{column}
		if _, err := g.ExportNodes(t.Context(), io.Discard, opts); !errors.Is(err, store.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
