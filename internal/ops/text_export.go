package ops

import (
	"context"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextExportFormats lists the formats that windows and documents are written in.
func TextExportFormats() []string { return []string{"jsonl", "parquet"} }

// TextExportRequest writes every window, or every document.
type TextExportRequest struct {
	TextRef
	TensorOutput
	Documents bool
	Progress  Progress
}

// TextExportReply counts the dataset's documents and windows, and has the label map that goes with them.
type TextExportReply struct {
	Version   store.Version `json:"version"`
	Documents int64         `json:"documents"`
	Windows   int64         `json:"windows"`
	Labels    []string      `json:"labels"`
}

// TextExport streams every window or document to the output.
func TextExport(ctx context.Context, call *Call, req TextExportRequest) (*TextExportReply, error) {
	if !slices.Contains(TextExportFormats(), req.Format) {
		return nil, invalid("the format must be jsonl or parquet, not %.40q", req.Format)
	}
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextExportReply, error) {
		reply := &TextExportReply{version, d.Counts().Documents, d.Len(), d.Settings().Labels}
		write, total := textfile.WriteWindows, reply.Windows
		if req.Documents {
			write, total = textfile.WriteDocuments, reply.Documents
		}
		return reply, req.compressed(func(w io.Writer) error {
			return write(w, req.Format, d, func(done int64) error {
				req.Progress.report("writing", done, total)
				return ctx.Err()
			})
		})
	})
}

// TextDocumentsRequest asks for a page of documents, which starts at the number First.
type TextDocumentsRequest struct {
	TextRef
	First  int64
	Output io.Writer
}

// TextDocumentsReply says where the next page starts. The last has been read if that is the number of Documents.
type TextDocumentsReply struct {
	Version   store.Version `json:"version"`
	Next      int64         `json:"next"`
	Documents int64         `json:"documents"`
}

// TextDocuments streams a few MiB of documents to the output, as the JSON Lines of an export without its settings.
func TextDocuments(_ context.Context, call *Call, req TextDocumentsRequest) (*TextDocumentsReply, error) {
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextDocumentsReply, error) {
		written, err := textfile.WritePage(req.Output, d, req.First)
		return &TextDocumentsReply{version, req.First + int64(written), d.Counts().Documents}, err
	})
}
