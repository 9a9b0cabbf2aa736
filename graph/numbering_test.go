package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// keyStyles write a number as an id.
var keyStyles = map[string]func(r *rand.Rand, n int) string{
	"texts":           func(_ *rand.Rand, n int) string { return fmt.Sprint("k", n) },
	"sparse numbers":  func(_ *rand.Rand, n int) string { return fmt.Sprint(n * 1001) },
	"texts, numbers":  func(_ *rand.Rand, n int) string { return fmt.Sprint([]string{"", "k"}[n%2], n) },
	"dense decimals":  func(r *rand.Rand, n int) string { return fmt.Sprint(n, pick(r, "", ".0")) },
	"sparse decimals": func(r *rand.Rand, n int) string { return fmt.Sprint(n*1001, pick(r, "", ".0")) },
}

// importKeys imports some random edges, appends more, deletes some, and describes every outcome.
func importKeys(t *testing.T, seed uint64, id func(*rand.Rand, int) string, sizes tuning) string {
	r, db := rand.New(rand.NewPCG(seed, 0)), newDB(t)
	timed, adjacency := seed%2 == 1, seed%3 == 2
	var story strings.Builder
	var line string
	for step, build := range []func(*store.Tx, Source, BuildOptions) (Summary, error){
		func(tx *store.Tx, s Source, o BuildOptions) (Summary, error) {
			return Create(t.Context(), tx, "g", s, o)
		},
		func(tx *store.Tx, s Source, o BuildOptions) (Summary, error) {
			return Append(t.Context(), tx, "g", s, o)
		},
	} {
		nodes := 40 * (step + 1)
		var edges, times strings.Builder
		for range 100 {
			line = fmt.Sprintln(id(r, r.IntN(nodes)), id(r, r.IntN(nodes)))
			edges.WriteString(line)
		}
		file := FileOptions{Header: NoHeader}
		if adjacency {
			file = FileOptions{Format: "adjacency"}
			fmt.Fprintf(&edges, "%s\n%s\n", id(r, nodes), id(r, 3))
		}
		opts := BuildOptions{tuning: sizes}
		if timed {
			for _, n := range r.Perm(nodes + 5) {
				fmt.Fprintln(&times, id(r, n), n%7)
			}
			table := &SideFile{Name: "times.txt", Reader: strings.NewReader(times.String()), Options: FileOptions{Header: NoHeader}}
			opts.Nodes = map[string]NodeOptions{"": {TimeFile: table}}
		}
		must(db.Update(t.Context(), "", func(tx *store.Tx) error {
			summary, err := build(tx, FromReader(strings.NewReader(edges.String()), "edges.txt", file), opts)
			fmt.Fprintln(&story, summary)
			return err
		}))
	}
	for _, edges := range []string{line, line + fmt.Sprintln(id(r, 500), id(r, 501))} {
		_, err := db.Update(t.Context(), "", func(tx *store.Tx) error {
			_, err := DeleteEdges(t.Context(), tx, "g", fromText(edges), DeleteOptions{tuning: sizes})
			return err
		})
		fmt.Fprintln(&story, err)
	}
	g := openHead(t, db)
	for nodes := range allNodes(g.nodeTypes[0]) {
		if timed {
			fmt.Fprintln(&story, must(g.NodeTimes("", nodes)))
		}
	}
	return story.String() + graphContent(t, g)
}

func TestKeysOnDiskGetTheSameNumbers(t *testing.T) {
	for name, id := range keyStyles {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(6) {
				want := importKeys(t, seed, id, tuning{})
				for _, keyBytes := range []int64{1, 700} {
					if got := importKeys(t, seed, id, tuning{keyBytes: keyBytes}); got != want {
						t.Fatalf("seed %d, a table of %d bytes:\n got %s\nwant %s", seed, keyBytes, got, want)
					}
				}
			}
		})
	}
}

func TestKeysOnDiskThatAreOneNumberGetANote(t *testing.T) {
	for _, text := range []string{"a,7\nb,007\n", "7,a\nb,007\n"} {
		summary := must(tryCreate(t.Context(), newDB(t), fromText("src,dst\n"+text), BuildOptions{tuning: tuning{keyBytes: 1}}))
		noted := slices.ContainsFunc(summary.Notes, func(note string) bool {
			return strings.Contains(note, `"7"`) && strings.Contains(note, `"007"`)
		})
		if !noted {
			t.Errorf("%q gives the notes %q", text, summary.Notes)
		}
	}
}

func TestATakenKeyOnDiskIsRefused(t *testing.T) {
	db := newDB(t)
	create(t, db, fromText("src,dst\na,b\n"), BuildOptions{})
	tx := must(db.Begin())
	defer tx.Abort()
	for keys, words := range map[string]string{"c d e d": `"d" is taken, by node 3`, "c d b": `"b" is taken, by node 1`} {
		e := newEdit(t.Context(), tx, must(Open(tx, "g")), "", nil, tuning{keyBytes: 1})
		_, err := e.addNodes(NewNodes{Type: "node", Keys: strings.FieldsSeq(keys)})
		wantError(t, err, store.ErrExists, words)
	}
}
