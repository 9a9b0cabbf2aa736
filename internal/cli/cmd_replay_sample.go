package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/ops"
)

var replaySampleCommand = command{
	name:    "replay sample",
	args:    "FILE NAME",
	summary: "Draw a batch from a replay buffer",
	details: "The same content, flags and seed always give the same batch. Only --take changes the file.\n" +
		"With --partial, steps says how many an item has, and a short sequence repeats its last. The goal\n" +
		"future is the same or a later step, final is the last, and episode is any. With --max-tokens,\n" +
		"--batch-size is optional, and a first item that is too long by itself is an error. OUT has the arrays\n" +
		"of the JSON reply, with each field as fields.NAME.",
	example: "ladle replay sample run.ladle steps --batch-size 2 --beta 0.4 --seed 1",
	setup: func(f *flags) runner {
		var req ops.ReplaySampleRequest
		normalize := "buffer"
		gamma := ops.DefaultGamma
		req.SetDefaults()
		count(f, &req.BatchSize, "batch-size", 1, "the number of items")
		f.number(&req.Beta, "beta", "the exponent of the importance weights")
		f.choice(&normalize, "normalize", "whose largest weight becomes 1", "buffer", "batch")
		f.BoolVar(&req.Uniform, "uniform", false, "ignore the priorities")
		f.BoolVar(&req.Stratified, "stratified", false, "draw one item from each of so many equal parts of the probability")
		f.BoolVar(&req.Distinct, "distinct", false, "draw without replacement")
		count(f, &req.Steps, "n-step", 1, "draw transitions of this many steps")
		f.number(&gamma, "gamma", "their discount")
		f.BoolVar(&req.StepRewards, "step-rewards", false, "also give each of their steps' own reward")
		count(f, &req.Length, "length", 1, "draw sequences of this many steps")
		f.exclude("n-step", "length")
		f.BoolVar(&req.Partial, "partial", false, "also draw the items that have fewer steps")
		f.BoolVar(&req.ByEpisode, "by-episode", false, "choose an episode uniformly, and then a sequence of it")
		f.choice(&req.Goal, "goal", "give each item another step of its episode", "future", "final", "episode")
		f.list(&req.GoalFields, "goal-fields", "FIELD,...", "the fields of that step")
		f.rolloutDraw(&req)
		f.required = append(f.required, []string{"batch-size", "max-tokens"})
		take := f.Bool("take", false, "count the draw towards the buffer's --max-draws")
		f.seed(&req.Seed)
		f.at(&req.At)
		f.exclude("take", "at")
		output := f.batchOutput()
		return func(e *env, args []string) error {
			if err := f.needs(req.Steps > 0, "--n-step", "gamma"); err != nil {
				return err
			}
			req.Name = args[1]
			req.NormalizeByBatch = normalize == "batch"
			req.Unpaced = !*take
			if req.Steps > 0 {
				req.Gamma = &gamma
			}
			return output(e, args[0], func() (*ops.ReplaySampleReply, error) {
				if !*take {
					return call(e, args[0], reads, ops.ReplaySample, req)
				}
				r, err := call(e, args[0], changes, ops.ReplayTake, ops.ReplayTakeRequest{ReplaySampleRequest: req})
				if err != nil {
					return nil, err
				}
				return &r.ReplaySampleReply, nil
			})
		}
	},
}

// rolloutDraw declares the flags that choose among rollouts.
func (f *flags) rolloutDraw(req *ops.ReplaySampleRequest) {
	f.BoolVar(&req.Groups, "groups", false, "draw complete groups")
	f.Var(value{placeholder: "FIELD=N", parse: func(s string) error {
		name, number, _ := strings.Cut(s, "=")
		least, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return errors.New("it must name a field and an integer, as in version=7")
		}
		req.AtLeast = map[string]int64{name: least}
		return nil
	}}, "at-least", "draw only the rows whose integer field is N or more")
	count(f, &req.MaxTokens, "max-tokens", 1, "end the batch before any field of any length has more values")
	f.list(&req.TokenFields, "token-fields", "FIELD,...", "count these fields' values together instead")
}

