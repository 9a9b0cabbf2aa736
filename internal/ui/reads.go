package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

// readRoutes has the only routes that the page may call. None writes, and none makes a service flush.
var readRoutes = []string{
	"ls", "stat", "log", "diff", "tag/list", "inspect",
	"dict/get", "dict/history", "list/get", "list/history", "dict/items", "dict/curves", "list/items", "list/curves",

	"graph/describe", "graph/profile", "graph/sample", "graph/rows",
	"tensor/show", "tensor/profile", "tensor/lookup",

	"replay/describe", "replay/stats", "replay/get", "replay/episodes", "replay/steps",
	"text/describe", "text/stats", "text/show", "text/search", "text/score",
}

const (
	maxRequestBytes = 1 << 20
	// patience is how long a read waits for a program that holds the file without serving it.
	patience = 500 * time.Millisecond
)

// A source answers one read. It is the file's service, or else the file, which is then open only for that long. So a
// run can start at any time, and a service can exit when its run ends.
type source interface {
	head() store.Version
	call(ctx context.Context, route *ops.Route, request []byte) (status int, reply []byte, err error)
	Close() error
}

func (s *Server) reach(ctx context.Context) (source, error) {
	for deadline := time.Now().Add(patience); ; {
		if service := dial(ctx, s.path); service != nil {
			return service, nil
		}
		file, err := s.turns.open(ctx, s.path)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, store.ErrLocked) || time.Now().After(deadline) {
			return nil, err
		}
	}
}

// Check returns the error that every read would give, unless the file is only held by another program for now.
func (s *Server) Check(ctx context.Context) error {
	if _, _, err := s.read(ctx, "head", nil); !errors.Is(err, store.ErrLocked) {
		return err
	}
	return nil
}

func (s *Server) serveRead(w http.ResponseWriter, r *http.Request, name string) {
	var args map[string]json.RawMessage
	status, reply := 0, []byte(nil)
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&args)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errs.New(store.ErrInvalid, "the request must be a JSON object of at most %d bytes: %v", maxRequestBytes, err)
	} else {
		status, reply, err = s.read(r.Context(), name, args)
	}
	if err != nil {
		status = http.StatusBadRequest
		reply, _ = json.Marshal(map[string]wire.Error{"error": ops.Describe(err)}) // it has only text
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply) // the page may have moved on
}

// read runs a route, or for "head" gives the file's path and its newest version.
func (s *Server) read(ctx context.Context, name string, args map[string]json.RawMessage) (status int, reply []byte, err error) {
	routes := ops.Routes()
	i := slices.IndexFunc(routes, func(r ops.Route) bool { return r.Name == name && slices.Contains(readRoutes, name) })
	if i < 0 && name != "head" {
		return 0, nil, errs.New(store.ErrReadOnly, "%.40q is not among the reads of this page", name)
	}
	from, err := s.reach(ctx)
	if err != nil {
		return 0, nil, err
	}
	defer from.Close()
	if i < 0 {
		_, served := from.(*service)
		reply, err = json.Marshal(map[string]any{"path": s.path, "version": from.head(), "served": served})
		return http.StatusOK, reply, err
	}

	// A read of "the newest" would flush the run's buffered writes, so it names the newest durable version.
	named := map[string]json.RawMessage{}
	for _, f := range wire.Fields(routes[i].Request) {
		if f.Key == "at" || f.Key == "to" && name == "diff" {
			named[f.Key] = fmt.Appendf(nil, "%d", from.head())
		}
	}
	for key, value := range args {
		if named[key] == nil || string(value) != "null" && string(value) != `""` {
			named[key] = value
		}
	}
	request, err := json.Marshal(named)
	if err != nil {
		return 0, nil, err
	}
	return from.call(ctx, &routes[i], request)
}
