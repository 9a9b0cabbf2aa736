package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/parquet"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// maxDocumentBytes limits a document with the quotes of its spans, which repeat the text as often as they overlap.
const maxDocumentBytes = 256 << 20

// WriteDocuments writes a dataset's documents as "jsonl" or "parquet", with the settings that an import needs to make
// the same dataset of them. It calls step with how many it has written, and stops if that fails.
//
// Each document has its id, its text, all its spans (also the ignored and the dropped ones), and any words that it came
// with. If the dataset has no tokenizer, it also has input_ids, offsets and word_ids.
func WriteDocuments(dst io.Writer, format string, d *text.Dataset, step func(done int64) error) error {
	saved, err := saveSettings(d)
	if err != nil {
		return err
	}
	lines := lineWriter{dst: dst, dataset: d, settings: saved.String(), maxBytes: jsonrec.MaxRecordBytes}
	write, finish := lines.write, func() error { return nil }
	if format == "parquet" {
		write, finish = documentTable(dst, d, saved)
	}
	for done := int64(0); done < d.Counts().Documents; {
		records, err := readGroup(d, done, groupBytes)
		if err != nil {
			return err
		}
		done += int64(len(records))
		if err := cmp.Or(write(records), step(done)); err != nil {
			return err
		}
	}
	return finish()
}

// WritePage writes some documents as JSON Lines, from the number first on, and returns how many. It writes at least
// one if any is left.
func WritePage(dst io.Writer, d *text.Dataset, first int64) (int, error) {
	records, err := readGroup(d, first, groupBytes/2)
	if err != nil {
		return 0, err
	}
	lines := lineWriter{dst: dst, dataset: d}
	return len(records), lines.write(records)
}

// readGroup reads documents from the number first on, until they take about so many bytes.
func readGroup(d *text.Dataset, first int64, limit int) (records []text.Record, err error) {
	count := d.Counts().Documents
	for i, total := first, 0; i < count && total < limit; i++ {
		r, err := d.Record(i)
		if err != nil {
			return nil, err
		}
		size := sizeOf(&r)
		if size > maxDocumentBytes {
			return nil, errs.New(errs.ErrInvalid, "the document %s with the quotes of its spans passes the limit of %d MiB",
				table.Quote(r.ID), maxDocumentBytes>>20)
		}
		if size > limit {
			if err := memory.Check(4 * int64(size)); err != nil {
				return nil, err
			}
		}
		total += size
		records = append(records, r)
	}
	return records, nil
}

// sizeOf estimates the memory that a record takes while it is written.
func sizeOf(r *text.Record) int {
	size := 256 + len(r.ID) + len(r.Text) + 24*len(r.Words) + 32*len(r.Tokens)
	for _, s := range r.Spans {
		size += 64 + len(s.Class) + len(s.Text)
	}
	return size
}

// A document is a line of JSON. Its spans have the form that Prodigy and spaCy give them. Their quotes also tell an
// import how the offsets count line ends.
type document struct {
	ID       any        `json:"id"`
	Text     string     `json:"text"`
	Spans    []span     `json:"spans"`
	Words    []string   `json:"words,omitempty"`
	InputIDs []int64    `json:"input_ids,omitempty"`
	Offsets  [][2]int64 `json:"offsets,omitempty"`
	WordIDs  []int64    `json:"word_ids,omitempty"`
	Settings string     `json:"ladle_settings,omitempty"`
}

type span struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	Label string `json:"label"`
	Text  string `json:"text"`
}

// A lineWriter writes documents as JSON Lines.
type lineWriter struct {
	dst     io.Writer
	dataset *text.Dataset
	// settings go into the first record. A line of their own would be a document without text to other readers.
	settings string
	maxBytes int // of a line, or 0
	buf      bytes.Buffer
}