var replayGetCommand = command{
	name:    "replay get",
	args:    "FILE NAME",
	summary: "Read some rows of a replay buffer",
	details: "Without --ids, --index or --lacking it reads all, oldest first.",
	example: "ladle replay get run.ladle steps --index 0,-1",
	setup: func(f *flags) runner {
		var req ops.ReplayGetRequest
		var ids, index []int64
		var fields []string
		numbers(f, &ids, "ids", "ID,...", "the rows", parseInts)
		numbers(f, &index, "index", "N,...", "the rows by their place from the oldest, or if negative from the end", parseInts)
		f.text(&req.Lacking, "lacking", "FIELD", "the rollouts that have yet to be given this field")
		f.list(&fields, "fields", "FIELD,...", "read only these")
		f.at(&req.At)
		output := f.batchOutput()
		return func(e *env, args []string) error {
			req.Name = args[1]
			if f.Changed("ids") {
				req.IDs = &ids
			}
			if f.Changed("index") {
				req.Index = &index
			}
			if f.Changed("fields") {
				req.Fields = &fields
			}
			return output(e, args[0], func() (*ops.ReplaySampleReply, error) { return call(e, args[0], reads, ops.ReplayGet, req) })
		}
	},
}

// batchOutput declares -o. What it returns gets a batch, and prints it or writes it there.
func (f *flags) batchOutput() func(e *env, file string, get func() (*ops.ReplaySampleReply, error)) error {
	path := f.StringP("output", "o", "", "write the arrays to `OUT`: .npz, .safetensors or .pt")
	return func(e *env, file string, get func() (*ops.ReplaySampleReply, error)) (err error) {
		var r *ops.ReplaySampleReply
		if !f.Changed("output") {
			if r, err = get(); err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("%s", batchTitle(r))
				printBatch(e, r)
			})
		}

		// The output is opened first, so that a draw is not counted and then has nowhere to go.
		var out ops.TensorOutput
		if err := namedOutput(&out, *path); err != nil {
			return err
		}
		err = e.writeOutput(*path, file, func(w io.Writer) (err error) {
			if r, err = get(); err != nil {
				return err
			}
			out.Output = w
			return r.Write(e.ctx, out)
		})
		if err != nil {
			return err
		}
		r.DropFields()
		return e.reply(r, func() { e.printf("%s, written to %s", batchTitle(r), *path) })
	}
}

func batchTitle(r *ops.ReplaySampleReply) string {
	return fmt.Sprintf("version %d%s: %s", r.Version, when(len(r.Weight) > 0, fmt.Sprintf(", seed %d", r.Seed)), counted(len(r.IDs), "item"))
}

// A batchColumn is one column of a printed batch.
type batchColumn struct {
	name string
	cell func(i int) any
}

func printBatch(e *env, r *ops.ReplaySampleReply) {
	const items, values, letters = 20, 4, 40
	cut := len(r.IDs) > items
	columns := []batchColumn{{"id", func(i int) any { return r.IDs[i] }}}
	floats := func(name string, values []float64) {
		if len(values) > 0 {
			columns = append(columns, batchColumn{name, func(i int) any { return short(values[i]) }})
		}
	}
	floats("probability", r.Probability)
	floats("weight", r.Weight)
	floats("priority", r.Priority)
	if len(r.Steps) > 0 {
		columns = append(columns, batchColumn{"steps", func(i int) any { return r.Steps[i] }})
	}
	floats("discount", r.Discount)

	array := func(title string, a ops.Array, offsets []int64) {
		columns = append(columns, batchColumn{title, func(i int) any {
			first, n := 0, len(a.Data)/a.DType.Size()/max(int(a.Shape[0]), 1)
			if offsets == nil {
				first = i * n
			} else {
				first, n = int(offsets[i])*n, int(offsets[i+1]-offsets[i])*n
			}
			var parts []string
			for k := range min(n, values) {
				parts = append(parts, a.FormatElement(first+k))
			}
			cut = cut || n > values
			return strings.Join(parts, " ") + when(n > values, " ...")
		}})
	}
	for name, a := range r.Fields.All() {
		array(name, a, r.Offsets.Get(name))
	}
	for name, a := range r.Goal.All() {
		array("goal."+name, a, nil)
	}
	for name, texts := range r.Texts.All() {
		columns = append(columns, batchColumn{name, func(i int) any {
			long := utf8.RuneCountInString(texts[i]) > letters
			cut = cut || long
			return fmt.Sprintf("%.*q", letters, texts[i]) + when(long, " ...")
		}})
	}

	rows := make([][]any, 1+min(len(r.IDs), items))
	for _, c := range columns {
		rows[0] = append(rows[0], c.name)
		filled := r.Filled.Get(c.name).Data
		for i := range rows[1:] {
			if filled != nil && filled[i] == 0 {
				rows[i+1] = append(rows[i+1], "-")
			} else {
				rows[i+1] = append(rows[i+1], c.cell(i))
			}
		}
	}
	e.table(rows)
	if cut {
		e.notef("the batch is cut short here; --json and -o give it whole")
	}
}
