package edgefile

import (
	"bytes"
	"context"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/table"
)

func TestPublicGraphs(t *testing.T) {
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA is not set, so the public graphs are not at hand")
	}
	firstTimes := map[string]int64{"CollegeMsg.txt": 1082040961, "birdstrikes.csv": 631756800e9}
	for _, c := range []struct {
		name       string
		o          Options
		edges, ids int // ids is 0 where the source gives no count
		first      string
	}{
		{"cora.npz", Options{}, 5429, 2708, "1>2399"},
		{"cora.cites", Options{}, 5429, 2708, "35>1033"},
		{"Wiki-Vote.txt", Options{}, 103689, 7115, "30>1412"},
		{"CollegeMsg.txt", Options{Time: "3"}, 59835, 1899, "1>2"},
		{"chesapeake.mtx", Options{}, 170, 39, "6>0"},
		{"flights-airport.csv", Options{Weight: "count"}, 5366, 305, "ABE>ATL"},
		{"birdstrikes.csv", Options{Time: "Flight Date"}, 10000, 0, "BARKSDALE AIR FORCE BASE ARPT>T-38A"},
		{"birdstrikes.csv", Options{Src: "wildlife species", Dst: "Origin State"}, 10000, 0, "Turkey vulture>Louisiana"},
	} {
		data, err := os.ReadFile(filepath.Join(root, "data", "graphs", c.name))
		if err != nil {
			t.Fatal(err)
		}
		got, info, err := read(t, bytes.NewReader(data), c.o)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		times, _, err := got.converted(info)
		if want := firstTimes[c.name]; c.o.Time != "" && (err != nil || len(times) != c.edges || times[0] != want) {
			t.Errorf("%s: got %d times, %v; want the first to be %d", c.name, len(times), err, want)
		}
		if c.o.Weight != "" && (len(got.weights) != c.edges || got.weights[0] != 853) {
			t.Errorf("%s: got %d weights, or the first is wrong", c.name, len(got.weights))
		}
		ids := map[string]bool{}
		for _, e := range got.edges {
			ids[e[0]], ids[e[1]] = true, true
		}
		if first := strings.Join(got.edges[0][:], ">"); len(got.edges) != c.edges || c.ids > 0 && len(ids) != c.ids || first != c.first {
			t.Errorf("%s: got %d edges among %d ids, from %s", c.name, len(got.edges), len(ids), first)
		}
	}
}

// callback is a Sink that calls a function for every batch or key.
type callback func() error

func (f callback) Key(int, []byte) (int64, error) { return -1, f() }
func (f callback) Edges(_, _ []int64) error       { return f() }
func (f callback) Nodes([]int64) error            { return f() }
func (f callback) Times(_, _ []int64) error       { return f() }
func (f callback) Weights([]float64) error        { return f() }

func TestReadStopsWhenAsked(t *testing.T) {
	for _, format := range []string{"csv", "mtx", "npy"} {
		data := written(t, format, randomEdges(3*batchLen))
		full := errors.New("full")
		if _, err := readAs(t.Context(), EdgeList, bytes.NewReader(data), Options{}, callback(func() error { return full })); !errors.Is(err, full) || err.Error() != "full" {
			t.Errorf("%s: got %v, want the sink's error", format, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		_, err := readAs(ctx, EdgeList, bytes.NewReader(data), Options{}, callback(func() error {
			calls++
			cancel()
			return nil
		}))
		if !errors.Is(err, context.Canceled) || calls != 1 {
			t.Errorf("%s: got %v after %d batches", format, err, calls)
		}
	}
}

func TestProgress(t *testing.T) {
	data := written(t, "npy", randomEdges(200_000))
	var calls, last int64
	o := Options{Progress: func(read, total int64) {
		if read < last || total != int64(len(data)) {
			t.Errorf("got %d of %d after %d", read, total, last)
		}
		calls, last = calls+1, read
	}}
	if _, err := readAs(t.Context(), EdgeList, asFile(t, data), o, callback(func() error { return nil })); err != nil || calls < 3 || last != int64(len(data)) {
		t.Errorf("got %v after %d calls, at %d", err, calls, last)
	}
}

func FuzzRead(f *testing.F) {
	for name := range arrayFixtures {
		f.Add(fixture(f, name), byte(0))
	}
	f.Add(gzipped(f, []byte("1 2\n")), byte(1))
	for i, text := range []string{
		coordinate + "real symmetric\n3 3 1\n2 1 5\n", "Title\n\n,from,to\n0,a,\"b\"\n1,#c,7.0\nTotal,1,2\n", "# src dst\n1 2\n#x\n3 4\n",
		"\"a\" \"b\"\n\"1\" 1 2\n", "sep=;\nx;y;\n1;2;\n", "from to\n1 5 6\n2 7 8\n", "a -> b # c\nb -> c\n", ",0,1,2\n0,5,6,7\n1,6,7,5\n",
	} {
		f.Add([]byte(text), byte(7*i))
	}
	f.Fuzz(func(t *testing.T, data []byte, flags byte) {
		o := Options{IDs: [2]IDs{IDs(flags % 3), IDs((flags%3 + flags/27) % 3)}, Limit: [2]int64{100, 50}, Header: table.Header(flags / 3 % 3), Src: []string{"", "3", "x"}[flags/9%3]}
		got, _, err := read(t, bytes.NewReader(data), o)
		if err != nil && (!strings.HasPrefix(err.Error(), "in:") || strings.ContainsAny(err.Error(), "\x1b\n")) {
			t.Errorf("the error %q is unnamed or has raw control characters", err)
		}
		for _, e := range got.edges {
			for end, id := range e {
				index, plain := table.ParsePlain([]byte(id))
				if id == "" || len(id) > MaxKeyBytes || !utf8.ValidString(id) || o.IDs[end] == IDsIndex && (!plain || index >= o.Limit[end] || got.keys[end] != nil) {
					t.Fatalf("the sink was given %q", id)
				}
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	e := randomEdges(2_000_000)
	withKeys := e
	withKeys.Key[0] = func(dst []byte, node int64) ([]byte, error) {
		return big.NewInt(node).Append(append(dst, "user_"...), 36), nil
	}
	withKeys.Key[1] = withKeys.Key[0]
	for _, c := range []struct {
		name, format string
		e            Edges
	}{{"csv", "csv", e}, {"keys", "csv", withKeys}, {"text", "text", e}, {"mtx", "mtx", e}, {"npy", "npy", e}} {
		b.Run(c.name, func(b *testing.B) {
			data := written(b, c.format, c.e)
			f := asFile(b, data)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := readAs(b.Context(), EdgeList, f, Options{}, callback(func() error { return nil })); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
