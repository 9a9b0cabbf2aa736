package cli

import "github.com/ladle/ladle/internal/ops"

var rollbackCommand = command{
	name:    "rollback",
	args:    "FILE VERSION|TAG [NAME...]",
	summary: "Commit an older version's content as a new version",
	details: "Without NAMEs the whole file goes back, and objects made since are removed. No data is\ncopied and no version is discarded, so a rollback can itself be rolled back.",
	example: "ladle rollback run.ladle 1 follows",
	setup: func(f *flags) runner {
		var req ops.RollbackRequest
		f.message(&req.Message)
		return func(e *env, args []string) error {
			req.To, req.Names = args[1], args[2:]
			r, err := call(e, args[0], changes, ops.Rollback, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d: back to version %d: %s", r.Version, r.RolledBackTo, describeChanges(r.Changes))
			})
		}
	},
}
