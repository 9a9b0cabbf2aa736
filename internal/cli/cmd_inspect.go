package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var inspectCommand = command{
	name:    "inspect",
	args:    "FILE [NAME]",
	summary: "Show how objects are stored, and what keeps their bytes alive",
	details: "A chunk is kept by the head (the newest version), by tags and holds, by open snapshots, or\nonly by history (untagged older versions).",
	example: "ladle inspect run.ladle follows",
	setup: func(f *flags) runner {
		var req ops.InspectRequest
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = optional(args, 1)
			r, err := call(e, args[0], reads, ops.Inspect, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("%s: format %d, version %d, %s (%s free, %s staged)",
					args[0], r.Format, r.Version, byteSize(r.FileBytes), byteSize(r.FreeBytes), byteSize(r.StagedBytes))
				if len(r.Objects) > 0 {
					printStorage(e, r.Objects)
				}
				if req.Name != "" {
					printChunks(e, r.Objects[0].Chunks)
				}
			})
		}
	},
}

func printStorage(e *env, objects []ops.Storage) {
	rows := [][]any{{}, {"NAME", "KIND", "CHANGED", "LOG", "CHUNKS", "SIZE", "IN OTHER VERSIONS"}}
	for _, o := range objects {
		used := 0
		for _, c := range o.Chunks {
			if c.Used {
				used++
			}
		}
		if o.Kind == "" {
			o.Kind = "(absent)"
		}
		rows = append(rows, []any{o.Name, o.Kind, o.Changed, o.LogLength, used, byteSize(o.Bytes), byteSize(o.OtherBytes)})
	}
	e.table(rows)
}

// printChunks gives one line to each run of chunks that are kept alike.
func printChunks(e *env, chunks []ops.Chunk) {
	rows := [][]any{{}, {"CHUNK IDS", "COUNT", "SIZE", "IN THIS VERSION", "KEPT BY"}}
	for len(chunks) > 0 {
		first, n, size := chunks[0], 0, int64(0)
		for ; n < len(chunks) && chunks[n].Used == first.Used && slices.Equal(chunks[n].KeptBy, first.KeptBy); n++ {
			size += chunks[n].Bytes
		}
		ids := fmt.Sprint(first.ID)
		if n > 1 {
			ids += fmt.Sprint("-", chunks[n-1].ID)
		}
		rows = append(rows, []any{ids, n, byteSize(size), yesNo(first.Used), strings.Join(first.KeptBy, ", ")})
		chunks = chunks[n:]
	}
	e.table(rows)
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
