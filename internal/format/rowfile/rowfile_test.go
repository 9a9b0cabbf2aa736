package rowfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func open(t testing.TB, content string, opts *Options) (*infile.File, *[]string, error) {
	notes := new([]string)
	opts.Note = func(note string) { *notes = append(*notes, note) }
	in, err := infile.Open(t.Context(), strings.NewReader(content), infile.Options{})
	if err == nil {
		t.Cleanup(in.Close)
	}
	return in, notes, err
}

// read refuses more than 1 MiB.
func read(t testing.TB, content string, opts Options) (a tensor.Array, notes []string, err error) {
	in, noted, err := open(t, content, &opts)
	if err != nil {
		return a, nil, err
	}
	s, err := Open(in, opts)
	if size, _ := s.Shape.Bytes(tensor.Bool); err == nil && (size > 1<<20 || s.Shape[0] > 1<<20) {
		err = fmt.Errorf("the shape is %v", s.Shape)
	}
	if err == nil {
		a, err = tensor.ReadAll(s)
	}
	return a, *noted, err
}

func spell(a tensor.Array) string { return fmt.Sprintf("%v %s", a.DType, table.AppendJSON(nil, a)) }

func shards(t testing.TB, content string, opts Options, id string) (got string) {
	in, _, err := open(t, content, &opts)
	if err == nil {
		err = Shards(in, opts, id, func(s tensor.Shard) error {
			got += fmt.Sprintf("%v%q %s", s.Keys.Ints, s.Keys.Text, spell(s.Rows))
			return s.Rows.Check()
		})
	}
	if err != nil {
		return err.Error()
	}
	return got
}

func TestUntidyTablesGiveTheCleanResult(t *testing.T) {
	for _, content := range []string{
		"1.5,-2\n3,4e0\n", "\ufeff1.5, -2\r\n\r\n3,4\r\n,\r\n", "1,5;-2\n3;4\n", "1,5\t\u22122\n3\t4", "  1.5   -2\n 3 4\n",
		"a,b\n1.5,-2\n3,4\n", "Export of today\n\nA;B\n1,5;-2\n3;4\n", "# a b\n1.5 -2\n3 4\n", "\"1.5\",\"-2\"\n\"3\",\"4\"\n",
		"sep=|\n1.5|-2\n3|4\n", ",0,1\n0,1.5,-2\n1,3,4\n", "0,1\n1.5,-2.0\n3.0,4.0\n", "1.5,-2,\n3,4,\n", "ID,a,b\n7,1.5,-2\n9,3,4\n",
		"a,b\n1.5,-2\na,b\n3,4\n", "\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",3,4\n", "\xff\xfe1\x00.\x005\x00,\x00-\x002\x00\n\x003\x00,\x004\x00",
		"[[1.5, -2], [3, 4]]", "[1.5, -2]\n[3, 4]\n", `[{"a": 1.5, "b": -2}, {"b": 4, "a": "3", "c": "note"}]`,
		"{\"id\": 1, \"name\": \"x\", \"v\": [1.5, -2]}\n\n{\"id\": 0, \"name\": \"y\", \"v\": [3, 4]}",
	} {
		if a, _, err := read(t, content, Options{}); err != nil || spell(a) != "float64 [[1.5,-2.0],[3.0,4.0]]" {
			t.Errorf("%q: got %v, %v", content, a, err)
		}
	}
}

