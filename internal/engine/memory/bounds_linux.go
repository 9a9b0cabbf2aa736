package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func systemBounds() (found []bound) {
	root := os.DirFS("/")
	for _, r := range []struct {
		resource, field int // field is the column of /proc/self/statm that counts against the limit
		name            string
	}{{unix.RLIMIT_DATA, 5, "ulimit -d"}, {unix.RLIMIT_AS, 0, "ulimit -v"}} {
		var limit unix.Rlimit
		if unix.Getrlimit(r.resource, &limit) == nil && limit.Cur > 0 && limit.Cur < math.MaxInt64 {
			found = append(found, bound{int64(limit.Cur), r.name, func() int64 {
				return number(root, "proc/self/statm", r.field) * int64(os.Getpagesize())
			}})
		}
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return found
	}
	ram := int64(info.Totalram) * int64(info.Unit)
	swap := int64(info.Totalswap) * int64(info.Unit)
	if limit := cgroupLimit(root, ram, swap); limit < ram+swap {
		return append(found, bound{bytes: limit, setBy: "the cgroup"})
	}
	return append(found, bound{bytes: ram + swap, setBy: "the machine"})
}

// cgroupLimit is how much of the machine's memory and swap the process's group and those above it allow.
// In a container the path may be the host's, and then only its root exists.
func cgroupLimit(root fs.FS, ram, swap int64) int64 {
	both := ram + swap
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without it there are no groups
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		group = path.Join("/", group)
		if controllers == "" { // version 2 limits swap by itself
			ram = min(ram, minOnPath(root, "sys/fs/cgroup", group, "memory.max"))
			swap = min(swap, minOnPath(root, "sys/fs/cgroup", group, "memory.swap.max"))
		} else if slices.Contains(strings.Split(controllers, ","), "memory") { // version 1 limits the sum
			const mount = "sys/fs/cgroup/memory"
			limit := minOnPath(root, mount, group, "memory.limit_in_bytes")
			// A group without swappiness does not swap when it reaches its limit.
			if limit < ram && minOnPath(root, mount, group, "memory.swappiness") == 0 {
				swap = 0
			}
			ram = min(ram, limit)
			both = min(both, minOnPath(root, mount, group, "memory.memsw.limit_in_bytes"))
		}
	}
	return min(ram+swap, both)
}

// minOnPath returns the smallest value of a setting in a group and its ancestors. A setting that is missing, or is
// "max", sets no limit.
func minOnPath(root fs.FS, mount, group, file string) int64 {
	least := int64(math.MaxInt64)
	for ; ; group = path.Dir(group) {
		text, _ := fs.ReadFile(root, path.Join(mount, group, file))
		if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, n)
		}
		if group == "/" {
			return least
		}
	}
}

// number reads one word of a file. It is 0 if that is missing.
func number(root fs.FS, name string, word int) int64 {
	text, _ := fs.ReadFile(root, name)
	words := strings.Fields(string(text))
	if word >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[word], 10, 64)
	return n
}
