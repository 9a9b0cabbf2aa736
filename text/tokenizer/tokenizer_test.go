package tokenizer

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func shared(t testing.TB, path string) string {
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA does not name a folder of public data sets")
	}
	return filepath.Join(root, path)
}

func public(t testing.TB, name string) *Tokenizer {
	return must(Parse(must(os.ReadFile(shared(t, "data/tokenizers/"+name)))))
}

func Example() {
	data, _ := os.ReadFile("../../examples/tokenizer.json")
	t, _ := Parse(data)
	tokens, _ := t.Encode(nil, "In Reykjavík")
	for _, token := range tokens {
		fmt.Println(t.Spelling(token.ID), token.Start, token.End)
	}
	// Output:
	// in 0 2
	// rey 3 6
	// ##kja 6 9
	// ##vik 9 12
}

func TestVectors(t *testing.T) {
	f := must(os.Open(shared(t, "vectors/tokens.jsonl")))
	defer f.Close()
	all := map[string]*Tokenizer{}
	for in := json.NewDecoder(f); in.More(); {
		var c struct {
			Tokenizer, Text string
			IDs             []int32
			Offsets         [][2]int32
		}
		if must(0, in.Decode(&c)); all[c.Tokenizer] == nil {
			all[c.Tokenizer] = public(t, c.Tokenizer)
		}
		var ids []int32
		var offsets [][2]int32
		for _, token := range must(all[c.Tokenizer].Encode(nil, c.Text)) {
			ids, offsets = append(ids, token.ID), append(offsets, [2]int32{token.Start, token.End})
		}
		if !slices.Equal(ids, c.IDs) || !slices.Equal(offsets, c.Offsets) {
			t.Errorf("%s, %q: got %v at %v", c.Tokenizer, c.Text, ids, offsets)
		}
	}
	if len(all) != 4 {
		t.Errorf("%d tokenizers", len(all))
	}
}

// Quadratic work would take hours on these.
func TestHugeWords(t *testing.T) {
	for _, name := range []string{"bert-base-uncased.json", "roberta-base.json", "t5-small.json"} {
		tokenizer := public(t, name)
		for _, unit := range []string{"a", "ab", " ", "\u0301\u0323", "🇩"} {
			text := "x" + strings.Repeat(unit, 300_000/len(unit)) + "x"
			if tokens := must(tokenizer.Encode(nil, text)); int(tokens[len(tokens)-1].End) != utf8.RuneCountInString(text) {
				t.Errorf("%s, %q: the last token is %v", name, unit, tokens[len(tokens)-1])
			}
		}
	}
}

// These have no model.type.
const (
	wordPieceFile = `{"added_tokens": [{"id": 1, "content": "[SEP]", "special": true}, {"id": 9, "content": "A B", "normalized": true}],
		"truncation": {"max_length": 1}, "padding": {"pad_id": 7}, "normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
		"post_processor": {"type": "BertProcessing", "cls": ["c", 8], "sep": ["[SEP]", 1]},
		"model": {"continuing_subword_prefix": "##", "vocab": {"[UNK]": 0, "[SEP]": 1, "a": 2, "##b": 3, "[": 4, "sep": 5, "ab": 6}}}`
	bpeFile = `{"normalizer": {"type": "NFC"}, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
		"post_processor": {"type": "RobertaProcessing", "cls": ["c", 8], "sep": ["s", 9], "add_prefix_space": false},
		"model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "Ġa": 3, "ab": 4, "Ã": 5, "©": 6}, "merges": ["a b", ["Ġ", "a"]]}}`
	unigramFile = `{"added_tokens": [{"id": 1, "content": "</s>", "special": true}],
		"normalizer": {"type": "Sequence", "normalizers": [{"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
			{"type": "Precompiled", "precompiled_charsmap": "BAAAAAAAAAAA"}]},
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
		"post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "</s>"}}], "special_tokens": {"</s>": {"ids": [1]}}},
		"model": {"unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["▁", -1], ["a", -1], ["b", -1], ["▁a", -3], ["ab", -1.5]]}}`
)

