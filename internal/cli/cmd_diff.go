package cli

import "github.com/ladle/ladle/internal/ops"

var diffCommand = command{
	name:    "diff",
	args:    "FILE [FROM] [TO] [NAME...]",
	summary: "Say how the objects differ between two versions",
	details: "FROM and TO are versions or tags. TO is the newest by default, and FROM the kept version before it.\n" +
		"A checkpoint is compared by its saved values, such as progress.step. Graph nodes are matched by\n" +
		"number, and edges by id, ends, time and weight. Replay rows and documents are matched by id.\n" +
		"An object that has expired at either version fails the diff; name the others to compare them.",
	example: "ladle diff run.ladle 0 1",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			r, err := call(e, args[0], reads, ops.Diff, ops.DiffRequest{From: optional(args, 1), To: optional(args, 2), Names: args[min(3, len(args)):]})
			if err != nil {
				return err
			}
			return e.reply(r, func() { printDiff(e, r) })
		}
	},
}

func printDiff(e *env, r *ops.DiffReply) {
	e.printf("from version %d to %d%s", r.From, r.To, when(len(r.Added)+len(r.Removed)+len(r.Changed) == 0, ": no difference"))
	for i, list := range [...][]ops.Difference{r.Removed, r.Added, r.Changed} {
		for _, d := range list {
			action := [...]string{"removed", "added", "changed"}[i]
			if d.Replaced {
				action = "replaced"
			}
			e.printf("%s %s %s%s", action, d.Kind, d.Name, when(d.Summary != "", ": "+d.Summary))
			for _, line := range d.Lines {
				e.printf("  %s", line)
			}
		}
	}
}
