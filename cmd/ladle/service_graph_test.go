package main

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// keyList spells an input that is a list of keys.
func keyList(keys ...string) string {
	return fmt.Sprintf(`{"bytes":%q}`, base64.StdEncoding.EncodeToString([]byte(strings.Join(keys, "\xff")+"\xff")))
}

func TestListedKeysArriveByteForByte(t *testing.T) {
	t.Parallel()
	c := serve(t, t.TempDir()).caller(t)
	c.wants(200, `"added":2,"first_node":0`, "graph/add-nodes", `{"name":"g","new":true,"key_list":`+keyList("'@x", " 7")+`}`)
	edges := func(list string) string {
		return `{"name":"g","append":true,"relations":[{"format":"keys","edges":` + list + `}]}`
	}
	c.wants(200, `"added":2`, "graph/import", edges(keyList("a,\n\"", "'@x", " 7", "'@x")))
	c.wants(400, "has no destination", "graph/import", edges(keyList("p", "q", "r")))
	c.wants(400, "cut short", "graph/add-nodes", `{"name":"g","key_list":{"text":"p"}}`)
	c.wants(400, "has no destination", "graph/delete-edges", `{"name":"g","format":"keys","edges":`+keyList(" 7", "'@x", "r")+`}`)
	c.wants(200, `"version":2,"total":3,"node":[0,1,2],"key":["'@x"," 7","a,\n\""]`, "graph/nodes", `{"name":"g","limit":9}`)

	merge := `{"name":"x","sparse":true,"inputs":[[[1],[2],[3]]],"keys":[`
	c.wants(400, "more lists of keys", "tensor/merge", merge+keyList("a")+","+keyList("b")+`]}`)
	c.wants(400, "number of keys is 2", "tensor/merge", merge+keyList("a", "b")+`]}`)
	c.wants(200, `"keyed":true`, "tensor/merge", merge+keyList(" 7", "a,\n\"", "'@x")+`]}`)
	c.wants(200, `"node_features":{"x":[[3],[2],[1]]}`, "graph/sample", `{"name":"g","nodes":[{"indexes":[0]}],"fanout":[-1],"node_features":{"":["x"]}}`)
}

func TestOneImportOfBothHalvesOfAPair(t *testing.T) {
	t.Parallel()
	c := serve(t, t.TempDir()).caller(t)
	both := func(mode, there, back string) string {
		return fmt.Sprintf(`{"name":"g",%q:true,"nodes":{"":{"ids":"index"}},"relations":[`+
			`{"type":"u:buys:i","weight":"3","edges":{"text":%q}},{"type":"i:sold_to:u","weight":"3","edges":{"text":%q}}]}`, mode, there, back)
	}
	const pair = `"reverse":true,"timed":false,"weighted":true,"opposite":"u:buys:i","paired":true,"shares_ids":true}`
	c.wants(200, pair, "graph/import", both("new", "0 1 1\n1 1 2\n", "1 0 1\n1 1 2\n"))
	c.wants(200, `"edges":3,"edge_ids":3,"undirected":false,`+pair, "graph/import", both("append", "2 0 3\n", "0 2 3\n"))
	c.wants(400, "differ in their", "graph/import", both("append", "2 1 3\n", "0 2 3\n"))
	c.wants(400, "differ in their", "graph/import", both("append", "2 1 3\n", "1 2 4\n"))
	c.wants(200, `"edges":2,"edge_ids":3,"undirected":false,`+pair, "graph/delete-edges", `{"name":"g","type":"u:buys:i","edge_ids":[0]}`)
	c.wants(200, `"edge":{"u:buys:i":[1],"i:sold_to:u":[0]}`, "graph/sample",
		`{"name":"g","nodes":[{"type":"i","indexes":[0]},{"type":"u","indexes":[1]}],"fanout":[-1],"edge_places":true}`)
}

