// Package tokenizer reads a Hugging Face tokenizer.json, and gives the ids and offsets that
// Python's tokenizers 0.23 does.
//
// Text that spells a special token, such as [SEP], stays text, as with encode_special_tokens=True.
// Any truncation and padding in the file are ignored, apart from the id of the padding token.
//
// # Components
//
//   - Models: WordPiece, Unigram, and BPE without dropout, prefix or suffix.
//   - Normalizers: BertNormalizer, Precompiled, NFC, NFD, NFKC, NFKD, Lowercase, StripAccents,
//     Strip, Prepend and Replace.
//   - Pre-tokenizers: BertPreTokenizer, ByteLevel (with BPE only), Metaspace, Whitespace,
//     WhitespaceSplit, Digits, Punctuation and Split.
//   - Post-processors: TemplateProcessing, BertProcessing, RobertaProcessing and ByteLevel.
//
// Sequences of those are read too, and so are added tokens with all their options. Anything else is
// refused by name.
//
// Patterns mean what they do in Oniguruma. What cannot be matched exactly is refused:
// back-references, \X, \G, \K, options other than i and m, rare properties, (?i) beyond ASCII or on
// pairs such as ss, repeats of what can be empty, atomic or nested parts of a look-behind, and a
// Replace that can insert at the start of a text.
//
// # Differences from Python
//
//   - Python's Unigram turns the text </s> into that token even with encode_special_tokens. Here it
//     stays text.
//   - Where a BPE vocabulary lacks a byte, Python shifts the later offsets in that word, or gives its
//     unknown token late. Here both keep their true places.
//   - Precompiled finds graphemes by Unicode 15, so the result can differ where a newer mark directly
//     follows a character that it replaces.
//
// The other character classes are those of tokenizers itself, which come from several versions of
// Unicode. The script classes.py records them.
//
// # Limits
//
// A file or a text may have 64 MiB, a pattern 64 KiB, a token 4,096 bytes, and an id 24 bits.
// Normalizing may make a text 32 times as long.
//
// Time is linear in the text, apart from the logarithm of BPE's heap. That holds for the tokenizers of
// BERT, RoBERTa, DeBERTa-v3, XLM-R, T5, GPT-2, Llama 3, Qwen, Gemma, StarCoder and Falcon, for the
// patterns of o200k and Tekken, and for repeated character classes. Other patterns backtrack. They fail
// after 5 s for one search, or after 5 s plus 5 s for each MiB for one text.
package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

// Limits.
const (
	MaxFileBytes = 64 << 20
	MaxTextBytes = 64 << 20
	// maxGrowth bounds what normalizing makes of a text: this many times its size, and a little more.
	maxGrowth = 32
	maxID     = 1<<24 - 1
	// maxSearchTime bounds one search of a regular expression that has no fast path.
	maxSearchTime = 5 * time.Second
)

// A Token is one item of a vocabulary, found in a text.
type Token struct {
	ID int32
	// Start and End are in code points of the text as it was given. Tokens that share a character
	// overlap, and one whose spaces were trimmed may be empty.
	Start, End int32
	// Word counts the parts that the text was split into before the vocabulary was applied.
	Word int32
}

// A Tokenizer never changes, and is safe for concurrent use.
type Tokenizer struct {
	source        []byte
	raw, cooked   *addedTokens // found before and after normalizing; nil if there are none
	normalizers   []normalizer
	splitters     []splitter
	model         model
	seams         *seams        // nil unless words are cut at them before the model is applied
	searchTime    time.Duration // for regular expressions on a text, and again for each MiB of it
	trims         []trim
	blanks        [][2]uint16 // by id, the spaces that a token starts and ends with; nil without trims
	before, after []int32
	pad           int32
	vocabulary    []string // by id
	encoders      sync.Pool
}

// JSON returns a copy of the file that the tokenizer was read from.
func (t *Tokenizer) JSON() []byte { return slices.Clone(t.source) }

// Template returns the special tokens that go before and after the tokens of one text.
func (t *Tokenizer) Template() (before, after []int32) {
	return slices.Clone(t.before), slices.Clone(t.after)
}

// PadID is the id of the padding token, or 0 if there is none.
func (t *Tokenizer) PadID() int32 { return t.pad }

// Spelling returns a token as the vocabulary has it, or "" for an unknown id.
func (t *Tokenizer) Spelling(id int32) string {
	if id < 0 || int(id) >= len(t.vocabulary) {
		return ""
	}
	return t.vocabulary[id]
}

// Encode appends the tokens of a text to dst, without those of the template.
func (t *Tokenizer) Encode(dst []Token, text string) ([]Token, error) {
	switch {
	case len(text) > MaxTextBytes:
		return dst, fmt.Errorf("the text has %d bytes; the limit is %d MiB", len(text), MaxTextBytes>>20)
	case !utf8.ValidString(text):
		return dst, errors.New("the text is not UTF-8")
	}
	e, ok := t.encoders.Get().(*encoder)
	if !ok {
		e = newEncoder(t)
	}
	tokens, err := e.encode(dst, text)
	if len(text) <= 1<<20 { // or its buffers are too large to keep
		t.encoders.Put(e)
	}
	if err != nil {
		return dst, err
	}
	return tokens, nil
}
