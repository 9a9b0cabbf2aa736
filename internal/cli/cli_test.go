package cli

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf8"
)

func ladle(t *testing.T, line string) string {
	t.Helper()
	r := csv.NewReader(strings.NewReader(line))
	r.Comma = ' '
	args, err := r.Read()
	var stdout, stderr bytes.Buffer
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out := io.Writer(&stdout)
	if args[1] == "ui" { // which runs until it is stopped
		out = io.MultiWriter(out, stopper(stop))
	}
	if err != nil || Run(ctx, args[1:], nil, out, &stderr) != 0 {
		t.Fatalf("%s: %v %s", line, err, &stderr)
	}
	return stdout.String()
}

// A stopper is called soon after the first output.
type stopper func()

func (s stopper) Write(p []byte) (int, error) {
	time.AfterFunc(100*time.Millisecond, s)
	return len(p), nil
}

func TestEveryCommandHasHelpAndAnExampleThatRuns(t *testing.T) {
	inputs := map[string][]byte{
		"unfollows.csv": []byte("follower,followed\n4,6\n"), "config.json": []byte(`{"lr": 0.1}`), "tasks.json": []byte(`["a", "b", "c"]`),
		"corrected.jsonl": []byte(`{"id": 1, "text": "Go on Friday", "spans": [[6, 12, "DATE"]]}`),
		"features.csv":    []byte("0.5,1\n2,3\n"), "corrected.csv": []byte("1,2,3\n4,5,6\n"),
	}
	for name, example := range map[string]string{"edges.csv": "follows.csv", "orders.csv": "orders.csv", "shard-0.jsonl": "shard-0.jsonl", "shard-1.jsonl": "shard-1.jsonl", "steps.npz": "steps.npz", "weights.npz": "steps.npz", "notes.jsonl": "notes.jsonl", "tokenizer.json": "tokenizer.json"} {
		var err error
		if inputs[name], err = os.ReadFile("../../examples/" + example); err != nil {
			t.Fatal(err)
		}
	}
	tables, err := filepath.Abs("../../examples/store")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range commands() {
		if c.summary == "" { // it is not in the help
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for name, content := range inputs {
				if err := os.WriteFile(name, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if err := os.CopyFS("ogbl_collab/raw", fstest.MapFS{"edge.csv": {}, "edge_year.csv": {}, "num-node-list.csv": {Data: []byte("2")}}); err != nil {
				t.Fatal(err)
			}
			ladle(t, "ladle graph import run.ladle follows edges.csv")
			if err := os.CopyFS("tables", os.DirFS(tables)); err != nil {
				t.Fatal(err)
			}
			ladle(t, "ladle graph import-tables run.ladle store tables")
			ladle(t, "ladle dict import run.ladle config config.json")
			ladle(t, "ladle list import run.ladle tasks tasks.json")
			ladle(t, "ladle tensor merge run.ladle codes shard-0.jsonl shard-1.jsonl")
			ladle(t, "ladle tensor dedup run.ladle codes ids")
			ladle(t, "ladle replay create run.ladle steps --capacity 9 --field obs:float32:2 --field next_obs:float32:2 --field reward:float32 --field done:bool")
			ladle(t, "ladle replay add run.ladle steps steps.npz")
			ladle(t, "ladle replay create run.ladle rollouts --capacity 9 --field obs:float32:2 --field next_obs:float32:2 --field reward:float32 --field done:bool --later reward")
			ladle(t, "ladle replay export run.ladle steps rewards.npz")
			ladle(t, "ladle text import run.ladle notes notes.jsonl --tokenizer tokenizer.json")
			help := ladle(t, "ladle help "+c.name)
			if help != ladle(t, "ladle "+c.name+" -h") || !strings.Contains(ladle(t, "ladle --help"), c.summary) {
				t.Error("the ways of asking for help disagree")
			}
			_, examples, _ := strings.Cut(help, "Example:\n")
			if !strings.Contains(examples, "ladle "+c.name) {
				t.Fatalf("no example in:\n%s", help)
			}
			for example := range strings.Lines(examples) {
				if out := ladle(t, strings.TrimSpace(example)+" --json"); json.Unmarshal([]byte(out), new(map[string]any)) != nil {
					t.Errorf("%s printed %q, not one JSON object", example, out)
				}
			}
		})
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	var stderr bytes.Buffer
	if code := Run(t.Context(), []string{"version"}, nil, fullDisk{}, &stderr); code != 1 || !strings.Contains(stderr.String(), "disk full") {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
}

func TestAFailureAfterACommitSaysThatItWasMade(t *testing.T) {
	t.Chdir(t.TempDir())
	var stderr bytes.Buffer
	code := Run(t.Context(), strings.Fields("graph import f g -"), strings.NewReader("0 1\n"), fullDisk{}, &stderr)
	if code != 1 || !strings.Contains(stderr.String(), "the change to f was made (it is at version 1), but") {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
}

func TestCtrlCEndsABlockedWrite(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	unread, stdout := io.Pipe()
	defer unread.Close()
	var stderr bytes.Buffer
	if code := Run(ctx, []string{"version"}, nil, stdout, &stderr); code != 1 || !strings.Contains(stderr.String(), "interrupted") {
		t.Errorf("exit code %d: %s", code, &stderr)
	}
}

func FuzzPrintable(f *testing.F) {
	for _, s := range []string{"plain 日本", "\x1b[2J\u009b\u202e\n\x7f", "\xff\xc2"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := printable(s)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, steersTerminal) || printable(got) != got {
			t.Errorf("%q became %q", s, got)
		}
	})
}

// No arguments make the flags' parsers panic, or fail with anything but usage.
func FuzzFlags(f *testing.F) {
	f.Add(`--nodes="a,b",c`, "--fanout=15,-1", "--seed=1")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		for _, cmd := range commands() {
			setup := cmd.setup
			cmd.setup = func(f *flags) runner {
				setup(f)
				return func(*env, []string) error { return nil }
			}
			e := newEnv(t.Context(), nil, new(bytes.Buffer), new(bytes.Buffer))
			if err := e.run(cmd, []string{a, b, c}); err != nil && !errors.As(err, new(usageError)) {
				t.Error(err)
			}
		}
	})
}

func FuzzListsOfNumbers(f *testing.F) {
	f.Add(`[2, "0", 1.0]`, "7,1,-3")
	f.Fuzz(func(t *testing.T, a, b string) {
		if order, err := parseOrder(a); err == nil {
			if again, err := parseOrder(fmt.Sprint(order)); err != nil || !slices.Equal(again, order) {
				t.Errorf("%v reads back as %v: %v", order, again, err)
			}
		}
		values, offsets, err := parseCodeLists("ID", []string{a, b})
		if err == nil && (len(offsets) != 3 || offsets[2] != int64(len(values))) {
			t.Errorf("%v with the offsets %v", values, offsets)
		}
	})
}
