package text

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Prediction is the spans that a model has found in one document. It holds for as long as the document has the
// same text, whatever becomes of the document's own spans and of the windows.
type Prediction struct {
	// Document is the number, in the dataset that gave the prediction, of the document with that ID.
	Document int64
	ID       string
	Spans    []Span

	checksum string   // of the text
	parts    [][2]int // the ranges of the text that the model has seen; nil if it has seen all
}

// ErrStale is a prediction that was made for another text than its document now has.
var ErrStale = errors.New("the text has changed since the prediction")

func checksumOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// An Output is what a model has predicted for some windows.
type Output struct {
	// Windows may come in any order. Nil stands for all.
	Windows []int64
	// Predicted has a row of label ids for each window. Rows may be padded.
	Predicted [][]int64
	// Labels, unless nil, has the rows that the model was evaluated against. They must be the windows' own,
	// which shows that the rows are in the order of Windows.
	Labels [][]int64
	// LabelNames is the model's label map, if that has further labels after the dataset's.
	LabelNames []string
}

// Predictions turns a model's output into a prediction for each document that has a window in it, in order of number.
func (d *Dataset) Predictions(ctx context.Context, out Output) ([]Prediction, error) {
	rows, err := d.rowsByWindow(out)
	if err != nil {
		return nil, err
	}
	if d, err = d.withLabels(out.LabelNames); err != nil {
		return nil, err
	}
	var all []Prediction
	var w Window
	for windows := slices.Sorted(maps.Keys(rows)); len(windows) > 0; {
		if err := cmp.Or(ctx.Err(), d.Window(windows[0], &w)); err != nil {
			return nil, err
		}
		doc, err := d.Document(w.Document)
		if err != nil {
			return nil, err
		}
		n, _ := slices.BinarySearch(windows, doc.FirstWindow+doc.Windows)
		if n == 0 {
			return nil, d.object.Damaged("window %d is not among those of its document", windows[0])
		}
		p := Prediction{Document: w.Document, ID: doc.ID, checksum: checksumOf(doc.Text)}
		if err := d.decodeRuns(&p, windows[:n], rows, int64(n) == doc.Windows); err != nil {
			return nil, err
		}
		all = append(all, p)
		windows = windows[n:]
	}
	return all, nil
}

// rowsByWindow checks that an output fits its windows.
func (d *Dataset) rowsByWindow(out Output) (map[int64][]int64, error) {
	count := int64(len(out.Windows))
	if out.Windows == nil {
		count = d.Len()
	}
	if int64(len(out.Predicted)) != count {
		return nil, invalid("there are predictions for %d windows, not %d; ‹windows› says which they are", len(out.Predicted), count)
	}
	if out.Labels != nil && len(out.Labels) != len(out.Predicted) {
		return nil, invalid("there are predictions for %d windows, but labels for %d", len(out.Predicted), len(out.Labels))
	}
	rows := make(map[int64][]int64, count)
	var w Window
	for row, predicted := range out.Predicted {
		i := int64(row)
		if out.Windows != nil {
			i = out.Windows[row]
		}
		if err := d.Window(i, &w); err != nil {
			return nil, err
		}
		if out.Labels != nil && !slices.Equal(unpadded(out.Labels[row]), unpadded(w.Labels)) {
			return nil, invalid("row %d of the predictions has other labels than window %d of %v; ‹windows› says which windows the rows are for", row, i, d)
		}
		rows[i] = predicted
	}
	return rows, nil
}

func unpadded(labels []int64) []int64 {
	for len(labels) > 0 && labels[len(labels)-1] == Masked {
		labels = labels[:len(labels)-1]
	}
	return labels
}

// decodeRuns finds the spans in each run of consecutive windows of one document.
func (d *Dataset) decodeRuns(p *Prediction, windows []int64, rows map[int64][]int64, isWhole bool) error {
	for len(windows) > 0 {
		first := windows[0]
		var run [][]int64
		for len(windows) > 0 && windows[0] == first+int64(len(run)) {
			run = append(run, rows[windows[0]])
			windows = windows[1:]
		}
		spans, err := d.Spans(first, run...)
		if err != nil {
			return err
		}
		p.Spans = append(p.Spans, spans...)
		if isWhole {
			return nil
		}
		tokens, err := d.tokensIn(first, int64(len(run)))
		if err != nil {
			return err
		}
		p.parts = append(p.parts, [2]int{int(tokens[0].Start), int(tokens[len(tokens)-1].End)})
	}
	// The windows on both sides of a missing one may overlap.
	slices.SortFunc(p.Spans, compareSpans)
	p.Spans = slices.Compact(p.Spans)
	return nil
}

