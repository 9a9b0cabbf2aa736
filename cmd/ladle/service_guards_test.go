package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/client"
)

func TestTCPNeedsATokenAndBeyondLoopbackTLS(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	dir, lender := t.TempDir(), httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	for name, data := range map[string][]byte{
		"token": []byte(token + "\r\n"), "short": []byte("short"),
		"cert": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		"key":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for flags, want := range map[string]string{
		"--listen 127.0.0.1:0": "needs a token", "--listen 127.0.0.1:0 --token-file short": "needs a token",
		"--listen :0 --token-file token": "needs --tls-cert",
	} {
		s, err := launch(dir, "f", strings.Fields(flags)...)
		if err == nil {
			s.stop(syscall.SIGTERM)
		}
		if _, missing := os.Stat(dir + "/f"); !strings.Contains(fmt.Sprint(err), want) || missing == nil {
			t.Errorf("%s: %v", flags, err)
		}
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	for scheme, flags := range map[string]string{"http": "", "https": "--tls-cert cert --tls-key key"} {
		s := serve(t, dir, strings.Fields("--listen 127.0.0.1:0 --token-file token --max-connections 1 "+flags)...)
		c := caller{&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, t, scheme + "://" + s.TCP}
		for _, path := range []string{"/v1", "/v1/ls", "/v1/frames", "/metrics", "/healthz"} {
			if status, _, err := c.try(http.MethodGet, path, ""); status != http.StatusUnauthorized {
				t.Errorf("%s without a token: %d, %v", path, status, err)
			}
		}
		c.wants(401, `"unauthorized"`, "ls", "", "Authorization", "Bearer "+token+"0")
		eventually(t, "a call with the token", func() bool {
			status, _, _ := c.try(http.MethodPost, "/v1/ls", "", "Authorization", "Bearer "+token)
			return status == http.StatusOK
		})
		s.caller(t).wants(200, `"objects"`, "ls", "") // while TCP has its one connection
		s.stop(syscall.SIGTERM)
	}
}

func TestReadOnlyChangesNoByte(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, dir, "", "dict", "set", "f", "d", "k", "1")
	run(t, dir, "", "dict", "set", "f", "d", "k", "2")
	before, _ := os.ReadFile(dir + "/f")
	s := serve(t, dir, "--read-only")
	c := s.caller(t)
	for _, r := range ops.Routes() {
		if r.Has(ops.Writes) {
			c.wants(403, `"read_only"`, r.Name, "{}")
		}
	}
	c.wants(403, `"read_only"`, "gc", `{"keep_last":1}`)
	c.wants(200, `"value":2`, "dict/get", `{"name":"d","key":"k"}`)
	s.stop(syscall.SIGTERM)
	if after, _ := os.ReadFile(dir + "/f"); len(after) == 0 || !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}

func TestBadAndLargeRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--max-request", "1", "--max-reply", "1", "--max-connections", "3")
	c := s.caller(t)
	c.wants(200, "", "replay/create", newBuffer)
	c.wants(200, "", "replay/add", `{"name":"b","rows":{"x":[1]}}`)
	c.wants(200, "", "graph/import", `{"name":"g","relations":[{"edges":[[0,1],[1,0]]}]}`)
	c.wants(400, "opens no path", "tensor/import", `{"name":"t","input":"x.npy"}`)
	c.wants(400, "opens no path", "tensor/import", `{"name":"t","input":{"name":"x.npy"}}`)
	c.wants(400, "path", "backup", `{"path":"copy"}`)
	c.wants(400, "temp_dir", "graph/import", `{"name":"h","temp_dir":"."}`)
	c.wants(400, "nam_e", "dict/get", `{"nam_e":"d"}`)
	c.wants(400, "ragged", "tensor/import", `{"name":"t","input":[[1],[2,3]]}`)
	c.wants(400, `"invalid"`, "tensor/import", `{"name":"t","input":`+strings.Repeat("[", 100000))
	c.wants(400, "format", "graph/export", `{"name":"g","format":"xml"}`)
	c.wants(404, "no route", "graph/nothing", "{}")
	c.wants(413, "--max-reply", "replay/sample", `{"name":"b","batch_size":1000000}`)
	c.wants(413, "--max-reply", "graph/sample", `{"name":"g","nodes":[{"ids":[0]}],"fanout":[100000],"replace":true}`)
	c.wants(413, "--max-reply", "graph/bench", `{"name":"g","fanout":[200000000],"replace":true,"batches":1,"batch_size":1}`)
	c.wants(200, "", "graph/import", `{"name":"star","relations":[{"edges":{"text":"`+strings.Repeat(`1 0\n`, 2000)+`1999 1\n"}}],"nodes":{"":{"ids":"index"}}}`)
	c.wants(413, "--max-reply", "graph/sample", `{"name":"star","fanout":[-1],"disjoint":true,"nodes":[{"ids":[`+strings.Repeat("0,", 99)+`0]}]}`)
	c.wants(200, "", "list/create", `{"name":"l","content":{"json":[1]}}`)
	c.wants(400, "needs an index", "list/edit", `{"name":"l","edits":[{"op":"del"}]}`)
	c.wants(400, "needs a key", "dict/edit", `{"name":"d","edits":[{"op":"set","value":1}]}`)
	for route, arguments := range map[string]string{
		"tensor/import": "", "text/import": "", "graph/import": `,"relations":[{}]`, "tensor/merge": `,"inputs":[null]`,
	} {
		c.wants(400, "lacks an input", route, `{"name":"new"`+arguments+"}")
	}
	announced := s.raw(t, "POST /v1/ls HTTP/1.1\r\nHost: l\r\nContent-Length: 2000000\r\n\r\n")
	if reply, _ := io.ReadAll(announced); !bytes.Contains(reply, []byte("--max-request")) {
		t.Errorf("a large body: %s", reply)
	}
	c.awaitMetric("ladle_connections 1")
	s.dial(t)
	s.dial(t)
	s.caller(t).wants(503, "--max-connections", "ls", "")
	if status, reply, _ := c.try(http.MethodGet, "/healthz", ""); status != http.StatusOK || !strings.Contains(reply, `"version":5`) {
		t.Errorf("afterwards: %d %s", status, reply)
	}
}

