package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

const (
	msgpackType = "application/msgpack"
	replyHeader = "Ladle-Reply"
	// jsonGrowth is about how much more memory a reply takes as JSON.
	jsonGrowth = 8
)

type connKey struct{}

func connOf(c net.Conn) *conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	own, _ := c.(*conn)
	return own
}

// newHTTP speaks only HTTP/1, in which a connection has one call at a time.
func (s *server) newHTTP() *http.Server {
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: min(s.Stall, 10*time.Second), MaxHeaderBytes: 16 << 10, Protocols: new(http.Protocols),
		ErrorLog:    slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return s.calls },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, connOf(c))
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if own := connOf(c); state == http.StateActive {
				own.begin()
			} else if (state == http.StateIdle || state == http.StateClosed) && !own.end() {
				_ = own.Conn.Close()
			}
		},
	}
	web.Protocols.SetHTTP1(true)
	return web
}

func (s *server) authorize(c *conn, r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	have := sha256.Sum256([]byte(token))
	want := sha256.Sum256([]byte(s.Token))
	switch {
	case c.unix == nil && (subtle.ConstantTimeCompare(have[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer")):
		return errs.New(ops.ErrUnauthorized, "the header Authorization: Bearer TOKEN is missing or wrong")
	case c.overLimit:
		return errs.New(ops.ErrBusy, "the service has its limit of %d connections; see --max-connections", s.Connections)
	}
	return nil
}

// An exchange is a call by HTTP.
type exchange struct {
	*call
	w        http.ResponseWriter
	r        *http.Request
	msgpack  bool // the reply is
	streamed bool // some of the output has been sent
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, _ := r.Context().Value(connKey{}).(*conn)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	x := &exchange{call: c.newCall(), w: w, r: r}
	accept := r.Header.Get("Accept")
	x.msgpack = strings.Contains(accept, "msgpack") || !strings.Contains(accept, "json") && strings.Contains(r.Header.Get("Content-Type"), "msgpack")
	err := s.authorize(c, r)
	switch name, isRoute := strings.CutPrefix(r.URL.Path, "/v1/"); {
	case err != nil:
		w.Header().Set("Connection", "close")
	case r.URL.Path == wire.FramesPath:
		if err = x.upgrade(); err == nil {
			return
		}
	case r.URL.Path == "/metrics":
		s.metrics.ServeHTTP(w, r)
		return
	case r.URL.Path == "/healthz":
		if err = s.db.Failure(); err == nil {
			_ = x.send(http.StatusOK, health{true, s.db.Head(), s.ReadOnly, os.Getpid()})
			return
		}
	case strings.TrimSuffix(r.URL.Path, "/") == "/v1":
		_ = x.send(http.StatusOK, DescribeRoutes())
		return
	case isRoute && r.Method != http.MethodPost && s.routes[name] != nil:
		err = invalid("%s takes POST, not %.20s", name, r.Method)
	default:
		err = x.serve(name)
	}
	defer x.finish(err)
	if err != nil && x.streamed {
		panic(http.ErrAbortHandler) // so that the client cannot take the output for whole
	}
	if err != nil {
		e := ops.Describe(err)
		e.Message = withRequestKeys(e.Message)
		_ = x.send(cmp.Or(statuses[ops.Code(e.Code)], http.StatusInternalServerError), failure{e})
	}
}

// withRequestKeys words the options in a message. Only frames carry marks.
func withRequestKeys(message string) string { return errs.Reword(message, ops.AsRequestKey) }

type health struct {
	OK       bool          `json:"ok"`
	Version  store.Version `json:"version"`
	ReadOnly bool          `json:"read_only"`
	PID      int           `json:"pid"`
}

type failure struct {
	Error wire.Error `json:"error"`
}

var statuses = map[ops.Code]int{
	ops.CodeInvalid: 400, ops.CodeUnauthorized: 401, ops.CodeReadOnly: 403, ops.CodeNotFound: 404, ops.CodeExists: 409, ops.CodeConflict: 409,
	ops.CodeTooLarge: 413, ops.CodeBusy: 503, ops.CodeCanceled: 503,
}

func (x *exchange) serve(name string) error {
	request, err := x.read(name)
	if err != nil {
		return err
	}
	x.output = x
	if !x.msgpack {
		x.growth = jsonGrowth
	}
	reply, err := x.run(x.r.Context(), request)
	if err != nil {
		return err
	}
	reply = ops.EditNotes(reply, withRequestKeys)
	if !x.route.Has(ops.Streams) {
		return x.send(http.StatusOK, reply)
	}
	_, _ = x.Write(nil)
	text, err := json.Marshal(reply)
	if len(text) <= 2048 { // clients limit a trailer's size
		x.w.Header().Set(replyHeader, string(text))
	}
	return err
}

// Write sends a route's output.
func (x *exchange) Write(p []byte) (int, error) {
	if !x.streamed {
		x.streamed = true
		x.w.Header().Set("Content-Type", "application/octet-stream")
		x.w.Header().Set("Trailer", replyHeader)
	}
	return x.w.Write(p)
}

func (x *exchange) read(name string) (request any, err error) {
	r, control := x.r, http.NewResponseController(x.w)
	var body []byte
	in := deadlineReader{r.Body, x.s.Stall, control.SetReadDeadline}
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind == "multipart/form-data" {
		body, kind, err = x.readParts(multipart.NewReader(in, params["boundary"]))
	} else {
		body, err = x.account.read(in, r.ContentLength)
	}
	if err != nil {
		x.w.Header().Set("Connection", "close") // rather than read the rest
		return nil, malformed(err)
	}
	_ = control.SetReadDeadline(time.Time{})
	x.RetryKey = r.Header.Get("Idempotency-Key")
	if ids := r.Header.Get("Ladle-Resent"); ids != "" {
		x.Resent = true
		if json.Unmarshal([]byte(ids), &x.FormerIDs) != nil {
			return nil, invalid("the header Ladle-Resent must be a list of ids, such as [] or [12]")
		}
	}
	if r.Header.Get("Ladle-Transaction") != "" {
		if x.CallOptions.Transaction, err = strconv.ParseUint(r.Header.Get("Ladle-Transaction"), 10, 64); err != nil || x.CallOptions.Transaction == 0 {
			return nil, invalid("the header Ladle-Transaction must be the number that transaction/begin gave")
		}
	}
	d := wire.FromMsgpack(body)
	if len(body) == 0 {
		d = wire.FromJSON([]byte("{}"))
	} else if !strings.Contains(kind, "msgpack") {
		d = wire.FromJSON(bytes.TrimPrefix(body, []byte("\ufeff")))
	}
	if request, err = x.decode(name, d, x.parts.open); err != nil {
		return nil, err
	}
	x.sumRequest(request, body, nil)
	return request, malformed(d.End())
}

// readParts returns the part called request, with its type, and keeps the others.
func (x *exchange) readParts(parts *multipart.Reader) (body []byte, kind string, err error) {
	for {
		part, err := parts.NextRawPart()
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped one is a form that is cut short
			return body, kind, nil
		case err != nil:
		case part.FormName() == "request":
			kind = part.Header.Get("Content-Type")
			body, err = x.account.read(part, -1)
		default:
			err = x.parts.store(part.FormName(), func(w io.Writer) error {
				_, err := io.Copy(w, part)
				return err
			})
		}
		if err != nil {
			return nil, "", err
		}
	}
}

func (x *exchange) send(status int, reply any) error {
	kind, parts := msgpackType, [][]byte(nil)
	if x.msgpack {
		parts = new(wire.Encoder).Encode(reply)
	} else {
		var text bytes.Buffer
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(reply); err != nil {
			return invalid("the reply cannot be JSON; accept msgpack: %v", cmp.Or(errors.Unwrap(err), err))
		}
		kind, parts = "application/json", [][]byte{text.Bytes()}
	}
	if x.conn.isLeaving() {
		x.w.Header().Set("Connection", "close")
	}
	x.w.Header().Set("Content-Type", kind)
	x.w.Header().Set("Content-Length", strconv.FormatInt(wire.Size(parts), 10))
	x.w.WriteHeader(status)
	for _, part := range parts {
		if _, err := x.w.Write(part); err != nil {
			break // the client has gone
		}
	}
	return nil //nolint:nilerr // the call itself has succeeded
}

// upgrade serves frames until the connection ends.
func (x *exchange) upgrade() error {
	if x.r.Header.Get("Upgrade") != wire.Upgrade {
		return invalid("%s needs the header Upgrade: %s", wire.FramesPath, wire.Upgrade)
	}
	stream, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	defer stream.Close()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, err = fmt.Fprintf(stream, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n"+
		"Ladle-Service: %s\r\nLadle-File: %d\r\nLadle-Version: %d\r\n\r\n", wire.Upgrade, x.s.id, x.s.db.ID(), x.s.db.Head())
	if x.conn.end() && err == nil {
		serveFrames(x.conn, stream, bufio.NewReaderSize(io.MultiReader(bytes.NewReader(early), stream), 32<<10))
	}
	return nil
}
