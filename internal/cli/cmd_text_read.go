package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

// textRef declares the flags that choose a version of a dataset, and a part of it.
func (f *flags) textRef(ref *ops.TextRef) {
	f.at(&ref.At)
	f.Var(value{placeholder: "FROM:TO[:SEED]", parse: func(s string) error {
		numbers := strings.Split(s, ":")
		from, errFrom := strconv.ParseFloat(numbers[0], 64)
		to, errTo := strconv.ParseFloat(optional(numbers, 1), 64)
		seed, errSeed := strconv.ParseUint(cmp.Or(optional(numbers, 2), "0"), 10, 64)
		if cmp.Or(errFrom, errTo, errSeed) != nil || len(numbers) > 3 {
			return errors.New("it must be a range within 0 to 1 and perhaps a seed, as in 0:0.1 or 0.1:1:7")
		}
		ref.Part = &ops.TextPart{Seed: seed, From: from, To: to}
		return nil
	}}, "part", "only the documents whose ids fall in this range of a split")
}

var textStatsCommand = command{
	name:    "text stats",
	args:    "FILE NAME",
	summary: "Describe a text dataset, its classes and its windows",
	example: "ladle text stats run.ladle notes",
	setup: func(f *flags) runner {
		var req ops.TextRef
		f.textRef(&req)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.TextStats, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printTextStats(e, r) })
		}
	},
}

func printTextStats(e *env, r *ops.TextStatsReply) {
	e.printf("%s at version %d: %s", r.Name, r.Version, textSize(r.TextCounts))
	printTextCounts(e, r.TextCounts, r.Labels)
	if rows := [][]any{{}, {"class", "spans"}}; r.Spans > 0 {
		largest := slices.Max(slices.Collect(maps.Values(r.Classes)))
		for _, class := range slices.Sorted(maps.Keys(r.Classes)) {
			rows = append(rows, []any{class, grouped(r.Classes[class]), bar(r.Classes[class], largest)})
		}
		e.table(rows)
	}
	rows, parts := [][]any{{}, {"tokens", "windows"}}, len(r.Lengths)
	for i, n := range r.Lengths {
		if low, high := (i*r.MaxLength+parts-1)/parts+1, ((i+1)*r.MaxLength+parts-1)/parts; low <= high {
			rows = append(rows, []any{fmt.Sprint(low, " - ", high), grouped(n), bar(n, slices.Max(r.Lengths[:]))})
		}
	}
	e.table(rows)
}

var textShowCommand = command{
	name:    "text show",
	args:    "FILE NAME [N...]",
	summary: "Print some documents with their spans",
	details: "Documents are numbered from 0. Spans are coloured on a terminal unless NO_COLOR is set, and are\notherwise in brackets.",
	example: "ladle text show run.ladle notes 1 --tokens",
	setup: func(f *flags) runner {
		req, colour := ops.TextShowRequest{}, "auto"
		req.SetDefaults()
		count(f, &req.Limit, "limit", 1, "without any N, print the first so many")
		f.list(&req.IDs.Texts, "ids", "ID,...", "also print the documents that have these ids")
		f.BoolVar(&req.Tokens, "tokens", false, "also print each window's tokens and labels")
		f.text(&req.Predictions, "predictions", "NAME", "also print these stored predictions, and where they disagree")
		f.choice(&colour, "color", "when to use colours", "auto", "always", "never")
		f.textRef(&req.TextRef)
		return func(e *env, args []string) (err error) {
			req.Name = args[1]
			if len(args) > 2 {
				if req.Documents, err = parseInts(strings.Join(args[2:], ",")); err != nil {
					return usagef("N must be the number of a document: %v", err)
				}
			}
			r, err := call(e, args[0], reads, ops.TextShow, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printDocuments(e, r, colour == "always" || colour == "auto" && e.colours) })
		}
	},
}

var textSampleCommand = command{
	name:    "text sample",
	args:    "FILE NAME",
	summary: "Read a padded batch of windows",
	details: "It is batch --batch of epoch --epoch, as a shuffling loader with that seed and batch size gives it.",
	example: "ladle text sample run.ladle notes --batch-size 2 --seed 1",
	setup: func(f *flags) runner {
		var req ops.TextSampleRequest
		req.SetDefaults()
		count(f, &req.BatchSize, "batch-size", 1, "the number of windows")
		f.seed(&req.Seed)
		count(f, &req.Epoch, "epoch", 0, "the epoch, from 0")
		count(f, &req.Batch, "batch", 0, "the batch of that epoch, from 0")
		numbers(f, &req.Windows, "windows", "N,...", "read these windows instead", parseInts)
		count(f, &req.PadToMultiple, "pad-to-multiple", 1, "pad to a multiple of this length")
		f.textRef(&req.TextRef)
		output := f.StringP("output", "o", "", "write the arrays to `OUT`: .npz, .safetensors or .pt")
		return func(e *env, args []string) (err error) {
			var out ops.TensorOutput
			if err = f.needs(req.Windows == nil, "a shuffled batch, not with --windows", "batch-size", "seed", "epoch", "batch"); err == nil && f.Changed("output") {
				err = namedOutput(&out, *output)
			}
			if err != nil {
				return err
			}
			req.Name = args[1]
			return sampleText(e, args[0], *output, out, req)
		}
	},
}

func sampleText(e *env, file, path string, out ops.TensorOutput, req ops.TextSampleRequest) error {
	r, err := call(e, file, reads, ops.TextSample, req)
	if err != nil {
		return err
	}
	shape := r.InputIDs.Shape
	if path != "" {
		err = e.writeOutput(path, file, func(w io.Writer) error {
			out.Output = w
			return r.Write(e.ctx, out)
		})
		r.InputIDs = ops.Array{}
		r.AttentionMask = ops.Array{}
		r.Labels = ops.Array{}
		r.WordIDs = ops.Array{}
		r.Offsets = ops.Array{}
	}
	if err != nil {
		return err
	}
	return e.reply(r, func() {
		seed := ""
		if r.Seed != nil {
			seed = fmt.Sprint(", seed ", *r.Seed)
		}
		e.printf("version %d%s: %s of %s%s", r.Version, seed, counted(shape[0], "window"), counted(shape[1], "token"), when(path != "", ", written to "+path))
		for i, a := range []ops.Array{r.InputIDs, r.Labels} {
			if path == "" {
				e.printf("%s", []string{"input_ids", "labels"}[i])
				printArray(e, a, func(row int) string { return fmt.Sprint(r.Window[row]) })
			}
		}
	})
}
