package cli

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// A folder runs commands on files of its own.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, content string) {
	f.Helper()
	if err := os.WriteFile(f.path(name), []byte(content), 0o600); err != nil {
		f.Fatal(err)
	}
}

// args splits a line, in which ./ stands for the folder, and adds more as it is.
func (f folder) args(line string, more ...string) (args []string) {
	for word := range strings.FieldsSeq(line) {
		if !strings.HasPrefix(word, "../") {
			word = strings.Replace(word, "./", f.dir+"/", 1)
		}
		args = append(args, word)
	}
	return append(args, more...)
}

func (f folder) try(line string, more ...string) (stdout, stderr string, code int) {
	var out, messages bytes.Buffer
	code = Run(f.Context(), f.args(line, more...), nil, &out, &messages)
	return out.String(), messages.String(), code
}

func (f folder) run(line string, more ...string) string {
	f.Helper()
	stdout, stderr, code := f.try(line, more...)
	if code != 0 {
		f.Fatalf("%s %q: %s", line, more, stderr)
	}
	return stdout
}

// A form is a way of laying out a file.
type form int

const (
	header   form = 1 << iota // CSV with a header
	bare                      // CSV without one
	spaced                    // columns set apart by spaces
	jsonText                  // JSON or JSON Lines

	tables = header | bare | spaced
	every  = tables | jsonText
)

// A textReader is a command that reads text.
type textReader struct {
	name  string
	form  form
	clean string // with each id in angle brackets
	// These are separated by " && ". The file is ./in, and the last one's output is the result.
	commands string
	want     string // part of the clean result
}

const (
	showGraph  = " && graph export ./f g - --format csv"
	showTensor = " && tensor export ./f t - --format jsonl"
	importDocs = "text import ./f x ./in --tokenizer ../../examples/tokenizer.json"
	showDocs   = " && text show ./f x"
	triangle   = "graph import ./f g ./triangle"
)

