package cli

import (
	"cmp"
	"slices"

	"github.com/ladle/ladle/internal/ops"
)

var tagCommand = command{
	name:    "tag",
	args:    "FILE [TAG]",
	summary: "Name a version, or list the tags",
	details: "A tag can be used wherever a version can. Setting or deleting one makes no version.\n" +
		"A hold is a tag that a program has set for itself, as for a checkpoint.",
	example: "ladle tag run.ladle baseline --at 1\nladle tag run.ladle",
	setup: func(f *flags) runner {
		var req ops.TagRequest
		f.text(&req.At, "at", "VERSION|TAG", "name this version instead of the newest")
		f.BoolVarP(&req.Move, "force", "f", false, "move the tag if it names another version")
		remove := f.BoolP("delete", "d", false, "delete the tag")
		holds := f.Bool("holds", false, "list the holds too")
		f.message(&req.Message)
		return func(e *env, args []string) error {
			req.Tag = optional(args, 1)
			switch sets := req != (ops.TagRequest{Tag: req.Tag}); {
			case req.Tag == "" && (sets || *remove):
				return usagef("TAG is missing")
			case req.Tag == "":
				return listTags(e, args[0], *holds)
			case *holds:
				return usagef("--holds is for listing, so it cannot go with a TAG")
			case *remove && sets:
				return usagef("--delete cannot go with --at, --force or --message")
			case *remove:
				r, err := call(e, args[0], changes, ops.DeleteTag, ops.DeleteTagRequest{Tag: req.Tag})
				if err != nil {
					return err
				}
				return e.reply(r, func() { e.printf("deleted the tag %s, which named version %d", r.Name, r.Version) })
			}
			r, err := call(e, args[0], changes, ops.SetTag, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { e.printf("version %d is tagged %s", r.Version, r.Name) })
		}
	},
}

func listTags(e *env, file string, holds bool) error {
	r, err := call(e, file, reads, ops.Tags, ops.TagsRequest{Holds: holds})
	if err != nil {
		return err
	}
	return e.reply(r, func() {
		if len(r.Tags) == 0 {
			e.printf("no tags")
			return
		}
		rows := [][]any{{"TAG", "VERSION", "HOLD", "MESSAGE"}}
		for _, tag := range r.Tags {
			rows = append(rows, []any{tag.Name, tag.Version, cmp.Or(when(tag.Weak, "weak"), yesNo(tag.Hold)), tag.Message})
		}
		for i := 0; !holds && i < len(rows); i++ {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
		e.table(rows)
	})
}
