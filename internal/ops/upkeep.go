package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
)

// GCRequest says which versions to keep.
type GCRequest struct {
	KeepLast int
	// KeepSince is a date, which is in UTC unless it has a zone, or an age such as 7d.
	KeepSince string
	DryRun    bool
}

// GCReply says what was discarded, or would be.
type GCReply struct {
	Version   store.Version   `json:"version"`
	DryRun    bool            `json:"dry_run"`
	Discarded int64           `json:"discarded"`
	Kept      int64           `json:"kept"`
	Spared    []store.Version `json:"spared"`
	SparedBy  []Tag           `json:"spared_by"` // the tags and holds of those
	Released  int64           `json:"released"`  // weak holds
	Chunks    int64           `json:"chunks"`
	Bytes     int64           `json:"bytes"`
}

// GC discards old versions, and with them the text of deleted documents.
func GC(ctx context.Context, call *Call, req GCRequest) (*GCReply, error) {
	opts := store.GCOptions{KeepLast: req.KeepLast, DryRun: req.DryRun}
	if req.KeepSince != "" {
		var err error
		if opts.KeepSince, err = parseSince(req.KeepSince); err != nil {
			return nil, err
		}
	}
	// The store refuses a scope that is not valid, and nothing is written for it.
	if !req.DryRun && (req.KeepLast > 0 || req.KeepLast == 0 && req.KeepSince != "") {
		purged, err := purgeTexts(ctx, call.DB)
		if err != nil {
			return nil, err
		}
		if purged && req.KeepLast > 1 { // the new version has the content of the one before, so it takes no other's place
			opts.KeepLast++
		}
	}
	r, err := call.DB.GC(ctx, opts)
	if r.Versions > 0 && errors.Is(err, context.Canceled) { // which would otherwise say that nothing was changed
		return nil, fmt.Errorf("interrupted after %s had been discarded; run gc again to free the space", plural.Count(r.Versions, "version"))
	}
	if err != nil {
		return nil, err
	}
	return &GCReply{
		Version: r.Head, DryRun: req.DryRun, Discarded: r.Versions, Kept: r.Kept,
		Spared: orEmpty(r.Spared), SparedBy: tagsOf(r.SparedBy), Released: r.Released, Chunks: r.Chunks, Bytes: r.Bytes,
	}, nil
}

func parseSince(text string) (time.Time, error) {
	clock := timestamp.Clock{Unit: timestamp.Date, First: 1} // which has no times yet
	if timestamp.IsDate(text) {
		times, err := timestamp.ParseAll([]string{text}, "", clock)
		if err != nil {
			return time.Time{}, invalid("the time to keep since: %v", strings.ReplaceAll(err.Error(), "pass ‹date_order=dmy› or ‹date_order=mdy›", "write it as YYYY-MM-DD"))
		}
		if since := time.Unix(0, times[0]); !since.After(time.Now()) {
			return since, nil
		}
		return time.Time{}, invalid("%s is in the future (a time without a zone is in UTC), so no version would be kept for it; keep the last 1 if that is meant", text)
	}
	// A bare number could be seconds, days, a year or a version.
	age, err := timestamp.ParseSpan(text, clock)
	if err != nil || strings.Trim(text, "0123456789.eE+ ") == "" {
		return time.Time{}, invalid("%.40q is neither a date, as in 2026-03-01, nor an age above zero, as in 7d or 12h", text)
	}
	return time.Now().Add(-time.Duration(age)), nil
}

// ExpireRequest names the objects whose old states are to go.
type ExpireRequest struct{ Names []string }

// ExpireReply counts the states that were discarded, and the chunks that only they had.
type ExpireReply struct {
	Version store.Version `json:"version"`
	Expired int64         `json:"expired"`
	Chunks  int64         `json:"chunks"`
	Bytes   int64         `json:"bytes"`
}

// Expire discards the old states of some objects, and makes no version.
func Expire(ctx context.Context, call *Call, req ExpireRequest) (*ExpireReply, error) {
	r, err := call.DB.Expire(ctx, req.Names...)
	if err != nil {
		return nil, err
	}
	return &ExpireReply{Version: call.DB.Head(), Expired: r.States, Chunks: r.Chunks, Bytes: r.Bytes}, nil
}

// CompactReply gives the size of the file.
type CompactReply struct {
	Version     store.Version `json:"version"`
	BytesBefore int64         `json:"bytes_before"`
	BytesAfter  int64         `json:"bytes_after"`
}

// Compact rewrites the file without its free pages.
func Compact(ctx context.Context, call *Call, _ struct{}) (*CompactReply, error) {
	r, err := call.DB.Compact(ctx)
	if err != nil {
		return nil, err
	}
	return &CompactReply{Version: call.DB.Head(), BytesBefore: r.Before, BytesAfter: r.After}, nil
}

// BackupRequest copies the file, or if At is set just that version. Without a Path it goes to Output.
type BackupRequest struct {
	At        string
	Salvage   bool   // what is sound of a damaged file
	Path      string `wire:"-"`
	Overwrite bool   `wire:"-"`
	Output    io.Writer
	TempDir   string `wire:"-"`
}

// BackupReply describes the copy.
type BackupReply struct {
	Version  store.Version `json:"version"`
	Versions int64         `json:"versions"`
	Path     string        `json:"path"`
	Bytes    int64         `json:"bytes"`
	Lost     []Loss        `json:"lost,omitzero"`
	Notes    []string      `json:"notes,omitzero"`
	// EndsEarly says that a salvage lacks, or may lack, the file's newest versions.
	// SourceVersion is the newest that the damaged file had, unless that cannot be told.
	EndsEarly     bool          `json:"ends_early"`
	SourceVersion store.Version `json:"source_version,omitzero"`
}

// Backup writes a new Ladle file.
func Backup(ctx context.Context, call *Call, req BackupRequest) (*BackupReply, error) {
	if req.Salvage && req.At != "" {
		return nil, invalid("a salvage takes the whole file, not one version")
	}
	write := call.DB.Backup
	if req.At != "" {
		snap, err := snapshot(call.DB, req.At)
		if err != nil {
			return nil, err
		}
		defer snap.Close()
		write = snap.Fork
	}
	var c store.Copy
	var err error
	if req.Path != "" {
		c, err = write(ctx, req.Path, store.BackupOptions{Overwrite: req.Overwrite, Salvage: req.Salvage, Verify: verify})
	} else {
		c, err = req.stream(func(path string) (store.Copy, error) {
			return write(ctx, path, store.BackupOptions{Salvage: req.Salvage, Verify: verify})
		})
	}
	if err != nil {
		return nil, err
	}
	reply := &BackupReply{Version: c.Head, Versions: c.Versions, Path: req.Path, Bytes: c.Bytes}
	if req.Salvage {
		reply.Lost = lossesOf(c.Lost)
		reply.Notes = orEmpty(c.Notes)
		reply.EndsEarly = c.EndsEarly
		reply.SourceVersion = c.SourceHead
	}
	return reply, nil
}

// stream sends a copy only once it is whole, so that a slow reader holds up nothing.
func (req BackupRequest) stream(write func(path string) (store.Copy, error)) (store.Copy, error) {
	path := wholefile.TempName(req.TempDir)
	c, err := write(path)
	var f *os.File
	if err == nil {
		f, err = os.Open(path)
	}
	_ = os.Remove(path)
	if err != nil {
		return c, err
	}
	defer f.Close()
	_, err = io.Copy(req.Output, f)
	return c, err
}
