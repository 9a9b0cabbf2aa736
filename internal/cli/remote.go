package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/remote"
	_ "github.com/ladle/ladle/internal/remote/cloud" // which registers its schemes
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/mirror"
	"github.com/ladle/ladle/store"
)

// isRemote reports whether what was given as FILE is a URL, or a folder that has been pushed to.
func isRemote(location string) bool {
	_, err := os.Stat(filepath.Join(location, mirror.Marker))
	return err == nil || remote.Scheme(location) != ""
}

// callRemote runs an operation that lists something on a remote's newest push.
func callRemote[Request, Reply any](e *env, url string, op ops.Operation[Request, Reply], req Request) (*Reply, error) {
	switch any(req).(type) {
	case ops.ListRequest, ops.LogRequest, ops.TagsRequest:
	default:
		return nil, errs.New(store.ErrInvalid, "FILE is a remote, of which only the objects, versions and tags can be listed; 'ladle pull' makes a file of it")
	}
	db, done, err := mirror.Open(e.ctx, url)
	if err != nil {
		return nil, err
	}
	defer done()
	return ops.Run(e.ctx, &ops.Call{DB: db}, op, req)
}

// reachMirrored gives the file's side of a push or a pull.
func (e *env) reachMirrored(path string, mode access) (_ mirror.File, done func(), err error) {
	if isRemote(path) {
		return nil, nil, usagef("a file on this machine comes first, and then the remote")
	}
	service, db, err := e.reach(path, mode)
	switch {
	case err != nil:
		return nil, nil, err
	case service != nil:
		return servedFile{service, path}, service.Close, nil
	}
	return db, func() { _ = db.Close() }, nil // every write is durable by then
}

// A servedFile is a mirror.File that its service has open.
type servedFile struct {
	service *client.Conn
	path    string
}

func (f servedFile) Path() string { return f.path }

func (f servedFile) point(ctx context.Context, req any) (store.Point, error) {
	point, err := client.Call[store.Point](ctx, f.service, req)
	if err != nil {
		return store.Point{}, err
	}
	return *point, nil
}

func (f servedFile) Point(ctx context.Context, remote string, other store.Version) (store.Point, error) {
	return f.point(ctx, ops.TransferPointRequest{Remote: remote, Other: other})
}

func (f servedFile) Export(ctx context.Context, w io.Writer, opts store.ExportOptions) (store.Point, error) {
	return f.point(ctx, ops.TransferExportRequest{Has: opts.Has, NoChunks: opts.NoChunks, Output: w})
}

func (f servedFile) SetBookmark(ctx context.Context, remote string, bookmark []byte) error {
	_, err := client.Call[struct{}](ctx, f.service, ops.TransferBookmarkRequest{Remote: remote, Bookmark: bookmark})
	return err
}

func (f servedFile) Tag(ctx context.Context, tag string, v store.Version, opts store.TagOptions) (store.Tag, error) {
	set, err := client.Call[ops.Tag](ctx, f.service, ops.TagRequest{Tag: tag, At: fmt.Sprint(v), Move: opts.Move, Message: opts.Message, Hold: opts.Hold, Weak: opts.Weak})
	if err != nil {
		return store.Tag{}, err
	}
	return store.Tag(*set), nil
}

func (f servedFile) Receive(ctx context.Context, stream io.Reader, opts store.ReceiveOptions) error {
	input := ops.Input{Name: "the pull", Open: func() (io.Reader, func(), error) { return stream, func() {}, nil }}
	_, err := client.Call[struct{}](ctx, f.service, ops.TransferReceiveRequest{Input: input, ReceiveOptions: opts})
	return err
}

// takeTurn waits for the other commands that do the same job on a file. So the workers of a machine fetch it only once,
// and their pushes do not refuse each other. They are safe without it, so it never fails.
func (e *env) takeTurn(path, job string) (done func()) {
	socket, err := wire.SocketPath(path)
	if err != nil {
		return func() {}
	}
	if _ = os.Mkdir(filepath.Dir(socket), 0o700); wire.CheckFolder(socket) != nil {
		return func() {}
	}
	for e.ctx.Err() == nil {
		lock, err := os.OpenFile(fmt.Sprintf("%s.%x", socket, xxh3.HashString(job)), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			break
		}
		var own unix.Stat_t // has no link if the last holder has removed it since it was opened
		if err = dbfile.Flock(lock, unix.LOCK_EX); !errors.Is(err, unix.EWOULDBLOCK) && (unix.Fstat(int(lock.Fd()), &own) != nil || own.Nlink > 0) {
			return func() {
				_ = os.Remove(lock.Name())
				_ = lock.Close()
			}
		}
		_ = lock.Close()
		time.Sleep(50 * time.Millisecond)
	}
	return func() {}
}
