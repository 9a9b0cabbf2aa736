package ops

import (
	"context"
	"io"

	"github.com/ladle/ladle/store"
)

// These operations are the file's side of a push or a pull. Their caller talks to the remote.

// TransferPointRequest has the arguments of store.DB.Point.
type TransferPointRequest struct {
	Remote string
	Other  store.Version
}

// TransferPoint says where the file's history stands.
func TransferPoint(ctx context.Context, call *Call, req TransferPointRequest) (*store.Point, error) {
	point, err := call.DB.Point(ctx, req.Remote, req.Other)
	return &point, err
}

// TransferBookmarkRequest has the arguments of store.DB.SetBookmark.
type TransferBookmarkRequest struct {
	Remote   string
	Bookmark []byte
}

// TransferBookmark stores what a push or a pull remembers of a remote.
func TransferBookmark(ctx context.Context, call *Call, req TransferBookmarkRequest) (*struct{}, error) {
	return new(struct{}), call.DB.SetBookmark(ctx, req.Remote, req.Bookmark)
}

// TransferExportRequest has the arguments of store.DB.Export.
type TransferExportRequest struct {
	// Has lists the chunks to leave out, as keys of 16 bytes. NoChunks leaves out all.
	Has      []byte
	NoChunks bool
	Output   io.Writer
}

// TransferExport writes the file's content as a stream.
func TransferExport(ctx context.Context, call *Call, req TransferExportRequest) (*store.Point, error) {
	point, err := call.DB.Export(ctx, req.Output, store.ExportOptions{Has: req.Has, NoChunks: req.NoChunks})
	return &point, err
}

// TransferReceiveRequest has the arguments of store.DB.Receive.
type TransferReceiveRequest struct {
	Input Input
	store.ReceiveOptions
}

// TransferReceive makes the file equal to a stream.
func TransferReceive(ctx context.Context, call *Call, req TransferReceiveRequest) (*struct{}, error) {
	stream, release, err := req.Input.open()
	if err != nil {
		return nil, err
	}
	defer release()
	return new(struct{}), call.DB.Receive(ctx, stream, req.ReceiveOptions)
}
