package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/ladle/ladle/internal/format/infile"
)

func newDetectingReader(src io.Reader) (*Reader, error) {
	r, err := NewReader(src)
	if err == nil && r.Separator == "" {
		sep, _ := r.detect(false, func([]string) bool { return false })
		r.SetSeparator(sep)
	}
	return r, err
}

// readAll returns each row as "LINE:field/field".
func readAll(src io.Reader) (string, error) {
	r, err := newDetectingReader(src)
	var rows []string
	for err == nil {
		if err = r.Next(); err == nil && Filled(r.Fields) > 0 {
			rows = append(rows, fmt.Sprintf("%d:%s", r.Line, bytes.Join(r.Fields, []byte("/"))))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.Join(rows, " "), err
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestRows(t *testing.T) {
	const plain = "1:a/b 2:c/d"
	for text, want := range map[string]string{
		"a,b\nc,d\n":                     plain,
		"a;b\r\nc;d":                     plain,
		"a\tb\rc\td\r":                   plain,
		"a | b\nc | d\n":                 plain,
		"  a \t b \nc d\n":               plain,
		"\ufeffa,b\n\ufeffc,d\n":         plain,
		"\"a\" , \"b\"\nc,\u00a0d\u00a0": plain,
		"sep=:\na:b,c\n":                 "2:a/b,c",
		"a,b\n\n , \n,,\nc,d\n":          "1:a/b 5:c/d",
		"# x\n%\n#---\na,b\n% y\n#c,d\n": "4:a/b 6:#c/d",
		"\"a\r\n\"\"b\",\" c\"\nd,e\"\n": "1:a\r\n\"b/ c 3:d/e\"",
		"1;2;0,5\n3;4;1,5\n":             "1:1/2/0,5 2:3/4/1,5",
		"1 2 0,5\n3 4 1,5\n":             "1:1/2/0,5 2:3/4/1,5",
		"New York,San Jose\nSt Paul,A B": "1:New York/San Jose 2:St Paul/A B",
		"10 Elm St\t20 Oak St\n":         "1:10 Elm St/20 Oak St",
		"1\t\t3\n4\t5\t6\n":              "1:1//3 2:4/5/6",
		"a::b\nc::d\n":                   plain,
		"a||b\nc||d\n":                   plain,
		"a<SEP>b\n\"c\"<SEP>d":           plain,
		"1::A: b (1)::c\n2::D::e\n":      "1:1/A: b (1)/c 2:2/D/e",
		"Gene::1\tDrug::2\n":             "1:Gene::1/Drug::2",
		"std::map std::set\n":            "1:std::map/std::set",
		"1||3|4\n5||7|8\n":               "1:1//3/4 2:5//7/8",
		"1\t2\n3 4\n":                    "1:1/2 2:3/4",
		"1 2 {'a': 1, 'b': 2}\n3 4 {}\n": "1:1/2/{'a': 1, 'b': 2} 2:3/4/{}",

		inUTF16(binary.LittleEndian, "\ufeffa,b\r\nc,d"):  plain,
		inUTF16(binary.BigEndian, "\ufeffa,b\nc,d"):       plain,
		inUTF16(binary.LittleEndian, "\ufeff東京,😀\nc,d\n"): "1:東京/😀 2:c/d",
	} {
		if got, err := readAll(iotest.OneByteReader(strings.NewReader(text))); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for want, text := range map[string]string{
		"line 2: the quote before":          "a,b\n\"c,d\n",
		"line 2: text follows":              "a,b\n\"c\"x,d\n",
		"line 3: found a NUL":               "a,b\nc,d\n\x00\x00",
		"line 2: the line is longer":        "a,b\n" + strings.Repeat("x", MaxLineBytes+1),
		"line 2: a quote is not closed":     "a,b\n\"" + strings.Repeat("x,y\n", MaxLineBytes/3),
		"line 2: the row has more than 655": "sep=,\na" + strings.Repeat(",", MaxFields),
		"binary data":                       "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00",
	} {
		if _, err := readAll(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestRowAcrossTheEndOfTheBuffer(t *testing.T) {
	const row = "\"a\"\"\r\nb\" ,c\r\n# note\r\n"
	for shift := range len(row) + 2 {
		long := strings.Repeat("y", MaxLineBytes-4-shift)
		got, err := readAll(strings.NewReader("x," + long + "\r\n" + row + "d,e"))
		if got = strings.Replace(got, long, "", 1); err != nil || got != "1:x/ 2:a\"\r\nb/c 5:d/e" {
			t.Fatalf("shift %d: got %.80q, %v", shift, got, err)
		}
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	r, err := newDetectingReader(strings.NewReader(strings.Repeat("a,\"b\"\"c\",7\n", 200)))
	if err != nil {
		t.Fatal(err)
	}
	if n := testing.AllocsPerRun(100, func() { err = r.Next() }); n != 0 || err != nil {
		t.Errorf("got %v allocations a row, %v", n, err)
	}
}

func TestWriterGuardsFormulas(t *testing.T) {
	var out strings.Builder
	w := NewWriter(&out, Comma)
	for _, field := range []string{"=1+1", "'@x", "'plain", "a;=b", "#tag", "\x1b[2J"} {
		w.Text([]byte(field), false)
	}
	w.Int(-5)
	const want = "'=1+1,''@x,'plain,\"a;=b\",\"#tag\",\"\x1b[2J\",-5\n"
	if err := errors.Join(w.EndRow(), w.Flush()); err != nil || out.String() != want {
		t.Errorf("got %q, %v, want %q", out.String(), err, want)
	}
}

func TestQuoteCutsAtACharacter(t *testing.T) {
	if got, want := Quote("\x1b"+strings.Repeat("é", 50)), `"\x1b`+strings.Repeat("é", 29)+`"...`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzInts checks that the shortcut changes no row, no line number and no error.
func FuzzInts(f *testing.F) {
	f.Add("1,2\n3, 4 \r\n05,6\n7,8,\n9,\"1\"\r2,3", byte(0), byte(0))
	f.Add("1 2 x\n3\t4  {a b}\n5 6 \n7 8 \"\n\"\n# c\n9999999999999999999 1 2\n", byte(1), byte(1))
	f.Fuzz(func(t *testing.T, text string, sep, extra byte) {
		width, second := 2+int(extra%2), 1+int(extra%2*(extra>>1&1))
		read := func(shortcut bool) (rows []string) {
			r := &Reader{Window: infile.Window{Data: []byte(text), Err: io.EOF}, next: 1}
			r.SetSeparator([]Separator{Comma, Spaces, Tab}[sep%3])
			a, b := make([]int64, 3), make([]int64, 3)
			columns := make([]IntColumn, width)
			columns[0], columns[second] = IntColumn{Values: a, Max: math.MaxInt64}, IntColumn{Values: b, Max: math.MaxInt64}
			for {
				if shortcut {
					n, line := r.Ints(columns, 0, len(a))
					for i := range n {
						rows = append(rows, fmt.Sprint(line+int64(i), width, []string{strconv.FormatInt(a[i], 10), strconv.FormatInt(b[i], 10)}))
					}
				}
				if err := r.Next(); err != nil {
					return append(rows, err.Error())
				}
				if len(r.Fields) > second {
					rows = append(rows, fmt.Sprint(r.Line, len(r.Fields), []string{string(r.Fields[0]), string(r.Fields[second])}))
				}
			}
		}
		if fast, slow := read(true), read(false); !slices.Equal(fast, slow) {
			t.Errorf("Ints gave %q, Next gave %q", fast, slow)
		}
	})
}

// FuzzReader checks that writing what was read, and reading that, gives the same rows.
func FuzzReader(f *testing.F) {
	f.Add("sep=;\n# c\na;\"b\"\"\n\";=c\r\n")
	f.Add(inUTF16(binary.LittleEndian, "\ufeffa\tb\n"))
	f.Fuzz(func(t *testing.T, text string) {
		r, err := newDetectingReader(strings.NewReader(text))
		if err != nil || len(text) > MaxLineBytes/4 {
			return
		}
		var out bytes.Buffer
		var want, got [][]string
		w := NewWriter(&out, Comma)
		for r.Next() == nil {
			if len(r.Fields) == 0 { // a blank line between spaces
				continue
			}
			var row []string
			for _, field := range r.Fields {
				w.Text(field, false)
				row = append(row, string(field))
			}
			want = append(want, row)
			if err := errors.Join(w.EndRow(), w.Flush()); err != nil {
				t.Fatal(err)
			}
		}
		r = &Reader{Window: infile.Window{Data: out.Bytes(), Err: io.EOF}, next: 1}
		r.SetSeparator(Comma)
		for r.Next() == nil {
			var row []string
			for _, field := range r.Fields {
				row = append(row, string(Unguard(field)))
			}
			got = append(got, row)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %q", want, got)
		}
	})
}
