package cli

import (
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

var checkCommand = command{
	name:    "check",
	args:    "FILE",
	summary: "Read the whole file and report any damage",
	details: "Verifies the pages, checksums and references of every version, and that the parts of each\nobject at one version agree. Exits with 5 if it finds damage.",
	example: "ladle check run.ladle",
	setup: func(f *flags) runner {
		var req ops.CheckRequest
		f.at(&req.At)
		return func(e *env, args []string) error {
			r, err := call(e, args[0], examines, ops.Check, req)
			if err != nil {
				return err
			}
			err = e.reply(r, func() {
				for _, problem := range r.Problems {
					e.printf("%s", problem)
				}
				for _, loss := range r.Lost {
					e.printf("lost: %s", loss)
				}
				if r.OK {
					e.printf("ok: %s at version %d; %s verified (%s)",
						counted(r.Objects, "object"), r.Version, counted(r.Chunks, "chunk"), byteSize(r.Bytes))
				}
			})
			if err == nil && !r.OK {
				err = errs.New(store.ErrDamaged, "%s is damaged: %s found; 'ladle backup --salvage' copies what is sound", args[0], counted(len(r.Problems), "problem"))
			}
			return err
		}
	},
}