var textReaders = []textReader{
	{"edges", header, "src,dst,date,weight\n<0>,<1>,2024-01-31,0.5\n<1>,<2>,2024-02-13,2.5\n", "graph import ./f g ./in --time date --weight weight" + showGraph, "1,2,2024-02-13,2.5"},
	{"keyed edges", header, "source,target\nZoë,Al\nAl,Bo\n", "graph import ./f g ./in" + showGraph, "Zoë,Al\nAl,Bo"},
	{"pairs", bare, "<0>,<1>\n<1>,<2>\n<2>,<0>\n", "graph import ./f g ./in" + showGraph, "dst\n0,1\n1,2\n2,0"},
	{"snap", spaced, "<0> <1>\n<1> <2>\n<2> <0>\n", "graph import ./f g ./in" + showGraph, "dst\n0,1\n1,2\n2,0"},
	{"mtx", spaced, "%%MatrixMarket matrix coordinate pattern general\n2 2 2\n<1> <2>\n<2> <1>\n", "graph import ./f g ./in" + showGraph, "dst\n0,1\n1,0"},
	{"deletions", header, "src,dst\n<0>,<1>\n<2>,<0>\n", triangle + " && graph delete-edges ./f g ./in" + showGraph, "dst\n1,2\n"},
	{"node times", header, "id,date\n<2>,2024-01-31\n<0>,2024-02-13\n<1>,2024-02-13\n", triangle + " --node-time ./in && graph sample ./f g --nodes 0,2 --fanout 1 --seed 1 --json", `"edge":[2]`},
	{"weights", header, "weight\n0.5\n2.5\n4\n", triangle + " --weight-file ./in" + showGraph, "1,2,2.5"},
	{"times", header, "date\n2024-01-31\n2024-02-13\n2024-02-13\n", triangle + " --time-file ./in" + showGraph, "0,1,2024-01-31"},
	{"matrix", bare, "0.5,1\n2.5,-3\n", "tensor import ./f t ./in" + showTensor, "[2.5,-3.0]"},
	{"shard", header, "id,a,b\n<1>,0.5,1\n<0>,2.5,-3\n", "tensor merge ./f t ./in" + showTensor, `{"id":0,"value":[2.5,-3.0]}`},
	{"json shard", jsonText, "{\"id\":<1>,\"value\":[0.5]}\n{\"id\":<0>,\"value\":[2.5]}\n", "tensor merge ./f t ./in --format jsonl" + showTensor, `{"id":0,"value":[2.5]}`},
	{"rows", header, "row\n<2>\n<1>\n", "tensor import ./f t ./triangle && tensor gather ./f t --rows-file ./in", "2 0\n1 2"},
	{"json lines", jsonText, "{\"id\":<7>,\"text\":\"Zoë ran\",\"spans\":[[0,3,\"P\"]]}\n{\"id\":<8>,\"text\":\"a\"}\n", importDocs + " --format json" + showDocs, "id 7: 1 span, 1 window\n  [Zoë P] ran"},
	{"json array", jsonText, "[{\"id\":<7>,\"text\":\"Zoë ran\",\n\"spans\":[[0,3,\"P\"]]}]\n", importDocs + " --format json" + showDocs, "id 7: 1 span, 1 window\n  [Zoë P] ran"},
	{"conll", spaced, "<1> Zoë B-P\n<2> ran O\n\n<1> Al B-P\n", importDocs + showDocs, "  [Zoë P] ran\n"},
	{"conll csv", header, "sentence,word,tag\n<1>,Zoë,B-P\n<1>,ran,O\n<2>,Al,B-P\n", importDocs + showDocs, "  [Zoë P] ran\n"},
	{"labels", bare, "O\nB-P\nI-P\n", "text import ./f x ./words --tokenizer ../../examples/tokenizer.json --labels ./in", "labels: O B-P I-P\n"},
	{"tokenizer", jsonText, "{\"pre_tokenizer\":{\"type\":\"Whitespace\"},\n\"model\":{\"type\":\"WordPiece\",\"unk_token\":\"?\",\"vocab\":{\"?\":<0>,\"Zoë\":<1>}}}\n", "text import ./f x ./words --tokenizer ./in && text show ./f x --tokens", "Zoë/B-P"},
	{"dict", jsonText, "{\"name\":\"Zoë\",\n\"lr\":0.5}\n", "dict import ./f d ./in && dict export ./f d -", `{"name":"Zoë","lr":0.5}`},
	{"list", jsonText, "[\"Zoë\",\n0.5]\n", "list import ./f l ./in && list export ./f l -", `["Zoë",0.5]`},
	{"order", spaced, "<1>\n<0>\n", "list create ./f l [7,8] && list permute ./f l @./in && list export ./f l -", "[8,7]"},
}

var markedID = regexp.MustCompile(`<(\d)>`)

