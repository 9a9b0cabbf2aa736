// Package powercut shows tests what a power cut can leave of a file. Killing a process does not lose the page
// cache, so a run is recorded with strace and replayed in part.
package powercut

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Recording is what one process did to one path, and printed, in order.
type Recording struct {
	before []byte // nil if there was no file
	calls  []call
}

type action int

const (
	prints action = iota
	writes
	resizes
	syncs
	names // the path comes to mean the file, or with 0 none
	syncsFolder
)

type call struct {
	what   action
	file   int // numbered from 1, which is the one that was there before
	offset int // or the size
	data   []byte
}

// NeedStrace skips the test where it cannot trace, except in CI.
func NeedStrace(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "strace", "-o", os.DevNull, "true").CombinedOutput()
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("this needs strace and ptrace: %v %s", err, out)
	} else if err != nil {
		t.Skipf("this needs strace and ptrace: %v %s", err, out)
	}
}

// Record runs a command that creates, changes or replaces the file at path, which is absolute and has no links.
func Record(t *testing.T, path string, cmd *exec.Cmd) *Recording {
	NeedStrace(t)
	trace, p, rec := filepath.Join(t.TempDir(), "trace"), parser{path: path, files: map[string]int{}, count: 1}, new(Recording)
	if rec.before, _ = os.ReadFile(path); rec.before != nil {
		p.files[path] = 1
	}
	flags := []string{"-f", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", "99999999", "-o", trace, "-e", "signal=none", "-e", "trace=" + traced}
	strace := exec.CommandContext(t.Context(), "strace", append(flags, cmd.Args...)...)
	strace.Env, strace.Dir, strace.Stderr = cmd.Env, cmd.Dir, os.Stderr
	printed, err := strace.Output()
	var text []byte
	if err == nil {
		text, err = os.ReadFile(trace)
	}
	if err == nil {
		err = p.parse(string(text))
	}
	if rec.calls = p.calls; err != nil {
		t.Fatal(err)
	}
	// A call that the trace missed would make every image wrong.
	after, _ := os.ReadFile(path)
	if image, all := rec.replay(len(rec.calls), func() bool { return true }); !bytes.Equal(image, after) || all != string(printed) {
		t.Fatal("replaying the whole trace does not give what the process wrote")
	}
	return rec
}

// Cut returns what a power cut at a random moment may leave, which is nil for no file, and what had been printed by then.
func (rec *Recording) Cut(r *rand.Rand) (image []byte, printed string) {
	return rec.CutAt(r.IntN(rec.Len()+1), r)
}

// Len is the number of calls that were recorded.
func (rec *Recording) Len() int { return len(rec.calls) }

// CutAt is Cut at the moment after n calls.
func (rec *Recording) CutAt(n int, r *rand.Rand) (image []byte, printed string) {
	chance := []float64{0, 0.1, 0.5, 0.9, 1}[r.IntN(5)]
	return rec.replay(n, func() bool { return r.Float64() < chance })
}

// replay returns the file and the output after n calls. Of what no sync has followed, it keeps the sectors,
// changes of size and changes of name for which survives says so.
func (rec *Recording) replay(n int, survives func() bool) (image []byte, printed string) {
	calls, file := rec.calls[:n], min(len(rec.before), 1)
	synced := lastOf(calls, syncsFolder, 0)
	for i, c := range calls {
		if c.what == names && (i < synced || survives()) {
			file = c.file
		} else if c.what == prints {
			printed += string(c.data)
		}
	}
	if file == 0 {
		return nil, printed
	}
	if image = []byte{}; file == 1 {
		image = bytes.Clone(rec.before)
	}
	const sector = 512
	synced = lastOf(calls, syncs, file)
	extend := func(size int) { image = append(image, make([]byte, max(0, size-len(image)))...) }
	for i, c := range calls {
		if c.file == file && c.what == resizes && (i < synced || survives()) {
			extend(c.offset)
			image = image[:c.offset]
		}
		for at := 0; c.file == file && c.what == writes && at < len(c.data); at += sector {
			if part := c.data[at:min(at+sector, len(c.data))]; i < synced || survives() {
				extend(c.offset + at + len(part))
				copy(image[c.offset+at:], part)
			}
		}
	}
	return image, printed
}

func lastOf(calls []call, what action, file int) int {
	i := len(calls) - 1
	for i >= 0 && (calls[i].what != what || calls[i].file != file) {
		i--
	}
	return i
}
