package cli

import (
	"math"
	"os"
	"strings"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/remote"
)

var textImportCommand = command{
	name:    "text import",
	args:    "FILE NAME INPUT...",
	summary: "Store annotated text as labelled windows",
	details: "Each INPUT is JSON Lines or a JSON array, as Prodigy, spaCy, doccano, Label Studio and Presidio write\n" +
		"them, or CoNLL or Parquet; - is standard input. Without a tokenizer, each record needs its input_ids\n" +
		"and offsets. FILE is created if it is missing. An import makes one version, or stores nothing.\n\n" +
		"An append keeps the tokenizer and the settings. An overwrite needs the tokenizer again, and keeps\n" +
		"the labels and the settings that are not given.\n\n" +
		"A file of labels has a name on each line, or is a JSON list, a JSON map or a model's config.json.\n" +
		"E- and S- stand for L- and U-, and any of those implies --bilou. With given labels, a record that\n" +
		"needs another is bad, until they are given again with more at their end." + severalFiles,
	example: "ladle text import run.ladle more notes.jsonl --tokenizer tokenizer.json --max-length 16 --overlap 4",
	setup: func(f *flags) runner {
		var req ops.TextImportRequest
		complete := f.textRecords(&req.TextRecords)
		f.appendOrOverwrite(&req.Append, &req.Overwrite)
		return func(e *env, args []string) error {
			if err := complete(e, args); err != nil {
				return err
			}
			var erase func()
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], creates, ops.TextImport, req)
			erase()
			if err != nil {
				return err
			}
			return reportText(e, "stored", r)
		}
	},
}

// textRecords declares the flags of a command that takes FILE NAME INPUT.... What it returns completes the request.
func (f *flags) textRecords(req *ops.TextRecords) func(e *env, args []string) error {
	req.OffsetUnit, req.LineEnds = "codepoints", "check"
	complete := f.textWindowing(&req.TextWindowing)
	f.choice(&req.OffsetUnit, "offset-unit", "what the input's offsets count", ops.OffsetUnits()...)
	f.choice(&req.LineEnds, "line-ends", "how the offsets count a line end: as the text has it, as one character or as two", ops.LineEndNames()...)
	f.textReading(&req.Reading)
	f.BoolVar(&req.SkipBad, "skip-bad", false, "count bad records, list the first 1,000, and go on")
	f.tempDir(&req.TempDir)
	f.write(&req.Write)
	return func(e *env, args []string) (err error) {
		if err := complete(e); err != nil {
			return err
		}
		req.Name = args[1]
		req.Inputs, err = e.listInputs(args[2:])
		return err
	}
}

// textWindowing declares the flags that say how documents become windows. What it returns completes the request.
func (f *flags) textWindowing(req *ops.TextWindowing) func(*env) error {
	var tokenizer, labels string
	var s ops.TextSettings
	var pad int
	f.text(&tokenizer, "tokenizer", "PATH", "a Hugging Face tokenizer.json, or the folder that has it")
	count(f, &req.MaxLength, "max-length", 1, "the most tokens in a window, with the special ones (default 512)")
	count(f, &s.Overlap, "overlap", 0, "how many tokens a window shares with the next (default a quarter of them)")
	count(f, &req.OverlapFrequency, "overlap-frequency", 0, "start a window after 1/N of the one before, or after half for 1")
	f.exclude("overlap", "overlap-frequency")
	f.BoolVar(&s.BILOU, "bilou", false, "also mark a span's last token with L-, or its only one with U-")
	f.BoolVar(&s.FirstPiece, "first-piece", false, "label only the first token of a word, and give -100 to the rest")
	f.list(&s.Ignore, "ignore", "CLASS,...", "classes whose tokens are O")
	f.BoolVar(&s.MaskIgnored, "mask-ignored", false, "give those -100 instead")
	f.text(&labels, "labels", "O,...|PATH", "the labels in the order of their ids, or a file that has them")
	f.text(&req.LabelsFrom, "labels-from", "NAME", "take the labels of another dataset, and the settings that shape them")
	f.exclude("labels", "labels-from")
	count(f, &pad, "pad-id", 1, "what batches are padded with, if not the tokenizer's own or else 0")
	count(f, &req.Threads, "threads", 1, "use this many, instead of one for each core; it changes no result")
	return func(e *env) (err error) {
		if info, err := e.files().Stat(tokenizer); err == nil && info.IsDir() {
			if tokenizer, err = e.tokenizerIn(tokenizer); err != nil {
				return err
			}
		}
		req.Tokenizer = e.input(tokenizer)
		req.PadID = int32(min(pad, math.MaxInt32))
		req.Overlap = ifGiven(f, "overlap", s.Overlap)
		req.BILOU = ifGiven(f, "bilou", s.BILOU)
		req.FirstPiece = ifGiven(f, "first-piece", s.FirstPiece)
		req.Ignore = ifGiven(f, "ignore", append([]string{}, s.Ignore...))
		req.MaskIgnored = ifGiven(f, "mask-ignored", s.MaskIgnored)
		if _, missing := os.Stat(labels); missing == nil || remote.Scheme(labels) != "" || !strings.Contains(labels, ",") && labels != "O" {
			req.LabelsFile = e.input(labels)
			return nil
		}
		if s.Labels, err = parseList(labels); err != nil {
			return usagef("--labels: %v", err)
		}
		req.Labels = &s.Labels
		return nil
	}
}

