package cli

import "github.com/ladle/ladle/internal/ops"

var versionCommand = command{
	name:    "version",
	summary: "Print this program's version and file format",
	example: "ladle version --json",
	setup: func(*flags) runner {
		return func(e *env, _ []string) error {
			r := ops.Version()
			return e.reply(r, func() { e.printf("ladle %s, file format %d, %s %s", r.Ladle, r.Format, r.Go, r.Platform) })
		}
	},
}
