package cli

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/tensor"
)

var replayCreateCommand = command{
	name:    "replay create",
	args:    "FILE NAME",
	summary: "Store an empty replay buffer",
	details: "An item is drawn in proportion to (priority + epsilon)^alpha. Naming a field for any role, from\n" +
		"--stream to --stacked, makes the rows steps of episodes. FILE is created if it is missing.",
	example: "ladle replay create run.ladle buf --capacity 1000 --field obs:float32:17 --field reward:float32",
	setup: func(f *flags) runner {
		var req ops.ReplayCreateRequest
		req.SetDefaults()
		count(f, &req.Capacity, "capacity", 1, "the number of rows beyond which the oldest are dropped")
		f.Var(value{placeholder: "NAME:DTYPE[:SHAPE]", parse: func(s string) error {
			field, err := parseField(s)
			req.Fields = append(req.Fields, field)
			return err
		}}, "field", "a field of every row, such as obs:uint8:84x84; repeat it for each")
		f.require("capacity", "field")
		f.number(&req.Alpha, "alpha", "the exponent of the priorities; 0 draws all items alike")
		f.number(&req.Epsilon, "epsilon", "what is added to each priority")
		f.BoolVar(&req.LargestHeld, "largest-held", false, "give a new item the largest priority now held, not the largest ever seen")
		count(f, &req.MinSize, "min-size", 0, "draw nothing from fewer rows")
		f.number(&req.SamplesPerInsert, "samples-per-insert", "make a program's adds and draws wait for each other, to keep this ratio")
		f.number(&req.Slack, "slack", "how many items either may get ahead")
		episodes := f.episodes()
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace the object")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name, req.Episodes = args[1], episodes()
			r, err := call(e, args[0], creates, ops.ReplayCreate, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d: %s has room for %s of %s", r.Version, r.Name, counted(r.Capacity, "row"), counted(len(r.Fields), "field"))
			})
		}
	},
}

func parseField(s string) (f ops.ReplayField, err error) {
	parts := strings.SplitN(s, ":", 3)
	f.Name = parts[0]
	if len(parts) < 2 {
		return f, errors.New("it needs a name and a dtype, as in obs:float32:17")
	}
	if f.DType, err = tensor.ParseDType(parts[1]); err != nil {
		return f, err
	}
	if shape := strings.Trim(optional(parts, 2), "()[], "); shape != "" {
		f.Shape, err = parseInts(strings.NewReplacer("x", ",", "X", ",", "×", ",", ":", ",").Replace(shape))
	}
	return f, err
}

// episodes declares the flags that give fields their roles. What it returns gives nil without them.
func (f *flags) episodes() func() *ops.ReplayEpisodes {
	var e ops.ReplayEpisodes
	plain := f.Bool("episodes", false, "take the rows as steps, even if no field has a role")
	f.text(&e.Stream, "stream", "FIELD", "an integer that tells environments or actors apart")
	f.text(&e.Episode, "episode", "FIELD", "an integer whose change starts an episode")
	f.text(&e.Terminated, "terminated", "FIELD", "ends an episode, which is not bootstrapped")
	f.text(&e.Truncated, "truncated", "FIELD", "ends an episode, which is bootstrapped")
	f.text(&e.Reward, "reward", "FIELD", "what an n-step draw sums")
	f.Var(value{placeholder: "NEXT=FIELD", parse: func(s string) error {
		next, of, ok := strings.Cut(s, "=")
		if !ok || e.Next[next] != "" {
			return errors.New("it must name two fields, as in next_obs=obs, and the first only once")
		}
		if e.Next == nil {
			e.Next = map[string]string{}
		}
		e.Next[next] = of
		return nil
	}}, "next", "a field that has another's next value, as in next_obs=obs")
	f.BoolVar(&e.DeriveNext, "derive-next", false, "store next values only where no row follows")
	f.list(&e.Stacked, "stacked", "FIELD,...", "fields whose first dimension has the latest frames, each of which is stored once")
	return func() *ops.ReplayEpisodes {
		if !*plain && reflect.ValueOf(e).IsZero() {
			return nil
		}
		return &e
	}
}

var replayCopyCommand = command{
	name:    "replay copy",
	args:    "FILE NAME SOURCE",
	summary: "Store a replay buffer as another is, or was",
	details: "NAME gets the settings, rows, priorities and open episodes of SOURCE, so the same seeds draw the\nsame rows. The rows get new ids, and the two buffers are independent.",
	example: "ladle replay copy run.ladle branch steps",
	setup: func(f *flags) runner {
		var req ops.ReplayCopyRequest
		f.text(&req.From.At, "at", "VERSION|TAG", "copy SOURCE as it was at this version")
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace the object")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name, req.From.Name = args[1], args[2]
			r, err := call(e, args[0], changes, ops.ReplayCopy, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d: %s is a copy of %s, with %s", r.Version, r.Name, req.From.Name, counted(r.Size, "row"))
			})
		}
	},
}

var replayAddCommand = command{
	name:    "replay add",
	args:    "FILE NAME INPUT...",
	summary: "Add rows to a replay buffer",
	details: "INPUT is a .npz, safetensors or .pt file with an array for each field, and optionally one called\n" +
		"priority; - is standard input. An array called ids is ignored." + severalFiles,
	example: "ladle replay add run.ladle steps steps.npz",
	setup: func(f *flags) runner {
		var req ops.ReplayAddRequest
		f.BoolVar(&req.Cast, "cast", false, "convert each array to the dtype of its field")
		f.BoolVar(&req.NewEpisodes, "new-episodes", false, "do not go on with the episodes that are open")
		f.tempDir(&req.TempDir)
		f.write(&req.Write)
		return func(e *env, args []string) error {
			in, err := e.joinedInput(args[2:])
			if err != nil {
				return err
			}
			var erase func()
			req.Name, req.Input = args[1], &in
			req.Progress, erase = e.progress()
			r, err := call(e, args[0], changes, ops.ReplayAdd, req)
			erase()
			if err != nil {
				return err
			}
			e.notes(r.Notes)
			return e.reply(r, func() {
				ids := when(r.Added > 0, fmt.Sprintf(", with the ids %d to %d", r.IDs.First, r.IDs.First+r.Added-1))
				e.printf("version %d: added %s%s; %s has %s", r.Version, counted(r.Added, "row"), ids, req.Name, grouped(r.Size))
			})
		}
	},
}

var replayUpdateCommand = command{
	name:    "replay update",
	args:    "FILE NAME",
	summary: "Set the priorities of some items",
	details: "An id whose item is gone is skipped and counted.",
	example: "ladle replay update run.ladle steps --ids 0,2 --priorities 0.5,4",
	setup: func(f *flags) runner {
		var req ops.ReplayUpdateRequest
		numbers(f, &req.IDs, "ids", "ID,...", "the items", parseInts)
		numbers(f, &req.Priorities, "priorities", "P,...", "a priority for each", func(s string) ([]float64, error) {
			return parseNumbers(s, "a number", func(word string) (float64, error) { return strconv.ParseFloat(word, 64) })
		})
		f.require("ids", "priorities")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], changes, ops.ReplayUpdate, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d: updated %s%s", r.Version, counted(r.Updated, "item"), when(r.Skipped > 0, ", and skipped "+grouped(r.Skipped)+" gone"))
			})
		}
	},
}
