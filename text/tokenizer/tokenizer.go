// Package tokenizer reads a Hugging Face tokenizer.json, and gives the ids and offsets that
// Python's tokenizers does: WordPiece, BPE and Unigram.
//
// Text that spells a special token, such as [SEP], stays text. Any truncation and padding in
// the file are ignored. docs/reference/files.md lists the components that are read.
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
