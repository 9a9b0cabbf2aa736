package promises

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// A setting is a way to make the same steps and reads.
type setting struct {
	threads, chunkBytes int
	served              bool    // the file stays open, where commands reopen it
	upkeep              float64 // the chance of a compaction, or of a move to a backup or a pulled copy, after each step
}

// serve returns once the file has a service.
func serve(ctx context.Context, t *testing.T, file string, flags ...string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan result, 1)
	go func() { ended <- run(ctx, file, "serve FILE"+strings.Join(flags, "")) }()
	socket := strings.Split(run(ctx, file, "serve FILE --print-socket").output, `"`)[3]
	for _, err := os.Stat(socket); err != nil; _, err = os.Stat(socket) {
		select {
		case r := <-ended:
			t.Fatal(r.output)
		case <-time.After(time.Millisecond):
		}
	}
	return func() {
		cancel()
		<-ended
	}
}

func (s setting) play(t *testing.T, file string) view {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(s.threads))
	ctx, r := t.Context(), rand.New(rand.NewPCG(uint64(s.threads), 0))
	sizes := fmt.Sprint(" --chunk-bytes ", s.chunkBytes)
	if s.served {
		defer serve(ctx, t, file, sizes)()
	}
	for _, step := range recipe {
		if librarySteps[step] == nil {
			step += sizes
		}
		if got := run(ctx, file, step); got.code != 0 {
			t.Fatalf("%s: %s", step, got.output)
		}
		if chance := r.Float64(); chance < s.upkeep/2 && !s.served {
			if r.IntN(2) == 0 {
				mustRun(t, file, "backup FILE moved.ladle")
			} else {
				mustRun(t, file, "push FILE REMOTE --force", "pull REMOTE moved.ladle")
			}
			must(0, os.Rename("moved.ladle", file))
		} else if chance < s.upkeep {
			mustRun(t, file, "compact FILE")
		}
	}
	mustRun(t, file, "check FILE")
	v, seeds := observe(ctx, file), strings.Repeat("1,2,3,5,8,13,21,34,", 500)+"0"
	for _, how := range []string{"", "--weighted --replace", "--disjoint --subgraph induced"} { // large enough to share among threads
		v["a large sample "+how] = run(ctx, file, fmt.Sprintf("graph sample FILE routes --nodes %s --fanout 15,2 --seed 2 --threads %d %s", seeds, s.threads, how))
	}
	return v
}

func TestSettingsChangeNoBatch(t *testing.T) {
	file := folder(t, 60)
	t.Setenv("LADLE_SOCKET_DIR", must(os.MkdirTemp("", "ladle"))) //nolint:usetesting // the test's own is too long for a socket
	defer os.RemoveAll(os.Getenv("LADLE_SOCKET_DIR"))
	want, layouts := setting{threads: 1}.play(t, file), map[string]bool{}
	for line, r := range want {
		if r.code != 0 && !slices.ContainsFunc([]string{"codes", "trial", "copied", "short"}, func(name string) bool { return strings.Contains(line, name) }) {
			t.Fatalf("%s: %s", line, r.output)
		}
	}
	for i, s := range slices.All([]setting{{4, 0, true, 0}, {2, 256, false, 0}, {3, 5000, false, 1}, {8, 1 << 17, true, 0.5}}) {
		other := fmt.Sprint(file, i)
		if fault := s.play(t, other).differs(want); fault != "" {
			t.Errorf("with %+v, %s", s, fault)
		}
		layouts[fmt.Sprint(strings.Count(run(t.Context(), other, "inspect FILE x").output, `"id"`))] = true
	}
	if len(layouts) < 3 {
		t.Error("the settings have not changed the chunks")
	}
}