// PredictionOf takes a record's spans or tags as the prediction for the document with its ID.
// The record must have that document's text, or its words. Offsets are in code points.
func (d *Dataset) PredictionOf(r Record) (Prediction, error) {
	number, err := d.Find(r.ID)
	if err != nil {
		return Prediction{}, err
	}
	doc, err := d.Document(number)
	if err != nil {
		return Prediction{}, err
	}
	w := d.newScorer()
	if len(r.Words)+len(r.Tags) > 0 {
		r.Text = cmp.Or(r.Text, doc.Text)
		if err := w.takeWords(&r); err != nil {
			return Prediction{}, invalid("%w", err)
		}
	}
	if r.Text != doc.Text {
		return Prediction{}, invalid("its text is not that of the document %q in %v", r.ID, d)
	}
	w.ruler.reset(doc.Text)
	spans, err := w.ruler.locateAll(w.spans, slices.DeleteFunc(slices.Clone(r.Spans), isOutside), CodePoints, CheckLineEnds)
	if err != nil {
		return Prediction{}, invalid("%w", err)
	}
	for i, s := range spans {
		spans[i].Text = w.ruler.slice(s.Start, s.End)
	}
	slices.SortFunc(spans, compareSpans)
	return Prediction{Document: number, ID: doc.ID, Spans: slices.Compact(spans), checksum: checksumOf(doc.Text)}, nil
}

// Value returns the prediction in a form that a mutlog.Dict can keep under its ID: a list of the text's checksum, and
// then of the start, end and class of each span. A prediction for only some of a document's windows is refused.
func (p Prediction) Value() ([]any, error) {
	if p.parts != nil {
		return nil, invalid("only some windows of the document %q were predicted; predictions are stored for whole documents", p.ID)
	}
	value := []any{p.checksum}
	for _, s := range p.Spans {
		value = append(value, []any{int64(s.Start), int64(s.End), s.Class})
	}
	return value, nil
}

// ReadPrediction reads what Prediction.Value gave. It returns store.ErrNotFound if no document has the ID any longer,
// and ErrStale if that document now has another text.
func (d *Dataset) ReadPrediction(id string, value any) (Prediction, error) {
	number, err := d.Find(id)
	if err != nil {
		return Prediction{}, err
	}
	doc, err := d.Document(number)
	if err != nil {
		return Prediction{}, err
	}
	p := Prediction{Document: number, ID: id}
	items, _ := value.([]any)
	if len(items) > 0 {
		p.checksum, _ = items[0].(string)
	}
	if p.checksum == "" {
		return Prediction{}, invalid("the value for %q is not a prediction", id)
	}
	if p.checksum != checksumOf(doc.Text) {
		return Prediction{}, staleError(id)
	}
	var r ruler
	r.reset(doc.Text)
	for _, item := range items[1:] {
		s, ok := spanOfValue(item)
		if !ok || s.End > r.length {
			return Prediction{}, invalid("the prediction for %q has %.60q, which is not a span of its text", id, fmt.Sprint(item))
		}
		s.Text = r.slice(s.Start, s.End)
		p.Spans = append(p.Spans, s)
	}
	return p, nil
}

func staleError(id string) error { return fmt.Errorf("the document %q: %w", id, ErrStale) }

func spanOfValue(value any) (s Span, ok bool) {
	fields, _ := value.([]any)
	if len(fields) != 3 {
		return s, false
	}
	start, hasStart := fields[0].(int64)
	end, _ := fields[1].(int64)
	class, _ := fields[2].(string)
	return Span{Start: int(start), End: int(end), Class: class}, hasStart && 0 <= start && start < end && class != ""
}

// withLabels returns a dataset that decodes the labels of a model. Either map may go on after the other ends.
func (d *Dataset) withLabels(names []string) (*Dataset, error) {
	own := d.labels.names
	for i := range min(len(names), len(own)) {
		if names[i] != own[i] {
			return nil, invalid("label %d is %q in %v, but %.60q in the model", i, own[i], d, names[i])
		}
	}
	if len(names) <= len(own) {
		return d, nil
	}
	labels, err := newLabelMap(names, d.labels.classes)
	return &Dataset{
		object: d.object, header: d.header, counts: d.counts, labels: labels, chunks: d.chunks, data: d.data, order: d.order, whole: d.whole,
	}, err
}