func TestTextIsReadExactlyOrRefused(t *testing.T) {
	for _, c := range []struct {
		content string
		dtype   tensor.DType
		want    string
	}{
		{"16777217\n-9223372036854775808\n", 0, "int64 [16777217,-9223372036854775808]"},
		{"18446744073709551615\n", 0, "uint64 [18446744073709551615]"},
		{"18446744073709551616\n", 0, "line 1: the integer"},
		{"-1\n9223372036854775808\n", 0, `line 2: column 1: "9223372036854775808" does not fit int64`},
		{"mask,other\nTrue,FALSE\n", 0, "bool [[true,false]]"},
		{"Labels of 2026\nlabel\n3\n4\n", 0, "int64 [3,4]"},
		{"0,1\n2,3\n", 0, "int64 [[0,1],[2,3]] took line 1 as a row"},
		{"0\n0.5\n", 0, "float64 [0.0,0.5] took line 1 as a row"},
		{",0\n0,0.5\n1,1.5\n", 0, "float64 [0.5,1.5]"},
		{"a,b\n1,2\n,\n3,4\n", 0, "int64 [[1,2],[3,4]] skipped line 3"},
		{"nan,-inf\n1,-0.0\n", 0, `float64 [["NaN","-Infinity"],[1.0,-0.0]]`},
		{"[NaN, Infinity]", tensor.Float16, `float16 ["NaN","Infinity"]`},
		{"1.000000000000000000e+00,-128.0,1e2\n", tensor.Int8, "int8 [[1,-128,100]]"},
		{"1,128\n", tensor.Int8, `column 2: "128" does not fit int8`},
		{"0.5\n", tensor.Int64, "does not fit int64"},
		{"1e39\n", tensor.Float32, "does not fit float32"},
		{"70000\n", tensor.Float16, "does not fit float16"},
		{"1,2\n3\n", 0, "line 2: the rows are ragged"},
		{"1,2\n3,4\n5,6,7\n", 0, "line 3: the rows are ragged"},
		{"a,b\n1,2\n,3\n", 0, `line 3: column 1 ("a"): there is no value`},
		{"1.5\n\"\"\n2\n", 0, `float64 [1.5,"NaN",2.0]`},
		{"NA\n1\n", 0, `line 1: column 1: "NA" is not a number`},
		{"1;1,234\n2;3\n", 0, "thousands separator"},
		{"0x10,1_0\n1,2\n3,0x10\n", 0, `"0x10" is not a number`},
		{"[[1,2],[3]]", 0, "row 1 has the shape [1], but the first, on line 1, has [2]"},
		{"[[[1],[2,3]]]", 0, "ragged"},
		{"[[1,[2]]]", 0, "ragged"},
		{"[[[],1]]", 0, "ragged"},
		{"[1,null]", 0, "there is no value"},
		{"[[1.5,null]]", 0, `float64 [[1.5,"NaN"]]`},
		{`[{"a":null,"b":1.5},{"a":2,"b":3}]`, 0, `float64 [["NaN",1.5],[2.0,3.0]]`},
		{"a,b\n1.5,\n,2.0\n", 0, `float64 [[1.5,"NaN"],["NaN",2.0]]`},
		{"a,b\n1.5,2.0\n,\n3.0,4.0\n", 0, "line 3: cannot tell whether the line is blank, or a row of NaN"},
		{"3 2\n0.5 1.5\n2.5 3.5\n4.5 5.5\n", 0, `line 1: cannot tell whether "3", "2" is a row or counts`},
		{"1::2\n3::4\n", 0, "int64 [[1,2],[3,4]]"},
		{"v\n\"[1, 2]\"\n\"[3, 4]\"\n", 0, "int64 [[1,2],[3,4]]"},
		{"1.5,2\n3,caf\xe9\n", 0, "not UTF-8"},
		{`{"a":[1],"b":2}`, 0, `choose one of "a", "b" with ‹key›`},
		{"{\"a\":1}\n{}", 0, `line 2: the record lacks "a"`},
		{"{\"a\":1}\n{\"a\":1", 0, "line 2: invalid JSON"},
	} {
		a, notes, err := read(t, c.content, Options{DType: c.dtype})
		got := fmt.Sprint(err)
		if err == nil {
			got = spell(a) + " " + strings.Join(notes, "; ")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestKeysAreIntegersOnlyIfAllAre(t *testing.T) {
	for content, want := range map[string]string{
		"x,Item ID\n5,1.0\n6,\"0\"\n":                            `[1 0][] int64 [5,6]`,
		"id,x\n007,5\n1.0,6\n":                                   `[]["007" "1.0"] int64 [5,6]`,
		"the 1 2\n'=of 3 4\n":                                    `[]["the" "'=of"] int64 [[1,2],[3,4]]`,
		"a 1 2\n\" 3 4\n# 5 6\n12\" 7 8\n. . . 9 0\nTotal 1 1\n": `[]["a" "\"" "#" "12\"" ". . ." "Total"] int64 [[1,2],[3,4],[5,6],[7,8],[9,0],[1,1]]`,
		"a 1 2\r\" 3 4\r":                                        `[]["a" "\""] int64 [[1,2],[3,4]]`,
		"1 3\nthe " + strings.Repeat("\x9a\x99\x19\xbe", 30):     "binary format",
		"2 1\n7 0.5\n9 1.5 \n":                                   `[7 9][] float64 [0.5,1.5]`,
		"3 2\nnan 1 2\n, 3 4\n":                                  "declares 3 vectors, but the file has 2",
		"a 1 2\nb 3 4\nc 5 6 7\n":                                "line 3: expected a word and 2 numbers",
		"id,x\n1.23457E+11,5\n":                                  "rounded by a spreadsheet",
		"id,x\n1,5\n,6\n":                                        "line 3: the row has no key",
		"id,x\n1,5\nTotal,5\n":                                   "footer of totals",
		"id,x,Remarks\n1,5,\n2,6,checked\n":                      `[1 2][] int64 [5,6]`,
		"id,key,x\n1,2,3\n":                                      "‹id› names one",
		`{"id":"1.0","x":5}`:                                     `[]["1.0"] int64 [5]`,
		`{"id":null,"x":5}`:                                      "neither an integer nor text",
		`[{"id":7,"x":[1,2]}, {"id":8,"x":[1]}]`:                 `that of the key "8" has the shape [1]`,
		`[{"id":-1,"x":[[1]]}, {"x":[[2]],"id":3}]`:              `[-1 3][] int64 [[[1]],[[2]]]`,
	} {
		if got := shards(t, content, Options{}, ""); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
	if got := shards(t, "1,2,3,4\n", Options{Columns: []string{"3", "1-2"}}, "4"); got != "[4][] int64 [[3,1,2]]" {
		t.Errorf("chosen columns: %s", got)
	}
}

func TestLaterShardsFollowTheFirstOnesColumns(t *testing.T) {
	opts := Options{Order: new(Order)}
	if got := shards(t, "id,a,b\n0,1,2\n", opts, "") + shards(t, `{"B":2,"id":0,"a":1}`, opts, ""); got != strings.Repeat("[0][] int64 [[1,2]]", 2) {
		t.Error(got)
	}
}

func TestKeysSurviveEveryFormat(t *testing.T) {
	keys := tensor.Keys{Text: []string{"=1+1", "'=a", "a,\"b\"\n;", "# c", " d ", "\x1b[2J", "1.0", "id", "日本"}}
	rows := tensor.Of(slices.Repeat([]int64{1, 2}, keys.Len()), int64(keys.Len()), 2)
	for _, format := range []table.Format{table.CSV, table.TSV, table.JSONL, table.Parquet} {
		var out bytes.Buffer
		err := Write(t.Context(), &out, format, Table{rows.Stream(), func(first, n int64) (tensor.Keys, error) {
			return tensor.Keys{Text: keys.Text[first:][:n]}, nil
		}})
		if got, want := shards(t, out.String(), Options{}, ""), fmt.Sprintf("[]%q %s", keys.Text, spell(rows)); err != nil || got != want {
			t.Errorf("%s: got %s, %v", format, got, err)
		}
		if format == table.CSV && strings.Contains(out.String(), "\n=") {
			t.Errorf("a formula in %q", &out)
		}
	}
}

func parquetFiles(t testing.TB) (contents []string) {
	names, _ := filepath.Glob("testdata/*.parquet")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, string(data))
	}
	return contents
}

func TestParquetThatPyArrowWrote(t *testing.T) {
	files := parquetFiles(t)
	for i, content := range files {
		if got := shards(t, content, Options{}, ""); got != "[2 0 1][] int64 [[[5,6]],[[1,2]],[[3,4]]]" {
			t.Errorf("file %d: %s", i, got)
		}
		if _, _, err := read(t, content[:len(content)-1], Options{}); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("file %d, cut: %v", i, err)
		}
	}
	if got := shards(t, files[0], Options{Columns: []string{"id"}, DType: tensor.Uint8}, "name"); got != `[]["c" "a" "b"] uint8 [2,0,1]` {
		t.Error(got)
	}
}

// Whatever is read can be written, and comes back the same.
func fuzzTable(f *testing.F, format table.Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		a, _, err := read(t, content, Options{Options: table.Options{Format: format}})
		if err != nil {
			return
		}
		shards(t, content, Options{Options: table.Options{Format: format}}, "")
		var out bytes.Buffer
		if a.Shape[0] == 0 || Write(t.Context(), &out, format, Table{Rows: a.Stream()}) != nil {
			return
		}
		if again, _, err := read(t, out.String(), Options{Options: table.Options{Format: format, Header: table.HeaderNo}, DType: a.DType}); err != nil || !bytes.Equal(a.Data, again.Data) {
			t.Errorf("%v came back as %v, %v", a, again, err)
		}
	})
}

