package ops

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextUpdateRequest puts records in the place of the documents that have their ids.
type TextUpdateRequest struct{ TextRecords }

// TextUpdate replaces documents in one commit. Its counts are those of the new ones.
func TextUpdate(ctx context.Context, call *Call, req TextUpdateRequest) (*TextImportReply, error) {
	return req.store(ctx, call, true, func(tx *store.Tx, records textRecords, opts text.Options) (text.Counts, error) {
		return text.Update(ctx, tx, req.Name, records, opts)
	})
}

// TextDeleteRequest deletes the documents that have some ids.
type TextDeleteRequest struct {
	Name string
	IDs  wire.IntsOrTexts
	Write
}

// TextDeleteReply counts the documents.
type TextDeleteReply struct {
	Version store.Version `json:"version"`
	Deleted int64         `json:"deleted"`
}

// TextDelete deletes documents in one commit.
func TextDelete(ctx context.Context, call *Call, req TextDeleteRequest) (reply *TextDeleteReply, err error) {
	reply = new(TextDeleteReply)
	reply.Version, err = req.update(ctx, call, func(tx *store.Tx) (err error) {
		reply.Deleted, err = text.Delete(ctx, tx, req.Name, req.IDs.AsTexts())
		return err
	}, req.Name)
	return reply, err
}

// TextRewindowRequest stores the documents of a dataset again, in its own place or under another Name.
type TextRewindowRequest struct {
	Name string // empty for that of From
	From TextRef
	TextWindowing
	Overwrite bool // another object that has the name
	Write
}

// TextRewindow cuts a dataset's documents again in one commit.
func TextRewindow(ctx context.Context, call *Call, req TextRewindowRequest) (reply *TextImportReply, err error) {
	reply = &TextImportReply{Name: cmp.Or(req.Name, req.From.Name), BadRecords: []BadRecord{}, Notes: []string{}}
	inPlace := reply.Name == req.From.Name
	if inPlace && !req.Overwrite && (req.From.Part != nil || req.From.At != "") {
		return nil, errs.New(store.ErrExists, "a part or an older version of %q cannot take its place unasked", reply.Name)
	}
	opts, err := req.options()
	if err != nil {
		return nil, err
	}
	opts.Overwrite = req.Overwrite || inPlace
	reply.Version, err = req.update(ctx, call, func(tx *store.Tx) error {
		var reader store.Reader = tx
		if req.From.At != "" {
			snap, err := snapshot(call.DB, req.From.At)
			if err != nil {
				return err
			}
			defer snap.Close()
			reader = snap
		}
		from, err := text.Open(reader, req.From.Name)
		if err == nil && req.From.Part != nil {
			from, err = from.Part(ctx, text.Split(*req.From.Part))
		}
		if err != nil {
			return err
		}
		counts, err := text.Rewindow(ctx, tx, reply.Name, from, opts)
		if err != nil {
			return err
		}
		if err := reply.describe(tx, counts, opts.Ignore); err != nil {
			return err
		}
		return reply.noteClashes(ctx, tx)
	}, reply.Name)
	return reply, err
}
