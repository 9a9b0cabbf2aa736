package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// predictionsName is the name of the dict that has some predictions for a dataset, by document id.
func predictionsName(dataset, name string) string { return dataset + "/predictions/" + name }

// TextOutput is a text.Output: the label ids that a model has predicted for some windows. It must fit in one request.
type TextOutput struct {
	Windows    []int64
	Predicted  [][]int64
	Labels     [][]int64
	LabelNames []string
}

// TextPredictionsRequest names stored predictions, or else brings a model's output.
type TextPredictionsRequest struct {
	TextRef
	Predictions string
	TextOutput
}

// TextPredictionsReply has the predictions, in order of document.
type TextPredictionsReply struct {
	Version   store.Version    `json:"version"`
	Documents []TextPrediction `json:"documents"`
	// Stale counts the stored predictions that were left out, since their documents now have another text.
	Stale int64    `json:"stale"`
	Notes []string `json:"notes"`
}

// A TextPrediction has the spans that were predicted for a document.
type TextPrediction struct {
	Document int64      `json:"document"`
	ID       string     `json:"id"`
	Spans    []TextSpan `json:"spans"`
}

// TextPredictions reads stored predictions, or turns a model's output into spans.
func TextPredictions(ctx context.Context, call *Call, req TextPredictionsRequest) (*TextPredictionsReply, error) {
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextPredictionsReply, error) {
		all, stale, _, err := req.read(ctx, call, d, version, 0)
		if err != nil {
			return nil, err
		}
		reply := &TextPredictionsReply{Version: version, Documents: []TextPrediction{}, Stale: stale, Notes: staleNotes(stale)}
		for _, p := range all {
			reply.Documents = append(reply.Documents, TextPrediction{p.Document, p.ID, spansOf(p.Spans)})
		}
		return reply, nil
	})
}

func staleNotes(stale int64) []string {
	if stale == 0 {
		return []string{}
	}
	return []string{"left out " + plural.Count(stale, "document") + " whose text has changed since the prediction"}
}

// read returns the predictions that hold for a dataset, in order of document, and counts the stale ones. With a
// positive maxBytes it leaves the stored ones unread that come after so much text.
func (req TextPredictionsRequest) read(
	ctx context.Context, call *Call, d *text.Dataset, version store.Version, maxBytes int64,
) (all []text.Prediction, stale, unread int64, err error) {
	if (req.Predictions == "") == (req.Predicted == nil) {
		return nil, 0, 0, invalid("give either the name of stored predictions or the labels predicted for some windows")
	}
	if req.Predictions == "" {
		all, err = d.Predictions(ctx, text.Output(req.TextOutput))
		return all, 0, 0, err
	}
	stored, err := openPredictions(call, req.TextRef, version, req.Predictions)
	if err != nil {
		return nil, 0, 0, err
	}
	defer stored.release()
	var read, bytes int64
	for item, err := range stored.object.All(ctx) {
		if err != nil {
			return nil, 0, 0, err
		}
		if maxBytes > 0 && bytes >= maxBytes {
			total, err := stored.object.Len()
			if err != nil {
				return nil, 0, 0, err
			}
			unread = int64(total) - read
			break
		}
		read++
		bytes += documentBytes
		p, err := d.ReadPrediction(item.Key, item.Value)
		if err == nil && maxBytes > 0 {
			var doc text.Document
			doc, err = d.Document(p.Document)
			bytes += int64(len(doc.Text))
		}
		switch {
		case errors.Is(err, text.ErrStale):
			stale++
		case errors.Is(err, store.ErrNotFound): // the document is deleted, or in another part
		case err != nil:
			return nil, 0, 0, fmt.Errorf("%q: %w", predictionsName(req.Name, req.Predictions), err)
		default:
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b text.Prediction) int { return cmp.Compare(a.Document, b.Document) })
	return all, stale, unread, nil
}

// openPredictions opens stored predictions at the version that their dataset is read at.
func openPredictions(call *Call, ref TextRef, version store.Version, name string) (openedObject[*mutlog.Dict], error) {
	if ref.At != "" || call.Transaction == nil {
		ref.At = fmt.Sprint(version)
	}
	o, err := openNamed(call, ref.At, predictionsName(ref.Name, name), mutlog.OpenDict)
	if errors.Is(err, store.ErrNotFound) {
		err = errs.New(store.ErrNotFound, "%q has no predictions called %q", ref.Name, name)
	}
	return o, err
}

// TextPredicted is what stored predictions say of one document.
type TextPredicted struct {
	Spans    []TextSpan `json:"spans"`
	Missed   []TextSpan `json:"missed"`
	Spurious []TextSpan `json:"spurious"`
	// Right has the gold spans that were found. Only an excerpt has it.
	Right []TextSpan `json:"right,omitempty"`
	// Stale says that the text has changed since. Then there are no spans.
	Stale bool `json:"stale"`
}

// showPredictions gives each document of a reply its stored prediction, if it has one.
func showPredictions(call *Call, req TextShowRequest, d *text.Dataset, reply *TextShowReply) error {
	stored, err := openPredictions(call, req.TextRef, reply.Version, req.Predictions)
	if err != nil {
		return err
	}
	defer stored.release()
	for i, doc := range reply.Documents {
		if reply.Documents[i].Predicted, err = predictedFor(d, stored.object, doc.ID, req.Length > 0); err != nil {
			return err
		}
	}
	return nil
}

