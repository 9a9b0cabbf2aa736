package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ladle/ladle/internal/cli"
)

// The test binary doubles as the command, so that tests run it as a process.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ladle": func() {
		if os.Getenv("SERVED") != "" {
			os.Exit(runThroughService(os.Args[1:]))
		}
		main()
	}})
}

// runThroughService gives a command's file a service for as long as the command runs, if it can have one.
func runThroughService(args []string) int {
	os.Unsetenv("SERVED")
	at := 1
	if len(args) > 0 && slices.Contains([]string{"graph", "tensor", "replay", "text", "dict", "list"}, args[0]) {
		at = 2
	}
	if len(args) > at && !strings.HasPrefix(args[at], "-") {
		_, missing := os.Lstat(args[at])
		if missing == nil || slices.Contains([]string{"import", "merge", "create"}, args[at-1]) {
			if s, err := launch("", args[at], "--wait", "0"); err == nil {
				defer func() {
					if s.stop(syscall.SIGTERM); missing != nil && strings.Contains(s.log.String(), `"stopped","version":0`) {
						os.Remove(args[at])
					}
				}()
			}
		}
	}
	return cli.Run(context.Background(), args, os.Stdin, os.Stdout, os.Stderr)
}

func TestTranscripts(t *testing.T)                { runTranscripts(t, "") }
func TestTranscriptsThroughAService(t *testing.T) { runTranscripts(t, "yes") }

func runTranscripts(t *testing.T, served string) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", raceOptions)
			env.Setenv("SERVED", served)
			examples, err := filepath.Abs("../../examples")
			env.Setenv("EXAMPLES", examples)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "exits N ARGS..." runs ladle and wants that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitCode(ts.Exec("ladle", args[1:]...)); got != args[0] {
					ts.Fatalf("exit code %s, want %s", got, args[0])
				}
			},
			"gzip": gzipFiles,
			"npz":  printArrays,
		},
	})
}
