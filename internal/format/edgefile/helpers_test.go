package edgefile

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// collector keeps what it is given, with ids as text.
type collector struct {
	edges       [][2]string
	nodes       []string
	keys        [2][]string
	texts       int
	whole, rest []int64
	weights     []float64
}

func (c *collector) Key(end int, text []byte) (int64, error) {
	c.keys[end] = append(c.keys[end], string(text))
	c.texts++
	return -int64(len(c.keys[end])), nil
}

func (c *collector) spell(end int, id int64) string {
	if id < 0 {
		return c.keys[end][-id-1]
	}
	return strconv.FormatInt(id, 10)
}

func (c *collector) Edges(src, dst []int64) error {
	for i := range src {
		c.edges = append(c.edges, [2]string{c.spell(0, src[i]), c.spell(1, dst[i])})
	}
	return nil
}

func (c *collector) Nodes(ids []int64) error {
	for _, id := range ids {
		c.nodes = append(c.nodes, c.spell(0, id))
	}
	return nil
}

func (c *collector) Times(whole, rest []int64) error {
	c.whole, c.rest = append(c.whole, whole...), append(c.rest, rest...)
	return nil
}

func (c *collector) Weights(weights []float64) error {
	c.weights = append(c.weights, weights...)
	return nil
}

func (c *collector) String() string {
	var parts []string
	for _, e := range c.edges {
		parts = append(parts, e[0]+">"+e[1])
	}
	return strings.Join(parts, " ")
}

func read(t testing.TB, r io.Reader, o Options) (*collector, Info, error) {
	c := &collector{}
	info, err := readAs(t.Context(), EdgeList, r, o, c)
	return c, info, err
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func gzipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	if _, err := z.Write(data); errors.Join(err, z.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// asFile returns data as a regular file whose offset is past some other bytes.
func asFile(t testing.TB, data []byte) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), "in"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	if _, err := f.WriteString("other"); err != nil {
		t.Fatal(err)
	}
	if _, err := f.WriteAt(data, int64(len("other"))); err != nil {
		t.Fatal(err)
	}
	return f
}

// everyWay returns data as each kind of input.
func everyWay(t testing.TB, data []byte) map[string]io.Reader {
	return map[string]io.Reader{"file": asFile(t, data), "stream": bytes.NewReader(data), "gzip": asFile(t, gzipped(t, data))}
}

func wantError(t *testing.T, input any, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("%.100q: got the error %v, want one with %q", input, err, text)
	}
}

func readAs(ctx context.Context, c Content, r io.Reader, o Options, sink Sink) (Info, error) {
	return ReadParts(ctx, c, func(yield func(Part, error) bool) { yield(Part{Name: "in", Reader: r}, nil) }, o, sink)
}