func FuzzCSV(f *testing.F) {
	fuzzTable(f, table.CSV, "t\n\nid;a\n1;2,5\n", ",0,1\n0,nan,true\n", "1 2\n3 4")
}
func FuzzJSON(f *testing.F) {
	fuzzTable(f, table.JSONL, `{"id":"a","x":[[1.5],[NaN]]}`, `[{"id":1,"a":2,"b":3}]`, "[[],[]]")
}
func FuzzParquet(f *testing.F) { fuzzTable(f, table.Parquet, parquetFiles(f)...) }

func BenchmarkRead(b *testing.B) {
	for name, content := range map[string]string{
		"labels": strings.Repeat("7\n42\n", 500_000),
		"floats": strings.Repeat(strings.Repeat("-0.123456,", 99)+"1.5\n", 10_000),
		"json":   strings.Repeat(`{"id":7,"v":[`+strings.Repeat("-0.123456,", 99)+"1.5]}\n", 10_000),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				if _, _, err := read(b, content, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// A word comes back as it is, unless it has blanks or looks like a CSV writer's field.
func FuzzWordVectors(f *testing.F) {
	f.Add(`12"`, "2 2\n")
	f.Fuzz(func(t *testing.T, word, other string) {
		shards(t, other, Options{}, "")
		if word == "" || len(word) > 1000 || !utf8.ValidString(word) || strings.ContainsAny(word, " \t\r\n") || strings.Contains(word, `""`) {
			return
		}
		want := fmt.Sprintf("[]%q int64 [[1,2],[3,4]]", []string{"the", word})
		if got := shards(t, "2 2\nthe 1 2\n"+word+" 3 4\n", Options{}, ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