// read returns the result, or "" if the file was refused, and all that was said on the way.
func (r textReader) read(t *testing.T, content string) (result, said string) {
	f := newFolder(t)
	f.write("in", content)
	f.write("triangle", "0,1\n1,2\n2,0\n")
	f.write("words", "Zoë B-P\nran O\n")
	for command := range strings.SplitSeq(r.commands, " && ") {
		stdout, stderr, code := f.try(command)
		if result, said = stdout, said+stdout+stderr; code != 0 {
			return "", said
		}
	}
	return result, said
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func matching(pattern, with string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(s string) string { return re.ReplaceAllString(s, with) }
}

func inUTF16(order binary.AppendByteOrder, mark string) func(string) string {
	return func(s string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(mark + markedID.ReplaceAllString(s, "$1"))) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
}

// causes has, by reader, what must be said where the result is not the clean one. The name "" stands for all.
type causes map[string]string

func cause(words string, readers ...string) causes { return causes{}.and(words, readers...) }

func (c causes) and(words string, readers ...string) causes {
	for _, name := range readers {
		c[name] = words
	}
	return c
}

var variations = []struct {
	name   string
	forms  form
	change func(string) string
	causes causes
}{
	{"BOM", every, matching(`^`, "\ufeff"), nil},
	{"UTF-16LE", every, inUTF16(binary.LittleEndian, "\ufeff"), nil},
	{"UTF-16BE", every, inUTF16(binary.BigEndian, "\ufeff"), nil},
	{"unmarked UTF-16", every, inUTF16(binary.LittleEndian, ""), causes{"": "not UTF-8"}},
	{"Latin-1", every, replacing("ë", "\xeb"), cause("UTF-8", "keyed edges", "json lines", "json array", "conll", "conll csv", "tokenizer", "dict", "list")},
	{"CRLF", every, replacing("\n", "\r\n"), nil},
	{"CR", every, replacing("\n", "\r"), nil},
	{"no last line end", every, matching(`\n$`, ""), nil},
	{"blank rows around", every, matching(`^|$`, "\n \n"), nil},
	{"blank row within", every, matching(`^(.*\n.*\n)`, "$1\n"), cause("the line is empty", "weights", "times").and("an empty line", "conll csv")},
	{"semicolons and decimal commas", header | bare, replacing(",", ";", ".", ","), nil},
	{"sep line", header | bare, func(s string) string { return "sep=;\n" + strings.ReplaceAll(s, ",", ";") }, cause("title", "labels")},
	{"tabs", header | bare, replacing(",", "\t"), nil},
	{"padding", header | bare, replacing(",", ", "), nil},
	{"quoted fields", tables, matching(`[^, \n]+`, `"$0"`), cause("does not start with a %%MatrixMarket", "mtx")},
	{"quoted ids", every, matching(`<\d>`, `"$0"`), cause("expected a number", "tokenizer")},
	{"ids as 1.0", every, matching(`<\d>`, "$0.0"), cause("an id from 0", "tokenizer")},
	{"ids as 1,0", header | bare, replacing(",", ";", ".", ",", ">", ">,0"), cause("decimal commas", "rows")},
	{"leading zeros", every, matching(`<\d>`, "00$0"), cause(`has the id "00`, "edges", "pairs", "snap", "node times").
		and(`has the key "001"`, "shard").and("leading zero", "json shard", "json lines", "json array", "tokenizer")},
	{"header case", header, func(s string) string {
		names, rest, _ := strings.Cut(s, "\n")
		return strings.ToUpper(names) + "\n" + rest
	}, nil},
	{"field case", jsonText, replacing(`"id"`, `"ID"`, `"text"`, `"Text"`, `"value"`, `"VALUE"`, `"spans"`, `"Spans"`), nil},
	{"title", every, matching(`^`, "Export of the day\n\n"), cause("a title", "mtx", "labels").
		and(`"Export`, "json shard", "json lines", "json array", "tokenizer", "dict", "list", "order")},
	{"title with a year", header | bare, matching(`^`, "Report,2024\n"), cause("a title", "keyed edges", "pairs", "deletions", "labels").
		and(`"Report" is not a number`, "matrix").and(`the time "date"`, "node times")},
	{"day first", header, replacing("2024-01-31", "31/01/2024", "2024-02-13", "13/02/2024"), nil},
	{"month first", header, replacing("2024-01-31", "1/31/2024 12:00 AM", "2024-02-13", "2/13/2024"), nil},
	{"dates with dots", header, replacing("2024-01-31", "31.01.2024", "2024-02-13", "13.2.24"), nil},
	{"month names", header, replacing("2024-01-31", `"Jan 31, 2024"`, "2024-02-13", "13-Feb-2024"), nil},
	{"zones", header, replacing("2024-01-31", "2024-01-31T01:00:00+01:00", "2024-02-13", "20240213T000000Z"), nil},
	{"ambiguous dates", header, replacing("2024-01-31", "01/02/2024", "2024-02-13", "03/02/2024"), cause("ambiguous date", "edges", "node times", "times")},
	{"day numbers", header, replacing("2024-01-31", "45322", "2024-02-13", "45335"), cause("day numbers", "edges", "node times", "times")},
}

func TestUntidyFilesGiveTheCleanResultOrNameTheCause(t *testing.T) {
	cases := 0
	for _, r := range textReaders {
		t.Run(r.name, func(t *testing.T) {
			clean, said := r.read(t, markedID.ReplaceAllString(r.clean, "$1"))
			if !strings.Contains(clean, r.want) {
				t.Fatalf("the clean file gave %q, which lacks %q", said, r.want)
			}
			for _, v := range variations {
				content := v.change(r.clean)
				if r.form&v.forms == 0 || content == r.clean {
					continue
				}
				cases++
				content = markedID.ReplaceAllString(content, "$1")
				got, said := r.read(t, content)
				if cause := cmp.Or(v.causes[r.name], v.causes[""]); cause == "" && got != clean || !strings.Contains(said, cause) {
					t.Errorf("%s: %q gave %q, not the clean result or the cause %q", v.name, content, said, cause)
				}
			}
		})
	}
	t.Logf("%d readers, %d cases", len(textReaders), cases)
}

func TestFilesThatCouldBeMisread(t *testing.T) {
	const refused = ""
	cases := []struct{ reader, content, result, said string }{
		{"snap", "Edges 2024\n\na b\nb c\n", refused, "is a title or an edge"},
		{"snap", "a 1\nb 2\n\nc 3\n", "dst\na,1\n", ""},
		{"node times", "id,date\n0,\n1,\n2,\n", refused, "no times beside them"},
		{"matrix", "weight\n1,5\n2,5\n", refused, "has decimal commas"},
		{"matrix", "a,b\n1,5,2,5\n3,5,4,5\n", refused, "has decimal commas"},
		{"matrix", "1,05\n2,5\n", refused, "has decimal commas"},
		{"matrix", "sep=;\nweight\n1,5\n", `"value":1.5`, ""},
		{"matrix", "x\n1\n\n2\n", `{"id":1,"value":2}`, "skipped line 3"},
		{"matrix", "id,a\n1,5\n\"total\",2\n", `{"id":1,"value":2}`, ""},
		{"rows", "row\nabout 2\n1\n0\n", refused, "a header or a faulty value"},
		{"shard", "id,a\nx,1\ny,2\nTotal,3\n", refused, "footer of totals"},
		{"shard", "\"id\",\"a\"\n\"1\",1\n\"Total\",1\n", refused, "footer of totals"},
		{"shard", "the 1 2\ntotal 3 4\nnan 5 6\n", `{"id":"total","value":[3,4]}`, ""},
		{"shard", "id,a\n1.0,1\nNaN,2\n0.0,3\n", refused, "stands for a missing value"},
		{"shard", "id,a\n1.2345678901234568e+18,1\n", refused, "lost digits"},
		{"shard", "id,a\n1.5E+12,\"0,5\"\n", refused, "rounded by a spreadsheet"},
		{"shard", "id,a\n'0',1\n'1',2\n", `"'0'"`, "took the keys as text"},
		{"shard", "id,a\nx,1\n# y,2\n", `"x"`, "1 comment inside the table, from line 3"},
		{"json shard", `{"id":0,"value":"1,234"}`, refused, "thousands separator"},
		{"json shard", `{"id":0,"value":["n/a",1]}`, refused, `"n/a" is not a number`},
		{"json lines", "{\"text\":\"a\"}\n\ufeff{\"text\":\"b\"}", "  b\n", ""},
		{"json lines", `{"text":"a b","spans":[[0,1,1.0],[2,3,1]]}`, "[a 1] [b 1]", ""},
		{"json lines", `{"tokens":["a"],"tags":["1.0"]}`, refused, "--tag-names"},
		{"conll", "a O\n\n\ufeffb O\n", "  b\n", ""},
		{"conll", "a\tO\n\"\"\"\"\tO\n\"b,c\"\tB-X\n", `a " [b,c X]`, ""},
		{"conll", "\"\tO\n\"b\"\tB-X\nc\tO\n", `" ["b" X] c`, ""},
		{"conll", "1;a;O\n1,0;b;B-X\n2;c;O\n", "a [b X]\n", ""},
		{"conll", "word,tag\na,O\nWORD,TAG\nb,B-X\n", "1 window\n  [b X]\n", ""},
		{"conll", "Wort,Etikett\na,O\nb,B-X\n", refused, "if it is a title or a header"},
		{"conll", "Wort,Etikett\na,O\nb,X\nc,O\n", "[b X]", "if it is a title or a header"},
		{"conll", "1\t1\tNew\tB-L\n1\t2\tYork\tI-L\n", "[New York L]", "words from column 3"},
		{"conll", "1-1\t0-3\tNew\tB-L\n1-2\t4-8\tYork\tI-L\n", "[New York L]", "words from column 3"},
		{"conll", "a\tNew\tB-L\na\tYork\tI-L\nb\tgo\tO\n", "  [New York L]\n", "words from column 2"},
		{"conll", "bc/cnn_01 0 0 New NNP B-L\nbc/cnn_01 0 1 York NNP I-L\n\nbc/cnn_01 0 0 go VB O\n", "  [New York L]\n", "words from column 4"},
		{"conll", "7 B-N\n7 I-N\n", "[7 7 N]", ""},
		{"conll", "doc,sent,word,tag\n1,1,New,B-L\n1,1,York,I-L\n1,2,go,O\n", "  [New York L]\n", ""},
		{"conll", "My notes\n{\"text\":\"a\"}\n", refused, "remove the title"},
		{"keyed edges", "Source,Target\nann,bo\nsource,target\nbo,cy\n", refused, "header is repeated"},
		{"keyed edges", "| src | dst |\n|:--|---|\n| ann | bo |\n", refused, "part of a rule"},
		{"keyed edges", "Export, March\nfollower,followed\nann,bo\nbo,cy\n", refused, "if it is a title"},
		{"matrix", "2022,2023\n5,3\n", "[2022,2023]", "pass --header"},
		{"matrix", "10,20\n1.5,2.5\n", "[10.0,20.0]", "pass --header"},
		{"json shard", `{"id":0,"b":2}` + "\n" + `{"id":1,"a":[1],"b":3}`, refused, `lacks "a"`},
		{"json shard", `{"id":0,"a":"n/a","b":2}` + "\n" + `{"id":1,"a":-1,"b":3}`, refused, `"n/a" is not a number`},
		{"json shard", `{"id":0,"b":2}` + "\n" + `{"id":1,"a":"word","b":3}`, `"value":3`, ""},
		{"labels", "label\nO\nB-P\nI-P\n", refused, "a title or a header"},
		{"labels", "PAD\nO\nB-P\nI-P\n", "labels: PAD O", ""},
	}
	for _, c := range cases {
		r := textReaders[slices.IndexFunc(textReaders, func(r textReader) bool { return r.name == c.reader })]
		got, said := r.read(t, c.content)
		if (got == refused) != (c.result == refused) || !strings.Contains(got, c.result) || !strings.Contains(said, c.said) {
			t.Errorf("%s: %q gave %q, want the result %q and the words %q", c.reader, c.content, said, c.result, c.said)
		}
	}
	t.Logf("%d cases", len(cases))
}

func TestKeysThatSpellOneNumberAreNoted(t *testing.T) {
	for _, c := range []struct{ first, second, flags, twins string }{
		{"A17,1001", "1001.0,5.0", "", `"1001.0" and "1001"`},
		{"01001,02002", "1001,5", "", `"1001" and "01001"`},
		{"1001,2002", "5,01001", "", `"01001" and "1001"`},
		{"a,b", "2.0,00\n3,2", "", `"2.0" and "2"`},
		{"a,b", "0,000", "", `"0" and "000"`},
		{"01001,02002", "1001,5", " --ids key", ""},
		{"01001,02002", "01001,3003", "", ""},
		{"1001,2002", "1001.0,03\n7.0,8", "", ""},
	} {
		f := newFolder(t)
		f.write("first", "src,dst\n"+c.first)
		f.write("second", "src,dst\n"+c.second)
		f.run("graph import ./f g ./first")
		_, said, code := f.try("graph import ./f g ./second --append" + c.flags)
		if code != 0 || !strings.Contains(said, c.twins) || strings.Contains(said, "same number") != (c.twins != "") {
			t.Errorf("%q after %q: %q, want a note on %q", c.second, c.first, said, c.twins)
		}
	}
}
