package graph

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func allKeys(g *Graph) []string {
	if !must(g.NodeType("")).Keyed {
		return nil
	}
	nodes := make([]int64, g.NumNodes())
	for i := range nodes {
		nodes[i] = int64(i)
	}
	return must(g.Keys("", nodes))
}

func TestChoiceOfIDs(t *testing.T) {
	db := newDB(t)
	for _, c := range []struct {
		text   string
		opts   BuildOptions
		nodes  int64
		keys   string
		reason string
	}{
		{text: "0 3\n", nodes: 4, reason: "at least half of 0 to 3 occur"},
		{text: "0 4\n", nodes: 2, keys: "0 4", reason: "fewer than half of 0 to 4 occur"},
		{text: "4 0\n0 2\n", nodes: 5, reason: "at least half of 0 to 4 occur"},
		{text: "9000000000000 5\n5 7\n", nodes: 3, keys: "9000000000000 5 7", reason: "fewer than half of"},
		{text: "1 0\n007 7\n", nodes: 4, keys: "1 0 007 7", reason: `line 2 has the id "007"`},
		{text: "1.0 0.0\n2.0 1\n", nodes: 3, reason: "at least half of 0 to 2 occur"},
		{text: "50.0 7.0\n7 50\n", nodes: 2, keys: "50 7", reason: "fewer than half of 0 to 50 occur"},
		{text: "src,dst\nb,a\na,c\n", nodes: 3, keys: "b a c", reason: "not all are plain"},
		{text: "src,dst\n", reason: "there are none"},
		{text: "0 4\n", opts: BuildOptions{IDs: IndexIDs}, nodes: 5},
		{text: "0 4\n", opts: BuildOptions{NumNodes: 9}, nodes: 9},
		{text: "1 0\n1.0 1\n", opts: BuildOptions{IDs: KeyIDs}, nodes: 3, keys: "1 0 1.0"},
		{text: "%%MatrixMarket matrix coordinate pattern general\n9 9 1\n1 2\n", nodes: 9, reason: "matrix"},
	} {
		c.opts.Overwrite = true
		got, err := tryCreate(t.Context(), db, fromText(c.text), c.opts)
		if err != nil || len(got.Choices) != 1 {
			t.Fatalf("%q gave %+v, %v", c.text, got, err)
		}
		g, choice := openHead(t, db), got.Choices[0]
		if g.NumNodes() != c.nodes || choice.Keyed != (c.keys != "") || !strings.Contains(choice.Reason, c.reason) || (choice.Reason == "") != (c.reason == "") {
			t.Fatalf("%q gave %d nodes and %+v", c.text, g.NumNodes(), choice)
		}
		equal(t, c.text, allKeys(g), strings.Fields(c.keys))
	}
}

func TestEdgesComeBackInOrder(t *testing.T) {
	src, dst := skewed(rand.New(rand.NewPCG(5, 5)), 70000, 200000)
	db := newDB(t)
	for _, undirected := range []bool{false, true} {
		wantSrc, wantDst := slices.Clone(src), slices.Clone(dst)
		for i := range src {
			if undirected && src[i] != dst[i] {
				wantSrc, wantDst = append(wantSrc, dst[i]), append(wantDst, src[i])
			}
		}
		var phases []string
		g := create(t, db, FromSlices(src, dst), BuildOptions{
			Undirected: undirected, tuning: tuning{runWords: 50000, pagesPerChunk: 1},
			Progress: func(p Progress) {
				if p.Done == p.Total {
					phases = append(phases, p.Phase)
				}
			},
		})
		gotSrc, gotDst := allEdges(t, g)
		equal(t, "sources", gotSrc, wantSrc)
		equal(t, "destinations", gotDst, wantDst)
		equal(t, "finished phases", phases, []string{"sorting", "writing"})
	}
	if files := must(os.ReadDir(filepath.Dir(db.Path()))); len(files) != 2 { // the file and its claim
		t.Errorf("the build left %v", files)
	}
}

func TestKeysFoundAfterManyIntegers(t *testing.T) {
	const n = 150000 // more than one spooled block
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, n-i, n-i-1)
	}
	g := create(t, newDB(t), fromText(text.String()+"007 0\n"), BuildOptions{tuning: tuning{pagesPerChunk: 1}})
	equal(t, "nodes", must(g.Lookup("", []string{"150000", "149999", "0", "007"})), []int64{0, 1, n, n + 1})
	src, dst := allEdges(t, g)
	equal(t, "last edges", slices.Concat(src[n-1:], dst[n-1:]), []int64{n - 1, n + 1, n, n})
}

