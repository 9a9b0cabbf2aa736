package wholefile

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestSweepRemovesOnlyWhatIsAbandoned(t *testing.T) {
	child := exec.CommandContext(t.Context(), "true")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	ended, remote, knownEnded := Self(), Self(), Self()
	ended.PID = child.Process.Pid
	remote.Machine++
	knownEnded.Machine += 2
	name := func(o Owner, tail string) string { return tempPrefix + o.String() + "-" + tail + tempSuffix }
	const old = 2 * abandonedAfter
	files := []struct {
		name  string
		age   time.Duration
		stays bool
	}{
		{filepath.Base(TempName(".")), old, true},
		{name(ended, "A"), 0, false},
		{name(remote, "A"), 0, true},
		{name(remote, "B"), old, false},
		{name(knownEnded, "A"), 0, false},
		{".ladle-NOOWNER.tmp", 0, true},
		{"users.tmp", old, true},
	}
	dir := t.TempDir()
	for _, f := range files {
		path, then := filepath.Join(dir, f.name), time.Now().Add(-f.age)
		if os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(path, then, then) != nil {
			t.Fatal("cannot make ", path)
		}
	}
	Sweep(filepath.Join(dir, "f"), knownEnded)
	for _, f := range files {
		if _, err := os.Stat(filepath.Join(dir, f.name)); (err == nil) != f.stays {
			t.Errorf("%s, %v old: %v", f.name, f.age, err)
		}
	}
}

func FuzzOwner(f *testing.F) {
	f.Add(Self().String() + "-1a2b.tmp")
	f.Fuzz(func(t *testing.T, text string) {
		if o := ParseOwner(text); o.PID < 0 || ParseOwner(o.String()) != o {
			t.Errorf("%q gives %v, which does not read back", text, o)
		}
	})
}