// predictedFor compares a document with its stored prediction. It returns nil if there is none.
func predictedFor(d *text.Dataset, stored *mutlog.Dict, id string, withRight bool) (*TextPredicted, error) {
	value, err := stored.Get(id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var c text.Comparison
	p, err := d.ReadPrediction(id, value)
	if err == nil {
		c, err = d.Compare(p)
	}
	stale := errors.Is(err, text.ErrStale)
	if err != nil && !stale {
		return nil, err
	}
	predicted := &TextPredicted{Spans: spansOf(p.Spans), Missed: spansOf(c.Missed), Spurious: spansOf(c.Spurious), Stale: stale}
	if withRight {
		predicted.Right = spansOf(c.Right)
	}
	return predicted, nil
}

// TextStorePredictionsRequest stores a model's output, or the spans or tags of some records, under the name Predictions.
// They are for the documents as those were at At.
type TextStorePredictionsRequest struct {
	TextRef
	Predictions string
	TextOutput
	Inputs  []Input
	Reading TextReading
	TempDir string `wire:"-"`

	// Append keeps what is stored for other documents.
	Append, Overwrite bool
	Write
}

// TextStorePredictionsReply counts what was stored.
type TextStorePredictionsReply struct {
	Version store.Version `json:"version"`
	// Name is that of the dict which has the predictions.
	Name      string   `json:"name"`
	Documents int64    `json:"documents"`
	Spans     int64    `json:"spans"`
	Notes     []string `json:"notes"`
}

// TextStorePredictions stores predictions in one commit.
func TextStorePredictions(ctx context.Context, call *Call, req TextStorePredictionsRequest) (*TextStorePredictionsReply, error) {
	switch {
	case strings.TrimSpace(req.Predictions) == "":
		return nil, invalid("the predictions need a name")
	case (len(req.Inputs) == 0) == (req.Predicted == nil):
		return nil, invalid("give either records or the labels predicted for some windows")
	case req.Append && req.Overwrite:
		return nil, invalid("predictions are either appended to or overwritten")
	}
	reply := &TextStorePredictionsReply{Name: predictionsName(req.Name, req.Predictions)}
	var notes fileNotes
	all, err := withText(call, req.TextRef, func(d *text.Dataset, _ store.Version) (*[]text.Prediction, error) {
		if req.Predicted == nil {
			all, err := req.readRecords(ctx, call, d, &notes)
			return &all, err
		}
		all, err := d.Predictions(ctx, text.Output(req.TextOutput))
		return &all, err
	})
	if err != nil {
		return nil, err
	}
	var content mutlog.Map
	seen := map[string]bool{}
	for _, p := range *all {
		if seen[p.ID] {
			return nil, invalid("%q has several documents with the id %.80q, and predictions are stored by id; import it again with an id for each", req.Name, p.ID)
		}
		seen[p.ID] = true
		value, err := p.Value()
		if err != nil {
			return nil, err
		}
		content = append(content, mutlog.Item{Key: p.ID, Value: value})
		reply.Documents++
		reply.Spans += int64(len(p.Spans))
	}
	reply.Notes = orEmpty(notes.list())
	reply.Version, err = req.update(ctx, call, func(tx *store.Tx) error {
		return req.write(ctx, tx, reply.Name, content)
	}, reply.Name)
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func (req TextStorePredictionsRequest) write(ctx context.Context, tx *store.Tx, name string, content mutlog.Map) error {
	exists, err := tx.Exists(name)
	switch {
	case err != nil:
		return err
	case exists && req.Append:
		stored, err := mutlog.OpenDict(tx, name)
		for i := 0; err == nil && i < len(content); i++ {
			err = stored.Set(content[i].Key, content[i].Value)
		}
		return err
	case exists && !req.Overwrite:
		return errs.New(store.ErrExists, "%q already has predictions called %q; ‹append=true› adds to them, and ‹overwrite=true› replaces them", req.Name, req.Predictions)
	case exists:
		if err := tx.Remove(name); err != nil {
			return err
		}
	}
	_, err = mutlog.CreateDict(ctx, tx, name, content)
	return err
}

// readRecords reads predictions in any format of annotated text. A record without an id has its number, as in an import.
func (req TextStorePredictionsRequest) readRecords(ctx context.Context, call *Call, d *text.Dataset, notes *fileNotes) (all []text.Prediction, err error) {
	if err := checkTextFormat(req.Reading.Format); err != nil {
		return nil, err
	}
	if req.Reading.TagNames == nil {
		req.Reading.TagNames = d.Settings().Labels
	}
	req.Reading.Tokens = false
	reader := textfile.NewReader(req.Reading)
	files := TextRecords{Inputs: req.Inputs, TempDir: cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))}
	seen := map[string]bool{}
	for r, err := range reader.JoinTasks(files.records(ctx, reader, notes)) {
		if err != nil {
			return nil, err
		}
		if r.Raw != nil {
			err = reader.Parse(&r)
		}
		if errors.Is(err, text.ErrRejected) || err == nil && strings.TrimSpace(r.Text+strings.Join(r.Words, "")) == "" {
			continue
		}
		var p text.Prediction
		if err == nil {
			r.ID = cmp.Or(r.ID, fmt.Sprint(len(all)))
			p, err = d.PredictionOf(r)
		}
		if err == nil && seen[p.ID] {
			err = fmt.Errorf("the document %q has a prediction already", p.ID)
		}
		if errors.Is(err, store.ErrDamaged) {
			return nil, err
		}
		if err != nil {
			return nil, &text.BadRecord{Source: r.Source, Line: r.Line, Err: errors.New(errs.Marked(err))}
		}
		seen[p.ID] = true
		all = append(all, p)
	}
	return all, ctx.Err()
}
