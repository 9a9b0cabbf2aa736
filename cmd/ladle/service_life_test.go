package main

import (
	"bufio"
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ladle/ladle/store"
)

// identity returns the headers that a client of frames gets.
func (s *service) identity(t *testing.T) (run, file, version string) {
	t.Helper()
	conn := s.raw(t, "GET /v1/frames HTTP/1.1\r\nHost: l\r\nConnection: Upgrade\r\nUpgrade: ladle/1\r\n\r\n")
	defer conn.Close()
	r, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	return r.Header.Get("Ladle-Service"), r.Header.Get("Ladle-File"), r.Header.Get("Ladle-Version")
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAClientCanTellServicesAndFilesApart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, dir)
	firstRun, id, _ := s.identity(t)
	run(t, dir, "", "dict", "set", "f", "d", "k", "1")
	run(t, dir, "", "compact", "f")
	s.stop(syscall.SIGTERM)
	s = serve(t, dir)
	if run, file, version := s.identity(t); run == firstRun || file != id || id == "0" || version != "1" {
		t.Errorf("after %s and %s come %s, %s and version %s", firstRun, id, run, file, version)
	}
	for _, flag := range []string{"--overwrite", "--at=1", "--salvage"} {
		other := t.TempDir()
		run(t, dir, "", "backup", "f", filepath.Join(other, "f"), flag)
		if _, file, _ := serve(t, other).identity(t); file == id || file == "0" {
			t.Errorf("a backup of %s with %s has the id %s", id, flag, file)
		}
	}
}

func TestAServiceOnDemandOutlivesSignalsWhileItHasClients(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--exit-when-idle", "1h")
	c := s.caller(t)
	c.wants(200, "", "replay/create", newBuffer)
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGUSR1, syscall.SIGUSR2} {
		succeed(t, s.cmd.Process.Signal(signal))
		c.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[1]},"buffered":true}`)
		run(t, s.dir, "", "dict", "set", "f", "d", "k", "1", "--wait", "0")
	}
	c.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[1]},"buffered":true}`)
	c.CloseIdleConnections()
	<-s.ended
	if size := run(t, s.dir, "", "replay", "stats", "f", "b")["size"]; s.code != "0" || size != 7.0 {
		t.Errorf("exit code %s, and %v rows: %s", s.code, size, &s.log)
	}
}

func TestWriteOnDemandSharesTheFileUntilAWrite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	s := serve(t, dir)
	s.caller(t).wants(200, "", "replay/create", newBuffer)
	s.caller(t).wants(200, "", "replay/add", `{"name":"b","rows":{"x":[7]}}`)
	s.stop(syscall.SIGTERM)
	before, _ := os.ReadFile(path)

	c := serve(t, dir, "--write-on-demand", "--wait", "50ms").caller(t)
	snapshot := c.number("snapshot", "snapshot/open", "")
	c.wants(200, `"x":[7]`, "replay/sample", `{"name":"b","batch_size":1}`)
	c.wants(200, "", "gc", `{"keep_last":1,"dry_run":true}`)
	reader, err := store.Open(t.Context(), path, store.Options{ReadOnly: true, LockTimeout: -1})
	succeed(t, err)
	c.wants(500, `"locked"`, "dict/edit", set("d", "k", 1))
	succeed(t, reader.Close())
	if writer, err := store.Open(t.Context(), path, store.Options{LockTimeout: -1}); err == nil {
		t.Error("the refused write has cost the service its lock", writer.Close())
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}

	c.wants(200, "", "gc", `{"keep_last":1}`)
	c.wants(200, `"ids":[1]`, "replay/add", `{"name":"b","rows":{"x":[8]},"buffered":true}`)
	run(t, dir, "", "dict", "set", "f", "d", "k", "1")
	c.wants(200, `"x":[7,7,7,7]`, "replay/sample", `{"name":"b","batch_size":4,"at":2}`)
	c.wants(200, "", "snapshot/close", `{"snapshot":`+snapshot+`}`)
	c.wants(200, `"ok":true`, "check", "")
}

func TestAServiceStopsWhenItsFileHasGone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, dir)
	c := s.caller(t)
	c.wants(200, "", "replay/create", newBuffer)
	c.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[1,2]},"buffered":true}`)
	succeed(t, os.Rename(dir+"/f", dir+"/moved"))
	<-s.ended
	if s.code != "1" || !bytes.Contains(s.log.Bytes(), []byte("moved or deleted")) {
		t.Errorf("exit code %s: %s", s.code, &s.log)
	}
	if size := run(t, dir, "", "replay", "stats", "moved", "b")["size"]; size != 2.0 {
		t.Errorf("the renamed file has %v rows", size)
	}
}

func TestAServiceListensAgainWhenItsSocketIsDeleted(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	succeed(t, os.Remove(s.Socket))
	run(t, s.dir, "", "dict", "set", "f", "d", "k", "1", "--wait", "1m")
	s.stop(syscall.SIGTERM)
	if _, err := os.Stat(s.Socket); s.code != "0" || err == nil {
		t.Errorf("exit code %s, and the socket gives %v", s.code, err)
	}
}

func TestTheNextWriterRemovesWhatAKillHasLeft(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, dir)
	succeed(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	claims, _ := filepath.Glob(dir + "/.ladle-*.lock")
	claim, err := os.ReadFile(claims[0])
	succeed(t, err)
	succeed(t, os.WriteFile(dir+"/.ladle-"+string(bytes.Fields(claim)[0])+"-A.tmp", nil, 0o600))
	run(t, dir, "", "dict", "set", "other", "d", "k", "1")
	files, _ := os.ReadDir(dir)
	s.stop(syscall.SIGKILL)
	run(t, dir, "", "dict", "set", "f", "d", "k", "1", "--wait", "0")
	if left, _ := os.ReadDir(dir); len(files) != 4 || len(left) != 2 {
		t.Errorf("the folder had %v while the owner lived, and then %v", files, left)
	}
}
