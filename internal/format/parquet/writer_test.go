package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// writeFile writes the same values as each of some row groups.
func writeFile(t testing.TB, groups, rows int, fields []Field, values ...Values) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, fields, map[string]string{"key": "value"})
	for range groups {
		if err := w.WriteGroup(rows, values); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestEveryBitComesBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for d := tensor.Bool; d <= tensor.Float64; d++ {
		if d == tensor.BFloat16 {
			continue
		}
		for _, shape := range []tensor.Shape{{}, {1}, {3, 1, 2}, {0}, {2, 0}, {3, 1500}} {
			size, _ := shape.Bytes(d)
			rows := min(2500, 1+300_000/int(size+1))
			data := make([]byte, rows*int(size))
			_, _ = random.Read(data)
			for i := 0; d == tensor.Bool && i < len(data); i++ {
				data[i] &= 1
			}
			c := mustOpen(t, writeFile(t, 2, rows, []Field{{Name: "x", DType: d, Row: shape}}, Values{Data: data}))
			if got := c.Columns[0]; c.Rows != int64(2*rows) || got.Name != "x" || got.DType != d || c.Metadata["key"] != "value" {
				t.Fatalf("%v %v came back as %+v", d, shape, c)
			}
			r := c.Open(0)
			for row := range 2 * rows {
				v, err := r.Next()
				if err != nil || v.Null || !slices.Equal(v.Shape, shape) || !bytes.Equal(v.Data, data[row%rows*int(size):][:size]) {
					t.Fatalf("row %d of %v %v came back as %v, %v", row, d, shape, v, err)
				}
			}
		}
	}
}

func TestTextAndRaggedRowsComeBack(t *testing.T) {
	const rows = 20_000
	var texts []string
	var lengths []int
	var numbers []int64
	for row := range rows {
		texts = append(texts, fmt.Sprintf("%.*d", row%200, row))
		lengths = append(lengths, 1+row%9)
		for range 2 * lengths[row] {
			numbers = append(numbers, int64(len(numbers))*0x9e3779b97f4a7c1)
		}
	}
	fields := []Field{{Name: "id"}, {Name: "pairs", DType: tensor.Int64, Row: tensor.Shape{2}, Ragged: true}}
	data := tensor.Of(numbers).Data
	c := mustOpen(t, writeFile(t, 1, rows, fields, Values{Text: texts}, Values{Data: data, Lengths: lengths}))
	ids, pairs := c.Open(0), c.Open(1)
	for row, n := range lengths {
		if v, err := ids.Next(); err != nil || v.Null || string(v.Data) != texts[row] {
			t.Fatalf("id %d is %v, %v", row, v, err)
		}
		if v, err := pairs.Next(); err != nil || !slices.Equal(v.Shape, tensor.Shape{int64(n), 2}) || !bytes.Equal(v.Data, data[:16*n]) {
			t.Fatalf("row %d is %v, %v", row, v, err)
		}
		data = data[16*n:]
	}
}

func TestListsOfStructsAndEmptyListsComeBack(t *testing.T) {
	const rows = 20_000
	var texts []string
	var lengths []int
	var numbers []int64
	for row := range rows {
		lengths = append(lengths, row%7/2)
		for range lengths[row] {
			texts = append(texts, fmt.Sprint(row))
			numbers = append(numbers, int64(len(numbers)))
		}
	}
	field := Field{Name: "x", Ragged: true, Members: []Field{{Name: "n", DType: tensor.Int64}, {Name: "text"}}}
	data := tensor.Of(numbers).Data
	c := mustOpen(t, writeFile(t, 1, rows, []Field{field}, Values{Lengths: lengths, Members: []Values{{Data: data}, {Text: texts}}}))
	if c.Columns[0].Name != "x.n" || c.Columns[1].Name != "x.text" {
		t.Fatalf("the columns are %+v", c.Columns)
	}
	readers := []table.ColumnReader{c.Open(0), c.Open(1)}
	for row, n := range lengths {
		for i, want := range [][]byte{data[:8*n], bytes.Repeat(fmt.Append(nil, row), n)} {
			if v, err := readers[i].Next(); err != nil || v.Null || v.Holes > 0 || v.Shape[0] != int64(n) || !bytes.Equal(v.Data, want) {
				t.Fatalf("row %d of column %d is %v, %v", row, i, v, err)
			}
		}
		data = data[8*n:]
	}
}

func TestFileWithoutRows(t *testing.T) {
	c := mustOpen(t, writeFile(t, 0, 0, []Field{{Name: "x", DType: tensor.Uint8, Row: tensor.Shape{2, 2}}}))
	if c.Rows != 0 || c.Columns[0].Depth != 2 || c.Columns[0].DType != tensor.Uint8 {
		t.Errorf("%+v", c)
	}
}

var errFull = errors.New("the disk is full")

// A smallDisk takes so many bytes.
type smallDisk int

func (d *smallDisk) Write(p []byte) (int, error) {
	if len(p) > int(*d) {
		return 0, errFull
	}
	*d -= smallDisk(len(p))
	return len(p), nil
}

func TestWriteErrorIsReturned(t *testing.T) {
	fields := []Field{{Name: "id"}, {Name: "x", DType: tensor.Int8, Row: tensor.Shape{2}}}
	values := []Values{{Text: []string{"a"}}, {Data: []byte{1, 2}}}
	for room := range smallDisk(len(writeFile(t, 1, 1, fields, values...))) {
		w := NewWriter(new(room), fields, map[string]string{"key": "value"})
		_ = w.WriteGroup(1, values)
		if err := w.Close(); !errors.Is(err, errFull) {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
	}
}
