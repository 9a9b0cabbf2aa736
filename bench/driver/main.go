// Command driver times calls of the Go library that the ladle command has no loop for. It
// prints one JSON object for the benchmarks beside it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
)

// A job takes the arguments that follow its name.
type job struct {
	args int
	run  func(ctx context.Context, args []string) (map[string]float64, error)
}

var jobs = map[string]job{
	"gather":   {2, gather},
	"dedup":    {1, dedup},
	"tokenize": {2, tokenize},

	"overwrite": {3, overwrite},

	"replay-add":    replayJob((*replayRun).adds),
	"replay-step":   replayJob((*replayRun).steps),
	"replay-reopen": {1, reopen},

	"fill":          {2, fill},
	"small-commits": {1, smallCommits},
	"compacting":    {2, compacting},

	"served-compacting": {1, servedCompacting},
	"served-graph":      {3, servedGraph},
	"served-adds":       {2, servedAdds},
	"served-mixed":      {1, servedMixed},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "driver:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 || jobs[args[0]].run == nil || len(args)-1 != jobs[args[0]].args {
		return fmt.Errorf("unknown job %q; run \"make bench\"", args)
	}
	figures, err := jobs[args[0]].run(context.Background(), args[1:])
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(figures)
}
