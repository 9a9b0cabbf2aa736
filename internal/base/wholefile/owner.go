package wholefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An Owner identifies a process, so that others can tell when its files are abandoned.
type Owner struct {
	// Machine stands for one boot of one kernel, and Space for a namespace of process ids.
	Machine, Space uint64
	PID            int
	// Start tells the process from a later one with the same id. It is 0 where that is unknown.
	Start uint64
}

const ownerFormat = "%x-%x-%d-%d"

func (o Owner) String() string { return fmt.Sprintf(ownerFormat, o.Machine, o.Space, o.PID, o.Start) }

// ParseOwner reads the start of a text. It returns the zero Owner if that is malformed.
func ParseOwner(text string) (o Owner) {
	if _, err := fmt.Sscanf(text, ownerFormat, &o.Machine, &o.Space, &o.PID, &o.Start); err != nil || o.PID <= 0 {
		return Owner{}
	}
	return o
}

// Self is this process.
var Self = sync.OnceValue(func() Owner {
	machine, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		host, _ := os.Hostname()
		machine = []byte(host)
	}
	space, _ := os.Readlink("/proc/self/ns/pid") // without it there is one namespace
	start, _ := processState(os.Getpid())
	return Owner{Machine: digest(machine), Space: digest([]byte(space)), PID: os.Getpid(), Start: start}
})

func digest(text []byte) (n uint64) {
	sum := sha256.Sum256(text)
	for _, b := range sum[:6] {
		n = n<<8 | uint64(b)
	}
	return n
}

// Visible reports whether this process can tell if o is running.
func (o Owner) Visible() bool { return o.Machine == Self().Machine && o.Space == Self().Space }

// Ended reports whether o is known to have ended.
func (o Owner) Ended() bool {
	if !o.Visible() {
		return false
	}
	if errors.Is(syscall.Kill(o.PID, 0), syscall.ESRCH) {
		return true
	}
	start, zombie := processState(o.PID)
	return zombie || start != 0 && o.Start != 0 && start != o.Start
}

// processState returns zeros where the system does not tell.
func processState(pid int) (start uint64, zombie bool) {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields are counted from the end of the program's name, which may hold anything.
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) <= startTime {
		return 0, false
	}
	start, _ = strconv.ParseUint(fields[startTime], 10, 64)
	return start, fields[state] == "Z" && fields[threads] == "1"
}

// abandonedAfter is how long a file must lie unchanged if nothing is known of its owner.
const abandonedAfter = time.Hour

// Sweep removes the temporary files beside path whose owners have ended. The caller may know of
// one such owner, and otherwise passes the zero Owner. What cannot be removed is left.
func Sweep(path string, ended Owner) {
	dir, err := os.Open(folderOf(path))
	if err != nil {
		return
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if err != nil {
			return
		}
		for _, name := range names {
			rest, ours := strings.CutPrefix(name, tempPrefix)
			if ours && strings.HasSuffix(rest, tempSuffix) && isAbandoned(folderOf(path)+name, ParseOwner(rest), ended) {
				_ = os.Remove(folderOf(path) + name)
			}
		}
	}
}

func isAbandoned(path string, owner, ended Owner) bool {
	if owner.Visible() {
		return owner.Ended()
	}
	if owner == ended && ended != (Owner{}) {
		return true
	}
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}
