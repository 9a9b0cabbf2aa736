package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

const safetensors = "\x37\x00\x00\x00\x00\x00\x00\x00" + `{"x":{"dtype":"I64","shape":[2],"data_offsets":[0,16]}}` +
	"\x04\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00"

// steps are a command, with its standard input, and the same as a request, in which $ is that input.
var steps = []struct{ command, input, route, request string }{
	{"graph import f g -", "0 1\n1 2\n2 0\n0 2\n", "graph/import", `{"name":"g","relations":[{"edges":$}]}`},
	{"tensor import f x - --format csv --dtype float32", "0.5,1\n2,3\n4,-5.25\n", "tensor/import", `{"name":"x","input":$,"format":"csv","dtype":"float32"}`},
	{"graph sample f g --nodes 2 --fanout 1,2 --seed 7 --node-features x", "", "graph/sample", `{"name":"g","nodes":[{"ids":[2]}],"fanout":[1,2],"seed":7,"node_features":{"":["x"]}}`},
	{"graph stats f g", "", "graph/stats", `{"name":"g"}`},
	{"tensor gather f x --rows 2,0", "", "tensor/gather", `{"name":"x","rows":[2,0]}`},
	{"tensor gather f x --rows 9", "", "tensor/gather", `{"name":"x","rows":[9]}`},
	{"replay create f b --capacity 8 --field x:int64", "", "replay/create", `{"name":"b","capacity":8,"fields":[{"name":"x","dtype":"int64"}]}`},
	{"replay add f b -", safetensors, "replay/add", `{"name":"b","rows":{"x":[4,5]}}`},
	{"replay update f b --ids 1 --priorities 2.5", "", "replay/update", `{"name":"b","ids":[1],"priorities":[2.5]}`},
	{"replay sample f b --batch-size 4 --seed 3", "", "replay/sample", `{"name":"b","batch_size":4,"seed":3}`},
	{"text import f t -", `{"text":"Ada ran","input_ids":[5,6],"offsets":[[0,3],[4,7]],"spans":[{"start":0,"end":3,"label":"P"}]}`, "text/import", `{"name":"t","inputs":[$]}`},
	{"text sample f t --seed 1", "", "text/sample", `{"name":"t","seed":1}`},
	{"tag f before", "", "tag/set", `{"tag":"before"}`},
	{`dict set f d k {"é":[1,2.5,null]}`, "", "dict/edit", `{"name":"d","edits":[{"op":"set","key":"k","value":{"é":[1,2.5,null]}}]}`},
	{"dict get f d", "", "dict/get", `{"name":"d"}`},
	{"list append f l true", "", "list/edit", `{"name":"l","edits":[{"op":"append","value":true}]}`},
	{"diff f before", "", "diff", `{"from":"before"}`},
	{"rollback f before", "", "rollback", `{"to":"before"}`},
	{"dict get f d", "", "dict/get", `{"name":"d"}`},
}

