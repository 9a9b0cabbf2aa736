package promises

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/powercut"
)

var everyFault = flag.Bool("every-fault", false, "have the tests of a failing disk and of a migration try every step, and more faults in each")

// Each fault hits one system call, from a thread's nth on.
var faults = []struct{ calls, errno, words string }{
	{"pwrite64,ftruncate", "ENOSPC", "no space left on device"},
	{"fdatasync,fsync", "EIO", "input/output error"},
}

func TestAFailingDisk(t *testing.T) {
	powercut.NeedStrace(t)
	trial := rehearse(t, folder(t, 1), workload)
	file, tried, kept := trial.file, 0, 0
	for step, line := range workload {
		always := slices.Contains([]string{importLarge, "buffered writes", "compact FILE", "pull REMOTE FILE"}, line)
		if line == colleaguePushes || !*everyFault && !always && step%12 != 0 {
			continue
		}
		for _, fault := range faults {
			for _, nth := range map[bool][]int{false: {1, 2}, true: {1, 2, 3, 4, 6, 9}}[*everyFault] {
				trial.goTo(step)
				if step == 0 {
					replace(file, nil)
				}
				what, cmd := fmt.Sprintf("%s from call %d of %s", fault.errno, nth, workload[step]), child(t, file, workload[step])
				inject := fmt.Sprintf("inject=%s:error=%s:when=%d+", fault.calls, fault.errno, nth)
				strace := exec.CommandContext(t.Context(), "strace", append([]string{"-f", "-qq", "-o", "trace", "-e", "trace=" + fault.calls, "-e", inject}, cmd.Args...)...)
				strace.Env = cmd.Env
				out, err := strace.CombinedOutput()
				if exit := new(exec.ExitError); err == nil && (nth > 1 || line == "push FILE REMOTE") {
					// It makes fewer calls, or the fault met the commit that closing repeats. A push needs no room in the file.
					if fault, _ := trial.recovered(t.Context(), step+1); fault != "" {
						t.Fatalf("%s: %s", what, fault)
					}
					break
				} else if !errors.As(err, &exit) || exit.ExitCode() != 1 || !strings.Contains(string(out), fault.words) {
					t.Fatalf("%s: %v: %s", what, err, out)
				}
				if litter := must(filepath.Glob(".ladle-*")); len(litter) > 0 {
					t.Fatalf("%s leaves %v", what, litter)
				}
				tried++
				fault, made := "", false
				if _, err := os.Stat(file); err == nil || step > 0 {
					fault, made = trial.recovered(t.Context(), step)
				}
				if fault != "" {
					t.Fatalf("%s: %s", what, fault)
				}
				if made {
					kept++
				} else {
					mustRun(t, file, workload[step], "check FILE") // the way back is to try again
				}
			}
		}
	}
	t.Logf("%d failed writes and syncs, after %d of which the change was there, whole", tried, kept)
}
