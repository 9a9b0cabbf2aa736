package text

import (
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/text/tokenizer"
)

// readTokensOf gives a worker the tokens of a document, from its windows. It reads the file.
func (d *Dataset) readTokensOf(doc Document, into *worker) {
	into.tokens, into.before, into.after = into.tokens[:0], into.before[:0], into.after[:0]
	var w Window
	for k := range doc.Windows {
		d.readWindow(doc.FirstWindow+k, &w)
		if w.first > len(into.tokens) {
			mapped.Fail(mapped.Inconsistent("a window does not follow the one before"))
		}
		end := len(w.InputIDs) - w.after
		for t := w.before + len(into.tokens) - w.first; t < end; t++ {
			into.tokens = append(into.tokens, tokenizer.Token{
				ID: int32(w.InputIDs[t]), Start: int32(w.Offsets[t][0]), End: int32(w.Offsets[t][1]), Word: int32(w.WordIDs[t]),
			})
		}
	}
	for _, id := range w.InputIDs[:w.before] {
		into.before = append(into.before, int32(id))
	}
	for _, id := range w.InputIDs[len(w.InputIDs)-w.after:] {
		into.after = append(into.after, int32(id))
	}
}

// countInto adds to c what the documents from first up to end count for.
func (d *Dataset) countInto(c *Counts, first, end int64) error {
	w := &worker{job: &job{settings: d.header.settings(), ignored: setOf(d.header.Ignore)}}
	if c.Classes == nil {
		c.Classes = map[string]int64{}
	}
	return d.object.Read(func() error {
		for i := first; i < end; i++ {
			doc := d.readDocument(i)
			d.readTokensOf(doc, w)
			w.spans = doc.Spans
			w.ruler.reset(doc.Text)
			content, step, err := w.settings.stride(len(w.before) + len(w.after))
			if err != nil {
				malformed()
			}
			w.cuts = cutsFor(len(w.tokens), content, step)
			w.countWindows(c)
			for _, s := range doc.Spans {
				c.Classes[s.Class]++
			}
		}
		return nil
	})
}

// Record returns document i as a record that imports to the same. It has tokens if the dataset has no tokenizer.
func (d *Dataset) Record(i int64) (Record, error) {
	doc, err := d.Document(i)
	if err != nil {
		return Record{}, err
	}
	r := Record{Source: d.String(), Line: i, ID: doc.ID, Text: doc.Text, Spans: doc.Spans, Words: doc.Words}
	r.Spans = slices.DeleteFunc(r.Spans, func(s Span) bool { return s.Start == s.End }) // a tagged word may be empty
	hasTokenizer := d.data[tokenizerData].Size() > 0
	if hasTokenizer && (d.header.WordsKept || doc.Words != nil) {
		return r, nil
	}
	var w worker
	err = d.object.Read(func() error {
		d.readTokensOf(doc, &w)
		return nil
	})
	if err != nil {
		return Record{}, err
	}
	if hasTokenizer {
		r.Words, err = d.inferWords(doc.Text, w.tokens)
		return r, err
	}
	for _, id := range w.before {
		r.Tokens = append(r.Tokens, tokenizer.Token{ID: id})
	}
	r.Tokens = append(r.Tokens, w.tokens...)
	for _, id := range w.after {
		r.Tokens = append(r.Tokens, tokenizer.Token{ID: id})
	}
	return r, nil
}

// inferWords returns the words of a document of format 1, which did not store them, or nil if they are the tokenizer's.
func (d *Dataset) inferWords(text string, tokens []tokenizer.Token) ([]string, error) {
	t, err := d.Tokenizer()
	if err != nil {
		return nil, err
	}
	own, err := t.Encode(nil, text)
	if err != nil || slices.Equal(own, tokens) {
		return nil, err
	}
	var r ruler
	r.reset(text)
	var words []string
	start := 0
	for _, token := range tokens {
		for len(words) < min(int(token.Word), len(text)) {
			end := min(max(int(token.Start), start), r.length)
			words, start = append(words, strings.TrimSpace(r.slice(start, end))), end
		}
	}
	return append(words, strings.TrimSpace(r.slice(start, r.length))), nil
}
