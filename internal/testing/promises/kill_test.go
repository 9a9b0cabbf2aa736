package promises

import (
	"bufio"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

var kills = flag.Int("kills", 40, "how many times TestKills kills a writer")

func TestKills(t *testing.T) {
	trial, r := rehearse(t, folder(t, 1), workload), rand.New(rand.NewPCG(1, 0))
	during, whole := map[string]int{}, 0
	for killed := 0; killed < *kills; {
		acknowledged, alive := killDuring(t, trial, r.IntN(len(workload)), r.Float64())
		if !alive {
			continue
		}
		killed++
		step := trial.step(acknowledged)
		during[strings.Fields(step)[0]]++
		fault, made := trial.recovered(t.Context(), acknowledged)
		if fault != "" {
			t.Fatalf("a kill during %s: %s", step, fault)
		}
		if made {
			whole++
		}
		if _, err := os.Stat(remoteOf(trial.file)); err == nil {
			replace("pulled.ladle", nil)
			mustRun(t, "pulled.ladle", "pull "+remoteOf(trial.file)+" FILE --missing-ok", "dict set FILE after kill 1", "check FILE")
		}
		if !made && acknowledged < len(workload) && step != colleaguePushes {
			mustRun(t, trial.file, step) // the way back is to try again
		}
		mustRun(t, trial.file, "dict set FILE after kill 1", "check FILE")
	}
	t.Logf("%d kills, after %d of which the step was there, whole; by what was under way: %v", *kills, whole, during)
}

// killDuring makes the steps from one on, and kills the process after a part of the time that the first has taken before.
// It reports whether the process was still alive.
func killDuring(t *testing.T, trial *rehearsal, step int, part float64) (acknowledged int, alive bool) {
	trial.goTo(step)
	cmd := child(t, trial.file, append([]string{"version"}, trial.steps[step:]...)...)
	cmd.Stderr = os.Stderr
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	must(out.ReadString('\n')) // it has started
	time.Sleep(time.Duration(part * 1.5 * float64(trial.times[step])))
	must(0, cmd.Process.Kill())
	acknowledged = step + strings.Count(string(must(io.ReadAll(out))), "\n")
	err := cmd.Wait()
	if err != nil && cmd.ProcessState.Exited() {
		t.Fatalf("%s: %v", trial.step(acknowledged), err)
	}
	return acknowledged, err != nil
}
