package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

type object = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is a service without sockets, whose file has a buffer "b" and cannot pass 1 MiB.
type rig struct {
	testing.TB
	conn *conn
	part string // the content of every part
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t}
	r.start(nil)
	must(r.call("", "replay/create", object{"name": "b", "capacity": 1 << 20, "fields": []object{{"name": "x", "dtype": "int64"}}}))
	return r
}

func (r *rig) start(content []byte) {
	path := filepath.Join(r.TempDir(), "f")
	if content != nil {
		must(0, os.WriteFile(path, content, 0o600))
	}
	db := must(store.Open(r.Context(), path, store.Options{MaxSize: 1 << 20}))
	r.Cleanup(func() { _ = db.Close() })
	s := &server{Options: Options{Limits: DefaultLimits(), Log: slog.Default(), TempDir: r.TempDir()}, db: db, stopping: context.Background()}
	s.memory.limit, s.routes = s.Memory, newRoutes(newMetrics(s))
	r.conn = &conn{s: s}
}

// kill goes on with a new service, and what the old one had written.
func (r *rig) kill() { r.start(must(os.ReadFile(r.conn.s.db.Path()))) }

func frame(key, route string, arguments object) []byte {
	return frameWith(object{"retry_key": key}, route, arguments)
}

func frameWith(options object, route string, arguments object) []byte {
	var message strings.Builder
	must(0, msgpack.NewEncoder(&message).SetSortMapKeys(true).Encode([]any{route, options, arguments}))
	return []byte(message.String())
}

func (r *rig) call(key, route string, arguments object) (any, error) {
	return r.send(frame(key, route, arguments))
}

func (r *rig) send(message []byte) (any, error) {
	c := r.conn.newCall()
	defer c.close()
	defer c.parts.close()
	request := must(c.decodeFrame(message, nil, func(name string) (io.Reader, error) {
		must(0, c.parts.store(name, func(w io.Writer) error {
			_, err := io.WriteString(w, r.part)
			return err
		}))
		return c.parts.open(name)
	}))
	return c.run(r.Context(), request)
}

func adding(x int64) object {
	return object{"name": "b", "buffered": true, "rows": object{"x": x}, "priorities": []int{1}}
}

func reasonOf(_ any, err error) string {
	if err == nil {
		return ""
	}
	return ops.Describe(err).Reason
}

func TestAKeyThatComesWithAnotherWriteIsRefused(t *testing.T) {
	r := newRig(t)
	commit := func(message string) object {
		id := must(r.call("", "transaction/begin", nil)).(*ops.BeginReply).Transaction
		return object{"transaction": id, "message": message, "holds": []object{{"tag": "h", "weak": true}}}
	}
	list := object{"name": "l", "content": object{"part": "p"}}
	r.part = "[1]"
	must(r.call("add/7", "replay/add", adding(1)))
	must(r.call("part", "list/create", list))
	must(r.call("commit", "transaction/commit", commit("one")))
	must(r.conn.s.db.Tag(t.Context(), "t", store.Newest, store.TagOptions{RetryKey: store.RetryKey{Name: "no digest"}}))
	for _, when := range []string{"from memory", "after a restart", "from the memory of a receipt"} {
		refused := func(_ any, err error) {
			t.Helper()
			if !errors.Is(err, store.ErrInvalid) || !strings.Contains(err.Error(), "another write") {
				t.Errorf("%s: %v", when, err)
			}
		}
		refused(r.call("add/7", "replay/add", adding(2)))
		refused(r.call("part", "dict/create", list))
		refused(r.call("commit", "transaction/commit", commit("two")))
		r.part = "[2]"
		refused(r.call("part", "list/create", list))
		r.part = "[1]"
		must(r.call("add/7", "replay/add", adding(1)))
		must(r.call("part", "list/create", list))
		must(r.call("commit", "transaction/commit", commit("one")))
		must(r.call("no digest", "tag/delete", object{"tag": "t"}))
		if reason := reasonOf(r.call("add/6", "replay/add", adding(1))); reason != "superseded" || r.conn.s.db.Head() != 3 {
			t.Errorf("%s: the reason is %q, at version %d", when, reason, r.conn.s.db.Head())
		}
		if when == "from memory" {
			r.kill()
		}
	}
}

