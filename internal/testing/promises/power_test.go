package promises

import (
	"flag"
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/powercut"
)

var cuts = flag.Int("cuts", 200, "how many different images TestPowerCuts tries")

// A cutTrial tries what power cuts leave of a rehearsed file.
type cutTrial struct {
	*rehearsal
	seed   maphash.Seed
	tried  map[cutKey]bool
	during map[string]int // counts the images by what was under way
}

type cutKey struct {
	image        uint64
	acknowledged int
}

func newCutTrial(r *rehearsal) *cutTrial {
	return &cutTrial{rehearsal: r, seed: maphash.MakeSeed(), tried: map[cutKey]bool{}, during: map[string]int{}}
}

// try passes over an image that it has had at the same step.
func (c *cutTrial) try(t *testing.T, image []byte, acknowledged int) {
	key, step := cutKey{maphash.Bytes(c.seed, image), acknowledged}, c.step(acknowledged)
	if c.tried[key] {
		return
	}
	c.tried[key] = true
	c.during[strings.Fields(step)[0]]++
	if image == nil {
		if acknowledged > 0 {
			t.Fatalf("the file is gone during %s", step)
		}
		c.during["creation"]++
		return
	}
	replace(c.file, image)
	if fault, _ := c.recovered(t.Context(), acknowledged); fault != "" {
		t.Fatalf("a cut during %s: %s", step, fault)
	}
	if hasStagedChunks(t, c.file) {
		c.during["staging"]++
	}
	mustRun(t, c.file, "dict set FILE after cut 1", "check FILE")
	if hasStagedChunks(t, c.file) {
		t.Fatalf("a cut during %s leaves staged chunks", step)
	}
}

func hasStagedChunks(t *testing.T, file string) bool {
	r := run(t.Context(), file, "inspect FILE")
	if r.code != 0 {
		t.Fatal(r.output)
	}
	return !strings.Contains(r.output, `"staged_bytes":0`)
}

func TestPowerCuts(t *testing.T) {
	powercut.NeedStrace(t)
	trial := newCutTrial(rehearse(t, folder(t, 1), workload))
	rec, r := powercut.Record(t, trial.file, child(t, trial.file, workload...)), rand.New(rand.NewPCG(1, 0))
	trial.try(t, first(rec.CutAt(0, r)), 0)
	for len(trial.tried) < *cuts {
		image, printed := rec.Cut(r)
		trial.try(t, image, strings.Count(printed, "\n"))
	}
	t.Logf("%d images, by what was under way: %v", *cuts, trial.during)
	for _, what := range []string{"creation", "staging", "gc", "compact", "graph", "tensor", "replay", "text", "dict", "list"} {
		if trial.during[what] == 0 {
			t.Errorf("no cut fell during %s", what)
		}
	}
}

func first[T, U any](v T, _ U) T { return v }

// A file's first write is its migration. Each of these is cut after every one of its system calls.
func TestPowerCutsDuringAMigration(t *testing.T) {
	powercut.NeedStrace(t)
	firstWrites := []string{"tensor set FILE x rows.npy --rows 3,9", "compact FILE"}
	if *everyFault {
		firstWrites = append(firstWrites, importLarge, "tag FILE new", "gc FILE --keep-last 1", "expire FILE x", "rollback FILE baseline",
			"replay add FILE buf examples/steps.npz", "text delete FILE notes 1", "graph add-nodes FILE follows --count 2", "push FILE REMOTE")
	}
	for _, step := range firstWrites {
		t.Run(step, func(t *testing.T) {
			old, file := frozenFile("testdata/format-1"), folder(t, 1)
			write(file, old)
			trial := newCutTrial(rehearse(t, file, []string{step}))
			rec, r := powercut.Record(t, file, child(t, file, step)), rand.New(rand.NewPCG(1, 0))
			if format := formatOf(t, file); format == 1 {
				t.Fatal("the step has not migrated the file")
			}
			for n := range rec.Len() + 1 {
				for range map[bool]int{false: 2, true: 10}[*everyFault] {
					image, printed := rec.CutAt(n, r)
					trial.try(t, image, strings.Count(printed, "\n"))
				}
			}
			t.Logf("%d images at %d points", len(trial.tried), rec.Len()+1)
		})
	}
}
