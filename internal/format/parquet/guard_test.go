package parquet

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ladle/ladle/tensor"
)

func fixtures(t testing.TB) (files [][]byte) {
	names, _ := filepath.Glob("testdata/*.parquet")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	return files
}

// readAll reads the first rows of every column that can be read, checks that each value is whole, and returns the
// first error.
func readAll(t testing.TB, data []byte) (first error) {
	c, err := openBytes(data)
	if err != nil {
		return err
	}
	for i, column := range c.Columns {
		if column.DType == 0 && !column.Text {
			continue
		}
		r := c.Open(i)
		for range min(c.Rows, 1000) {
			_, err := r.PeekInts()
			if err != nil {
				first = cmp.Or(first, err)
				break
			}
			v, err := r.Next()
			if err != nil {
				first = cmp.Or(first, err)
				break
			}
			count, _ := v.Shape.Bytes(tensor.Uint8)
			if column.Text && len(v.Ends) != int(count) || !column.Text && len(v.Data) != int(count)*column.DType.Size() {
				t.Fatalf("%+v has the value %+v", column, v)
			}
		}
	}
	return first
}

// readWithin is readAll that may allocate no more than a small file deserves.
func readWithin(t testing.TB, data []byte) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := readAll(t, data)
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 64<<20 {
		t.Fatalf("%d bytes were allocated for %q", n, data)
	}
	return err
}

func TestFlippedBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, good := range fixtures(t) {
		refused := 0
		for range 150 {
			data := bytes.Clone(good)
			at := random.IntN(len(data))
			switch random.IntN(3) {
			case 0:
				data[at] ^= 1 << random.IntN(8)
			case 1:
				data[at] = byte(random.Uint32())
			default:
				copy(data[at:], "\x80\xff\xff\xff\x07") // a large count
			}
			if readWithin(t, data) != nil {
				refused++
			}
		}
		if refused == 0 {
			t.Errorf("no damage was found in %q", good)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range fixtures(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readAll(t, data) })
}
