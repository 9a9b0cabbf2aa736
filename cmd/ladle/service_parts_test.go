package main

import "testing"

func TestAnInputOfSeveralFiles(t *testing.T) {
	t.Parallel()
	c := serve(t, t.TempDir()).caller(t)
	c.wants(200, `"shape":[3,2]`, "tensor/import", `{"name":"t","input":{"files":[{"text":"1,2\n"},{"text":""},[[3,4],[5,6]]]}}`)
	c.wants(200, `"edges":2`, "graph/import", `{"name":"g","relations":[{"time":"day","edges":{"files":[
		{"text":"src,dst\n0,1\n","partitions":[{"name":"day","value":"3"}]},
		{"text":"src,dst\n1,2\n","partitions":[{"name":"day","value":"4"}]}]}}]}`)
	c.wants(400, "b.csv:2", "graph/import", `{"name":"h","relations":[{"edges":{"files":[{"text":"0 1\n"},{"name":"b.csv","text":"1 2\n3\n"}]}}]}`)
	c.wants(400, "at least one input", "tensor/import", `{"name":"u","input":{"files":[]}}`)
	c.wants(400, "lacks an input", "tensor/import", `{"name":"u","input":{"files":[null,null]}}`)
	c.wants(400, "opens no path", "tensor/import", `{"name":"u","input":{"files":["."]}}`)
	c.wants(400, "only one can be read here", "dict/create", `{"name":"d","content":{"files":[{"text":"{}"},{"text":"{}"}]}}`)
}
