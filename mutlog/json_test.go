package mutlog

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestJSONKeepsValues(t *testing.T) {
	for _, v := range jsonValues() {
		for _, whole := range []any{v, []any{v}, Map{{mapKey, v}}, Map{{mapKey, v}, {"x", v}}} {
			got, err := ParseJSON([]byte(asJSON(whole)))
			check(t, err)
			same(t, asJSON(whole), exact(got), exact(whole))
		}
	}
}

func TestJSONSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff [NaN,\r\n-Infinity]":     `[{"$float":"NaN"},{"$float":"-Infinity"}]`,
		`[1E2,-0.0,-0,1e-5,1e16]`:        `[100.0,-0.0,0,1e-05,1e+16]`,
		`"\ud83d\ude00\/\u007f\r"`:       `"😀/\u007f\u000d"`,
		`{"$map":{"a":{"$bytes":""}}}`:   `{"a":{"$bytes":""}}`,
		`{"$map":{"$float":1}}`:          `{"$map":{"$float":1}}`,
		`{"$bytes":"not base64","a":[]}`: `{"$bytes":"not base64","a":[]}`,
	} {
		same(t, text, asJSON(parse(text)), want)
	}
}

func TestJSONErrorsSayWhereAndWhy(t *testing.T) {
	for text, words := range map[string]string{
		" \n":                    "it is empty",
		"[1,\n 2,\n]":            "line 2, column 3: JSON allows no comma after the last item",
		`{"é":1, }`:              "line 1, column 7: JSON allows no comma after the last item",
		"```json\n{}\n```":       "remove the Markdown fence",
		"{'a':1}":                "double quotes",
		"{“a”:1}":                "straight double quotes",
		"[True]":                 "write true",
		"// note\n1":             "no comments",
		"{}\n{}":                 "line 2, column 1: expected the end",
		`{"a":1,"a":2}`:          `column 8: the key "a" occurs twice`,
		"18446744073709551616":   "does not fit",
		"-9223372036854775809":   "does not fit",
		"1e999":                  "too large",
		"01":                     "leading zero",
		"1.":                     `found "1."`,
		`"\ud800"`:               "surrogate",
		`"C:\data"`:              "backslash",
		"\"\xff\"":               "not UTF-8",
		`"a`:                     "never closed",
		`[{"$bytes":"?"}]`:       `column 2: "$bytes" must hold text in base64`,
		`{"$float":1}`:           `must hold "NaN"`,
		`{"$map":[]}`:            "must hold an object",
		strings.Repeat("[", 999): "deep",
	} {
		wantError(t, errorOf(ParseJSON([]byte(text))), store.ErrInvalid, words)
	}
}

func TestAppendJSONRefusesWhatCannotBeReadBack(t *testing.T) {
	for words, v := range map[string]any{"twice": Map{{"a", 1}, {"a", 2}}, "not UTF-8": Map{{"\xff", 1}}, "cannot be stored": []any{1i}} {
		wantError(t, errorOf(AppendJSON(nil, v)), store.ErrInvalid, words)
	}
}

// loosened returns a value as encoding/json would have read it.
func loosened(v any) any {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case uint64:
		return float64(v)
	case []any:
		items := []any{}
		for _, item := range v {
			items = append(items, loosened(item))
		}
		return items
	case Map:
		m := map[string]any{}
		for _, item := range v {
			m[item.Key] = loosened(item.Value)
		}
		return m
	}
	return v
}

func mentions(text string, words ...string) bool {
	for _, word := range words {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

func FuzzParseJSON(f *testing.F) {
	for _, v := range jsonValues() {
		f.Add([]byte(asJSON(v)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var standard any
		standardErr := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &standard)
		v, err := ParseJSON(text)
		if err != nil {
			wantError(t, err, store.ErrInvalid, "line ")
			if standardErr == nil && !mentions(err.Error(), "twice", "does not fit", "surrogate", "UTF-8", "must hold", "deep") {
				t.Fatalf("refused: %v", err)
			}
			return
		}
		if standardErr != nil && !mentions(string(text), "NaN", "Infinity") {
			t.Fatalf("accepted, despite: %v", standardErr)
		}
		if standardErr == nil && !mentions(string(text), "$", `\u0024`) && !reflect.DeepEqual(loosened(v), standard) {
			t.Fatalf("got %#v; want %#v", v, standard)
		}
		written, err := AppendJSON(nil, v)
		if err != nil {
			wantError(t, err, store.ErrInvalid, "deep")
			return
		}
		same(t, "valid", json.Valid(written), true)
		same(t, "read back", exact(parse(string(written))), exact(v))
	})
}
