package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/store"
)

// access is what a command may do to its Ladle file.
type access int

const (
	examines access = iota // reads it, however damaged it is
	reads                  // never changes or creates it
	changes                // needs it to exist
	creates                // creates it if it is missing
)

// call runs one operation on the Ladle file at path, through its service if it has one.
func call[Request, Reply any](e *env, path string, mode access, op ops.Operation[Request, Reply], req Request) (reply *Reply, err error) {
	if isRemote(path) {
		return callRemote(e, path, op, req)
	}
	_, err = os.Lstat(path)
	isNew := mode == creates && errors.Is(err, fs.ErrNotExist)
	service, db, err := e.reach(path, mode)
	if err != nil {
		return nil, err
	}
	if service != nil {
		defer service.Close()
		return callService[Reply](e, service, path, mode, req)
	}
	defer db.Close() // every write is durable by now
	if reply, err = ops.Run(e.ctx, &ops.Call{DB: db}, op, req); err != nil && isNew && db.Head() == 0 {
		// Still under the lock; a process that is waiting for it starts again.
		_ = os.Remove(path)
	}
	if err == nil && mode > reads {
		e.changed = fmt.Sprintf("the change to %s was made (it is at version %d)", path, db.Head())
	}
	return reply, err
}

// reach returns the file's service, or else the file. While another process holds that, it may be a service that is starting.
func (e *env) reach(path string, mode access) (*client.Conn, *store.DB, error) {
	const step = 100 * time.Millisecond
	for deadline := time.Now().Add(e.wait); ; {
		service, err := client.Dial(e.ctx, path)
		if !errors.Is(err, client.ErrNoService) {
			return service, nil, err
		}
		left := time.Until(deadline)
		db, err := store.Open(e.ctx, path, store.Options{
			Damaged: mode == examines, ReadOnly: mode == reads, NoCreate: mode != creates,
			LockTimeout: cmp.Or(min(left, step), -1), Tuning: e.tuning,
		})
		if !errors.Is(err, store.ErrLocked) || left <= step {
			return nil, db, err
		}
	}
}

func callService[Reply any](e *env, service *client.Conn, path string, mode access, req any) (reply *Reply, err error) {
	if backup, ok := req.(ops.BackupRequest); ok { // the service takes no path
		err = dbfile.ReceiveCopy(e.ctx, path, backup.Path, backup.Overwrite, func(w io.Writer) (err error) {
			backup.Output = w
			reply, err = client.Call[Reply](e.ctx, service, backup)
			return err
		})
	} else {
		reply, err = client.Call[Reply](e.ctx, service, req)
	}
	switch {
	case errors.Is(err, client.ErrLost) && mode > reads:
		err = fmt.Errorf("%w; 'ladle log' shows whether the change was made", err)
	case err == nil && mode > reads:
		e.changed = fmt.Sprintf("the change to %s was made", path)
	}
	return reply, err
}
