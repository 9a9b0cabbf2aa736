package promises

import (
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/powercut"
)

var cuts = flag.Int("cuts", 200, "how many images TestPowerCuts tries")

func TestPowerCuts(t *testing.T) {
	powercut.NeedStrace(t)
	file, views := rehearse(t, func(int, string) {})
	rec, r := powercut.Record(t, file, child(t, file, workload...)), rand.New(rand.NewPCG(1, 0))
	during := map[string]int{}
	for range *cuts {
		image, printed := rec.Cut(r)
		acknowledged := strings.Count(printed, "\n")
		step := append(workload, "nothing")[acknowledged]
		if during[strings.Fields(step)[0]]++; image == nil {
			if during["creation"]++; acknowledged > 0 {
				t.Fatalf("the file is gone during %s", step)
			}
			continue
		}
		must(0, os.Remove(file))
		write(file, image)
		if fault, _ := recovered(t.Context(), file, views, acknowledged); fault != "" {
			t.Fatalf("a cut during %s: %s", step, fault)
		}
		if r := run(t.Context(), file, "inspect FILE"); r.code != 0 {
			t.Fatalf("a cut during %s: %s", step, r.output)
		} else if !strings.Contains(r.output, `"staged_bytes":0`) {
			during["staging"]++
		}
		mustRun(t, file, "dict set FILE after cut 1", "check FILE")
		if out := run(t.Context(), file, "inspect FILE").output; !strings.Contains(out, `"staged_bytes":0`) {
			t.Fatalf("a cut during %s leaves %.300s", step, out)
		}
	}
	t.Logf("%d images, by what was under way: %v", *cuts, during)
	for _, what := range []string{"creation", "staging", "gc", "compact", "graph", "tensor", "replay", "text", "dict", "list"} {
		if during[what] == 0 {
			t.Errorf("no cut fell during %s", what)
		}
	}
}
