package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle/ladle/internal/base/dbfile"
)

func TestASecondWriterIsRefusedWhereFlockDoesNothing(t *testing.T) {
	for _, errno := range []syscall.Errno{0, syscall.ENOSYS, syscall.ENOLCK, syscall.EOPNOTSUPP} {
		t.Run(fmt.Sprint(int(errno)), func(t *testing.T) {
			runtime.LockOSThread() // the thread ends with the test, and the commands inherit its filter
			if err := dbfile.StubFlock(errno); err != nil {
				t.Skip("this needs seccomp: ", err)
			}
			dir, copied := t.TempDir(), t.TempDir()
			s := serve(t, dir)
			run(t, dir, "", "dict", "set", "f", "d", "k", "1")
			run(t, dir, "", "compact", "f")
			for _, args := range [][]string{{"dict", "set", "f", "d", "k", "2"}, {"ls", "f"}} {
				stranger := command(dir, append(args, "--wait", "0")...)
				stranger.Env = append(stranger.Env, "LADLE_SOCKET_DIR="+copied+"/none")
				if out, err := stranger.CombinedOutput(); exitCode(err) != "4" || !strings.Contains(string(out), fmt.Sprint("process ", s.cmd.Process.Pid)) {
					t.Fatalf("%v: %v: %s", args, err, out)
				}
			}
			succeed(t, os.CopyFS(copied, os.DirFS(dir)))
			run(t, copied, "", "dict", "set", "f", "d", "k", "2", "--wait", "0")

			s.stop(syscall.SIGKILL)
			run(t, dir, "", "check", "f", "--wait", "0")
			run(t, dir, "", "dict", "set", "f", "d", "k", "3", "--wait", "0")
			if left, _ := filepath.Glob(dir + "/.ladle-*"); len(left) > 0 {
				t.Error("left behind: ", left)
			}
		})
	}
}
