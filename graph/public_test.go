package graph

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func publicFile(t *testing.T, name string) string {
	t.Helper()
	root := os.Getenv("LADLE_TESTDATA")
	if root == "" {
		t.Skip("LADLE_TESTDATA does not name a folder of public data sets")
	}
	return filepath.Join(root, "data", "graphs", name)
}

func TestPublicGraphs(t *testing.T) {
	db := newDB(t)
	for _, c := range []struct {
		file         string
		opts         FileOptions
		nodes, edges int64
		keyed        bool
	}{
		{file: "cora.npz", nodes: 2708, edges: 5429},
		{file: "cora.cites", nodes: 2708, edges: 5429, keyed: true},
		{file: "Wiki-Vote.txt", nodes: 8298, edges: 103689},
		{file: "CollegeMsg.txt", nodes: 1900, edges: 59835},
		{file: "chesapeake.mtx", nodes: 39, edges: 340},
		{file: "flights-airport.csv", nodes: 305, edges: 5366, keyed: true},
		{file: "birdstrikes.csv", opts: FileOptions{Src: "wildlife species", Dst: "Airport Name"}, nodes: 87, edges: 10000, keyed: true},
	} {
		g := create(t, db, FromFile(publicFile(t, c.file), c.opts), BuildOptions{})
		if keyed := must(g.NodeType("")).Keyed; g.NumNodes() != c.nodes || g.NumEdges() != c.edges || keyed != c.keyed {
			t.Errorf("%s has %d nodes and %d edges, keyed %v", c.file, g.NumNodes(), g.NumEdges(), keyed)
		}
		src, dst := allEdges(t, g)
		opts := SampleOptions{Fanout: []int{5, 3}}
		s := must(g.Sample(t.Context(), Nodes{IDs: dst[:3]}, opts))
		undirected := must(g.Relation(EdgeType{})).Undirected
		if undirected {
			src, dst = src[:c.edges/2], dst[:c.edges/2]
		}
		wantDrawnFrom(t, s, src, dst, undirected, dst[:3], opts.Fanout)
	}
}

func TestCollegeMessagesHaveNoFutureEdge(t *testing.T) {
	path := publicFile(t, "CollegeMsg.txt")
	type message struct{ from, to, time int64 }
	var messages []message
	inbox := map[int64][]int64{} // the times, by recipient
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		var m message
		must(fmt.Sscan(line, &m.from, &m.to, &m.time))
		messages, inbox[m.to] = append(messages, m), append(inbox[m.to], m.time)
	}
	g := create(t, newDB(t), FromFile(path, FileOptions{Time: "3"}), BuildOptions{})
	var seeds Nodes
	for i := 0; i < len(messages); i += 200 {
		seeds.IDs, seeds.Times = append(seeds.IDs, messages[i].to), append(seeds.Times, messages[i].time)
	}

	const fanout, week = 5, 7 * 24 * 3600
	for _, opts := range []SampleOptions{{}, {Replace: true}, {Before: true}, {Window: week}, {Strategy: Last}, {Subgraph: Induced}} {
		opts.Fanout, opts.EdgeTimes = []int{fanout, fanout}, true
		s := must(g.Sample(t.Context(), seeds, opts))
		nodes, edges := s.Nodes[0], s.Edges[0]
		eligible := func(time, place int64) bool {
			age := seeds.Times[nodes.Batch[place]] - time
			return (age > 0 || age == 0 && !opts.Before) && (opts.Window == 0 || age <= week)
		}
		drawn := map[int64][]int64{} // the times, by place
		for i, id := range edges.Edge {
			row, col := edges.Row[i], edges.Col[i]
			m := message{nodes.Node[row], nodes.Node[col], edges.Time[i]}
			if m != messages[id] || nodes.Batch[row] != nodes.Batch[col] || !eligible(m.time, col) {
				t.Fatalf("%+v: a seed at %d has edge %d as %v; the file has %v", opts, seeds.Times[nodes.Batch[col]], id, m, messages[id])
			}
			drawn[col] = append(drawn[col], m.time)
		}
		if len(edges.Edge) < 10*len(seeds.IDs) {
			t.Errorf("%+v: only %d edges", opts, len(edges.Edge))
		}
		for place := int64(0); opts.Subgraph == Directional && place < nodes.PerHop[0]+nodes.PerHop[1]; place++ {
			times := slices.DeleteFunc(slices.Sorted(slices.Values(inbox[nodes.Node[place]])), func(time int64) bool { return !eligible(time, place) })
			want := min(fanout, len(times))
			if opts.Replace && want > 0 {
				want = fanout
			}
			if len(drawn[place]) != want {
				t.Fatalf("%+v: node %d drew %d of %d messages", opts, nodes.Node[place], len(drawn[place]), len(times))
			}
			if opts.Strategy == Last {
				equal(t, "the newest", slices.Sorted(slices.Values(drawn[place])), times[len(times)-want:])
			}
		}
	}
}
