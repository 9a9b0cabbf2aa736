package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

// namedOutput is tensorOutput for several arrays.
func namedOutput(o *ops.TensorOutput, path string) error {
	return outputAmong(o, path, ops.NamedFormats())
}

func short(v float64) string { return fmt.Sprintf("%.4g", v) }

var replayStatsCommand = command{
	name:    "replay stats",
	args:    "FILE NAME",
	summary: "Describe a replay buffer and its priorities",
	example: "ladle replay stats run.ladle steps --top 3",
	setup: func(f *flags) runner {
		var req ops.ReplayStatsRequest
		req.SetDefaults()
		count(f, &req.Top, "top", 0, "list this many items of the highest priority")
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.ReplayStats, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printReplay(e, r) })
		}
	},
}

func printReplay(e *env, r *ops.ReplayStatsReply) {
	e.printf("%s at version %d: %s of %s, %s each; %s added in all", r.Name, r.Version, grouped(r.Size), counted(r.Capacity, "row"), byteSize(r.RowBytes), grouped(r.Added))
	var rows [][]any
	for _, f := range r.Fields {
		field, _ := f.Field() // it is a buffer's
		dtype, shape, _ := strings.Cut(field.Type(), " ")
		rows = append(rows, []any{"  " + f.Name, dtype, shape})
	}
	e.table(rows)
	if r.Size == 0 {
		return
	}
	if r.Episodes != nil {
		e.printf("%s, %s of them open", counted(r.NumEpisodes, "episode"), grouped(r.OpenEpisodes))
	}
	if r.Groups+r.OpenGroups > 0 {
		e.printf("%s, and %s with rows to come", counted(r.Groups, "complete group"), grouped(r.OpenGroups))
	}
	if r.Unfilled > 0 {
		e.printf("%s still to be filled in", counted(r.Unfilled, "row"))
	}
	p := r.Priority
	e.printf("ids %d to %d; priorities %s to %s, mean %s; alpha %g, epsilon %g", *r.OldestID, *r.NewestID, short(p.Min), short(p.Max), short(p.Mean), r.Alpha, r.Epsilon)
	var largest int64
	for _, bin := range r.Histogram {
		largest = max(largest, bin.Count)
	}
	rows = [][]any{{}, {"priority", "items", "of the draws"}}
	for _, bin := range r.Histogram {
		label := short(bin.Low) + when(bin.High > bin.Low, " - "+short(bin.High))
		rows = append(rows, []any{label, grouped(bin.Count), fmt.Sprintf("%.1f%%", 100*bin.Probability), bar(bin.Count, largest)})
	}
	e.table(rows)
	if len(r.Top) == 0 {
		return
	}
	rows = [][]any{{}, {"top id", "priority", "probability"}}
	for _, item := range r.Top {
		rows = append(rows, []any{item.ID, short(item.Priority), short(item.Probability)})
	}
	e.table(rows)
}

var replayExportCommand = command{
	name:    "replay export",
	args:    "FILE NAME OUT",
	summary: "Write a replay buffer's rows and priorities to a file",
	details: "OUT ends in .npz, .safetensors or .pt; - is standard output. It has an array for each field, oldest\n" +
		"row first, and the arrays priority and ids. 'replay add' reads it back.\n" +
		"A field of any length has its values end to end, text as UTF-8, and FIELD.offsets says where each row\n" +
		"starts. FIELD.filled marks the rows that have a later field, and FIELD.groups numbers the groups, so\n" +
		"that an add keeps them. The counts of draws are not written.",
	example: "ladle replay export run.ladle steps saved.npz",
	setup: func(f *flags) runner {
		var req ops.ReplayExportRequest
		f.choice(&req.Format, "format", "the format, whatever OUT ends in", ops.NamedFormats()...)
		f.at(&req.At)
		return func(e *env, args []string) error {
			if err := namedOutput(&req.TensorOutput, args[2]); err != nil {
				return err
			}
			var r *ops.ReplayExportReply
			err := e.outputTo(args[2], args[0], func(w io.Writer) (err error) {
				var erase func()
				req.Name, req.Output = args[1], w
				req.Progress, erase = e.progress()
				defer erase()
				r, err = call(e, args[0], reads, ops.ReplayExport, req)
				return err
			})
			if err != nil || args[2] == "-" {
				return err
			}
			return e.reply(r, func() {
				e.printf("wrote %s of %s at version %d to %s", counted(r.Rows, "row"), req.Name, r.Version, args[2])
			})
		}
	},
}
