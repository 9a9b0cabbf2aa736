package cli

import "github.com/ladle/ladle/internal/ops"

var lsCommand = command{
	name:    "ls",
	args:    "FILE",
	summary: "List the objects",
	example: "ladle ls run.ladle --at 1",
	setup: func(f *flags) runner {
		var req ops.ListRequest
		f.at(&req.At)
		return func(e *env, args []string) error {
			r, err := call(e, args[0], reads, ops.List, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				if len(r.Objects) == 0 {
					e.printf("no objects at version %d", r.Version)
					return
				}
				rows := [][]any{{"NAME", "KIND", "CHANGED", "CONTENT"}}
				for _, o := range r.Objects {
					rows = append(rows, []any{o.Name, o.Kind, o.Changed, o.Summary})
				}
				e.table(rows)
			})
		}
	},
}
