package cli

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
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
		}}, "field", "a field of every row, such as obs:uint8:84x84, tokens:int32:any or prompt:str; repeat it for each")
		f.require("capacity", "field")
		f.number(&req.Alpha, "alpha", "the exponent of the priorities; 0 draws all items alike")
		f.number(&req.Epsilon, "epsilon", "what is added to each priority")
		f.BoolVar(&req.LargestHeld, "largest-held", false, "give a new item the largest priority now held, not the largest ever seen")
		count(f, &req.MinSize, "min-size", 0, "draw nothing from fewer rows")
		f.number(&req.SamplesPerInsert, "samples-per-insert", "make a program's adds and draws wait for each other, to keep this ratio")
		f.number(&req.Slack, "slack", "how many items either may get ahead")
		episodes, rollouts := f.episodes(), f.rollouts()
		f.BoolVar(&req.Overwrite, "overwrite", false, "replace the object")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name, req.Episodes, req.Rollouts = args[1], episodes(), rollouts()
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
	if err = f.DType.UnmarshalText([]byte(parts[1])); err != nil {
		return f, err
	}
	shape := strings.Trim(optional(parts, 2), "()[], ")
	shape = strings.NewReplacer("x", ",", "X", ",", "×", ",", ":", ",").Replace(shape)
	if first, rest, _ := strings.Cut(shape, ","); first == "any" || first == "None" {
		f.Shape, shape = []*int64{nil}, rest
	}
	if shape == "" {
		return f, nil
	}
	sizes, err := parseInts(shape)
	for _, size := range sizes {
		f.Shape = append(f.Shape, &size)
	}
	return f, err
}

// rollouts declares the flags with the rules for rollouts. What it returns gives nil without them.
func (f *flags) rollouts() func() *ops.ReplayRollouts {
	var r ops.ReplayRollouts
	f.text(&r.Group, "group", "FIELD", "a field whose value is common to the rows that are drawn together")
	count(f, &r.GroupSize, "group-size", 1, "how many rows complete a group")
	count(f, &r.MaxDraws, "max-draws", 1, "delete a row after so many draws")
	f.list(&r.Later, "later", "FIELD,...", "fields that an add may leave out, and 'replay set' fills in")
	f.Var(value{placeholder: "FIELD,...", parse: func(s string) error {
		r.SameLength = append(r.SameLength, strings.Split(s, ","))
		return nil
	}}, "same-length", "fields of any length that must be equally long in each row; repeat it for each set")
	return func() *ops.ReplayRollouts {
		if reflect.ValueOf(r).IsZero() {
			return nil
		}
		return &r
	}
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
		"priority; - is standard input. An array called ids is ignored. A priority must be finite and\n" +
		"not negative. 'ladle help replay export' describes the arrays of rollouts." + severalFiles,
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
			return e.reply(r, func() { printChanged(e, "updated", r.Version, r.Updated, r.Skipped) })
		}
	},
}

var replaySetCommand = command{
	name:    "replay set",
	args:    "FILE NAME INPUT",
	summary: "Fill in or replace fields of some rollouts",
	details: "INPUT is a .npz, safetensors or .pt file with an array called ids, and one for each field to set.\n" +
		"An id whose row is gone is skipped and counted.\n" +
		"The field of --group cannot be set.",
	example: "ladle replay set run.ladle rollouts rewards.npz",
	setup: func(f *flags) runner {
		var req ops.ReplaySetRequest
		f.BoolVar(&req.Cast, "cast", false, "convert each array to the dtype of its field")
		f.tempDir(&req.TempDir)
		f.write(&req.Write)
		return func(e *env, args []string) error {
			in, err := e.joinedInput(args[2:])
			if err != nil {
				return err
			}
			req.Name, req.Input = args[1], &in
			r, err := call(e, args[0], changes, ops.ReplaySet, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printChanged(e, "changed", r.Version, r.Updated, r.Skipped) })
		}
	},
}

var replayDeleteCommand = command{
	name:    "replay delete",
	args:    "FILE NAME",
	summary: "Delete some rows of a replay buffer",
	details: "An id whose row is gone is skipped and counted. Steps of episodes cannot be deleted.",
	example: "ladle replay delete run.ladle rollouts --ids 0,2",
	setup: func(f *flags) runner {
		var req ops.ReplayDeleteRequest
		numbers(f, &req.IDs, "ids", "ID,...", "the rows", parseInts)
		f.require("ids")
		f.write(&req.Write)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], changes, ops.ReplayDelete, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() { printChanged(e, "deleted", r.Version, r.Deleted, r.Skipped) })
		}
	},
}

func printChanged(e *env, verb string, version store.Version, items, skipped int) {
	e.printf("version %d: %s %s%s", version, verb, counted(items, "item"), when(skipped > 0, ", and skipped "+grouped(skipped)+" gone"))
}