func (w *lineWriter) write(records []text.Record) error {
	w.buf.Reset()
	encoder := json.NewEncoder(&w.buf)
	encoder.SetEscapeHTML(false)
	for _, r := range records {
		doc := document{ID: r.ID, Text: r.Text, Spans: make([]span, len(r.Spans)), Words: r.Words, Settings: w.settings}
		w.settings = ""
		if w.dataset.IntegerIDs() {
			doc.ID = json.Number(r.ID)
		}
		for i, s := range r.Spans {
			doc.Spans[i] = span{s.Start, s.End, s.Class, s.Text}
		}
		for _, t := range r.Tokens {
			doc.InputIDs = append(doc.InputIDs, int64(t.ID))
			doc.Offsets = append(doc.Offsets, [2]int64{int64(t.Start), int64(t.End)})
			doc.WordIDs = append(doc.WordIDs, int64(t.Word))
		}
		start := w.buf.Len()
		if err := encoder.Encode(&doc); err != nil {
			return fmt.Errorf("the document %s: %w", table.Quote(r.ID), err)
		}
		if w.maxBytes > 0 && w.buf.Len()-start > w.maxBytes {
			return errs.New(errs.ErrInvalid, "the document %s passes the limit of %d MiB for a record of JSON; export it as Parquet",
				table.Quote(r.ID), w.maxBytes>>20)
		}
	}
	_, err := w.dst.Write(w.buf.Bytes())
	return err
}

// documentTable writes documents as Parquet, with the fields of a document as its columns.
func documentTable(dst io.Writer, d *text.Dataset, saved savedSettings) (write func([]text.Record) error, finish func() error) {
	members := []parquet.Field{{Name: "start", DType: tensor.Int64}, {Name: "end", DType: tensor.Int64}, {Name: "label"}, {Name: "text"}}
	fields := []parquet.Field{idField(d), {Name: "text"}, {Name: "spans", Ragged: true, Members: members}, {Name: "words", Ragged: true}}
	withTokens := saved.Tokenizer == ""
	if withTokens {
		fields = append(fields,
			parquet.Field{Name: "input_ids", DType: tensor.Int64, Ragged: true},
			parquet.Field{Name: "offsets", DType: tensor.Int64, Ragged: true, Row: tensor.Shape{2}},
			parquet.Field{Name: "word_ids", DType: tensor.Int64, Ragged: true})
	}
	w := parquet.NewWriter(dst, fields, map[string]string{settingsKey: saved.String()})
	return func(records []text.Record) error {
		var ids []string
		var texts, words parquet.Values
		for _, r := range records {
			ids = append(ids, r.ID)
			texts.Text = append(texts.Text, r.Text)
			words.Text = append(words.Text, r.Words...)
			words.Lengths = append(words.Lengths, len(r.Words))
		}
		values := []parquet.Values{idValues(d, ids), texts, spanValues(records), words}
		if withTokens {
			values = append(values, tokenValues(records)...)
		}
		return w.WriteGroup(len(records), values)
	}, w.Close
}

func spanValues(records []text.Record) parquet.Values {
	var lengths []int
	var starts, ends []int64
	var classes, quotes []string
	for _, r := range records {
		lengths = append(lengths, len(r.Spans))
		for _, s := range r.Spans {
			starts = append(starts, int64(s.Start))
			ends = append(ends, int64(s.End))
			classes = append(classes, s.Class)
			quotes = append(quotes, s.Text)
		}
	}
	members := []parquet.Values{{Data: tensor.Of(starts).Data}, {Data: tensor.Of(ends).Data}, {Text: classes}, {Text: quotes}}
	return parquet.Values{Lengths: lengths, Members: members}
}

func tokenValues(records []text.Record) (values []parquet.Values) {
	var lengths []int
	var ids, offsets, words []int64
	for _, r := range records {
		lengths = append(lengths, len(r.Tokens))
		for _, t := range r.Tokens {
			ids = append(ids, int64(t.ID))
			offsets = append(offsets, int64(t.Start), int64(t.End))
			words = append(words, int64(t.Word))
		}
	}
	for _, column := range [][]int64{ids, offsets, words} {
		values = append(values, parquet.Values{Data: tensor.Of(column).Data, Lengths: lengths})
	}
	return values
}
