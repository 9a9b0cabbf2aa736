package server

import (
	"bytes"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

// FuzzRequest gives a message to every route as JSON and as msgpack, and then reads it as a frame's.
func FuzzRequest(f *testing.F) {
	for route, request := range map[string]string{
		"graph/sample":  `{"name":"g","nodes":[{"ids":[2,"a"]}],"fanout":[1,-1],"seed":7,"node_features":{"":["x"]}}`,
		"tensor/import": `{"name":"x","input":{"arrays":{"a":[[1.5,"NaN"]],"b":{"dtype":"uint8","shape":[2],"data":"AQI="}}}}`,
		"replay/add":    `{"name":"b","rows":{"x":[[true],[false]]},"priorities":[1,2]}`,
		"dict/edit":     `{"name":"d","edits":[{"op":"set","key":"k","value":{"a":[1,null]}}]}`,
		"text/import":   `{"inputs":[{"part":"p"},{"json":[{}]}]}`,
	} {
		var value any
		_ = json.Unmarshal([]byte(request), &value)
		packed, _ := msgpack.Marshal(value)
		frame, _ := msgpack.Marshal([]any{route, wire.Object(nil), value})
		f.Add([]byte(request))
		f.Add(packed)
		f.Add(frame)
	}
	f.Add(append([]byte("\x81\xa5input\xc7\x18\x01"), make([]byte, 24)...))
	db, err := store.Open(f.Context(), filepath.Join(f.TempDir(), "f"), store.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	s := &server{Options: Options{Limits: DefaultLimits()}, db: db}
	s.memory.limit, s.routes = s.Memory, newRoutes(newMetrics(s))
	open := func(string) (io.Reader, error) { return strings.NewReader(""), nil }
	f.Fuzz(func(t *testing.T, message []byte) {
		c := (&conn{s: s}).newCall()
		check := func(err error) {
			if code := ops.CodeOf(err); err != nil && code != ops.CodeInvalid && code != ops.CodeNotFound {
				t.Errorf("the code %s: %v", code, err)
			}
			if c.used > int64(1<<20+1024*len(message)) {
				t.Errorf("%d bytes took %d", len(message), c.used)
			}
			c.close()
		}
		for name := range s.routes {
			for _, d := range []*wire.Decoder{wire.FromJSON(bytes.Clone(message)), wire.FromMsgpack(message)} {
				_, _ = c.decode(name, d, open)
				check(malformed(d.End()))
			}
		}
		_, err := c.decodeFrame(message, aligned(64), open)
		if check(err); s.memory.used.Load() != 0 {
			t.Error("memory was not given back")
		}
	})
}
