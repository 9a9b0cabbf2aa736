package parquet

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".parquet"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func openBytes(data []byte) (*table.Columnar, error) {
	return table.OpenParquet(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func mustOpen(t testing.TB, data []byte) *table.Columnar {
	t.Helper()
	c, err := openBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func columnNamed(t testing.TB, c *table.Columnar, name string) int {
	t.Helper()
	i := slices.IndexFunc(c.Columns, func(c table.Column) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("there is no column %q in %v", name, c.Columns)
	}
	return i
}

// format gives a value as its shape if it has one, its elements, and a mark for a null (!) and for each hole (?).
func format(c table.Column, v *table.Value) string {
	a := tensor.Array{DType: c.DType, Shape: v.Shape, Data: v.Data}
	var elements any
	var err error
	switch {
	case c.Text:
		var texts []string
		start := 0
		for _, end := range v.Ends {
			texts = append(texts, string(v.Data[start:end]))
			start = end
		}
		elements = strings.Join(texts, ",")
	case c.DType == tensor.Uint64:
		elements, err = tensor.Values[uint64](a)
	case c.DType.IsFloat():
		elements, err = tensor.Values[float64](a)
	default:
		elements, err = tensor.Values[int64](a)
	}
	if err != nil {
		return err.Error()
	}
	s := strings.Trim(fmt.Sprint(elements), "[]") + strings.Repeat("?", v.Holes)
	if c.Depth > 0 {
		s = v.Shape.String() + s
	}
	if v.Null {
		s += "!"
	}
	return s
}

// readColumn formats the rows of a column, and then the error if there is one.
func readColumn(c *table.Columnar, column int) string {
	var rows []string
	r := c.Open(column)
	for range c.Rows {
		v, err := r.Next()
		if err != nil {
			rows = append(rows, err.Error())
			break
		}
		rows = append(rows, format(c.Columns[column], v))
	}
	return strings.Join(rows, "|")
}

func TestColumns(t *testing.T) {
	const day = 24 * time.Hour
	classes := []string{"O", "PER"}
	type column = table.Column
	for _, tt := range []struct {
		file string
		column
		rows string
	}{
		{"types", column{Name: "bool", DType: tensor.Bool}, "1|0!|0"},
		{"types", column{Name: "int8", DType: tensor.Int8}, "-128|0!|127"},
		{"types", column{Name: "int16", DType: tensor.Int16}, "-32768|0!|32767"},
		{"types", column{Name: "int32", DType: tensor.Int32}, "-2147483648|0!|2147483647"},
		{"types", column{Name: "int64", DType: tensor.Int64}, "-9223372036854775808|0!|9223372036854775807"},
		{"types", column{Name: "uint8", DType: tensor.Uint8}, "0|0!|255"},
		{"types", column{Name: "uint16", DType: tensor.Uint16}, "0|0!|65535"},
		{"types", column{Name: "uint32", DType: tensor.Uint32}, "0|0!|4294967295"},
		{"types", column{Name: "uint64", DType: tensor.Uint64}, "0|0!|18446744073709551615"},
		{"types", column{Name: "float16", DType: tensor.Float16}, "1.5|NaN!|-2"},
		{"types", column{Name: "float32", DType: tensor.Float32}, "1.5|NaN!|-2"},
		{"types", column{Name: "float64", DType: tensor.Float64}, "1.5|NaN!|-2"},
		{"types", column{Name: "s", DType: tensor.Int64, Unit: time.Millisecond}, "-1000|0!|1700000000000"},
		{"types", column{Name: "ms", DType: tensor.Int64, Unit: time.Millisecond}, "-1|0!|1700000000"},
		{"types", column{Name: "us", DType: tensor.Int64, Unit: time.Microsecond}, "-1|0!|1700000000"},
		{"types", column{Name: "ns", DType: tensor.Int64, Unit: time.Nanosecond}, "-1|0!|1700000000"},
		{"types", column{Name: "date", DType: tensor.Int64, Unit: day}, "-1|0!|19000"},
		{"types", column{Name: "id", DType: tensor.Int64}, "-9223372036854775808|0!|9007199254740993"},
		{"types", column{Name: "count", DType: tensor.Int64}, "-7|0!|300"},
		{"types", column{Name: "price", DType: tensor.Float64}, "-0.07|NaN!|19.99"},
		{"types", column{Name: "wide", DType: tensor.Float64}, "-1234.1|NaN!|0.3"},
		{"types", column{Name: "text", Text: true}, "é|!|"},
		{"types", column{Name: "category", Text: true}, "b|!|a"},
		{"types", column{Name: "bytes", Text: true}, "ab|!|c"},
		{"types", column{Name: "fixed", Text: true}, "ab|!|cd"},
		{"types", column{Name: "uuid", Text: true, UUID: true}, "00000000-0000-0000-0000-000000000001|!|80000000-0000-0000-0000-000000000000"},
		{"types", column{Name: "nothing", DType: tensor.Float64}, "NaN!|NaN!|NaN!"},
		{"types", column{Name: "clock"}, ""},
		{"huge-id", column{Name: "id", DType: tensor.Int64}, "the decimal 9223372036854775808 is beyond int64; write the column as text or as floats"},
		{"int96", column{Name: "at", DType: tensor.Int64, Unit: time.Nanosecond}, "-1|0!|1700000000123456789"},
		{"int96-spark", column{Name: "at", DType: tensor.Int64, Unit: time.Microsecond}, "253402214400000000|1000000"},
		{"int96-far", column{Name: "at", DType: tensor.Int64, Unit: time.Nanosecond}, "the time 9999-12-31T00:00:00Z does not fit in 64 bits, in units of 1ns"},
		{"nested", column{Name: "floats", DType: tensor.Float64, Depth: 1}, "[3]1 NaN 3?|[0]!|[0]|[1]NaN?"},
		{"nested", column{Name: "words", Text: true, Depth: 1}, "[3]a,,bc?|[0]!|[0]|[1]d"},
		{"nested", column{Name: "grid", DType: tensor.Int64, Depth: 2}, "[2, 2]1 2 3 0?|[2, 0]|[1, 0]?|the row is ragged: it has lists of 1 and of 2 items"},
		{"nested", column{Name: "point.x", DType: tensor.Int64}, "1|0!|0!|4"},
		{"nested", column{Name: "point.tags", Text: true, Depth: 1}, "[1]a|[0]!|[0]!|[0]"},
		{"nested", column{Name: "spans.start", DType: tensor.Int64, Depth: 1}, "[3]1 0 3?|[0]|[0]!|[1]0?"},
		{"nested", column{Name: "cube", DType: tensor.Int8, Depth: 1, Tensor: tensor.Shape{2, 2}}, "[4]0 1 2 3|[4]4 5 6 7|[4]8 9 10 11|[4]12 13 14 15"},
		{"nested", column{Name: "turned", DType: tensor.Int8, Depth: 1, Tensor: tensor.Shape{2, 2}, Permuted: true}, ""},
		{"range", column{Name: "node", DType: tensor.Int64, Index: true}, "10|8|6"},
		{"index", column{Name: "key", Text: true, Index: true}, "a|b|c"},
		{"classes", column{Name: "label", DType: tensor.Int64, Classes: classes}, "1"},
		{"classes", column{Name: "tags", DType: tensor.Int64, Depth: 1, Classes: classes}, "[2]0 1"},
		{"classes", column{Name: "spans.label", DType: tensor.Int64, Depth: 1, Classes: classes}, "[1]1"},
	} {
		c := mustOpen(t, fixture(t, tt.file))
		i := columnNamed(t, c, tt.Name)
		if !reflect.DeepEqual(c.Columns[i], tt.column) {
			t.Errorf("%s has the column %+v, want %+v", tt.file, c.Columns[i], tt.column)
		}
		if tt.rows == "" {
			continue
		}
		if got := readColumn(c, i); got != tt.rows {
			t.Errorf("%s of %s is %s, want %s", tt.Name, tt.file, got, tt.rows)
		}
	}
}

func TestCodecsAndEncodings(t *testing.T) {
	var want [3][]string
	for i := range 300 {
		n := fmt.Sprint(i*i - 99)
		if i%50 == 7 {
			n = "0!"
		}
		x := slices.Repeat([]string{fmt.Sprint(float64(i%8) / 2)}, i%4)
		want[0] = append(want[0], n)
		want[1] = append(want[1], fmt.Sprint("node", i/3))
		want[2] = append(want[2], fmt.Sprintf("[%d]%s", i%4, strings.Join(x, " ")))
	}
	for _, name := range strings.Fields("snappy checksums gzip brotli lz4 zstd delta1 delta2") {
		c := mustOpen(t, fixture(t, "rows-"+name))
		for i, rows := range want {
			if got := readColumn(c, i); got != strings.Join(rows, "|") {
				t.Errorf("column %d with %s is %s", i, name, got)
			}
		}
	}
}

// PeekInts and Next, mixed, give what Next alone does, and only what is no int64 is left to Next.
func TestPeekInts(t *testing.T) {
	for _, name := range []string{"types", "range", "nested", "rows-snappy", "rows-delta2"} {
		c := mustOpen(t, fixture(t, name))
		for i, column := range c.Columns {
			if !column.DType.IsInteger() || column.Depth > 0 {
				if ints, err := c.Open(i).PeekInts(); len(ints) > 0 || err != nil {
					t.Errorf("%s of %s gave %v, %v", column.Name, name, ints, err)
				}
				continue
			}
			var rows []string
			for r := c.Open(i); int64(len(rows)) < c.Rows; {
				ints, err := r.PeekInts()
				if err != nil {
					t.Fatal(err)
				}
				if n := min(len(ints), 17); n > 0 {
					rows = append(rows, strings.Fields(strings.Trim(fmt.Sprint(ints[:n]), "[]"))...)
					r.Skip(n)
					continue
				}
				v, err := r.Next()
				if err != nil {
					t.Fatal(err)
				}
				rows = append(rows, format(column, v))
				if !v.Null && column.DType != tensor.Uint64 {
					t.Errorf("%s of %s: row %d was not peeked", column.Name, name, len(rows))
				}
			}
			if got, want := strings.Join(rows, "|"), readColumn(c, i); got != want {
				t.Errorf("%s of %s is %s, want %s", column.Name, name, got, want)
			}
		}
	}
}
