package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

const storeExample = "ladle text store-predictions run.ladle notes first notes.jsonl"

var textStorePredictionsCommand = command{
	name:    "text store-predictions",
	args:    "FILE NAME PREDICTIONS INPUT...",
	summary: "Store a model's spans beside a dataset's own",
	details: "Each INPUT is annotated text, as 'text import' reads it. A record has the id and the text of its document,\n" +
		"and the predicted spans or tags. They are kept in the dict NAME/predictions/PREDICTIONS." + severalFiles,
	example: storeExample,
	setup: func(f *flags) runner {
		var req ops.TextStorePredictionsRequest
		f.textReading(&req.Reading)
		f.text(&req.At, "at", "VERSION|TAG", "the predictions are for the documents as they were then")
		f.tempDir(&req.TempDir)
		f.appendOrOverwrite(&req.Append, &req.Overwrite)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			req.Name = args[1]
			req.Predictions = args[2]
			if req.Inputs, err = e.listInputs(args[3:]); err != nil {
				return err
			}
			r, err := call(e, args[0], changes, ops.TextStorePredictions, req)
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			return e.reply(r, func() {
				e.printf("version %d: stored %s for %s in %s", r.Version, counted(r.Spans, "span"), counted(r.Documents, "document"), r.Name)
			})
		}
	},
}

var textPredictionsCommand = command{
	name:    "text predictions",
	args:    "FILE NAME PREDICTIONS",
	summary: "Print stored predictions",
	example: storeExample + "\nladle text predictions run.ladle notes first",
	setup: func(f *flags) runner {
		var req ops.TextPredictionsRequest
		f.textRef(&req.TextRef)
		return func(e *env, args []string) error {
			req.Name = args[1]
			req.Predictions = args[2]
			r, err := call(e, args[0], reads, ops.TextPredictions, req)
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			return e.reply(r, func() {
				for _, doc := range r.Documents {
					e.printf("%s: %s", documentName(doc.Document, doc.ID), listSpans(doc.Spans))
				}
			})
		}
	},
}

var textScoreCommand = command{
	name:    "text score",
	args:    "FILE NAME PREDICTIONS",
	summary: "Score stored predictions, and list the documents where they disagree",
	details: "A predicted span is right if its start, its end and its class all are, apart from spaces at its ends.\n" +
		"The overall scores are micro averages. A ratio is 0 where it would divide by 0.",
	example: storeExample + "\nladle text score run.ladle notes first",
	setup: func(f *flags) runner {
		req := ops.TextScoreRequest{Limit: 10}
		count(f, &req.Limit, "limit", 0, "list so many of the documents that disagree")
		count(f, &req.Offset, "offset", 0, "pass over so many of those first")
		f.textRef(&req.TextRef)
		return func(e *env, args []string) error {
			req.Name = args[1]
			req.Predictions = args[2]
			r, err := call(e, args[0], reads, ops.TextEvaluate, req)
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			return e.reply(r, func() { printScores(e, r) })
		}
	},
}

func printScores(e *env, r *ops.TextScoreReply) {
	row := func(class string, s ops.TextScore) []any {
		ratio := func(x float64) string { return fmt.Sprintf("%.3f", x) }
		return []any{class, ratio(s.Precision), ratio(s.Recall), ratio(s.F1), grouped(s.Gold), grouped(s.Predicted), grouped(s.Right)}
	}
	rows := [][]any{{"class", "precision", "recall", "F1", "gold", "predicted", "right"}}
	for _, class := range slices.Sorted(maps.Keys(r.Classes)) {
		rows = append(rows, row(class, r.Classes[class]))
	}
	e.table(append(rows, row("overall", r.TextScore)))
	e.printf("disagreements in %s of %s", grouped(r.Disagreeing), counted(r.Documents, "document"))
	for _, doc := range r.Disagreements {
		e.printf("%s", documentName(doc.Document, doc.ID))
		printDisagreement(e, doc.Missed, doc.Spurious)
	}
}

// printPredicted follows a document of text show.
func printPredicted(e *env, p *ops.TextPredicted) {
	switch {
	case p == nil:
	case p.Stale:
		e.printf("predicted for an earlier text")
	default:
		e.printf("predicted: %s", listSpans(p.Spans))
		printDisagreement(e, p.Missed, p.Spurious)
	}
}

func printDisagreement(e *env, missed, spurious []ops.TextSpan) {
	if len(missed) > 0 {
		e.printf("  missed: %s", listSpans(missed))
	}
	if len(spurious) > 0 {
		e.printf("  spurious: %s", listSpans(spurious))
	}
}

func documentName(number int64, id string) string {
	return fmt.Sprint("document ", number, when(id != fmt.Sprint(number), ", id "+id))
}

func listSpans(spans []ops.TextSpan) string {
	if len(spans) == 0 {
		return "no span"
	}
	var listed []string
	for _, s := range spans {
		listed = append(listed, fmt.Sprintf("[%s %s] at %d", s.Text, s.Class, s.Start))
	}
	return strings.Join(listed, ", ")
}
