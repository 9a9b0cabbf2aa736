package tokenizer

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// A vector is a small tokenizer, and what Python's tokenizers makes of a text with it. An integration
// test checks that. The first six have the pipelines of models.
type vector struct {
	Name, Text string
	Tokenizer  json.RawMessage
	Tokens     [][4]int32
}

func vectors() (all []vector) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors.jsonl"))) {
		var v vector
		must(0, json.Unmarshal(line, &v))
		all = append(all, v)
	}
	return all
}

func pipeline(name string) *Tokenizer {
	all := vectors()
	return must(Parse(all[slices.IndexFunc(all, func(v vector) bool { return v.Name == name })].Tokenizer))
}

func TestPipelines(t *testing.T) {
	for i, v := range vectors() {
		tokenizer := must(Parse(v.Tokenizer))
		for range 2 { // the second time from the cache
			got := must(tokenizer.Encode(nil, v.Text))
			if !slices.EqualFunc(got, v.Tokens, func(a Token, b [4]int32) bool { return a == Token{b[0], b[1], b[2], b[3]} }) {
				t.Errorf("line %d, %s: got %v, want %v", i+1, v.Name, got, v.Tokens)
			}
		}
	}
}

// Quadratic work would take hours on these.
func TestLongTextsInPipelines(t *testing.T) {
	for _, v := range vectors()[:6] {
		tokenizer := must(Parse(v.Tokenizer))
		for _, unit := range []string{"pay ", "a", " ", " \n", ".", "1"} {
			text := strings.Repeat(unit, 300_000/len(unit)) + "a"
			if tokens := must(tokenizer.Encode(nil, text)); int(tokens[len(tokens)-1].End) != len(text) {
				t.Errorf("%s, %q: the last token is %v", v.Name, unit, tokens[len(tokens)-1])
			}
		}
	}
}

// randomTexts are made of what the patterns and the vectors' vocabularies tell apart.
func randomTexts(n int) (texts []string) {
	parts := strings.Split("a s T L ǅ ʰ 张 \u0301 ſ м 1 ² ٣ ' ' . ! / ▁ 👩 \t \n \n \r \u00a0 \u2028 're 'Ve 'll 'd 'M pay if Cafe 123", " ")
	parts = append(parts, " ", " ", " ", " ")
	draw := rand.New(rand.NewPCG(1, 2))
	for range n {
		var text strings.Builder
		for range 1 + draw.IntN(12) {
			text.WriteString(parts[draw.IntN(len(parts))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

// shortcuts returns a check that compares Gemma's seams and spaces, and Falcon's way around its last splitters, with the long way.
func shortcuts(tb testing.TB) func(t *testing.T, text string) {
	// With a Regex in place of its String, Gemma's spaces are replaced, and then split at.
	source := bytes.ReplaceAll(pipeline("Gemma").JSON(), []byte(`"String"`), []byte(`"Regex"`))
	gemma, marked, seamless := pipeline("Gemma"), must(Parse(source)), must(Parse(source))
	if len(gemma.normalizers) != 0 || len(marked.normalizers) != 1 {
		tb.Fatal("only Gemma's own file should leave its spaces")
	}
	marked.normalizers[0] = markSpaces
	seamless.seams = nil
	falcon, spelled := pipeline("Falcon"), pipeline("Falcon")
	spelled.splitters[2] = spellBytes(false)
	return func(t *testing.T, text string) {
		for _, pair := range [][2]*Tokenizer{{gemma, seamless}, {marked, seamless}, {falcon, spelled}} {
			if got, want := must(pair[0].Encode(nil, text)), must(pair[1].Encode(nil, text)); !slices.Equal(got, want) {
				t.Fatalf("%+q: got %v, want %v", text, got, want)
			}
		}
	}
}

func TestShortcutsChangeNothing(t *testing.T) {
	check := shortcuts(t)
	for _, text := range randomTexts(5000) {
		check(t, text)
	}
}

func FuzzShortcuts(f *testing.F) {
	check := shortcuts(f)
	f.Add("pay 123 м张")
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) {
			check(t, text)
		}
	})
}
