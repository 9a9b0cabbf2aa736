package cli

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/mirror"
	"github.com/ladle/ladle/store"
)

var pushCommand = command{
	name:    "push",
	args:    "FILE URL",
	summary: "Send a remote what it lacks of the file",
	details: "URL is s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or a folder. The push is published all at once, and a served\n" +
		"file can be used meanwhile. It is refused if the remote has a commit that FILE lacks.\n" +
		"After --force, the older pushes stay until they are pruned.",
	example: "ladle push run.ladle runs/first",
	setup: func(f *flags) runner {
		var opts mirror.PushOptions
		f.BoolVar(&opts.Force, "force", false, "replace a remote that has another history")
		f.BoolVar(&opts.Fresh, "fresh", false, "send everything again, so that prune can free every older pack")
		return func(e *env, args []string) error {
			defer e.takeTurn(args[0], "push "+args[1])()
			file, done, err := e.reachMirrored(args[0], changes)
			if err != nil && !errors.Is(err, store.ErrNotFound) { // others may be reading it, or it may be read-only
				e.wait = 0
				file, done, err = e.reachMirrored(args[0], reads)
			}
			if err != nil {
				return err
			}
			defer done()
			report, erase := e.progress()
			opts.Progress = mirror.Progress(report)
			r, err := mirror.Push(e.ctx, file, args[1], opts)
			if erase(); err != nil {
				return err
			}
			return e.reply(r, func() {
				if r.UpToDate {
					e.printf("%s is up to date, at version %d", args[1], r.Version)
					return
				}
				e.printf("pushed version %d to %s, as push %d; sent %s of %s", r.Version, args[1], r.Number, byteSize(r.Sent), byteSize(r.Bytes))
			})
		}
	},
}

var pullCommand = command{
	name:    "pull",
	args:    "URL FILE [NAME...]",
	summary: "Fetch a file from a remote, or what is new of it",
	details: "With NAME, fetch only that object and those below it, such as NAME/x. What is fetched is verified, and\n" +
		"appears all at once. The pull is refused if each side has a commit that the other lacks.\n\n" +
		"Later pulls add to what FILE has, and one without NAME or --at fetches the rest. A FILE that has a\n" +
		"later version than --at keeps that as its newest. Processes of one machine that push or pull the\n" +
		"same FILE take turns.",
	example: "ladle push run.ladle runs/first\nladle pull runs/first copy.ladle\nladle pull runs/first graph.ladle follows --at 1",
	setup: func(f *flags) runner {
		var opts mirror.PullOptions
		f.text(&opts.At, "at", "VERSION|TAG", "fetch only this version")
		count(f, &opts.Push, "push", 1, "fetch this push instead of the newest")
		var aside string
		f.text(&aside, "set-aside", "COPY", "if FILE has another history, copy it here and then replace it")
		missingOK := f.Bool("missing-ok", false, "do nothing if nothing has been pushed")
		return func(e *env, args []string) error {
			report, erase := e.progress()
			opts.Names, opts.Progress = args[2:], mirror.Progress(report)
			r, err := e.pull(args[0], args[1], aside, opts)
			if erase(); err != nil && (!*missingOK || !errors.Is(err, mirror.ErrEmpty)) {
				return err
			}
			return e.reply(r, func() {
				if r.SetAside {
					e.printf("copied what %s held to %s", args[1], aside)
				}
				switch {
				case r.Push == 0:
					e.printf("nothing has been pushed to %s", args[0])
				case r.Ahead:
					e.printf("%s is at version %d, ahead of %s", args[1], r.Version, args[0])
				case r.UpToDate:
					e.printf("%s is up to date, at version %d", args[1], r.Version)
				default:
					e.printf("pulled version %d of push %d; fetched %s", r.Version, r.Push, byteSize(r.Fetched))
				}
				if r.Discarded > 0 {
					e.printf("discarded %s, as the remote has", counted(r.Discarded, "version"))
				}
				if opts.At != "" && r.At != r.Version {
					e.printf("%s is version %d, which is not the file's newest; read it with --at", opts.At, r.At)
				}
			})
		}
	},
}

func (e *env) pull(url, path, aside string, opts mirror.PullOptions) (r mirror.PullReport, err error) {
	if isRemote(path) {
		return r, usagef("the remote comes first, and then a file on this machine")
	}
	defer e.takeTurn(path, "pull")()
	defer debug.SetGCPercent(debug.SetGCPercent(50)) // bbolt's pages are garbage as soon as they are written
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if r, err = mirror.Clone(e.ctx, url, path, opts); !errors.Is(err, store.ErrExists) {
			return r, err
		}
	}
	file, done, err := e.reachMirrored(path, changes)
	if err != nil {
		return r, err
	}
	defer done()
	if aside != "" {
		opts.SetAside = func() (undo func(), err error) {
			if served, is := file.(servedFile); is {
				_, err = callService[ops.BackupReply](e, served.service, path, reads, ops.BackupRequest{Path: aside})
			} else {
				_, err = file.(*store.DB).Backup(e.ctx, aside, store.BackupOptions{})
			}
			return func() { _ = os.Remove(aside) }, err
		}
	}
	return mirror.Pull(e.ctx, url, file, opts)
}

var pushesCommand = command{
	name:    "pushes",
	args:    "URL",
	summary: "List a remote's pushes, newest first",
	details: "ls, log and tag also take a URL in place of FILE, and describe its newest push.",
	example: "ladle push run.ladle runs/first\nladle pushes runs/first",
	setup: func(*flags) runner {
		return func(e *env, args []string) error {
			pushes, err := mirror.Pushes(e.ctx, args[0])
			if err != nil {
				return err
			}
			return e.reply(map[string]any{"pushes": pushes}, func() {
				rows := [][]any{{"PUSH", "TIME (UTC)", "VERSION", "SIZE"}}
				for _, p := range pushes {
					rows = append(rows, []any{p.Number, p.Time.Format(time.DateTime), p.Version, byteSize(p.Bytes)})
				}
				e.table(rows)
			})
		}
	},
}

var pruneCommand = command{
	name:    "prune",
	args:    "URL",
	summary: "Delete a remote's old pushes, and free what only they needed",
	details: "The newest push has every version that its file had kept. This cannot be undone.\n" +
		"A pull of a push that is pruned meanwhile fails, and can be run again.",
	example: "ladle push run.ladle runs/first\nladle prune runs/first --keep-last 3",
	setup: func(f *flags) runner {
		var opts mirror.PruneOptions
		count(f, &opts.KeepLast, "keep-last", 1, "keep this many of the newest pushes")
		f.require("keep-last")
		f.BoolVar(&opts.DryRun, "dry-run", false, "only say what would go")
		return func(e *env, args []string) error {
			r, err := mirror.Prune(e.ctx, args[0], opts)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				words := "deleted %d of %d pushes and freed %s; %s kept"
				if opts.DryRun {
					words = "would delete %d of %d pushes and free %s; %s kept"
				}
				e.printf(words, r.Pushes, r.Pushes+r.Kept, byteSize(r.Bytes), byteSize(r.KeptBytes))
				if r.UnusedBytes > r.KeptBytes/4 && r.UnusedBytes > 1<<20 {
					e.printf("%s of that is unused; to free it, push with --fresh and prune with --keep-last 1", byteSize(r.UnusedBytes))
				}
			})
		}
	},
}
