package cli

import (
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var textImportSplitsCommand = command{
	name:    "text import-splits",
	args:    "FILE NAME SPLIT=INPUT...",
	summary: "Store the splits of annotated text with one label map",
	details: "Each INPUT is read as by 'text import', and stored as NAME/SPLIT. A SPLIT may come several times. All are\n" +
		"stored in one version, or none is. FILE is created if it is missing.",
	example: "ladle text import-splits run.ladle ner train=notes.jsonl test=corrected.jsonl --tokenizer tokenizer.json",
	setup: func(f *flags) runner {
		var req ops.TextImportSplitsRequest
		complete := f.textRecords(&req.TextRecords)
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace any objects that have those names")
		return func(e *env, args []string) error {
			for _, arg := range args[2:] {
				name, path, found := strings.Cut(arg, "=")
				if !found || path == "" {
					return usagef("%q is not SPLIT=INPUT, as train=train.jsonl is", arg)
				}
				if err := complete(e, []string{args[0], args[1], path}); err != nil {
					return err
				}
				i := slices.IndexFunc(req.Splits, func(s ops.TextSplit) bool { return s.Name == name })
				if i < 0 {
					i = len(req.Splits)
					req.Splits = append(req.Splits, ops.TextSplit{Name: name})
				}
				req.Splits[i].Inputs = append(req.Splits[i].Inputs, req.Inputs...)
			}
			req.Inputs = nil
			return importSplits(e, args[0], req)
		}
	},
}

func importSplits(e *env, file string, req ops.TextImportSplitsRequest) error {
	var erase func()
	req.Progress, erase = e.progress()
	r, err := call(e, file, creates, ops.TextImportSplits, req)
	erase()
	if err != nil {
		return err
	}
	for _, split := range r.Splits {
		noteText(e, split.Name+": ", split)
	}
	return e.reply(r, func() {
		for _, split := range r.Splits {
			e.printf("version %d: stored %s in %s", r.Version, textSize(split.TextCounts), split.Name)
			printTextCounts(e, split.TextCounts, split.Labels)
		}
	})
}
