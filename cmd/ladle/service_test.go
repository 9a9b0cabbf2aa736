package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle/ladle/internal/service/client"
)

// A service is a running "ladle serve".
type service struct {
	Socket, TCP string

	dir, file string
	cmd       *exec.Cmd
	log       bytes.Buffer // may be read once it has ended
	ended     chan struct{}
	code      string
}

func launch(dir, file string, flags ...string) (*service, error) {
	return launchCommand(dir, file, command(dir, append([]string{"serve", file}, flags...)...))
}

// launchCommand runs a command that serves the file, and waits until it listens.
func launchCommand(dir, file string, cmd *exec.Cmd) (*service, error) {
	s := &service{dir: dir, file: file, cmd: cmd, ended: make(chan struct{})}
	pipe, _ := s.cmd.StderrPipe()
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(pipe)
	first, _ := lines.ReadBytes('\n')
	go func() {
		_, _ = s.log.ReadFrom(lines)
		s.code = exitCode(s.cmd.Wait())
		close(s.ended)
	}()
	if json.Unmarshal(first, s) != nil {
		<-s.ended
		return nil, errors.New(string(first))
	}
	return s, nil
}

// serve starts a service on the file f of a folder.
func serve(t *testing.T, dir string, flags ...string) *service {
	t.Helper()
	s, err := launch(dir, "f", flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.stop(syscall.SIGTERM); strings.Contains(s.log.String(), "DATA RACE") || strings.Contains(s.log.String(), "panic") {
			t.Error(&s.log)
		}
	})
	return s
}

// stop returns the exit code.
func (s *service) stop(signal os.Signal) string {
	_ = s.cmd.Process.Signal(signal)
	<-s.ended
	return s.code
}

