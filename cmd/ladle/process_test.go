package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle/ladle/store"
)

// Without this, each process built with -race sleeps for a second as it ends.
const raceOptions = "atexit_sleep_ms=0"

func command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("ladle", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE="+raceOptions)
	return cmd
}

func exitCode(err error) string {
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return strconv.Itoa(exit.ExitCode())
	}
	if err != nil {
		return err.Error()
	}
	return "0"
}

// run runs a command that must succeed, and decodes its JSON.
func run(t *testing.T, dir, stdin string, args ...string) (reply map[string]any) {
	t.Helper()
	cmd := command(dir, append(args, "--json")...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &reply)
	}
	if err != nil {
		t.Fatalf("ladle %v: %v\n%s", args, err, out)
	}
	return reply
}

func TestALockedFileNamesItsHolder(t *testing.T) {
	dir := t.TempDir()
	db, err := store.Open(t.Context(), filepath.Join(dir, "f"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	want := "f is locked by "
	if _, err := os.Stat("/proc/locks"); err == nil {
		want += fmt.Sprint("process ", os.Getpid())
	}
	out, err := command(dir, "ls", "f", "--wait", "0").CombinedOutput()
	if exitCode(err) != "4" || !strings.Contains(string(out), want) {
		t.Errorf("exit code %s: %s", exitCode(err), out)
	}
}

func TestDamageExitsWithFive(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "src,dst\nneedle,haystack\n", "graph", "import", "f", "g", "-")
	file, err := os.ReadFile(filepath.Join(dir, "f"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "f"), bytes.ReplaceAll(file, []byte("needle"), []byte("noodle")), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range []string{"check f", "check f --json", "graph sample f g --nodes haystack --fanout 1", "graph export f g out.csv"} {
		out, err := command(dir, strings.Fields(args)...).CombinedOutput()
		if exitCode(err) != "5" || !strings.Contains(string(out), "wrong checksum") || strings.Contains(string(out), "noodle") {
			t.Errorf("%s: exit code %s: %s", args, exitCode(err), out)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the failed export left %v", files)
	}
}

func TestCtrlCWhileWaitingForInput(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "0 1\n", "graph", "import", "f", "g", "-")
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		var stderr bytes.Buffer
		cmd := command(dir, "graph", "import", "f", "g", "-", "--overwrite")
		cmd.Stderr = &stderr
		in, _ := cmd.StdinPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// More than a pipe holds, so the command is reading once this returns.
		if _, err := in.Write(bytes.Repeat([]byte("1 2\n"), 1<<20)); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Process.Signal(signal)
		if code := exitCode(cmd.Wait()); code != "1" || stderr.String() != "ladle: interrupted; nothing was changed\n" {
			t.Errorf("%v: exit code %s: %s", signal, code, &stderr)
		}
		if r := run(t, dir, "", "graph", "stats", "f", "g"); r["version"] != 1.0 || r["edges"] != 1.0 {
			t.Errorf("after %v: %v", signal, r)
		}
	}
}

// The signal comes once the file has grown, so chunks have been staged.
func TestASignalDuringAnImportLeavesThePreviousVersion(t *testing.T) {
	const edges = 3_000_000
	dir := t.TempDir()
	var text bytes.Buffer
	w, r := bufio.NewWriter(&text), rand.New(rand.NewPCG(1, 1))
	for range edges {
		line := append(strconv.AppendInt(w.AvailableBuffer(), r.Int64N(100000), 10), ' ')
		_, _ = w.Write(append(strconv.AppendInt(line, r.Int64N(100000), 10), '\n'))
	}
	if err := errors.Join(w.Flush(), os.WriteFile(filepath.Join(dir, "big.txt"), text.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		file := signal.String()
		run(t, dir, "0 1\n", "graph", "import", file, "g", "-")
		cmd := command(dir, "graph", "import", file, "g", "big.txt", "--overwrite", "--undirected")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		done := make(chan error, 1)
		go func() { done <- cmd.Wait() }()
		for len(done) == 0 {
			if info, err := os.Stat(filepath.Join(dir, file)); err == nil && info.Size() > 1<<20 {
				break
			}
			time.Sleep(time.Millisecond)
		}
		_ = cmd.Process.Signal(signal)
		code := exitCode(<-done)

		// On a busy machine the import may win the race, and must then be whole.
		stats := run(t, dir, "", "graph", "stats", file, "g")
		old, whole := stats["version"] == 1.0 && stats["edges"] == 1.0, stats["version"] == 2.0 && stats["edges"].(float64) > edges
		if ok := map[string]bool{"0": whole, "1": old, "-1": old || whole}[code]; !ok {
			t.Errorf("%v: exit code %s, then %v", signal, code, stats)
		}
		run(t, dir, "", "tag", file, "reopened")
		if staged := run(t, dir, "", "inspect", file)["staged_bytes"]; staged != 0.0 || run(t, dir, "", "check", file)["ok"] != true {
			t.Errorf("%v left %v bytes staged", signal, staged)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		t.Errorf("the imports left %v", files)
	}
}

func TestRacingImportsAllLand(t *testing.T) {
	dir := t.TempDir()
	var cmds []*exec.Cmd
	for i := range 6 {
		cmd := command(dir, "graph", "import", "f", fmt.Sprint("g", i), "-", "--wait", "1m")
		cmd.Stdin = strings.NewReader([]string{"0 1\n", "0 1\n2\n"}[i%2]) // half fail, and would remove a new file
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		cmds = append(cmds, cmd)
	}
	for i, cmd := range cmds {
		if code := exitCode(cmd.Wait()); code != strconv.Itoa(i%2) {
			t.Errorf("import %d: exit code %s", i, code)
		}
	}
	if r := run(t, dir, "", "ls", "f"); r["version"] != 3.0 || len(r["objects"].([]any)) != 3 {
		t.Errorf("got %v", r)
	}
}
