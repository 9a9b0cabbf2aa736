package cli

import (
	"github.com/ladle/ladle/internal/ops"
)

var graphAddNodesCommand = command{
	name:    "graph add-nodes",
	args:    "FILE NAME",
	summary: "Add nodes that have no edges yet",
	details: "They get the next numbers. A type that the graph lacks is added.",
	example: "ladle graph add-nodes run.ladle follows --count 2",
	setup: func(f *flags) runner {
		var req ops.GraphAddNodesRequest
		var times string
		f.text(&req.Type, "type", "TYPE", "the node type, if the graph has several")
		f.list(&req.Keys, "keys", "KEY,...", "a new key for each node")
		count(f, &req.Count, "count", 0, "how many to add to a type that has indexes")
		f.oneOf("keys", "count")
		f.text(&times, "time-file", "INPUT", "a file with the time of each new node")
		f.timeUnit(&req.TimeUnit)
		f.dateOrder(&req.DateOrder)
		f.write(&req.Write)
		return func(e *env, args []string) (err error) {
			req.Name = args[1]
			if req.Times, err = e.sideInput(times); err != nil {
				return err
			}
			r, err := call(e, args[0], changes, ops.GraphAddNodes, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				printSummary(e, r.GraphSummary)
				e.printf("added %s, with the numbers from %d on", counted(r.Added, "node"), r.FirstNode)
			})
		}
	},
}

var graphNodesCommand = command{
	name:    "graph nodes",
	args:    "FILE NAME",
	summary: "List the numbers, keys and times of nodes",
	details: "Without --keys or --numbers, it lists them in order of number.",
	example: "ladle graph nodes run.ladle follows --first 10 --limit 5",
	setup: func(f *flags) runner {
		req := ops.GraphNodesRequest{Limit: 20}
		f.text(&req.Type, "type", "TYPE", "the node type, if the graph has several")
		f.list(&req.Keys, "keys", "KEY,...", "the nodes that have these keys")
		numbers(f, &req.Numbers, "numbers", "N,...", "the nodes that have these numbers", parseInts)
		count(f, &req.First, "first", 0, "the number to list from")
		count(f, &req.Limit, "limit", 1, "how many to list at most")
		f.exclude("keys", "numbers", "first")
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphNodes, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printNodes(e, r) })
		}
	},
}

func printNodes(e *env, r *ops.GraphNodesReply) {
	e.printf("version %d: %d of %s", r.Version, len(r.Node), counted(r.Total, "node"))
	var rows [][]any
	for i, node := range r.Node {
		row := []any{node}
		if r.Key != nil {
			row = append(row, r.Key[i])
		}
		if r.Time != nil {
			row = append(row, ops.FormatTime(r.Time[i], r.TimeUnit))
		}
		rows = append(rows, row)
	}
	e.table(rows)
}
