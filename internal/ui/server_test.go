package ui

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/server"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newFile has a buffer at version 1.
func newFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "run.ladle")
	db := must(store.Open(t.Context(), path, store.Options{}))
	defer db.Close()
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		return replay.Create(tx, "buf", replay.Spec{Capacity: 4, Fields: []replay.Field{{Name: "x", DType: tensor.Int64}}}, replay.CreateOptions{})
	}))
	return path
}

func send(s *Server, method, target, body string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for _, cookie := range cookies {
		r.AddCookie(cookie)
	}
	s.ServeHTTP(w, r)
	return w
}

func read(s *Server, route, body string) string {
	return send(s, http.MethodPost, "/v1/"+route+"?token="+s.Token, body).Body.String()
}

func TestNothingIsServedWithoutTheToken(t *testing.T) {
	s := New(newFile(t))
	first := send(s, http.MethodGet, "/?token="+s.Token, "")
	cookie := first.Result().Cookies()[0]
	if first.Code != http.StatusOK || !strings.Contains(first.Header().Get("Content-Security-Policy"), "default-src 'none'") || strings.Contains(cookie.Value, s.Token) {
		t.Fatalf("the page came with %d and %v", first.Code, first.Header())
	}
	wrong := &http.Cookie{Name: cookie.Name, Value: "x"}
	for _, target := range []string{"/", "/app.js", "/vendor/", "/v1/ls", "/v1/head", "/?token=", "/v1/ls?token=" + cookie.Value, "/?token=" + New("").Token} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if a, b := send(s, method, target, ""), send(s, method, target, "", wrong); a.Code != http.StatusUnauthorized || b.Code != a.Code || len(a.Result().Cookies()) > 0 {
				t.Errorf("%s %s gave %d and %d", method, target, a.Code, b.Code)
			}
		}
	}
	if file, data := send(s, http.MethodGet, "/app.js", "", cookie), send(s, http.MethodPost, "/v1/ls", "", cookie); file.Code != http.StatusOK || data.Code != http.StatusUnauthorized {
		t.Errorf("the cookie alone got %d for a script and %d for a read", file.Code, data.Code)
	}
}

func TestOnlyReadsAreOffered(t *testing.T) {
	path := newFile(t)
	s, before, offered := New(path), must(os.ReadFile(path)), 0
	for _, route := range ops.Routes() {
		isRefused := strings.Contains(read(s, route.Name, `{}`), "not among the reads")
		if isRefused == slices.Contains(readRoutes, route.Name) || !isRefused && route.Has(ops.Writes|ops.Streams) {
			t.Errorf("%s is refused: %v", route.Name, isRefused)
		}
		if !isRefused {
			offered++
		}
	}
	if offered != len(readRoutes) || !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Errorf("%d of %d reads are routes, or the file has changed", offered, len(readRoutes))
	}
}

func TestThePageStaysOutOfARunsWay(t *testing.T) {
	t.Setenv("LADLE_SOCKET_DIR", filepath.Join(must(os.MkdirTemp("/tmp", "ladle")), "s")) //nolint:usetesting // a socket's path must be short
	defer os.RemoveAll(filepath.Dir(os.Getenv("LADLE_SOCKET_DIR")))
	path := newFile(t)
	s := New(path)
	alone := read(s, "replay/describe", `{"name": "buf"}`)

	// A run opens the file without waiting, and has a write that it has not flushed.
	db := must(store.Open(t.Context(), path, store.Options{LockTimeout: -1}))
	defer db.Close()
	if got := read(s, "ls", ""); !strings.Contains(got, `"locked"`) || s.Check(t.Context()) != nil {
		t.Errorf("a file that is held and not served gives %s", got)
	}
	buf := must(replay.Open(db, "buf", replay.Options{Buffered: true, FlushInterval: time.Hour}))
	defer buf.Close()
	must(buf.Add(t.Context(), replay.Rows{Fields: map[string]tensor.Array{"x": tensor.Of([]int64{1})}}))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		stopped <- server.Serve(ctx, db, server.Options{Socket: must(wire.SocketPath(path)), Limits: server.DefaultLimits(), Log: slog.New(slog.DiscardHandler)})
	}()
	for !strings.Contains(read(s, "head", ""), `"served":true`) {
		time.Sleep(time.Millisecond)
	}
	for _, route := range readRoutes {
		for _, body := range []string{`{}`, `{"name": "buf"}`, `{"name": "buf", "at": ""}`, `{"name": "buf", "brief": true}`, `{"from": "0"}`} {
			if read(s, route, body); db.Head() != 1 {
				t.Fatalf("%s with %s has made a version", route, body)
			}
		}
	}
	if served := read(s, "replay/describe", `{"name": "buf"}`); strings.TrimSpace(served) != alone || !strings.Contains(alone, `"capacity":4`) {
		t.Errorf("the service gives %s, and the file %s", served, alone)
	}
	stop()
	must(0, <-stopped)
}

func TestEndlessReadsLetARunStart(t *testing.T) {
	path := newFile(t)
	s := New(path)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 8 {
		readers.Go(func() {
			for ctx.Err() == nil {
				read(s, "ls", "")
			}
		})
	}
	for range 3 {
		read(s, "ls", "")
		must(0, must(store.Open(ctx, path, store.Options{LockTimeout: time.Minute})).Close())
	}
}

func TestThePageNamesNoOtherHost(t *testing.T) {
	must(0, fs.WalkDir(embedded, "page", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, "page/vendor/") {
			return err
		}
		for _, url := range regexp.MustCompile(`https?://[^\s"')]*`).FindAllString(string(must(embedded.ReadFile(path))), -1) {
			if url != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has %s", path, url)
			}
		}
		return nil
	}))
}

func FuzzRead(f *testing.F) {
	s := New(newFile(f))
	for i := range readRoutes {
		f.Add(uint8(i), `{"name": "buf", "at": 1}`)
	}
	f.Add(uint8(0), `null`)
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		if reply := read(s, readRoutes[int(route)%len(readRoutes)], body); !json.Valid([]byte(reply)) {
			t.Errorf("%.200s", reply)
		}
	})
}
