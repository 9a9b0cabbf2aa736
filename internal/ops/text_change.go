package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// TextUpdateRequest puts records in the place of the documents that have their ids.
type TextUpdateRequest struct{ TextRecords }

// TextUpdate replaces documents in one commit. Its counts are those of the new ones.
func TextUpdate(ctx context.Context, call *Call, req TextUpdateRequest) (*TextImportReply, error) {
	var known int // how many labels it had
	reply, err := req.store(ctx, call, true, func(tx *store.Tx, records textRecords, opts text.Options) (text.Counts, error) {
		d, err := text.Open(tx, req.Name)
		if err != nil {
			return text.Counts{}, err
		}
		known = max(len(d.Settings().Labels), len(opts.Labels))
		return text.Update(ctx, tx, req.Name, records, opts)
	})
	if err == nil && len(reply.Labels) > known {
		reply.Notes = append(reply.Notes, fmt.Sprintf("the labels now end with %.200q, which a model of the earlier ones lacks", reply.Labels[known:]))
	}
	return reply, err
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

// purgeTexts drops the deleted and replaced documents of every dataset in one commit, and reports whether it made one.
// Without room for that, or beside a write to such a dataset, it leaves them to the next gc.
func purgeTexts(ctx context.Context, db *store.DB) (purged bool, err error) {
	snap, err := db.Snapshot()
	if err != nil {
		return false, err
	}
	list, err := snap.List(ctx)
	list = slices.DeleteFunc(list, func(info store.Info) bool {
		if info.Kind != text.Kind {
			return true
		}
		d, err := text.Open(snap, info.Name) // one that is damaged is for check to report
		return err != nil || !d.HasRetired()
	})
	snap.Close()
	if err != nil || len(list) == 0 {
		return false, err
	}
	_, err = db.Update(ctx, "drop deleted documents", func(tx *store.Tx) (err error) {
		for i := 0; err == nil && i < len(list); i++ {
			err = text.Purge(ctx, tx, list[i].Name)
		}
		return err
	})
	if errors.Is(err, store.ErrConflict) || errors.Is(err, syscall.ENOSPC) {
		return false, nil
	}
	return err == nil, err
}
