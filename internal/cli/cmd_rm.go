package cli

import (
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var rmCommand = command{
	name:    "rm",
	args:    "FILE NAME...",
	summary: "Remove objects from the next version",
	details: "Older versions keep them, until gc discards those, so rollback brings them back.",
	example: `ladle rm run.ladle follows -m "no longer needed"`,
	setup: func(f *flags) runner {
		var req ops.RemoveRequest
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Names = args[1:]
			r, err := call(e, args[0], changes, ops.Remove, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { e.printf("version %d: removed %s", r.Version, strings.Join(r.Removed, ", ")) })
		}
	},
}
