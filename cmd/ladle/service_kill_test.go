package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A writer adds its numbers to a list or a buffer, and after a failure tries the same one again.
type writer struct{ id, next int }

func (w *writer) write(c caller) (ok bool) {
	value := w.id*1e6 + w.next
	route, body := "replay/add", fmt.Sprintf(`{"name":"b","rows":{"x":[%d]}}`, value)
	if w.id%2 == 1 {
		route, body = "list/edit", fmt.Sprintf(`{"name":"l","edits":[{"op":"append","value":%d}]}`, value)
	}
	status, reply, err := c.try(http.MethodPost, "/v1/"+route, body, "Idempotency-Key", fmt.Sprint(w.id, "/", w.next))
	if err == nil && status != http.StatusOK {
		c.t.Errorf("%s: %s", route, reply)
	}
	if ok = err == nil && status == http.StatusOK; ok {
		w.next++
	}
	return ok
}

// Each restart also meets the socket that the kill left.
func TestKillsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	dir, r, writers := t.TempDir(), rand.New(rand.NewPCG(8, 8)), make([]writer, 32)
	run(t, dir, "", "replay", "create", "f", "b", "--capacity", "1000000", "--field", "x:int64")
	for range 20 {
		s := serve(t, dir)
		var all sync.WaitGroup
		var done atomic.Int64
		for i := range writers {
			writers[i].id = i
			all.Go(func() {
				for c := s.caller(t); writers[i].write(c); {
					done.Add(1)
				}
			})
		}
		eventually(t, "some writes", func() bool { return done.Load() > 50 })
		time.Sleep(time.Duration(r.IntN(30000)) * time.Microsecond)
		s.stop(syscall.SIGKILL)
		all.Wait()
	}
	c := serve(t, dir).caller(t)
	var want []int
	for i := range writers {
		writers[i].write(c)
		for n := range writers[i].next {
			want = append(want, i*1e6+n)
		}
	}
	var list struct{ Value []int }
	if err := json.Unmarshal([]byte(c.wants(200, "", "list/get", `{"name":"l"}`)), &list); err != nil {
		t.Fatal(err)
	}
	c.wants(200, "", "tensor/import", fmt.Sprintf(`{"name":"rows","input":{"bytes":%q}}`,
		base64.StdEncoding.EncodeToString([]byte(c.wants(200, "", "replay/export", `{"name":"b","format":"npz"}`)))))
	var rows struct{ Values []int }
	if err := json.Unmarshal([]byte(c.wants(200, "", "tensor/show", `{"name":"rows","key":"x","slice":[{}]}`)), &rows); err != nil {
		t.Fatal(err)
	}
	list.Value = append(list.Value, rows.Values...)
	if slices.Sort(list.Value); !slices.Equal(list.Value, want) {
		t.Errorf("%d writes were acknowledged, and the file has %d, or others", len(want), len(list.Value))
	}
	c.wants(200, `"ok":true`, "check", "")
}

func TestARetriedWriteIsMadeOnce(t *testing.T) {
	t.Parallel()
	const add = `{"name":"b","rows":{"x":[1,2]}}`
	s := serve(t, t.TempDir())
	c := s.caller(t)
	c.wants(200, "", "replay/create", newBuffer)
	c.wants(400, `"invalid"`, "replay/add", `{"name":"b","rows":{"y":[1]}}`, "Idempotency-Key", "k") // a failure uses no key up
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if _, reply, _ := s.caller(t).try(http.MethodPost, "/v1/replay/add", add, "Idempotency-Key", "k"); !strings.Contains(reply, `"version":2,"ids":[0,1]`) {
				t.Error(reply)
			}
		})
	}
	all.Wait()
	c.wants(400, "was used for another write", "dict/edit", set("d", "k", 1), "Idempotency-Key", "k")
	c.wants(200, "", "tag/set", `{"tag":"t","at":"1"}`, "Idempotency-Key", "set")
	c.wants(200, "", "tag/delete", `{"tag":"t"}`, "Idempotency-Key", "delete")
	begun := c.wants(200, "", "transaction/begin", "", "Idempotency-Key", "begin")
	if c.wants(200, "", "transaction/begin", "", "Idempotency-Key", "begin") == begun {
		t.Error("a transaction was given out twice")
	}
	c.CloseIdleConnections()
	c.wants(200, "", "compact", "")
	s.stop(syscall.SIGKILL)
	c = serve(t, s.dir).caller(t)
	c.wants(200, `{"version":2,"repeated":true,"ids":[0,1]}`, "replay/add", add, "Idempotency-Key", "k")
	c.wants(200, `{"version":1,"repeated":true}`, "tag/delete", `{"tag":"t"}`, "Idempotency-Key", "delete")
	c.wants(200, `{"version":1,"repeated":true}`, "tag/set", `{"tag":"t","at":"1"}`, "Idempotency-Key", "set")
	c.wants(200, `"tags":[]`, "tag/list", "")
	c.wants(200, `"size":2`, "replay/stats", `{"name":"b"}`)
}

func TestOnlyNumberedKeysTakeEachOthersPlace(t *testing.T) {
	t.Parallel()
	const edit = `{"name":"l","edits":[{"op":"append","value":1}]}`
	dir := t.TempDir()
	for round := range 2 {
		s := serve(t, dir)
		c := s.caller(t)
		if round == 0 {
			c.wants(200, "", "list/edit", edit, "Idempotency-Key", "job/9")
		}
		for _, key := range []string{"job/a", "job/b", "job/10", "job/a", "job/b", "job/10"} {
			c.wants(200, "", "list/edit", edit, "Idempotency-Key", key)
		}
		c.wants(400, "out of order", "list/edit", edit, "Idempotency-Key", "job/9")
		c.wants(200, `"value":[1,1,1,1]`, "list/get", `{"name":"l"}`)
		s.stop(syscall.SIGKILL)
	}
}

func TestARetriedBufferedWriteIsFlushedBeforeItIsConfirmed(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	c := s.caller(t)
	c.wants(200, "", "replay/create", newBuffer)
	for range 2 {
		c.wants(200, `"ids":[0]`, "replay/add", `{"name":"b","rows":{"x":[1]},"buffered":true}`, "Idempotency-Key", "k")
	}
	s.stop(syscall.SIGKILL)
	if size := run(t, s.dir, "", "replay", "stats", "f", "b")["size"]; size != 1.0 {
		t.Errorf("it has %v rows", size)
	}
}

func TestWritesSucceedBesideGC(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	var all sync.WaitGroup
	var left atomic.Int64
	left.Store(600)
	for i := range 3 {
		all.Go(func() {
			for c, w := s.caller(t), (writer{id: 2*i + 1}); left.Add(-1) >= 0; {
				w.write(c)
			}
		})
	}
	c := s.caller(t)
	for left.Load() > 0 {
		c.wants(200, "", "gc", `{"keep_last":1}`)
	}
	all.Wait()
	c.wants(200, `"revision":600`, "list/get", `{"name":"l"}`)
}