func TestSmallTokenizers(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{wordPieceFile, "Ább ax [SEP] a\tb", "[8] [1] 7 [{6 0 2 0} {3 2 3 0} {0 4 6 1} {4 7 8 2} {5 8 11 3} {0 11 12 4} {9 13 16 5}]"},
		{bpeFile, "ab  a e\u0301", "[8] [9] 0 [{4 0 2 0} {2 3 3 1} {3 4 5 2} {2 6 6 3} {5 6 7 3} {6 6 7 3}]"},
		{unigramFile, "ab  a</s>", "[] [1] 0 [{2 0 1 0} {6 0 2 0} {2 3 4 1} {3 4 5 1} {0 5 9 1}]"},
	} {
		tokenizer := must(Parse([]byte(c.file)))
		before, after := tokenizer.Template()
		for range 2 { // the second time from the cache
			if got := fmt.Sprint(before, after, tokenizer.PadID(), must(tokenizer.Encode(nil, c.text))); got != c.want {
				t.Errorf("%q: got %s", c.text, got)
			}
		}
	}
}

func TestWhatIsUnknownIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{wordPieceFile, "BertNormalizer", "Nmt", `the normalizer "Nmt" is not supported`},
		{wordPieceFile, "BertPreTokenizer", "FixedLength", `the pre-tokenizer "FixedLength" is not supported`},
		{wordPieceFile, "BertPreTokenizer", "Split", `"Split" needs a String or a Regex`},
		{wordPieceFile, `"BertPreTokenizer"`, `"Punctuation", "behavior": "Other"`, `with the behavior "Other" is not supported`},
		{wordPieceFile, "BertPreTokenizer", "ByteLevel", "only with BPE"},
		{bpeFile, `"ByteLevel",`, `"Sequence", "pretokenizers": [{"type": "ByteLevel"}, {"type": "Metaspace"}],`, "before a Metaspace is not supported"},
		{wordPieceFile, "BertProcessing", "Other", `the post-processor "Other" is not supported`},
		{wordPieceFile, `"continuing_subword_prefix": "##",`, "", `the model "WordLevel" is not supported`},
		{wordPieceFile, `"[UNK]"`, `"?"`, "lacks the unknown token"},
		{wordPieceFile, `"a": 2`, `"a": -2`, `the token "a" must have`},
		{wordPieceFile, `"model"`, `"other"`, "it has no model"},
		{wordPieceFile, `"special": true`, `"special": 1`, "special cannot be a JSON number"},
		{bpeFile, `"a b"`, `"b a"`, "merge 1"},
		{bpeFile, `"vocab"`, `"dropout": 0.1, "vocab"`, "dropout"},
		{unigramFile, " {2,}", "a*", "with the pattern `a*`, where it can match an empty text at the start, is not supported"},
		{unigramFile, "BAAAAAAAAAAA", "QAAAAAAAAAAA", `"Precompiled" is damaged`},
		{unigramFile, `"unk_id": 0`, `"unk_id": 99`, "lacks the unknown token"},
	} {
		if _, err := Parse([]byte(strings.Replace(c.file, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.new, err, c.want)
		}
	}
	grows := strings.Replace(unigramFile, `"content": " "`, `"content": "`+strings.Repeat("a", 9000)+`"`, 1)
	for _, text := range []string{"a  b", "\xff"} {
		if _, err := must(Parse([]byte(grows))).Encode(nil, text); err == nil {
			t.Errorf("%q was encoded", text)
		}
	}
}

func checkTokens(t *testing.T, tokenizer *Tokenizer, text string) {
	tokens, _ := tokenizer.Encode(nil, text)
	for _, token := range tokens {
		if token.ID < 0 || token.Start < 0 || token.Start > token.End || int(token.End) > utf8.RuneCountInString(text) {
			t.Fatalf("%q has the token %v", text, token)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range []string{wordPieceFile, bpeFile, unigramFile} {
		f.Add(file, "Ab  e\u0301 张\r\n'll")
	}
	for _, v := range vectors()[:8] {
		f.Add(string(v.Tokenizer), v.Text)
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		if tokenizer, err := parse([]byte(file), time.Millisecond); err == nil {
			checkTokens(t, tokenizer, text)
		}
	})
}

func FuzzCharMap(f *testing.F) {
	f.Add([]byte("\x10\x00\x00\x00\x00\x00\x00\x00\x01\x0d\x00\x00\x00\x00\x00\x80\x00\x00\x00\x00ab\x00"), "\x01e\u0301")
	tokenizer := must(Parse([]byte(unigramFile)))
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		if m, err := newCharMap(data); err == nil {
			tokenizer.normalizers[1] = m.normalize
			checkTokens(t, tokenizer, text)
		}
	})
}
