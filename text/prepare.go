package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/text/tokenizer"
)

// A worker turns records into stored documents and windows, one at a time.
type worker struct {
	*job
	ruler         ruler
	words         [][2]int
	spans         []Span
	tokens        []tokenizer.Token
	before, after []int32

	cuts    cuts
	claims  []claim
	owners  []int32 // for each token, a claim or else nobody or hidden
	skipped []bool  // for each token, whether it is Masked as a later piece
	names   []string
	numbers []int
	codes   []code
}

var errBlank = errors.New("the text is blank")

// prepare checks a record, and finds its spans and tokens in code points.
func (w *worker) prepare(r *Record) (err error) {
	w.words, w.spans = w.words[:0], w.spans[:0]
	if len(r.Words)+len(r.Tags) > 0 {
		if err := w.takeWords(r); err != nil {
			return err
		}
	}
	switch {
	case len(r.Text) > tokenizer.MaxTextBytes || len(r.ID) > maxIDBytes:
		return fmt.Errorf("the text or its id is longer than the limit of %d MiB or %d KiB", tokenizer.MaxTextBytes>>20, maxIDBytes>>10)
	case !utf8.ValidString(r.Text) || !utf8.ValidString(r.ID):
		return errors.New("the text is not UTF-8; save the file as UTF-8")
	case strings.TrimSpace(r.Text) == "":
		return errBlank
	}
	w.ruler.reset(r.Text)
	spans := r.Spans
	if slices.ContainsFunc(spans, isOutside) {
		spans = slices.DeleteFunc(slices.Clone(spans), isOutside)
	}
	if w.spans, err = w.ruler.locateAll(w.spans, spans, w.opts.Unit, w.opts.LineEnds); err != nil {
		return err
	}
	slices.SortFunc(w.spans, compareSpans)
	if w.tokenizer == nil {
		err = w.takeTokens(r.Tokens)
	} else {
		w.tokens, err = w.tokenizer.Encode(w.tokens[:0], r.Text)
	}
	if err == nil && len(w.tokens) == 0 {
		err = errBlank
	}
	if len(w.words) > 0 {
		numberByWords(w.tokens, w.words)
	}
	return err
}

// isOutside reports a span of the class O, with which some tools mark the text between entities.
func isOutside(s Span) bool { return s.Class == "O" || s.Class == "o" }

// compareSpans orders spans by who has the first claim to a token: by start, then the longer, and then by class. So
// the order of the input never matters.
func compareSpans(a, b Span) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), strings.Compare(a.Class, b.Class))
}

func (w *worker) takeWords(r *Record) (err error) {
	if r.Tags != nil && len(r.Tags) != len(r.Words) {
		return fmt.Errorf("there are %d tags for %d words", len(r.Tags), len(r.Words))
	}
	var found bool
	if w.words, found = findWords(w.words, r.Text, r.Words); !found {
		if len(r.Spans)+len(r.Tokens) > 0 && r.Text != "" {
			return errors.New("the words are not those of the text")
		}
		r.Text = strings.Join(r.Words, " ")
		w.words, _ = findWords(w.words[:0], r.Text, r.Words)
	}
	w.spans, err = w.spansOfTags(w.spans, w.words, r.Tags)
	return err
}

func (w *worker) takeTokens(tokens []tokenizer.Token) error {
	if tokens == nil {
		return errors.New("there is no tokenizer, and the record has no input_ids and offsets")
	}
	w.tokens, w.before, w.after = w.tokens[:0], w.before[:0], w.after[:0]
	numbered := false
	for i, t := range tokens {
		start, end, err := w.ruler.convert(int(t.Start), int(t.End), w.opts.Unit, true)
		switch n := len(w.tokens); {
		case err != nil:
			return fmt.Errorf("token %d, from %d to %d, %w", i, t.Start, t.End, err)
		case t.ID < 0:
			return fmt.Errorf("token %d has the id %d", i, t.ID)
		case end == 0 && n == 0:
			w.before = append(w.before, t.ID)
		case end == 0:
			w.after = append(w.after, t.ID)
		case len(w.after) > 0 || n > 0 && (int32(start) < w.tokens[n-1].Start || int32(end) < w.tokens[n-1].End):
			return fmt.Errorf("token %d, from %d to %d, lies before the one that it follows; the tokens must be those of one text, in order", i, t.Start, t.End)
		default:
			w.tokens, numbered = append(w.tokens, tokenizer.Token{ID: t.ID, Start: int32(start), End: int32(end), Word: max(t.Word, 0)}), numbered || t.Word > 0
		}
	}
	if !numbered {
		numberByGaps(w.tokens, &w.ruler)
	}
	return nil
}