func TestWhatALoadersClientAsksFor(t *testing.T) {
	t.Parallel()
	c := serve(t, t.TempDir()).caller(t)
	const store = `{"name":"p/g","new":true,"overwrite":true,"nodes":{"u":{"times":{"text":"1960-01-01\n1970-01-02\n"}}},` +
		`"relations":[{"type":"u:buys:i","weight":"3","edges":{"text":"0 0 1\n1 0 2.5\n"}}]}`
	c.wants(200, "", "graph/import", store)
	object := c.number("object", "stat", `{"name":"p/g"}`)
	c.wants(200, "", "graph/delete-edges", `{"name":"p/g","edge_ids":[0]}`)
	c.wants(200, `"object":`+object+`}`, "stat", `{"name":"p/g"}`)

	// The set of reverses that the sample adds has places too.
	sample := `{"name":"p/g","nodes":[{"type":"i","indexes":[0]}],"times":["86400000000000"],"fanout":[-1],"subgraph":"bidirectional",` +
		`"edge_places":true,"edge_weights":true,"node_times":true}`
	c.wants(200, `"edge":{"u:buys:i":[0],"i:rev_buys:u":[0]}`, "graph/sample", sample)
	c.wants(200, `"node_time":{"u":[86400000000000]},"time_unit":"date","edge_weight":{"u:buys:i":[2.5],"i:rev_buys:u":[2.5]}`, "graph/sample", sample)
	c.wants(200, `"src_index":[0],"dst_pos_index":[0],"dst_neg_index":[[1,1]]`, "graph/sample", `{"name":"p/g","ignore_time":true,"fanout":[0],`+
		`"links":{"type":"u:knows:u","label_only":true,"src_indexes":[0],"dst_indexes":[0],"negatives":2,"triplet":true,"dst_weights":[0,1]}}`)
	c.wants(200, `"times":[86400000000000,1700000000000000000]`, "graph/times", `{"name":"p/g","times":["1970-01-02","1700000000"]}`)

	c.wants(200, "", "graph/import", store)
	if again := c.number("object", "stat", `{"name":"p/g"}`); again == object {
		t.Errorf("the replaced graph is object %s too", again)
	}
	c.wants(200, "", "dict/edit", set("d", "k", 1))
	c.wants(200, `"objects":[{"name":"p/g"`, "ls", `{"prefix":"p/"}`)

	c.wants(200, `"batches":2,"items":[5,7,9],"sizes":[2,1]`, "loader/plan", `{"items":10,"batch_size":2,"ranks":2,"rank":1,"skipped":4,"count":9}`)
	c.wants(200, `"done":[10]`, "loader/plan", `{"items":10,"batch_size":2,"ranks":2,"skipped":4,"batch":1,"count":9}`)
	c.wants(200, `"items":[3]`, "loader/plan", `{"items":5,"batch_size":2,"ranks":4,"rank":3,"strata":4,"shuffle":true,"count":1}`)
	c.wants(400, "skipped 11", "loader/plan", `{"items":10,"skipped":11}`)
}

func TestEveryCommandCopesWithAGraphThatHasNoEdgeType(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.caller(t).wants(200, `"edge_types":{}`, "graph/add-nodes", `{"name":"g","new":true,"count":3}`)
	for _, step := range [][2]string{
		{"graph stats f g", "3 nodes, 0 edges"},
		{"graph sample f g --nodes 0,1 --fanout 2,2 --subgraph bidirectional -o out.npz", "2 nodes, 0 edges"},
		{"graph bench f g --fanout 2 --batches 1", "1 batch with 0 edges"},
		{"graph sample f g --link-src 0 --link-dst 1 --fanout 2", "has no edge types"},
		{"graph export f g out.csv", "has no edge types"},
		{"graph delete-edges f g --edge-ids 0", "has no edge types"},
		{"check f", "ok: 1 object"},
		{"graph import f g - --append", "3 nodes and 1 edge"},
		{"diff f 1", "node:edge:node: edges +1 -0"},
	} {
		cmd := command(s.dir, strings.Fields(step[0])...)
		cmd.Stdin = strings.NewReader("0 1\n")
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), step[1]) {
			t.Errorf("%s: %s", step[0], out)
		}
	}
}

func TestHTTPNamesOptionsByTheirRequestKeys(t *testing.T) {
	t.Parallel()
	c := serve(t, t.TempDir()).caller(t)
	request := func(more string) string {
		return `{"name":"g","relations":[{"time":"t","edges":{"name":"‹src›.csv","text":"a,b,t\n1,2,01/02/2024\n"}` + more + `}]}`
	}
	reply := c.wants(400, `date_order=dmy or date_order=mdy`, "graph/import", request(""))
	options := `"options":[{"key":"date_order","value":"dmy"},{"key":"date_order","value":"mdy"}]`
	if !strings.Contains(reply, options) || !strings.Contains(reply, "‹src›.csv") {
		t.Errorf("got %s", reply)
	}
	c.wants(200, "src and dst", "graph/import", request(`,"date_order":"dmy"`))
}