func TestStalledClientsHoldUpNoOneAndAreDropped(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--stall", "2s")
	c := s.caller(t)
	c.wants(200, "", "tensor/import", `{"name":"t","input":[`+strings.Repeat("1,", 1<<18)+`1]}`)
	s.raw(t, "POST /v1/dict/edit HTTP/1.1\r\nHost: l\r\nContent-Length: 50\r\n\r\n{")
	unread := s.raw(t, "POST /v1/backup HTTP/1.1\r\nHost: l\r\n\r\n")
	if _, err := unread.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	c.wants(200, `"version":2`, "dict/edit", set("d", "k", 1))
	c.awaitMetric("ladle_connections 1")
	if rest, _ := io.ReadAll(unread); bytes.Contains(rest, []byte("\r\n0\r\n")) {
		t.Error("the backup that was cut off looks whole")
	}
}

func TestACancelledCallStops(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	c := s.caller(t)
	c.wants(200, "", "graph/import", `{"name":"g","relations":[{"edges":[[0,1],[1,0]]}]}`)
	ctx, cancel := context.WithCancel(t.Context())
	endless, conn := ops.GraphBenchRequest{GraphRef: ops.GraphRef{Name: "g"}, Sampling: ops.Sampling{Fanout: []int{1}}, BatchSize: 1, Batches: 1 << 30}, s.dial(t)
	ended := make(chan error)
	go func() {
		_, err := client.Call[ops.GraphBenchReply](ctx, conn, endless)
		ended <- err
	}()
	body := `{"name":"g","fanout":[1],"batch_size":1,"batches":1000000000}`
	web := s.raw(t, fmt.Sprintf("POST /v1/graph/bench HTTP/1.1\r\nHost: l\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	c.awaitMetric("ladle_connections 3")
	web.Close()
	c.awaitMetric(`ladle_calls_total{code="canceled",route="graph/bench"} 1`)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
