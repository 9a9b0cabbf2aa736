package ops

import (
	"context"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/format/textfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextExportFormats lists the formats that windows are written in.
func TextExportFormats() []string { return []string{"jsonl", "parquet"} }

// TextExportRequest writes every window.
type TextExportRequest struct {
	TextRef
	TensorOutput
	Progress Progress
}

// TextExportReply counts the windows, and has the label map that goes with them.
type TextExportReply struct {
	Version store.Version `json:"version"`
	Windows int64         `json:"windows"`
	Labels  []string      `json:"labels"`
}

// TextExport streams every window to the output.
func TextExport(ctx context.Context, call *Call, req TextExportRequest) (*TextExportReply, error) {
	if !slices.Contains(TextExportFormats(), req.Format) {
		return nil, invalid("the format must be jsonl or parquet, not %.40q", req.Format)
	}
	return withText(call, req.TextRef, func(d *text.Dataset, version store.Version) (*TextExportReply, error) {
		return &TextExportReply{version, d.Len(), d.Settings().Labels}, req.compressed(func(w io.Writer) error {
			return textfile.Write(w, req.Format, d, func(done int64) error {
				req.Progress.report("writing", done, d.Len())
				return ctx.Err()
			})
		})
	})
}
