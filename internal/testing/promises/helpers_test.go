package promises

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/cli"
)

const childVariable = "LADLE_TEST_STEPS"

// The test binary doubles as a process that makes some steps on a file, and prints a line after each.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	for _, step := range os.Args[2:] {
		if r := run(context.Background(), os.Args[1], step); r.code != 0 {
			fmt.Fprint(os.Stderr, r.output)
			os.Exit(r.code)
		}
		fmt.Println("done")
	}
}

func child(t *testing.T, file string, steps ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), append([]string{file}, steps...)...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// must is for calls whose failure is not what the test is about.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(path string, data []byte) { must(0, os.WriteFile(path, data, 0o600)) }

func linesOf(text string) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })
}

var (
	//go:embed testdata/recipe.txt
	recipeText string
	//go:embed testdata/reads.txt
	readsText string

	recipe, reads = linesOf(recipeText), linesOf(readsText)
)

// A result is a command's exit code and its JSON, with the hash of any file that it wrote.
type result struct {
	code   int
	output string
}

func (r result) String() string { return fmt.Sprintf("exit code %d and %s", r.code, r.output) }

func remoteOf(file string) string { return file + ".remote" }

// run runs a command, or one of librarySteps.
func run(ctx context.Context, file, line string) result {
	if line == colleaguePushes {
		return pushAsAColleague(ctx, file)
	}
	if step := librarySteps[line]; step != nil {
		if err := withLibrary(ctx, file, step); err != nil {
			return result{1, err.Error()}
		}
		return result{}
	}
	args, out := strings.Fields(line+" --json"), ""
	for i, arg := range args {
		switch {
		case arg == "FILE":
			args[i] = file
		case arg == "REMOTE":
			args[i] = remoteOf(file)
		case strings.HasPrefix(arg, "OUT."):
			out = arg
			defer os.Remove(out)
		}
	}
	var stdout, stderr bytes.Buffer
	code := cli.Run(ctx, args, nil, &stdout, &stderr)
	output := strings.TrimSpace(stdout.String())
	if code == 0 && out != "" {
		output = fmt.Sprintf(`{"sha256":"%x"}`, sha256.Sum256(must(os.ReadFile(out))))
	}
	return result{code, strings.ReplaceAll(output, file, "FILE")}
}

func mustRun(t *testing.T, file string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if r := run(t.Context(), file, line); r.code != 0 {
			t.Fatalf("%s: %s", line, r.output)
		}
	}
}

// A view is the result of each read.
type view map[string]result

func observe(ctx context.Context, file string, more ...string) view {
	v := view{}
	for _, line := range reads {
		v[line], v[line+" --at baseline"] = run(ctx, file, line), run(ctx, file, line+" --at baseline")
	}
	for _, line := range append(more, "tag FILE") {
		v[line] = run(ctx, file, line)
	}
	return v
}

// differs describes the first read that gives something else, or returns "".
func (v view) differs(want view) string {
	for _, line := range slices.Sorted(maps.Keys(want)) {
		if v[line] != want[line] {
			return fmt.Sprintf("%s gives %.300v, not %.300v", line, v[line], want[line])
		}
	}
	return ""
}
