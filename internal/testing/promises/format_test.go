package promises

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// releasedFormat is the newest format that a release has written. It rises when the next is frozen.
const releasedFormat = 2

var freeze = flag.Bool("freeze", false, "keep a file of this format in testdata, if there is none")

// An answer is what a read gave in the release that wrote the file.
type answer struct {
	Read  string
	Code  int
	Gives any `json:",omitempty"`
}

func answerTo(t *testing.T, file, read string) answer {
	r := run(t.Context(), file, read)
	a := answer{Read: read, Code: r.code}
	if r.code == 0 {
		d := json.NewDecoder(strings.NewReader(r.output))
		d.UseNumber()
		must(0, d.Decode(&a.Gives))
	}
	return a
}

func freezeFormat(t *testing.T, dir string) {
	must(0, os.Mkdir(dir, 0o755))
	file := folder(t, 1)
	steps := slices.Concat(recipe, []string{
		"one commit of several kinds", "buffered writes", "holds, and a graph without edges", "a commit under a retry key",
		"a buffer that expires", "a chunk that starts at a page, and spare pages", "list append FILE tasks 9",
	})
	mustRun(t, file, steps...)
	mustRun(t, file, "push FILE "+filepath.Join(dir, "remote"))
	all := slices.Concat(moreReads, []string{
		"log FILE", "tag FILE --holds", "diff FILE baseline", "replay export FILE brief OUT.safetensors", "graph nodes FILE lonely",
		"graph rows FILE store --keys users=bo,eve --keys products=tea-1", "graph tables FILE store --categories", "tensor export FILE wide OUT.npy",
	})
	for _, read := range reads {
		all = append(all, read, read+" --at baseline")
	}
	for _, c := range answerTo(t, file, "log FILE").Gives.(map[string]any)["commits"].([]any) {
		all = append(all, fmt.Sprint("ls FILE --at ", c.(map[string]any)["version"]))
	}
	all = append(all, "ls FILE --at 1", "replay stats FILE brief --at before-expiry", "replay stats FILE brief --at 75")
	var answers []byte
	for _, read := range all {
		answers = append(append(answers, must(json.Marshal(answerTo(t, file, read)))...), '\n')
	}
	write(filepath.Join(dir, "answers.jsonl"), answers)
	write(filepath.Join(dir, "recipe.txt"), []byte("# These steps made run.ladle. Those that are no commands are in workload_test.go.\n"+strings.Join(steps, "\n")+"\n"))
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	must(z.Write(must(os.ReadFile(file))))
	must(0, z.Close())
	write(filepath.Join(dir, "run.ladle.gz"), packed.Bytes())
}

// holds allows got further keys, and other words in what is meant for people.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			inner, there := got[key]
			ok = ok && there && (key == "summary" || key == "lines" || holds(inner, value))
		}
		return ok
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, holds)
	}
	return got == want
}

func frozenFile(dir string) []byte {
	packed := must(os.ReadFile(filepath.Join(dir, "run.ladle.gz")))
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))
}

func formatOf(t *testing.T, file string) int {
	var inspected struct{ Format int }
	must(0, json.Unmarshal([]byte(run(t.Context(), file, "inspect FILE").output), &inspected))
	return inspected.Format
}

// The recipe has every kind of write. Here it adds to the objects of format 1, and makes those that it lacks.
func TestAFileOfFormat1TakesEveryWrite(t *testing.T) {
	old, theirs := frozenFile("testdata/format-1"), linesOf(string(must(os.ReadFile("testdata/format-1/recipe.txt"))))
	file := folder(t, 1)
	write(file, old)
	before := observe(t.Context(), file)
	for _, step := range workload {
		switch {
		case step == "tag FILE baseline":
			mustRun(t, file, "tag FILE grown")
		case step == importLarge, step == "rm FILE large", step == "rm FILE codes", slices.Contains(theirs, step) && !strings.Contains(step, "--append"):
		default:
			mustRun(t, file, step, "check FILE")
		}
	}
	after := observe(t.Context(), file)
	for line, was := range before {
		if strings.HasSuffix(line, "--at baseline") && !strings.Contains(line, "history") && after[line] != was {
			t.Errorf("%s gives %.300v, not %.300v", line, after[line], was)
		} else if !strings.HasSuffix(line, "--at baseline") && after[line].code != 0 && !strings.Contains(line, "codes") && !strings.Contains(line, "--revision") {
			t.Errorf("%s gives %.300v", line, after[line])
		}
	}
}

func TestReleasedFormatsOpenWhole(t *testing.T) {
	last := releasedFormat
	if *freeze {
		last = store.Format
	}
	for format := 1; format <= last; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			dir := must(filepath.Abs(fmt.Sprint("testdata/format-", format)))
			if _, err := os.Stat(dir); err != nil && *freeze {
				t.Run("freeze", func(t *testing.T) { freezeFormat(t, dir) })
			}
			file, answers := folder(t, 1), linesOf(string(must(os.ReadFile(filepath.Join(dir, "answers.jsonl")))))
			write(file, frozenFile(dir))
			wantFormat := func(when string, want int) {
				if got := formatOf(t, file); got != want {
					t.Errorf("%s the file has format %v, not %d", when, got, want)
				}
			}
			wantAnswers := func(file, first string) {
				mustRun(t, file, first)
				for _, line := range answers {
					var want answer
					d := json.NewDecoder(strings.NewReader(line))
					d.UseNumber()
					must(0, d.Decode(&want))
					if got := answerTo(t, file, want.Read); got.Code != want.Code || !holds(got.Gives, want.Gives) {
						t.Errorf("after %s, %s gives %.500s, not %.500s", first, want.Read, must(json.Marshal(got)), line)
					}
				}
			}
			if format > 1 { // the first to have remotes
				wantAnswers("frozen.ladle", "pull "+filepath.Join(dir, "remote")+" FILE")
			}
			write("pushed.ladle", must(os.ReadFile(file)))
			mustRun(t, "pushed.ladle", "push FILE remote")
			wantAnswers("pulled.ladle", "pull remote FILE")
			for _, first := range []string{"check FILE", "compact FILE"} {
				wantFormat("before "+first, format)
				wantAnswers(file, first)
			}
			mustRun(t, file, "the retry key is known",
				"graph delete-edges FILE shop --edge-ids 0", "graph import FILE shop examples/orders.csv --time date --append",
				"graph import FILE routes routes.csv --weight weight --append", "tensor import FILE x rows.npy --append",
				"replay add FILE buf examples/steps.npz", "text import FILE notes examples/notes.jsonl --append",
				"text delete FILE notes 1", "text rewindow FILE notes shorter --max-length 8",
				"dict set FILE config lr 1", "list append FILE tasks 4", "rollback FILE baseline",
				"dict create FILE gone", "rm FILE gone", "gc FILE --keep-last 1", "inspect FILE", "check FILE")
			wantFormat("after writes", store.Format)
		})
	}
}
