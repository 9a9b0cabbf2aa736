package ui

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

// A writer waits two seconds for the file's lock, and tries for it every 20 ms. So the reads of a file that has no
// service take turns. Each is stopped after longestRead, and they leave a gap once they have run for longestRun.
const (
	longestRead = 1500 * time.Millisecond
	longestRun  = 250 * time.Millisecond
	gap         = 30 * time.Millisecond
)

type turns struct {
	mu           sync.Mutex
	began, ended time.Time // the reads since the last gap
}

func (t *turns) open(ctx context.Context, path string) (openFile, error) {
	t.mu.Lock()
	if t.ended.Sub(t.began) > longestRun {
		time.Sleep(time.Until(t.ended.Add(gap)))
	}
	if time.Since(t.ended) >= gap {
		t.began = time.Now()
	}
	db, err := store.Open(ctx, path, store.Options{ReadOnly: true, LockTimeout: gap})
	if err != nil {
		t.mu.Unlock()
	}
	return openFile{db, t}, err
}

// An openFile has the turn until it is closed.
type openFile struct {
	*store.DB
	turns *turns
}

func (f openFile) Close() error {
	defer f.turns.mu.Unlock()
	err := f.DB.Close()
	f.turns.ended = time.Now()
	return err
}

func (f openFile) head() store.Version { return f.Head() }

func (f openFile) call(ctx context.Context, route *ops.Route, text []byte) (status int, reply []byte, err error) {
	request, d := route.New(), wire.FromJSON(text)
	d.User = ops.Parts{Open: func(string) (io.Reader, error) { return nil, errs.New(store.ErrInvalid, "the page sends no files") }}
	if d.Decode(request); d.End() != nil {
		return 0, nil, errs.New(store.ErrInvalid, "the request is malformed: %v", d.End())
	}
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	result, err := route.Run(ctx, &ops.Call{DB: f.DB}, request)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errs.New(ops.ErrBusy, "this read would hold the file for so long that a run could not start; try again, or serve the file with 'ladle serve', which lets a read take its time")
	}
	if err == nil {
		reply, err = json.Marshal(result)
	}
	return http.StatusOK, reply, err
}