func TestABufferedUpdateHasItsReceiptInItsFlush(t *testing.T) {
	r := newRig(t)
	update := object{"name": "b", "buffered": true, "ids": []int{0}, "priorities": []int{2}}
	must(r.call("actor/1", "replay/add", adding(1)))
	must(r.call("actor/2", "replay/update", update))
	must(r.call("", "replay/flush", object{"name": "b"}))
	r.kill()
	if reply, ok := must(r.call("actor/2", "replay/update", update)).(*ops.RepeatedReply); !ok {
		t.Errorf("it was made again: %v", reply)
	}
}

// An actor keeps its buffered calls until a flush, and sends them all again when in doubt.
type actor struct {
	*rig
	backlog    [][]byte
	number     int
	ids        []int64           // as first given, by x
	priorities map[int64]float64 // by id
}

func (a *actor) key() string {
	a.number++
	return fmt.Sprint("actor/", a.number)
}

// resend trusts that what is superseded is durable.
func (a *actor) resend() {
	a.backlog = slices.DeleteFunc(a.backlog, func(message []byte) bool {
		_, err := a.send(message)
		if err != nil && reasonOf(nil, err) != "superseded" {
			a.Fatal(err)
		}
		return err != nil
	})
}

func (a *actor) write(route string, arguments object) any {
	key := a.key()
	message := frame(key, route, arguments)
	reply, err := a.send(message)
	if reasonOf(nil, err) == "lost" {
		a.resend()
		reply, err = a.send(message)
	}
	options := object{"retry_key": key, "resent": true}
	if added, ok := reply.(*ops.ReplayAddReply); ok {
		options["former_ids"] = []int64{added.IDs.First}
	}
	a.backlog = append(a.backlog, frameWith(options, route, arguments))
	return must(reply, err)
}

func (a *actor) flush() {
	a.write("replay/flush", object{"name": "b"})
	a.backlog = nil
}

func (a *actor) step(r *rand.Rand) {
	switch n := r.IntN(20); {
	case n < 8 || len(a.ids) == 0:
		a.ids = append(a.ids, a.write("replay/add", adding(int64(len(a.ids)))).(*ops.ReplayAddReply).IDs.First)
	case n < 13:
		id := a.ids[len(a.ids)-1-r.IntN(min(len(a.ids), 4))]
		a.priorities[id] = 2 + r.Float64()
		a.write("replay/update", object{"name": "b", "buffered": true, "ids": []int64{id}, "priorities": []float64{a.priorities[id]}})
	case n < 14: // A call that fails must not hide the earlier ones.
		if _, err := a.call(a.key(), "replay/add", object{"name": "b", "buffered": true, "rows": object{"y": 1}}); err == nil {
			a.Fatal("an unknown field was taken")
		}
		a.resend()
	case n < 16:
		a.resend()
	case n < 18:
		a.kill()
		a.resend()
	case n < 19: // Another client's rows do not fit, and only that client hears of the loss.
		other := must(replay.Open(a.conn.s.db, "b", replay.Options{Buffered: true}))
		must(other.Add(a.Context(), replay.Rows{Fields: map[string]tensor.Array{"x": tensor.Of(make([]int64, 100_000))}}))
		if _, err := other.Flush(a.Context()); !errors.Is(err, replay.ErrLost) {
			a.Fatal(err)
		}
	default:
		a.flush()
	}
}

func TestBufferedWritesThatAreSentAgainAreMadeOnce(t *testing.T) {
	for seed := range uint64(6) {
		a, r := &actor{rig: newRig(t), priorities: map[int64]float64{}}, rand.New(rand.NewPCG(seed, 0))
		for range 120 {
			a.step(r)
		}
		a.flush()
		a.kill()
		snap := must(a.conn.s.db.Snapshot())
		view := must(replay.OpenView(snap, "b"))
		xs := must(tensor.Values[int64](must(tensor.ReadAll(must(view.Field(t.Context(), "x"))))))
		if len(xs) != len(a.ids) || !slices.IsSorted(xs) || len(slices.Compact(slices.Clone(xs))) != len(xs) {
			t.Fatalf("seed %d: %d rows were added, and the file has %v", seed, len(a.ids), xs)
		}
		for x, id := range view.IDs() {
			updated, got := a.priorities[id], view.Priorities()[x]
			if id != a.ids[x] || got != cmp.Or(updated, 1) {
				t.Errorf("seed %d: row %d had the id %d, and now has %d and the priority %v, not %v", seed, x, a.ids[x], id, got, updated)
			}
		}
		snap.Close()
	}
}
