package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/ops"
)

var logCommand = command{
	name:    "log",
	args:    "FILE [NAME]",
	summary: "List the versions, newest first",
	details: "With NAME, list only the versions that changed that object. Those at which it has expired are left\n" +
		"out. So are they without NAME, if they have no message and only changed or replaced that object.",
	example: "ladle log run.ladle follows --limit 10",
	setup: func(f *flags) runner {
		var req ops.LogRequest
		f.at(&req.At)
		count(f, &req.Limit, "limit", 1, "list at most this many")
		return func(e *env, args []string) error {
			req.Name = optional(args, 1)
			r, err := call(e, args[0], reads, ops.Log, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				if len(r.Commits) == 0 {
					e.printf("no commits%s", when(req.Name != "", " of it are kept"))
					return
				}
				rows := [][]any{{"VERSION", "TIME (UTC)", "TAGS", "CHANGES", "MESSAGE"}}
				for _, c := range r.Commits {
					what := describeChanges(c.Changes)
					if c.RolledBackTo != nil {
						what = fmt.Sprintf("back to %d: %s", *c.RolledBackTo, what)
					}
					rows = append(rows, []any{c.Version, c.Time.Format(time.DateTime), strings.Join(c.Tags, ", "), what, c.Message})
				}
				e.table(rows)
			})
		}
	},
}

func describeChanges(changes []ops.Change) string {
	const most = 4
	if len(changes) == 0 {
		return "no change"
	}
	var parts []string
	for _, c := range changes[:min(len(changes), most)] {
		parts = append(parts, string(c.Action)+" "+c.Name)
	}
	if len(changes) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(parts, ", ")
}
