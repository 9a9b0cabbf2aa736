package edgefile

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func edgesOf(nodes int64, src, dst []int64) Edges {
	return Edges{Nodes: [2]int64{nodes, nodes}, Count: int64(len(src)), Each: func(yield func(Run) error) error {
		half := len(src) / 2
		if err := yield(Run{Src: src[:half], Dst: dst[:half]}); err != nil {
			return err
		}
		return yield(Run{Src: src[half:], Dst: dst[half:]})
	}}
}

func randomEdges(n int) Edges {
	const nodes = 2_400_000
	rng := rand.New(rand.NewPCG(1, 2))
	src, dst := make([]int64, n), make([]int64, n)
	for i := range src {
		src[i], dst[i] = rng.Int64N(nodes), rng.Int64N(nodes)
	}
	return edgesOf(nodes, src, dst)
}

// keyedEdges makes a graph of the given edges, with a node for each end.
func keyedEdges(edges [][2]string) Edges {
	var src, dst []int64
	for i := range int64(len(edges)) {
		src, dst = append(src, 2*i), append(dst, 2*i+1)
	}
	e := edgesOf(int64(2*len(edges)), src, dst)
	e.Key[0] = func(dst []byte, node int64) ([]byte, error) { return append(dst, edges[node/2][node%2]...), nil }
	e.Key[1] = e.Key[0]
	return e
}

func written(t testing.TB, format string, e Edges) []byte {
	var out bytes.Buffer
	if err := Write(&out, format, false, e); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestWrite(t *testing.T) {
	e := edgesOf(4, []int64{0, 0, 2, 2}, []int64{1, 3, 1, 2})
	e.Key[0] = func(dst []byte, node int64) ([]byte, error) {
		return append(dst, []string{"a", "=b", "src", "7"}[node]...), nil
	}
	e.Key[1] = e.Key[0]
	for format, want := range map[string]string{
		"csv":  "src,dst\na,'=b\na,7\n\"src\",'=b\n\"src\",\"src\"\n",
		"text": "# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId\na\t'=b\na\t7\nsrc\t'=b\nsrc\tsrc\n",
		"mtx":  coordinate + "pattern general\n4 4 4\n1 2\n1 4\n3 2\n3 3\n",
		"npy":  string(fixture(t, "2xE.npy")),
	} {
		if got := written(t, format, e); string(got) != want {
			t.Errorf("%s: got %q, want %q", format, got, want)
		}
	}
}

func TestWriteRefuses(t *testing.T) {
	short := edgesOf(2, []int64{0}, []int64{1})
	short.Count++
	wantError(t, "count", Write(io.Discard, "npy", false, short), "gave 1 edges")
	wantError(t, "format", Write(io.Discard, "npz", false, short), "cannot write")
	wantError(t, "key", Write(io.Discard, "csv", false, keyedEdges([][2]string{{"a", "\xff"}})), "not UTF-8")
}

func TestIndexesSurviveARoundTrip(t *testing.T) {
	// The larger graph spans many batches, and more than one buffer of text.
	for _, n := range []int{0, 1, 80_000} {
		e, want := randomEdges(n), &collector{}
		if err := e.Each(func(run Run) error { return want.Edges(run.Src, run.Dst) }); err != nil {
			t.Fatal(err)
		}
		for i, format := range []string{"csv", "tsv", "text", "mtx", "npy"} {
			var out bytes.Buffer
			if err := Write(&out, format, i%2 == 0, e); err != nil {
				t.Fatal(err)
			}
			got, info, err := read(t, &out, Options{})
			if err != nil || !slices.Equal(got.edges, want.edges) || got.texts > 0 {
				t.Errorf("%d edges as %s: got %d with the notes %q, %v", n, format, len(got.edges), info.Notes, err)
			}
		}
	}
}

var (
	bareParts = []string{
		"a", "é", "😀", "src", "dst", "from", "to", "FromNodeId", "ToNodeId", "Total", "NA", "0", "1", "007", "1.5", "2024-01-02",
		"=", "+", "-", "@", "'", "{", "}", "[", "]", "sep=", "<html>", "\\",
	}
	awkwardParts = slices.Concat(bareParts, []string{
		`"`, ",", ";", "|", "\t", " ", "\n", "\r", "\r\n", "#", "%", "# ", "\x1b[2J", "\x00", "\ufeff", "\u00a0", "\nsrc\tdst\n",
	})
)

// roundTrip checks that edges come back from a text format, or that SNAP text refuses them.
func roundTrip(t *testing.T, format string, edges [][2]string) (refused bool) {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, format, false, keyedEdges(edges)); err != nil {
		if format != "text" || !strings.Contains(err.Error(), "export as csv") {
			t.Fatalf("%q as %s: %v", edges, format, err)
		}
		return true
	}
	if got, _, err := read(t, bytes.NewReader(out.Bytes()), keyed); err != nil || !slices.Equal(got.edges, edges) {
		t.Fatalf("%q was written as %q and came back as %q, %v", edges, out.Bytes(), got.edges, err)
	}
	return false
}

func TestKeysSurviveARoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	refused := 0
	for trial := range 500 {
		parts := [][]string{bareParts, awkwardParts}[trial%2]
		edges := make([][2]string, 1+rng.IntN(4))
		for i := range 2 * len(edges) {
			for range 1 + rng.IntN(3)*rng.IntN(2) {
				edges[i/2][i%2] += parts[rng.IntN(len(parts))]
			}
		}
		for _, format := range []string{"csv", "tsv", "text"} {
			if roundTrip(t, format, edges) {
				refused++
			}
		}
	}
	if refused < 100 || refused > 260 {
		t.Errorf("SNAP text refused %d of 500 graphs, of which half had only plain keys", refused)
	}
	roundTrip(t, "csv", [][2]string{{"src", "dst"}, {"dst", "src"}, {strings.Repeat("=", MaxKeyBytes), "a"}})
	roundTrip(t, "text", [][2]string{{"a", "b"}, {"from", "to"}, {"1", "2"}})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("src", "=a", "#b", "\"c\"\n")
	f.Fuzz(func(t *testing.T, a, b, c, d string) {
		for _, key := range []string{a, b, c, d} {
			if key == "" || len(key) > MaxKeyBytes || strings.ToValidUTF8(key, "") != key {
				return
			}
		}
		for _, format := range []string{"csv", "tsv", "text"} {
			roundTrip(t, format, [][2]string{{a, b}, {c, d}})
		}
	})
}

func TestFormatOf(t *testing.T) {
	for path, want := range map[string]string{"a.CSV": "csv", "a.b/c.txt.gz": "text", "a.npy": "npy", "a.npz": "", "a.gz": "", "-": ""} {
		if got, gz, ok := FormatOf(path); got != want || ok != (want != "") || gz != (want == "text") {
			t.Errorf("%s: got %q, %v, %v", path, got, gz, ok)
		}
	}
}