func TestKeys(t *testing.T) {
	// The first two have the same CRC32C.
	keys := []string{"vvbccqew", "dmouwzxu", "日本", strings.Repeat("k", 4096), " ", "a\x00b"}
	if hashKey([]byte(keys[0])) != hashKey([]byte(keys[1])) {
		t.Fatal("the keys do not collide")
	}
	db := newDB(t)
	g := create(t, db, FromKeys(func(yield func(string, string) bool) {
		for i := 1; i < len(keys); i++ {
			yield(keys[i-1], keys[i])
		}
	}), BuildOptions{})
	equal(t, "keys", allKeys(g), keys)
	equal(t, "nodes", must(g.Lookup("", keys)), []int64{0, 1, 2, 3, 4, 5})
	_, err := g.Lookup("", []string{"日"})
	wantError(t, err, store.ErrNotFound, `no node with the key "日"`)
	_, err = g.Keys("", []int64{6})
	wantError(t, err, store.ErrNotFound, "no node 6")
	_, err = create(t, db, star(1), BuildOptions{}).Lookup("", keys)
	wantError(t, err, store.ErrInvalid, "has no keys")
}

func TestARefusedBuildChangesNothing(t *testing.T) {
	db := newDB(t)
	create(t, db, star(3), BuildOptions{})
	key := func(k string) Source { return FromKeys(func(yield func(string, string) bool) { yield("a", k) }) }
	for _, c := range []struct {
		edges Source
		opts  BuildOptions
		class error
		words string
	}{
		{FromSlices([]int64{1}, nil), BuildOptions{}, store.ErrInvalid, "1 source but 0 destinations"},
		{FromSlices([]int64{1, 2}, []int64{0, -4}), BuildOptions{}, store.ErrInvalid, "edge 1: the node id -4 is negative"},
		{star(3), BuildOptions{NumNodes: 3}, store.ErrInvalid, "edge 2: the node index 3 is not below 3"},
		{FromSlices([]int64{1 << 32}, []int64{0}), BuildOptions{}, store.ErrInvalid, "is not below 4294967295"},
		{FromSlices([]int64{4e9}, []int64{0}), BuildOptions{}, store.ErrInvalid, "4000000001 nodes for only 1 edge:"},
		{star(1), BuildOptions{NumNodes: 1 << 32}, store.ErrInvalid, "from 0 to 4294967295"},
		{star(1), BuildOptions{NumNodes: 5, IDs: KeyIDs}, store.ErrInvalid, "when their ids are keys"},
		{key(""), BuildOptions{}, store.ErrInvalid, `edge 0: the key ""`},
		{key("\xff"), BuildOptions{}, store.ErrInvalid, "UTF-8"},
		{key("b"), BuildOptions{IDs: IndexIDs}, store.ErrInvalid, `edge 0: "a" is not an index`},
		{Source{}, BuildOptions{}, store.ErrInvalid, "FromSlices"},
		{fromText("0 1\n1 2\n2\n"), BuildOptions{}, nil, "edges.txt:3"},
		{fromText("0 1\n1 7\n"), BuildOptions{NumNodes: 5}, nil, "edges.txt:2"},
		{fromText("%%MatrixMarket matrix coordinate pattern general\n9 9 1\n1 2\n"), BuildOptions{NumNodes: 5}, store.ErrInvalid, "the matrix has 9"},
		{FromFile("testdata/none.csv", FileOptions{}), BuildOptions{}, store.ErrNotFound, "testdata/none.csv does not exist"},
	} {
		c.opts.Overwrite = true
		_, err := tryCreate(t.Context(), db, c.edges, c.opts)
		wantError(t, err, c.class, c.words)
	}
	_, err := tryCreate(t.Context(), db, star(1), BuildOptions{})
	wantError(t, err, store.ErrExists, `"g"`)

	for _, phase := range []string{"reading", "sorting", "writing"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := tryCreate(ctx, db, fromText("0 1\n1 2\n"), BuildOptions{Overwrite: true, Progress: func(p Progress) {
			if p.Phase == phase {
				cancel()
			}
		}})
		cancel()
		wantError(t, err, context.Canceled, "")
	}
	if db.Head() != 1 || openHead(t, db).NumEdges() != 3 {
		t.Errorf("the file is at version %d", db.Head())
	}
}

func TestGraphsShareACommitAndAreReadableInIt(t *testing.T) {
	db := newDB(t)
	version := must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		for name, degree := range map[string]int{"g": 2, "h": 5000} {
			must(Create(t.Context(), tx, name, star(degree), BuildOptions{}))
			if s := must(must(Open(tx, name)).Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: []int{All}})); len(s.Edges[0].Edge) != degree {
				t.Errorf("%s has %d edges within its transaction", name, len(s.Edges[0].Edge))
			}
		}
		return nil
	}))
	snap := must(db.SnapshotAt(version))
	defer snap.Close()
	if objects := must(snap.List(t.Context())); version != 1 || len(objects) != 2 {
		t.Errorf("version %d has %v", version, objects)
	}
}

func TestDegrees(t *testing.T) {
	g := create(t, newDB(t), FromSlices(make([]int64, 8), []int64{1, 2, 2, 3, 3, 3, 3, 3}), BuildOptions{})
	d := must(g.Degrees(t.Context(), EdgeType{}))
	equal(t, "histogram", d.Histogram, []int64{1, 1, 1, 1})
	equal(t, "min, max and mean", []float64{float64(d.Min), float64(d.Max), d.Mean}, []float64{0, 5, 2})
}
