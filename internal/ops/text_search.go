package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// The work of a search or a score is counted in bytes of text.
const (
	searchBytes   = 32 << 20
	documentBytes = 128 // what a document costs besides its text
	compareFactor = 16  // how many times more it costs to compare a document with its prediction than to search it
)

// TextSearchRequest asks for the documents that meet all the conditions that are given, from the number First on, or
// with Backward from there down.
type TextSearchRequest struct {
	TextRef
	First    int64
	Backward bool
	Limit    int
	// Contains is some of the text, in either case.
	Contains string
	// Class is that of a gold span, or with Disagreeing that of a missed or a spurious one.
	Class       string
	Predictions string
	Disagreeing bool
	// Length is the most code points to give of each text. They are taken from around what was found.
	Length int
	// MaxBytes is the work after which the call returns with what it has.
	MaxBytes int64
}

// SetDefaults implements wire.Defaulter.
func (r *TextSearchRequest) SetDefaults() { r.Limit, r.Length, r.MaxBytes = 10, 1000, searchBytes }

// TextSearchReply has the documents that were found, in the order of the search. Total counts all the dataset's
// documents, whether or not they were found.
type TextSearchReply struct {
	Version   store.Version  `json:"version"`
	Total     int64          `json:"total"`
	Documents []TextDocument `json:"documents"`
	// Next is the First with which to go on, or nil if no document is left.
	Next *int64 `json:"next"`
}

// TextSearch looks through a bounded amount of text, and at least one document.
func TextSearch(ctx context.Context, call *Call, req TextSearchRequest) (*TextSearchReply, error) {
	switch {
	case req.First < 0 || req.Limit < 1 || req.Length < 1 || req.MaxBytes < 1:
		return nil, invalid("limit, length and max_bytes must be at least 1, and first at least 0")
	case req.Disagreeing && req.Predictions == "":
		return nil, invalid("disagreeing needs predictions")
	}
	req.Contains = strings.ToLower(req.Contains)
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextSearchReply, error) {
		s := textSearch{TextSearchRequest: req, dataset: d}
		if req.Predictions != "" {
			stored, err := openPredictions(call, req.TextRef, version, req.Predictions)
			if err != nil {
				return nil, err
			}
			defer stored.release()
			s.stored = stored.object
		}
		reply := &TextSearchReply{Version: version, Total: d.Counts().Documents, Documents: []TextDocument{}}
		i, step := req.First, int64(1)
		if req.Backward {
			i, step = min(i, reply.Total-1), -1
		}
		for ; i >= 0 && i < reply.Total; i += step {
			if len(reply.Documents) == req.Limit || s.work >= min(req.MaxBytes, maxShownBytes) {
				reply.Next = &i
				break
			}
			found, err := s.try(i)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			if found != nil {
				reply.Documents = append(reply.Documents, *found)
			}
		}
		return reply, nil
	})
}

type textSearch struct {
	TextSearchRequest
	dataset *text.Dataset
	stored  *mutlog.Dict // nil without predictions
	work    int64
}

// try returns an excerpt of a document, or nil if that does not meet the conditions.
func (s *textSearch) try(i int64) (*TextDocument, error) {
	doc, err := s.dataset.Document(i)
	if err != nil {
		return nil, err
	}
	cost := int64(documentBytes + len(doc.Text))
	s.work += cost

	place := 0 // of what was found, in code points
	if s.Class != "" && !s.Disagreeing {
		k := slices.IndexFunc(doc.Spans, func(span text.Span) bool { return span.Class == s.Class })
		if k < 0 {
			return nil, nil
		}
		place = doc.Spans[k].Start
	}
	if s.Contains != "" {
		// ToLower turns each code point into one, so it keeps their offsets.
		before, _, found := strings.Cut(strings.ToLower(doc.Text), s.Contains)
		if !found {
			return nil, nil
		}
		place = utf8.RuneCountInString(before)
	}

	shown := documentOf(i, doc)
	if s.stored != nil {
		if shown.Predicted, err = predictedFor(s.dataset, s.stored, doc.ID, true); err != nil {
			return nil, err
		}
		s.work += documentBytes
		if shown.Predicted != nil {
			s.work += compareFactor * cost
		}
	}
	if s.Disagreeing {
		if shown.Predicted == nil {
			return nil, nil
		}
		wrong := slices.Concat(shown.Predicted.Missed, shown.Predicted.Spurious)
		k := slices.IndexFunc(wrong, func(span TextSpan) bool { return s.Class == "" || span.Class == s.Class })
		if k < 0 {
			return nil, nil
		}
		if s.Contains == "" {
			place = wrong[k].Start
		}
	}
	shown.cut(max(0, min(place-s.Length/4, utf8.RuneCountInString(doc.Text)-s.Length)), s.Length)
	return &shown, nil
}

// A TextExcerpt says where a document's text is from, and how long the whole is, in code points.
type TextExcerpt struct {
	Start int `json:"start"`
	Total int `json:"total"`
}

// cut leaves a document so many code points from a start, and the spans that reach into those. The spans keep their
// offsets, but quote only what is left.
func (doc *TextDocument) cut(start, length int) {
	var kept []rune
	total := 0
	for _, r := range doc.Text {
		if total >= start && len(kept) < length {
			kept = append(kept, r)
		}
		total++
	}
	doc.Text, doc.Excerpt = string(kept), &TextExcerpt{start, total}
	end := start + len(kept)
	lists := []*[]TextSpan{&doc.Spans}
	if p := doc.Predicted; p != nil {
		lists = append(lists, &p.Spans, &p.Right, &p.Missed, &p.Spurious)
	}
	for _, spans := range lists {
		*spans = slices.DeleteFunc(*spans, func(s TextSpan) bool { return max(s.Start, start) >= min(s.End, end) })
		for i, s := range *spans {
			(*spans)[i].Text = string(kept[max(s.Start, start)-start : min(s.End, end)-start])
		}
	}
}