// ifGiven returns a flag's value, or nil if the flag was not given.
func ifGiven[T any](f *flags, name string, value T) *T {
	if f.Changed(name) {
		return &value
	}
	return nil
}

func (f *flags) textReading(r *ops.TextReading) {
	f.choice(&r.Format, "format", "the format, if detection fails", ops.TextFormats()...)
	f.text(&r.Text, "text-field", "NAME", "the field that has a record's text")
	f.text(&r.ID, "id-field", "NAME", "its id")
	f.text(&r.Spans, "spans-field", "NAME", "its spans")
	f.text(&r.Start, "start-field", "NAME", "a span's start")
	f.text(&r.End, "end-field", "NAME", "its end")
	f.text(&r.Class, "class-field", "NAME", "its class")
	f.text(&r.Words, "words-field", "NAME|N", "a record's words, or their column of CoNLL")
	f.text(&r.Tags, "tags-field", "NAME|N", "their tags")
	f.text(&r.Annotator, "annotator", "ID|first|all", "whose spans count where several people have annotated a text")
	f.list(&r.TagNames, "tag-names", "O,...", "what tags that are integers stand for, if not the labels")
}

// noteText prints what an import has skipped and noted, each after a prefix.
func noteText(e *env, prefix string, r *ops.TextImportReply) {
	for _, bad := range r.BadRecords {
		e.notef("%sskipped %s:%d: %s", prefix, bad.File, bad.Line, bad.Message)
	}
	if more := r.Bad - int64(len(r.BadRecords)); more > 0 {
		e.notef("%sskipped %s more", prefix, grouped(more))
	}
	for _, note := range r.Notes {
		e.notes([]string{prefix + note})
	}
}

func reportText(e *env, verb string, r *ops.TextImportReply) error {
	noteText(e, "", r)
	return e.reply(r, func() {
		e.printf("version %d: %s %s in %s", r.Version, verb, textSize(r.TextCounts), r.Name)
		printTextCounts(e, r.TextCounts, r.Labels)
	})
}

func textSize(c ops.TextCounts) string {
	return counted(c.Documents, "document") + " as " + counted(c.Windows, "window") + " of " + counted(c.Tokens, "token")
}

func printTextCounts(e *env, c ops.TextCounts, labels []string) {
	e.printf("%s: %s widened, %s cut, %s dropped, %s split between windows%s", counted(c.Spans, "span"),
		grouped(c.Widened), grouped(c.Cut), grouped(c.Dropped), grouped(c.Split), when(c.Ignored > 0, ", "+grouped(c.Ignored)+" ignored"))
	if c.Blank+c.Rejected+c.Bad > 0 {
		e.printf("records left out: %s blank, %s rejected, %s bad", grouped(c.Blank), grouped(c.Rejected), grouped(c.Bad))
	}
	e.printf("labels: %s%s", strings.Join(labels[:min(len(labels), 100)], " "), when(len(labels) > 100, " ..."))
}
