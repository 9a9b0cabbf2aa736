package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/remote"
)

var gcCommand = command{
	name:    "gc",
	args:    "FILE",
	summary: "Discard old versions, and free what only they needed",
	details: "It needs --keep-last or --keep-since, and keeps what either does. The newest version and tagged\n" +
		"ones always stay. This cannot be undone. Later writes reuse the space; compact gives it back.\n" +
		"It also erases the text of deleted documents. If it is interrupted, the next gc finishes its work.",
	example: "ladle gc run.ladle --keep-last 100 --dry-run",
	setup: func(f *flags) runner {
		var req ops.GCRequest
		count(f, &req.KeepLast, "keep-last", 1, "keep this many of the newest versions")
		f.text(&req.KeepSince, "keep-since", "TIME", "keep the versions since a date (UTC unless it has a zone), or for an age such as 7d")
		f.BoolVar(&req.DryRun, "dry-run", false, "only say what would go")
		return func(e *env, args []string) error {
			if req.KeepLast == 0 && req.KeepSince == "" {
				return usagef("say what to keep, with --keep-last or --keep-since")
			}
			mode, discarded, freed := changes, "discarded", "freed"
			if req.DryRun {
				mode = reads
				discarded = "would discard"
				freed = "free"
			}
			r, err := call(e, args[0], mode, ops.GC, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("%s %s and %s %s; %s kept%s", discarded, counted(r.Discarded, "version"), freed, byteSize(r.Bytes),
					grouped(r.Kept), when(len(r.Spared) > 0, fmt.Sprintf(", %d of them for a tag or a snapshot", len(r.Spared))))
				if slices.ContainsFunc(r.SparedBy, func(t ops.Tag) bool { return t.Hold }) {
					e.printf("holds are among those tags; 'ladle tag %s --holds' lists them", args[0])
				}
				if r.Released > 0 {
					e.printf("%s %s", discarded, counted(r.Released, "weak hold"))
				}
			})
		}
	},
}

var expireCommand = command{
	name:    "expire",
	args:    "FILE NAME...",
	summary: "Discard the old states of some objects, and keep all other history",
	details: "They stay as they are at the newest version, and at those of tags and holds. Other objects can\n" +
		"still be read at every version, and ls lists these as expired. This cannot be undone.",
	example: "ladle expire run.ladle follows",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			r, err := call(e, args[0], changes, ops.Expire, ops.ExpireRequest{Names: args[1:]})
			if err != nil {
				return err
			}
			return e.reply(r, func() { e.printf("discarded %s and freed %s", counted(r.Expired, "old state"), byteSize(r.Bytes)) })
		}
	},
}

var compactCommand = command{
	name:    "compact",
	args:    "FILE",
	summary: "Shrink the file to what it holds",
	details: "It discards no version; run gc first for that. It writes a new file beside FILE, which needs\nroom, and then puts it in FILE's place in one step.",
	example: "ladle compact run.ladle",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			r, err := call(e, args[0], changes, ops.Compact, struct{}{})
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("%s had %s, and now has %s", args[0], byteSize(r.BytesBefore), byteSize(r.BytesAfter))
			})
		}
	},
}

var backupCommand = command{
	name:    "backup",
	args:    "FILE OUT",
	summary: "Copy the file, or fork one version into a new one",
	details: "OUT is a Ladle file with every kept version and tag. It is verified as it is written, and appears\nwhole or not at all.",
	example: "ladle backup run.ladle first.ladle --at 1",
	setup: func(f *flags) runner {
		var req ops.BackupRequest
		f.text(&req.At, "at", "VERSION|TAG", "copy only this version, which keeps its number")
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace OUT if it exists")
		f.BoolVar(&req.Salvage, "salvage", false, "copy what is sound of a damaged file, and list what is not")
		return func(e *env, args []string) error {
			if args[1] == "-" {
				return usagef("OUT must be a file, not standard output")
			}
			mode := reads
			if req.Salvage {
				mode = examines
			}
			r, err := e.backUp(args[0], args[1], mode, req)
			if ops.CodeOf(err) == ops.CodeDamaged && !req.Salvage {
				return fmt.Errorf("%w; --salvage copies what is sound", err)
			}
			if ops.CodeOf(err) == ops.CodeExists {
				return fmt.Errorf("%w; --overwrite replaces it", err)
			}
			if err != nil {
				return err
			}
			r.Path = args[1]
			return e.reply(r, func() {
				e.printf("wrote %s: %s, up to version %d, in %s", r.Path, counted(r.Versions, "version"), r.Version, byteSize(r.Bytes))
				for _, loss := range r.Lost {
					e.printf("left out: %s", loss)
				}
				for _, note := range r.Notes {
					e.printf("%s", note)
				}
			})
		}
	},
}

// backUp writes a copy to a path, or to a URL by way of a temporary file, in which it is verified.
func (e *env) backUp(file, out string, mode access, req ops.BackupRequest) (r *ops.BackupReply, err error) {
	var isLocal bool
	if req.Path, isLocal, err = remote.LocalPath(out); err != nil {
		return nil, err
	}
	if isLocal {
		return call(e, file, mode, ops.Backup, req)
	}
	req.Path = wholefile.TempName(scratchDir(out, file))
	err = e.upload(out, req.Overwrite, true, func(w io.Writer) (err error) {
		if r, err = call(e, file, mode, ops.Backup, req); err != nil {
			return err
		}
		return sendFile(w, req.Path)
	})
	return r, err
}
