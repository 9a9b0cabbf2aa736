package graph

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/store"
)

func TestParseEdgeType(t *testing.T) {
	longest := strings.Repeat("n", maxNameBytes)
	for text, want := range map[string]EdgeType{
		"user:buys:item":      shopBuys,
		"bird kind:hits:空港":   {Src: "bird kind", Name: "hits", Dst: "空港"},
		"a:" + longest + ":b": {Src: "a", Name: longest, Dst: "b"},
	} {
		if got, err := ParseEdgeType(text); err != nil || got != want {
			t.Errorf("%q gave %#v, %v", text, got, err)
		}
	}
	for words, texts := range map[string][]string{
		"is not SRC:REL:DST": {"", "a:b", "a:b:c:d"},
		"is malformed":       {"a::c", " a:b:c", "a:b=:c", "a:b,:c", `a:":c`, "a:b\x1b:c", "a:\xff:c", "a:n" + longest + ":b"},
	} {
		for _, text := range texts {
			_, err := ParseEdgeType(text)
			wantError(t, err, store.ErrInvalid, words)
		}
	}
}

// A type reads back from its String, and a refusal is short and safe to print.
func FuzzParseEdgeType(f *testing.F) {
	for _, text := range []string{"user:buys:item", "a b:日本:c", "::", "a:b", "a:\x1b[2J:c", "\xff:b:c", strings.Repeat("n", 5000) + ":b:c"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseEdgeType(text)
		if err != nil {
			if m := err.Error(); !errors.Is(err, store.ErrInvalid) || len(m) > 1500 || !utf8.ValidString(m) || strings.ContainsFunc(m, unicode.IsControl) {
				t.Fatalf("%q: %q", text, err)
			}
			return
		}
		if got.String() != text || got.Src == "" || got.Name == "" || got.Dst == "" || strings.ContainsAny(text, `=,"`) {
			t.Fatalf("%q gave %#v", text, got)
		}
	})
}
