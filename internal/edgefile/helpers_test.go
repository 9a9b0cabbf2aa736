package edgefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// collector keeps the edges that it is given, as text.
type collector struct {
	edges [][2]string
	texts int
}

func (c *collector) Ints(src, dst []int64) error {
	for i := range src {
		c.edges = append(c.edges, [2]string{strconv.FormatInt(src[i], 10), strconv.FormatInt(dst[i], 10)})
	}
	return nil
}

func (c *collector) Text(src, dst []byte) error {
	c.edges = append(c.edges, [2]string{string(src), string(dst)})
	c.texts++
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
	if o.Name == "" {
		o.Name = "in"
	}
	c := &collector{}
	info, err := Read(t.Context(), r, o, c)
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