func (s *service) dial(t *testing.T) *client.Conn {
	t.Helper()
	c, err := client.Dial(t.Context(), filepath.Join(s.dir, s.file))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// A caller is an HTTP client with one connection.
type caller struct {
	*http.Client
	t    *testing.T
	base string
}

func (s *service) caller(t *testing.T) caller {
	transport := &http.Transport{MaxConnsPerHost: 1, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", s.Socket)
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return caller{&http.Client{Transport: transport}, t, "http://ladle"}
}

// try takes headers as names and values in turn.
func (c caller) try(method, path, body string, headers ...string) (status int, reply string, err error) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	r, err := c.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer r.Body.Close()
	data, err := io.ReadAll(r.Body)
	return r.StatusCode, string(data), err
}

// wants calls a route, and returns the reply, which must have that status and hold that text.
func (c caller) wants(status int, text, route, body string, headers ...string) string {
	c.t.Helper()
	have, reply, err := c.try(http.MethodPost, "/v1/"+route, body, headers...)
	if err != nil || have != status || !strings.Contains(reply, text) {
		c.t.Fatalf("%s %.200s: %d %.400s %v; want %d with %s", route, body, have, reply, err, status, text)
	}
	return reply
}

// number calls a route and returns one number of its reply.
func (c caller) number(key, route, body string) string {
	c.t.Helper()
	var reply map[string]json.RawMessage
	_ = json.Unmarshal([]byte(c.wants(200, key, route, body)), &reply)
	return string(reply[key])
}

// awaitMetric waits for a line of /metrics.
func (c caller) awaitMetric(line string) {
	c.t.Helper()
	eventually(c.t, line, func() bool {
		_, text, _ := c.try(http.MethodGet, "/metrics", "")
		return strings.Contains(text, "\n"+line+"\n")
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never came: ", what)
		}
	}
}

func set(name, key string, value any) string {
	return fmt.Sprintf(`{"name":%q,"edits":[{"op":"set","key":%q,"value":%v}]}`, name, key, value)
}

const newBuffer = `{"name":"b","capacity":100000,"fields":[{"name":"x","dtype":"int64"}]}`

func TestEverySpellingOfThePathFindsTheService(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	dir := filepath.Join(top, strings.Repeat("long", 50))
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(dir, top+"/folder"), os.Symlink(dir+"/f", top+"/link")); err != nil {
		t.Fatal(err)
	}
	s := serve(t, dir)
	for i, path := range []string{dir + "/f", "folder/f", "link", "./folder/../link"} {
		if r := run(t, top, "", "dict", "set", path, "d", "k", fmt.Sprint(i), "--wait", "0"); r["version"] != float64(i+1) {
			t.Errorf("%s: %v", path, r)
		}
	}
	if info, err := os.Stat(s.Socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	if _, err := launch(top, "link", "--wait", "0"); err == nil || !strings.Contains(err.Error(), "already has a service") {
		t.Errorf("a second service: %v", err)
	}
}

func TestAServiceOnDemandLeavesWithItsLastClient(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--exit-when-idle", "500ms")
	stays, leaves := s.caller(t), s.caller(t)
	id := stays.number("snapshot", "snapshot/open", "")
	leaves.wants(200, "", "ls", "")
	leaves.CloseIdleConnections()
	time.Sleep(time.Second)
	stays.wants(200, "", "snapshot/close", `{"snapshot":`+id+`}`)
	stays.CloseIdleConnections()
	<-s.ended
	if _, err := os.Stat(s.Socket); s.code != "0" || err == nil {
		t.Errorf("exit code %s, and the socket gives %v: %s", s.code, err, &s.log)
	}
}

func TestSIGTERMFinishesCallsAndFlushes(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--drain", "1h")
	c, late := s.caller(t), set("d", "k", 1)
	c.wants(200, "", "replay/create", newBuffer)
	c.wants(200, "", "replay/create", strings.Replace(newBuffer, `"b"`, `"empty"`, 1))
	waiter, wait := s.raw(t, ""), `{"name":"empty","batch_size":1,"wait":true}`
	startCall(t, waiter, "replay/sample", wait)
	fmt.Fprint(waiter, wait)
	half := s.raw(t, "")
	startCall(t, half, "dict/edit", late)
	c.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[1,2,3]},"buffered":true}`)
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	eventually(t, "the end of the socket", func() bool { _, err := os.Stat(s.Socket); return err != nil })
	fmt.Fprint(half, late)
	reply, _ := io.ReadAll(half)
	if <-s.ended; s.code != "0" || !bytes.HasPrefix(reply, []byte("HTTP/1.1 200")) {
		t.Errorf("exit code %s after %s", s.code, reply)
	}
	if reply, _ := io.ReadAll(waiter); !bytes.Contains(reply, []byte("the service is stopping")) {
		t.Errorf("a waiting draw got %s", reply)
	}
	if size, value := run(t, s.dir, "", "replay", "stats", "f", "b")["size"], run(t, s.dir, "", "dict", "get", "f", "d", "k")["value"]; size != 3.0 || value != 1.0 {
		t.Errorf("the file has %v rows and the value %v", size, value)
	}
}

// startCall returns once the service awaits the body.
func startCall(t *testing.T, conn net.Conn, route, body string) {
	t.Helper()
	fmt.Fprintf(conn, "POST /v1/%s HTTP/1.1\r\nHost: l\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", route, len(body))
	if _, err := io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))); err != nil {
		t.Fatal(err)
	}
}

// raw sends some bytes on a new connection.
func (s *service) raw(t *testing.T, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", s.Socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, text)
	return conn
}

func TestTransactionsAndSnapshots(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	a, b := s.caller(t), s.caller(t)
	a.wants(200, "", "replay/create", newBuffer)
	tx := a.number("transaction", "transaction/begin", "")
	a.wants(200, "", "dict/edit", set("d", "k", 1), "Ladle-Transaction", tx)
	a.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[5,6]}}`, "Ladle-Transaction", tx)
	a.wants(200, `"value":1`, "dict/get", `{"name":"d","key":"k"}`, "Ladle-Transaction", tx)
	a.wants(400, "nam", "dict/get", `{"nam":"d"}`) // neither ends the connection
	a.wants(404, "no route", "dict/got", `{}`)
	b.wants(404, `"not_found"`, "dict/get", `{"name":"d"}`)
	b.wants(404, "no transaction", "transaction/commit", `{"transaction":`+tx+`}`)
	b.wants(200, `"version":2`, "dict/edit", set("other", "k", 1))
	b.wants(200, `"version":3`, "replay/add", `{"name":"b","rows":{"x":[4]}}`)
	a.wants(200, `"added":2`, "transaction/commit", `{"transaction":`+tx+`,"tags":["both"]}`, "Ladle-Transaction", tx)
	b.wants(200, `"size":3`, "replay/stats", `{"name":"b","at":"both"}`)

	tx = a.number("transaction", "transaction/begin", "")
	a.wants(200, `"value":1`, "dict/get", `{"name":"d","key":"k"}`, "Ladle-Transaction", tx)
	a.wants(200, "", "dict/edit", set("d", "k", 2), "Ladle-Transaction", tx)
	pinned := b.number("version", "dict/edit", set("d", "k", 3))
	a.wants(409, `"conflict"`, "transaction/commit", `{"transaction":`+tx+`}`)

	a.wants(200, "", "snapshot/open", "")
	a.wants(200, "", "dict/edit", set("d", "lost", 1), "Ladle-Transaction", a.number("transaction", "transaction/begin", ""))
	b.wants(200, "", "dict/edit", set("d", "k", 4))
	b.wants(200, "", "gc", `{"keep_last":1}`)
	old := `{"name":"d","key":"k","at":"` + pinned + `"}`
	b.wants(200, `"value":3`, "dict/get", old)
	a.CloseIdleConnections()
	b.awaitMetric("ladle_connections 1")
	b.wants(200, "", "gc", `{"keep_last":1}`)
	b.wants(404, `"discarded"`, "dict/get", old)
	b.wants(200, `"value":{"k":4}`, "dict/get", `{"name":"d"}`)
}