func TestEveryWayOfCallingGivesTheSame(t *testing.T) {
	t.Parallel()
	db, err := store.Open(t.Context(), t.TempDir()+"/f", store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	alone, served, byJSON, byMsgpack := t.TempDir(), serve(t, t.TempDir()), serve(t, t.TempDir()).caller(t), serve(t, t.TempDir()).caller(t)
	failures := 0
	for _, step := range steps {
		input, _ := json.Marshal(map[string]string{"name": "standard input", "text": step.input})
		request := strings.Replace(step.request, "$", string(input), 1)
		want := inProcess(t, db, step.route, request)
		if _, failed := want.(string); failed {
			failures++
		}
		results := map[string]any{}
		for way, dir := range map[string]string{"the command": alone, "the command, served": served.dir} {
			cmd := command(dir, append(strings.Fields(step.command), "--json")...)
			cmd.Stdin = strings.NewReader(step.input)
			out, _ := cmd.Output()
			results[way] = plain(t, json.Unmarshal, out)
		}
		_, reply, _ := byJSON.try(http.MethodPost, "/v1/"+step.route, request)
		results["JSON"] = plain(t, json.Unmarshal, []byte(reply))
		var packed bytes.Buffer
		enc := msgpack.NewEncoder(&packed)
		enc.UseCompactFloats(true)
		_ = enc.Encode(withValuesAsText(plain(t, json.Unmarshal, []byte(request))))
		_, reply, _ = byMsgpack.try(http.MethodPost, "/v1/"+step.route, packed.String(), "Content-Type", "application/msgpack")
		results["msgpack"] = plain(t, msgpack.Unmarshal, []byte(reply))
		for way, have := range results {
			if !reflect.DeepEqual(have, want) {
				t.Errorf("%s by %s:\n%v\nin process:\n%v", step.command, way, have, want)
			}
		}
	}
	if failures != 2 {
		t.Errorf("%d steps failed, and two should", failures)
	}
}

// jsonText is the extension that holds the value of a dict or a list.
type jsonText struct{ text []byte }

func (j *jsonText) MarshalMsgpack() ([]byte, error) { return j.text, nil }

func (j *jsonText) UnmarshalMsgpack(text []byte) error {
	j.text = text
	return nil
}

func init() { msgpack.RegisterExt(2, new(jsonText)) }

func withValuesAsText(request any) any {
	edits, _ := request.(map[string]any)["edits"].([]any)
	for _, edit := range edits {
		text, _ := json.Marshal(edit.(map[string]any)["value"])
		edit.(map[string]any)["value"] = string(text)
	}
	return request
}

func inProcess(t *testing.T, db *store.DB, name, text string) any {
	t.Helper()
	route := ops.Routes()[slices.IndexFunc(ops.Routes(), func(r ops.Route) bool { return r.Name == name })]
	request, d := route.New(), wire.FromJSON([]byte(text))
	if d.Decode(request); d.End() != nil {
		t.Fatal(name, ": ", d.End())
	}
	reply, err := route.Run(t.Context(), &ops.Call{DB: db}, request)
	if err != nil {
		return string(ops.CodeOf(err))
	}
	out, _ := json.Marshal(reply)
	return plain(t, json.Unmarshal, out)
}

// plain gives a reply as JSON would, with each fraction rounded to a float32; or the code of an error.
func plain(t *testing.T, decode func([]byte, any) error, data []byte) any {
	t.Helper()
	var reply map[string]any
	if err := decode(data, &reply); err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	if e, failed := reply["error"].(map[string]any); failed {
		return e["code"]
	}
	return plainValue(reply)
}

func plainValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		if data, isArray := v["data"].([]byte); isArray {
			return nest(data, v["dtype"], plainValue(v["shape"]).([]any))
		}
		for key := range maps.Keys(v) {
			v[key] = plainValue(v[key])
		}
	case []any:
		for i := range v {
			v[i] = plainValue(v[i])
		}
	case *jsonText:
		value = nil
		_ = json.Unmarshal(v.text, &value)
		return plainValue(value)
	case nil, string, bool:
	default:
		return float64(float32(reflect.ValueOf(v).Convert(reflect.TypeFor[float64]()).Float()))
	}
	return value
}

func nest(data []byte, dtype any, shape []any) any {
	if len(shape) > 0 {
		rows := make([]any, int(shape[0].(float64)))
		for i := range rows {
			rows[i] = nest(data[i*len(data)/len(rows):][:len(data)/len(rows)], dtype, shape[1:])
		}
		return rows
	}
	bits := binary.LittleEndian.Uint64(slices.Concat(data, make([]byte, 8)))
	switch dtype {
	case "float32":
		return plainValue(math.Float32frombits(uint32(bits)))
	case "float64":
		return plainValue(math.Float64frombits(bits))
	}
	return plainValue(int64(bits) << (64 - 8*len(data)) >> (64 - 8*len(data)))
}

func TestLargeRepliesComeThroughSharedMemory(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.caller(t).wants(200, "", "tensor/import", `{"name":"t","input":[[1,2],[3,4],[5,6]]}`)
	copied, shared := s.dial(t), s.dial(t)
	shared.Options.Share = true
	for round := range 40 { // more than a connection's regions
		var req ops.TensorGatherRequest
		req.Name, req.Rows = "t", make([]int64, 20000+5000*(round%7))
		for i := range req.Rows {
			req.Rows[i] = int64(i+round) % 3
		}
		want, err := client.Call[ops.TensorGatherReply](t.Context(), copied, req)
		if err != nil {
			t.Fatal(err)
		}
		have, err := client.Call[ops.TensorGatherReply](t.Context(), shared, req)
		if err != nil || len(want.Values.Data) != 16*len(req.Rows) || !reflect.DeepEqual(have, want) {
			t.Fatalf("round %d differs: %v", round, err)
		}
		if mappings, err := os.ReadFile("/proc/self/maps"); err == nil && !mapsShared(string(mappings), &have.Values.Data[0]) {
			t.Fatalf("round %d was copied", round)
		}
	}
}

func mapsShared(mappings string, p *byte) bool {
	for line := range strings.Lines(mappings) {
		var start, end uintptr
		var mode string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &mode); err == nil && reflect.ValueOf(p).Pointer()-start < end-start {
			return mode == "rw-s"
		}
	}
	return false
}
