package cli

import (
	"io"

	"github.com/ladle/ladle/internal/ops"
)

var textExportCommand = command{
	name:    "text export",
	args:    "FILE NAME OUT",
	summary: "Write every window, or every document, to a file that Hugging Face's datasets loads",
	details: "OUT ends in .jsonl, .jsonl.gz or .parquet; - is standard output. A window has id, chunk_id, input_ids,\n" +
		"attention_mask, labels, offsets and word_ids. The ids are integers if all of them spell one.\n" +
		"A file of documents has their text, their spans and the settings, so that text import with the same\n" +
		"tokenizer makes the same dataset of it.",
	example: "ladle text export run.ladle notes windows.parquet",
	setup: func(f *flags) runner {
		var req ops.TextExportRequest
		f.choice(&req.Format, "format", "the format, whatever OUT ends in", ops.TextExportFormats()...)
		f.textRef(&req.TextRef)
		f.BoolVar(&req.Documents, "documents", false, "write the documents with their text and spans, instead of the windows")
		return func(e *env, args []string) error {
			if args[2] == "-" && req.Format == "" {
				req.Format = "jsonl"
			}
			if err := outputAmong(&req.TensorOutput, args[2], ops.TextExportFormats()); err != nil {
				return err
			}
			var r *ops.TextExportReply
			err := e.outputTo(args[2], args[0], func(w io.Writer) (err error) {
				var erase func()
				req.Name, req.Output = args[1], w
				req.Progress, erase = e.progress()
				defer erase()
				r, err = call(e, args[0], reads, ops.TextExport, req)
				return err
			})
			if err != nil || args[2] == "-" {
				return err
			}
			written := counted(r.Windows, "window")
			if req.Documents {
				written = counted(r.Documents, "document")
			}
			return e.reply(r, func() {
				e.printf("wrote %s of %s at version %d to %s", written, req.Name, r.Version, args[2])
			})
		}
	},
}
