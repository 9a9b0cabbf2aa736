package promises

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/cli"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/tensor"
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

// folder makes the test work in a new one that has the inputs, with scale times the usual rows. It returns the path for a file there.
func folder(t *testing.T, scale int) string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	must(0, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../../examples")))
	t.Chdir(dir)
	r := rand.New(rand.NewPCG(1, 1))
	routes, settings, x := []byte("src,dst,weight\n"), map[string]int{}, make([]float32, 40*scale*32)
	for range 400 * scale {
		routes = fmt.Appendf(routes, "%d,%d,%d\n", r.Uint64()%40, r.Uint64()%uint64(40*scale), r.Uint64()%9)
	}
	for i := range 2100 { // enough for a fold
		settings[fmt.Sprint("k", i)] = i
	}
	for i := range x {
		x[i] = float32(r.Uint64() % 1000)
	}
	write("routes.csv", routes)
	write("settings.json", must(json.Marshal(settings)))
	write("keyed.jsonl", []byte(`{"id": "b", "v": [1.5, 2]}`+"\n"+`{"id": "a", "v": [3, 4]}`+"\n"))
	writeArray("x.npy", tensor.Of(x, int64(40*scale), 32))
	writeArray("rows.npy", tensor.Of(x[64:128], 2, 32))
	return filepath.Join(dir, "run.ladle")
}

func writeArray(path string, a tensor.Array) {
	var file bytes.Buffer
	must(0, tensorfile.Write(context.Background(), &file, "npy", tensorfile.Content{Members: []tensor.Member{{Source: a}}}))
	write(path, file.Bytes())
}

func writeArrays(path string, arrays map[string]tensor.Array) {
	var content tensorfile.Content
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		content.Members = append(content.Members, tensor.Member{Name: name, Source: arrays[name]})
	}
	var file bytes.Buffer
	must(0, tensorfile.Write(context.Background(), &file, "npz", content))
	write(path, file.Bytes())
}

// A result is a command's exit code and its JSON, with the hash of any file that it wrote.
type result struct {
	code   int
	output string
}

func (r result) String() string { return fmt.Sprintf("exit code %d and %s", r.code, r.output) }

// run runs a command, or one of libraryStep.
func run(ctx context.Context, file, line string) result {
	if step := librarySteps[line]; step != nil {
		if err := withLibrary(ctx, file, step); err != nil {
			return result{1, err.Error()}
		}
		return result{}
	}
	args, out := strings.Fields(line+" --json"), ""
	for i, arg := range args {
		if arg == "FILE" {
			args[i] = file
		} else if strings.HasPrefix(arg, "OUT.") {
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
