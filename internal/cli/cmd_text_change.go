package cli

import (
	"github.com/ladle/ladle/internal/ops"
)

var textUpdateCommand = command{
	name:    "text update",
	args:    "FILE NAME INPUT...",
	summary: "Replace documents by their ids",
	details: "INPUT is read as by 'text import'. Each record takes the place of the document that has its id. An id\n" +
		"that no document has, or that several have, is refused. A record with the same text keeps the\n" +
		"document's words and tokens. 'ladle diff' lists the spans that differ." + severalFiles,
	example: "ladle text update run.ladle notes corrected.jsonl",
	setup: func(f *flags) runner {
		var req ops.TextUpdateRequest
		complete := f.textRecords(&req.TextRecords)
		return func(e *env, args []string) error {
			if err := complete(e, args); err != nil {
				return err
			}
			var erase func()
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], changes, ops.TextUpdate, req)
			erase()
			if err != nil {
				return err
			}
			return reportText(e, "updated", r)
		}
	},
}

var textDeleteCommand = command{
	name:    "text delete",
	args:    "FILE NAME ID...",
	summary: "Delete documents by their ids",
	details: "If no document has one of the ids, or several have it, none is deleted. Later documents keep their\n" +
		"ids, but get new numbers. The text stays in older versions until gc and compact.",
	example: "ladle text delete run.ladle notes 1",
	setup: func(f *flags) runner {
		var req ops.TextDeleteRequest
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name, req.IDs.Texts = args[1], args[2:]
			r, err := call(e, args[0], changes, ops.TextDelete, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { e.printf("version %d: deleted %s of %s", r.Version, counted(r.Deleted, "document"), req.Name) })
		}
	},
}

var textRewindowCommand = command{
	name:    "text rewindow",
	args:    "FILE NAME [NEW]",
	summary: "Cut stored documents again, with another tokenizer or other settings",
	details: "The result takes the place of NAME, or is stored as NEW. What is not given stays as it was.",
	example: "ladle text rewindow run.ladle notes short --max-length 8",
	setup: func(f *flags) runner {
		var req ops.TextRewindowRequest
		complete := f.textWindowing(&req.TextWindowing)
		f.textRef(&req.From)
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace the object NEW")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			if err := complete(e); err != nil {
				return err
			}
			req.From.Name, req.Name = args[1], optional(args, 2)
			r, err := call(e, args[0], changes, ops.TextRewindow, req)
			if err != nil {
				return err
			}
			return reportText(e, "stored", r)
		}
	},
}
