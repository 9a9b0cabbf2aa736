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
			return e.reply(r, func() {
				direction := "directed"
				if r.Undirected {
					direction = "undirected, so stored both ways"
				}
				e.printf("%s at version %d: %s (%s), %s (%s)",
					r.Name, r.Version, counted(r.Nodes, "node"), pluralIDs(r.IDs), counted(r.Edges, "edge"), direction)
				printDegrees(e, r.InDegree)
			})
		}
	},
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