func TestTransactionsThatNameOneLockTakeTurns(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	const begin = `{"lock":"g"}`
	other, holder := s.caller(t), s.caller(t)
	tx := holder.number("transaction", "transaction/begin", begin)
	holder.wants(400, "would wait for ever", "transaction/begin", begin)
	other.wants(200, "", "transaction/begin", `{"lock":"h"}`)
	for i, end := range []string{"commit", "abort", "conflict", "disconnect"} {
		next, began := s.caller(t), make(chan string, 1)
		go func() {
			_, reply, _ := next.try(http.MethodPost, "/v1/transaction/begin", begin)
			began <- reply
		}()
		other.awaitMetric("ladle_connections 3")
		holder.wants(200, "", "dict/edit", set("d", "k", i), "Ladle-Transaction", tx)
		// A waiter that began too soon would read an earlier version than this.
		version := other.number("version", "dict/edit", set("beside", "k", i))
		switch number := `{"transaction":` + tx + `}`; end {
		case "commit":
			version = holder.number("version", "transaction/commit", number)
		case "abort":
			holder.wants(200, "", "transaction/abort", number)
		case "conflict":
			holder.wants(200, "", "dict/get", `{"name":"d"}`, "Ladle-Transaction", tx)
			version = other.number("version", "dict/edit", set("d", "k", -1))
			holder.wants(409, "conflict", "transaction/commit", number)
		case "disconnect":
			holder.CloseIdleConnections()
		}
		var reply struct{ Transaction, Version json.Number }
		select {
		case text := <-began:
			if json.Unmarshal([]byte(text), &reply) != nil || string(reply.Version) != version {
				t.Fatalf("after the %s, at version %s, the next began with %s", end, version, text)
			}
		case <-time.After(time.Minute):
			t.Fatal("the lock outlasted the ", end)
		}
		holder.CloseIdleConnections()
		other.awaitMetric("ladle_connections 2")
		holder, tx = next, string(reply.Transaction)
	}
}
