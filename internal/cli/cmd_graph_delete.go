package cli

import (
	"fmt"
	"strconv"

	"github.com/ladle/ladle/internal/ops"
)

var graphDeleteCommand = command{
	name:    "graph delete-edges",
	args:    "FILE NAME [INPUT...]",
	summary: "Delete edges, by their ends or by id",
	details: "INPUT is an edge list, as for import. Every edge between the ends of one of its rows goes, or with\n" +
		"--time only those at that time. Reverses go too. Other edges keep their ids, and older versions\n" +
		"keep every edge." + severalFiles,
	example: "ladle graph delete-edges run.ladle follows unfollows.csv",
	setup: func(f *flags) runner {
		var req ops.GraphDeleteRequest
		f.edgeType(&req.Type)
		f.Var(value{placeholder: "ID,...", parse: func(s string) error {
			items, err := parseList(s)
			for _, item := range items {
				id, err := strconv.ParseInt(item, 10, 64)
				req.EdgeIDs = append(req.EdgeIDs, id)
				if err != nil || id < 0 {
					return fmt.Errorf("%q is not the id of an edge", item)
				}
			}
			return err
		}}, "edge-ids", "delete the edges with these ids, instead of those in INPUT")
		f.BoolVar(&req.IgnoreMissing, "ignore-missing", false, "skip what matches no edge, instead of failing")
		finish := f.edgeList(&req.EdgeInput, new(string))
		f.choice(&req.IDs, "ids", "with key, take ids that look damaged as they are written; with node, take the nodes' numbers", "auto", "index", "key", "node")
		f.timeUnit(&req.TimeUnit)
		f.tempDir(&req.TempDir)
		f.write(&req.Write)
		return func(e *env, args []string) error {
			path := optional(args, 2)
			if (path == "") == (req.EdgeIDs == nil) {
				return usagef("give either INPUT or --edge-ids")
			}
			err := f.needs(path != "", "INPUT", "src", "dst", "ids", "time", "time-file", "time-unit", "date-order", "format", "header", "no-header", "separator")
			if err != nil {
				return err
			}
			if err := finish(e, args[2:]); err != nil {
				return err
			}
			var erase func()
			req.Name = args[1]
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], changes, ops.GraphDelete, req)
			erase()
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				printSummary(e, r.GraphSummary)
				e.printf("deleted %s", counted(r.Deleted, "edge"))
			})
		}
	},
}
