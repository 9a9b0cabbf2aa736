package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The test binary doubles as the command, so that tests run it as a process.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ladle": main}) }

func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", raceOptions)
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
