package store

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Killing a process does not lose the page cache. To see what a power cut can
// leave, a run is recorded with strace and replayed in part.

// A recording is what one process did to one file, and printed, in order.
type recording struct {
	before []byte
	calls  []call
}

type call struct {
	name   string // pwrite64, ftruncate, fsync, fdatasync, or write to standard output
	offset int    // for ftruncate, the size
	data   []byte
}

// needStrace skips the test where it cannot trace, except in CI.
func needStrace(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "strace", "-o", os.DevNull, "true").CombinedOutput()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("power cuts need strace and ptrace: %v %s", err, out)
	}
	t.Skipf("power cuts need strace and ptrace: %v %s", err, out)
}

// record runs one of children, which writes to the existing file at path.
func record(t *testing.T, path, name string, args ...string) recording {
	needStrace(t)
	rec, trace := recording{before: readFile(path)}, filepath.Join(t.TempDir(), "trace")
	strace := []string{
		"strace", "-f", "-qq", "-y", "-xx", "-s", "99999999", "-o", trace,
		"-e", "signal=none", "-e", "trace=pwrite64,fdatasync,fsync,ftruncate,write",
	}
	printed, err := child(t, strace, name, args...).Output()
	ok(t, err)
	rec.calls = parseTrace(string(readFile(trace)), must(filepath.EvalSymlinks(path)))

	// A call that the trace missed would make every image wrong.
	image, all := rec.replay(len(rec.calls), func() bool { return true })
	if !bytes.Equal(image, readFile(path)) || all != string(printed) {
		t.Fatal("replaying the whole trace does not give what the process wrote")
	}
	return rec
}

var callStart = regexp.MustCompile(`^(\w+)\((\d+)<([^>]*)>`)

func unescape(s string) []byte { return must(hex.DecodeString(strings.ReplaceAll(s, `\x`, ""))) }

// parseTrace places a sync where it returned and any other call where it began.
func parseTrace(trace, path string) (calls []call) {
	syncing := map[string]call{} // by thread
	for line := range strings.Lines(trace) {
		thread, line, _ := strings.Cut(line, " ")
		line = strings.TrimSpace(line)
		if c, found := syncing[thread]; found {
			calls = append(calls, c)
			delete(syncing, thread)
		}
		m := callStart.FindStringSubmatch(line[:min(len(line), 8192)])
		if m == nil || m[1] == "write" && m[2] != "1" || m[1] != "write" && string(unescape(m[3])) != path {
			continue
		}
		c, rest := call{name: m[1]}, line[len(m[0]):]
		if parts := strings.Split(rest, `"`); len(parts) == 3 {
			c.data, rest = unescape(parts[1]), strings.TrimPrefix(parts[2], ", "+strconv.Itoa(len(parts[1])/4))
		}
		if c.name == "pwrite64" || c.name == "ftruncate" {
			must(fmt.Sscanf(rest, ", %d", &c.offset))
		}
		if c.isSync() && strings.Contains(rest, "unfinished") {
			syncing[thread] = c
		} else {
			calls = append(calls, c)
		}
	}
	return calls
}

func (c call) isSync() bool { return c.name == "fsync" || c.name == "fdatasync" }

// replay returns the file and the output after n calls. Of what followed the last
// sync, it keeps the sectors and changes of size for which survives says so.
func (rec recording) replay(n int, survives func() bool) (image []byte, printed string) {
	const sector = 512
	synced := 0
	for i, c := range rec.calls[:n] {
		if c.isSync() {
			synced = i
		}
	}
	image = bytes.Clone(rec.before)
	extend := func(size int) { image = append(image, make([]byte, max(0, size-len(image)))...) }
	for i, c := range rec.calls[:n] {
		switch c.name {
		case "write":
			printed += string(c.data)
		case "ftruncate":
			if i < synced || survives() {
				extend(c.offset)
				image = image[:c.offset]
			}
		case "pwrite64":
			for at := 0; at < len(c.data); at += sector {
				if part := c.data[at:min(at+sector, len(c.data))]; i < synced || survives() {
					extend(c.offset + at + len(part))
					copy(image[c.offset+at:], part)
				}
			}
		}
	}
	return image, printed
}

// cut returns what a power cut at a random moment may leave, and what had been
// printed by then.
func (rec recording) cut(r *rand.Rand) (image []byte, printed string) {
	chance := pick(r, 0, 0.1, 0.5, 0.9, 1)
	return rec.replay(r.IntN(len(rec.calls)+1), func() bool { return r.Float64() < chance })
}
