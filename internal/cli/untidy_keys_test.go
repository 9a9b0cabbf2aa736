package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// steering has an escape sequence, a C1 control and a bidi override.
const steering = "\x1b[2J\u009b\u202e"

var oddKeys = []string{
	"=1+1", "+x", "-x", "@x", "\tx", "\rx", "'=already", "''+twice", "'", "-1", "a;=1", "a\n=1", steering, "\x1b]0;title\a", "\u0085", "\u2066x",
	"total", "Grand Total", "1.5E+12", "1.2345678901234568e+18", "1.0", "1,0", "007", "NaN", "#N/A", "# x", "id", "src", " x ", `"x"`, "\ufeffx", "sep=;", "->",
}

func jsonOf(v any) string {
	text, _ := json.Marshal(v) // the tests' values cannot fail
	return string(text)
}

// keyed stores a graph g and a tensor t with the keys.
func (f folder) keyed(keys []string) {
	edges, rows := "from,to\n", ""
	for i, key := range keys {
		if strings.HasPrefix(strings.TrimLeft(key, "'"), "=") || strings.HasPrefix(key, "''") {
			key = "'" + key
		}
		edges += fmt.Sprintf("\"%s\",\"%[1]s\"\n", strings.ReplaceAll(key, `"`, `""`))
		rows += jsonOf(map[string]any{"id": keys[i], "value": i}) + "\n"
	}
	f.write("edges.csv", edges)
	f.write("rows.jsonl", rows)
	f.run("graph import ./f g ./edges.csv --ids key")
	f.run("tensor merge ./f t ./rows.jsonl")
}

// checkCells reads an export as a spreadsheet would: each key is there, and none is a formula.
func checkCells(t *testing.T, export string, separator rune, keys []string) {
	t.Helper()
	r := csv.NewReader(strings.NewReader(export))
	r.Comma = separator
	rows, err := r.ReadAll()
	if err != nil {
		t.Fatalf("%q: %v", export, err)
	}
	cells := slices.Concat(rows...)
	if i := slices.IndexFunc(cells, func(cell string) bool { return strings.IndexAny(cell, "=+-@\t\r") == 0 }); i >= 0 {
		t.Errorf("the cell %q is a formula", cells[i])
	}
	for _, key := range keys {
		if !slices.Contains(cells, key) && !slices.Contains(cells, "'"+key) {
			t.Errorf("%q lacks the key %q", export, key)
		}
	}
}

func TestOddKeysSurviveARoundTrip(t *testing.T) {
	// Among numbers a key is judged otherwise than among words.
	sets := [][]string{oddKeys, {"1.0", "2.0"}, {"1", "1.0"}, {"a", "total"}, {"1", "2", "total"}, {"1", "2", "NaN"}, {"1", "2", "1.5E+12"}, {"1", "2", "=1+1"}}
	cases := 0
	for _, keys := range sets {
		f := newFolder(t)
		f.keyed(keys)
		for format, separator := range map[string]rune{"csv": ',', "tsv": '\t'} {
			for _, c := range []struct{ export, load, exact string }{
				{"graph export ./f g -", "graph import ./f copy ./out --overwrite --ids key", "csv"},
				{"tensor export ./f t -", "tensor merge ./f copy ./out --overwrite", "jsonl"},
			} {
				export := f.run(c.export, "--format", format)
				checkCells(t, export, separator, keys)
				f.write("out", export)
				f.run(c.load)
				kind, _, _ := strings.Cut(c.export, " ")
				if got, want := f.run(kind+" export ./f copy - --format", c.exact), f.run(c.export, "--format", c.exact); got != want {
					t.Errorf("%s through %s: got %q, want %q", kind, format, got, want)
				}
				cases += len(keys)
			}
		}
	}
	t.Logf("%d cases", cases)
}

func TestNothingStoredSteersTheTerminal(t *testing.T) {
	const name = "=a\u202e" // a name cannot have control characters
	f := newFolder(t)
	f.keyed(oddKeys)
	f.write("docs.jsonl", jsonOf(map[string]any{"id": steering, "text": "a " + steering, "spans": [][]any{{0, 1, name}}}))
	f.write("bad.csv", steering+",b\n1,"+steering+"\n2,3\n")
	f.run("text import ./f x ./docs.jsonl --tokenizer ../../examples/tokenizer.json")
	f.run("tensor dedup ./f t ids")
	f.run("list append ./f l", jsonOf(steering))
	f.run("dict set ./f", name, steering, jsonOf(steering), "-m", steering)
	f.run("tag ./f", name)
	lines := []string{
		"ls ./f", "log ./f", "tag ./f", "diff ./f", "diff ./f 1", "inspect ./f", "dict get ./f " + name, "dict history ./f " + name,
		"list get ./f l", "list history ./f l", "graph sample ./f g --fanout 1 --nodes " + steering, "tensor show ./f t --slice :",
		"tensor lookup ./f ids " + fmt.Sprint(slices.Index(oddKeys, steering)), "text show ./f x --tokens", "text stats ./f x",
		// These fail.
		"tensor gather ./f t --ids x" + steering, "graph stats ./f " + steering, "tensor import ./f y ./bad.csv", "graph import ./f y ./" + steering,
		"ls ./f --" + steering,
	}
	for _, line := range slices.Clone(lines) {
		lines = append(lines, line+" --json")
	}
	lines = append(lines, "graph export ./f g - --format csv", "graph export ./f g - --format tsv", "tensor export ./f t - --format csv",
		"tensor export ./f t - --format jsonl", "text export ./f x - --format jsonl", "dict export ./f "+name+" -", "list export ./f l -")
	obeyed := func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}
	for _, line := range lines {
		var screen bytes.Buffer
		e := newEnv(t.Context(), nil, &screen, &screen)
		e.screen = true
		if err := e.dispatch(f.args(line)); err != nil {
			e.fail(err)
		}
		if err := e.stdout.Flush(); err != nil {
			t.Fatal(err)
		}
		if got := screen.String(); strings.ContainsFunc(got, obeyed) || !utf8.ValidString(got) || !strings.Contains(got, `\u202e`) {
			t.Errorf("%q must spell out the override, and printed %q", line, got)
		}
	}
	t.Logf("%d cases", len(lines))
}

func TestTheScreenGetsCharactersThatWritesHaveSplit(t *testing.T) {
	var screen bytes.Buffer
	w := &screenWriter{w: &screen}
	for _, b := range []byte("é\t\u202e\n") {
		if _, err := w.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if got := screen.String(); got != "é\t\\u202e\n" {
		t.Errorf("got %q", got)
	}
}
