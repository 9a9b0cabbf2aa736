package cli

import (
	"fmt"

	"github.com/ladle/ladle/internal/ops"
)

var graphStatsCommand = command{
	name:    "graph stats",
	args:    "FILE NAME",
	summary: "Count a graph's nodes and edges, and draw its degrees",
	details: "A node's in-degree is the number of edges that a sample can draw for it.",
	example: "ladle graph stats run.ladle follows",
	setup: func(f *flags) runner {
		var req ops.GraphRef
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphStats, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printStats(e, r) })
		}
	},
}

func printStats(e *env, r *ops.GraphStatsReply) {
	nodes := func(name string) string {
		t := r.NodeTypes.Get(name)
		return fmt.Sprintf("%s (%s%s)", counted(t.Nodes, "node"), pluralIDs(r.IDs.Get(name)), when(t.Timed, ", with times"))
	}
	edges := func(name string) string {
		t, direction := r.EdgeTypes.Get(name), "directed"
		if t.Undirected {
			direction = "undirected, so stored both ways"
		} else if t.Reverse {
			direction = "reverses"
		}
		return fmt.Sprintf("%s (%s%s%s)", counted(t.Edges, "edge"), direction, when(t.Timed, ", with times"), when(t.Weighted, ", with weights"))
	}
	if r.IDs.Flat && len(r.EdgeTypes.Types) > 0 {
		e.printf("%s at version %d: %s, %s", r.Name, r.Version, nodes(r.NodeTypes.Types[0]), edges(r.EdgeTypes.Types[0]))
	} else {
		e.printf("%s at version %d: %s, %s", r.Name, r.Version, counted(r.Nodes, "node"), counted(r.Edges, "edge"))
		for _, name := range r.NodeTypes.Types {
			e.printf("%s: %s", name, nodes(name))
		}
	}
	printTimes(e, r.Time)
	for name, degrees := range r.InDegree.All() {
		if !r.IDs.Flat {
			e.printf("")
			e.printf("%s: %s", name, edges(name))
		}
		printDegrees(e, degrees)
	}
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func printTimes(e *env, t *ops.TimeInfo) {
	if t != nil {
		e.printf("times are from %s to %s%s", t.First, t.Last, when(t.Unit != "" && t.Unit != "date", " "+t.Unit))
	}
}

func printDegrees(e *env, d ops.Degrees) {
	if len(d.Histogram) == 0 {
		return
	}
	e.printf("in-degree: min %s, mean %.2f, max %s", grouped(d.Min), d.Mean, grouped(d.Max))
	var largest int64
	for _, bin := range d.Histogram {
		largest = max(largest, bin.Nodes)
	}
	rows := [][]any{{}, {"IN-DEGREE", "NODES", ""}}
	for _, bin := range d.Histogram {
		label := fmt.Sprint(bin.Min)
		if bin.Max > bin.Min {
			label += fmt.Sprint("-", bin.Max)
		}
		if bin.Max >= d.Min {
			rows = append(rows, []any{label, fmt.Sprintf("%*s", max(5, len(grouped(largest))), grouped(bin.Nodes)), bar(bin.Nodes, largest)})
		}
	}
	e.table(rows)
}
