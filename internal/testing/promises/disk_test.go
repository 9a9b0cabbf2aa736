package promises

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/powercut"
)

var everyFault = flag.Bool("every-fault", false, "have TestAFailingDisk try every step, and more calls in each")

// Each fault hits one system call, from a thread's nth on.
var faults = []struct{ calls, errno, words string }{
	{"pwrite64,ftruncate", "ENOSPC", "no space left on device"},
	{"fdatasync,fsync", "EIO", "input/output error"},
}

func TestAFailingDisk(t *testing.T) {
	powercut.NeedStrace(t)
	images := map[int][]byte{}
	file, views := rehearse(t, func(step int, file string) {
		if line := workload[step]; *everyFault || step%8 == 0 || strings.Contains(line, "large.npy") || line == "buffered writes" || line == "compact FILE" {
			images[step] = must(os.ReadFile(file))
		}
	})
	tried, kept := 0, 0
	for step, image := range images {
		for _, fault := range faults {
			for _, nth := range map[bool][]int{false: {1, 2}, true: {1, 2, 3, 4, 6, 9}}[*everyFault] {
				_ = os.Remove(file)
				if step > 0 {
					write(file, image)
				}
				what, cmd := fmt.Sprintf("%s from call %d of %s", fault.errno, nth, workload[step]), child(t, file, workload[step])
				inject := fmt.Sprintf("inject=%s:error=%s:when=%d+", fault.calls, fault.errno, nth)
				strace := exec.CommandContext(t.Context(), "strace", append([]string{"-f", "-qq", "-o", "trace", "-e", "trace=" + fault.calls, "-e", inject}, cmd.Args...)...)
				strace.Env = cmd.Env
				out, err := strace.CombinedOutput()
				if exit := new(exec.ExitError); err == nil && nth > 1 {
					// It makes fewer calls, or the fault met the commit that closing repeats.
					if fault, _ := recovered(t.Context(), file, views, step+1); fault != "" {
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
					fault, made = recovered(t.Context(), file, views, step)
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
