package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var replaySampleCommand = command{
	name:    "replay sample",
	args:    "FILE NAME",
	summary: "Draw a batch from a replay buffer",
	details: "Items are drawn with replacement. The same content, flags and seed always give the same batch.",
	example: "ladle replay sample run.ladle steps --batch-size 2 --beta 0.4 --seed 1",
	setup: func(f *flags) runner {
		req := ops.ReplaySampleRequest{Unpaced: true}
		normalize := "buffer"
		gamma := ops.DefaultGamma
		req.SetDefaults()
		count(f, &req.BatchSize, "batch-size", 1, "the number of items")
		f.require("batch-size")
		f.number(&req.Beta, "beta", "the exponent of the importance weights")
		f.choice(&normalize, "normalize", "whose largest weight becomes 1", "buffer", "batch")
		f.BoolVar(&req.Uniform, "uniform", false, "ignore the priorities")
		f.BoolVar(&req.Stratified, "stratified", false, "draw one item from each of so many equal parts of the probability")
		count(f, &req.Steps, "n-step", 1, "draw transitions of this many steps")
		f.number(&gamma, "gamma", "their discount")
		count(f, &req.Length, "length", 1, "draw sequences of this many steps")
		f.exclude("n-step", "length")
		f.seed(&req.Seed)
		f.at(&req.At)
		output := f.StringP("output", "o", "", "write the arrays to `OUT`: .npz, .safetensors or .pt")
		return func(e *env, args []string) (err error) {
			var out ops.TensorOutput
			if err = f.needs(req.Steps > 0, "--n-step", "gamma"); err == nil && f.Changed("output") {
				err = namedOutput(&out, *output)
			}
			if err != nil {
				return err
			}
			req.Name = args[1]
			req.NormalizeByBatch = normalize == "batch"
			if req.Steps > 0 {
				req.Gamma = &gamma
			}
			return sampleReplay(e, args[0], *output, out, req)
		}
	},
}

// namedOutput is tensorOutput for several arrays.
func namedOutput(o *ops.TensorOutput, path string) error {
	return outputAmong(o, path, ops.NamedFormats())
}

func sampleReplay(e *env, file, path string, out ops.TensorOutput, req ops.ReplaySampleRequest) error {
	r, err := call(e, file, reads, ops.ReplaySample, req)
	if err == nil && path != "" {
		err = writeOutput(path, file, func(w io.Writer) error {
			out.Output = w
			return r.Write(e.ctx, out)
		})
		r.Fields = ops.ByType[ops.Array]{}
	}
	if err != nil {
		return err
	}
	return e.reply(r, func() {
		e.printf("version %d, seed %d: %s%s", r.Version, r.Seed, counted(len(r.IDs), "item"), when(path != "", ", written to "+path))
		if path == "" {
			printBatch(e, r)
		}
	})
}

func printBatch(e *env, r *ops.ReplaySampleReply) {
	const items, values = 20, 4
	header, cut := []any{"id", "probability", "weight"}, len(r.IDs) > items
	if len(r.Steps) > 0 {
		header = append(header, "steps", "discount")
	}
	for name := range r.Fields.All() {
		header = append(header, name)
	}
	rows := [][]any{header}
	for i, id := range r.IDs[:min(len(r.IDs), items)] {
		row := []any{id, short(r.Probability[i]), short(r.Weight[i])}
		if len(r.Steps) > 0 {
			row = append(row, r.Steps[i], short(r.Discount[i]))
		}
		for _, a := range r.Fields.All() {
			n, parts := len(a.Data)/a.DType.Size()/len(r.IDs), []string(nil)
			for k := range min(n, values) {
				parts = append(parts, a.FormatElement(i*n+k))
			}
			row = append(row, strings.Join(parts, " ")+when(n > values, " ..."))
			cut = cut || n > values
		}
		rows = append(rows, row)
	}
	e.table(rows)
	if cut {
		e.notef("the batch is cut short here; --json and -o give it whole")
	}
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
		rows = append(rows, []any{"  " + f.Name, f.DType, f.Shape})
	}
	e.table(rows)
	if r.Size == 0 {
		return
	}
	if r.Episodes != nil {
		e.printf("%s, %s of them open", counted(r.NumEpisodes, "episode"), grouped(r.OpenEpisodes))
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
		"row first, and the arrays priority and ids. 'replay add' reads it back.",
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
