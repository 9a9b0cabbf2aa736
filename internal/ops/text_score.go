package ops

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextScoreRequest scores some predictions. It lists Limit of the documents that disagree, after the first Offset.
type TextScoreRequest struct {
	TextPredictionsRequest
	Offset, Limit int64
	// MaxBytes, if it is positive, scores only the first stored predictions, whose documents have about so much text.
	MaxBytes int64
}

// A TextScore is a text.Score with its ratios.
type TextScore struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Gold      int64   `json:"gold"`
	Predicted int64   `json:"predicted"`
	Right     int64   `json:"right"`
}

func scoreOf(s text.Score) TextScore {
	return TextScore{s.Precision(), s.Recall(), s.F1(), s.Gold, s.Predicted, s.Right}
}

// TextScoreReply has the scores over the documents that have a prediction.
type TextScoreReply struct {
	Version store.Version `json:"version"`
	TextScore
	Classes map[string]TextScore `json:"classes"`
	// Documents counts those that were scored, and Disagreeing those of them that have a missed or spurious span.
	// Stale ones were not scored, since their text has changed.
	Documents     int64              `json:"documents"`
	Disagreeing   int64              `json:"disagreeing"`
	Stale         int64              `json:"stale"`
	Disagreements []TextDisagreement `json:"disagreements"`
	Notes         []string           `json:"notes"`
	// Unread counts the stored predictions that MaxBytes has left out.
	Unread int64 `json:"unread,omitempty"`
}

// A TextDisagreement has the spans of a document that were not predicted, and the predicted spans that it lacks.
type TextDisagreement struct {
	Document int64      `json:"document"`
	ID       string     `json:"id"`
	Missed   []TextSpan `json:"missed"`
	Spurious []TextSpan `json:"spurious"`
}

// TextEvaluate compares predictions with the documents' own spans.
func TextEvaluate(ctx context.Context, call *Call, req TextScoreRequest) (*TextScoreReply, error) {
	if req.Offset < 0 || req.Limit < 0 {
		return nil, invalid("‹offset› and ‹limit› cannot be negative")
	}
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextScoreReply, error) {
		all, stale, unread, err := req.read(ctx, call, d, version, req.MaxBytes)
		if err != nil {
			return nil, err
		}
		reply := &TextScoreReply{
			Version: version, Documents: int64(len(all)), Stale: stale, Unread: unread, Notes: staleNotes(stale),
			Classes: map[string]TextScore{}, Disagreements: []TextDisagreement{},
		}
		var scores text.Scores
		for _, p := range all {
			c, err := d.Compare(p)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			scores.Add(c)
			if len(c.Missed)+len(c.Spurious) == 0 {
				continue
			}
			if reply.Disagreeing >= req.Offset && int64(len(reply.Disagreements)) < req.Limit {
				reply.Disagreements = append(reply.Disagreements, TextDisagreement{p.Document, p.ID, spansOf(c.Missed), spansOf(c.Spurious)})
			}
			reply.Disagreeing++
		}
		reply.TextScore = scoreOf(scores.Score)
		for class, s := range scores.Classes {
			reply.Classes[class] = scoreOf(s)
		}
		return reply, nil
	})
}
