package ops_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
)

// expectReply calls a route with JSON, and checks that its reply has some parts.
func (f textFile) expectReply(name, request string, parts ...string) {
	f.Helper()
	var reply []byte
	for _, route := range ops.Routes() {
		if route.Name != name {
			continue
		}
		decoded, d := route.New(), wire.FromJSON([]byte(request))
		d.Decode(decoded)
		f.ok(d.End())
		result, err := route.Run(f.Context(), f.call, decoded)
		if err != nil {
			result = "error: " + err.Error()
		}
		reply, err = json.Marshal(result)
		f.ok(err)
	}
	for _, part := range parts {
		if !strings.Contains(string(reply), part) {
			f.Errorf("%s %s:\n%s\nlacks %s", name, request, reply, part)
		}
	}
}

func TestSearchesAndScoresAreBounded(t *testing.T) {
	f := newTextFile(t, exampleTokenizer)
	records := func(wrong int) (lines []byte) {
		for i := range 6 {
			class := "PLACE"
			if i == wrong {
				class = "DATE"
			}
			lines = fmt.Appendf(lines, `{"id": %d, "text": "🎉 İ to New York %d", "spans": [[7, 15, %q]]}`+"\n", i, i, class)
		}
		return lines
	}
	f.store(named("t"), records(-1))
	_, err := ops.TextStorePredictions(t.Context(), f.call, ops.TextStorePredictionsRequest{
		TextRef: ops.TextRef{Name: "t"}, Predictions: "p", Inputs: []ops.Input{inputOf("in", records(4))},
	})
	f.ok(err)

	f.expectReply("text/search", `{"name": "t", "contains": "YORK 3", "max_bytes": 200}`, `"documents":[],"next":2`)
	f.expectReply("text/search", `{"name": "t", "contains": "YORK 3", "max_bytes": 200, "first": 2, "length": 4}`,
		`[{"document":3,"id":"3","text":" Yor","spans":[{"start":7,"end":15,"class":"PLACE","text":" Yor"}]`, `{"start":10,"total":17}}],"next":4`)
	f.expectReply("text/search", `{"name": "t", "class": "PLACE", "first": 99, "backward": true, "limit": 1}`, `[{"document":5,`, `"next":4`)
	f.expectReply("text/search", `{"name": "t", "class": "DATE"}`, `"documents":[],"next":null`)
	f.expectReply("text/search", `{"name": "t", "class": "DATE", "predictions": "p", "disagreeing": true}`, `[{"document":4,`, `"next":null`)
	f.expectReply("text/search", `{"name": "t", "disagreeing": true}`, "error: ", "needs")

	f.expectReply("text/show", `{"name": "t", "documents": [0], "predictions": "p", "start": 11, "length": 99}`,
		`"text":"York 0"`, `"right":[{"start":7,"end":15,"class":"PLACE","text":"York"}]`)
	f.expectReply("text/show", `{"name": "t", "documents": [0], "start": 99, "length": 1, "tokens": true, "chunk": 1}`,
		`"text":"","spans":[],"first_window":0,"num_windows":1,"excerpt"`)
	f.expectReply("text/score", `{"name": "t", "predictions": "p", "max_bytes": 200}`, `"f1":1,`, `"documents":2,`, `"unread":4`)
}
