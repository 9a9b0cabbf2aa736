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
		resource, field int // the latter of /proc/self/statm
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
	pages := bound{bytes: int64(info.Totalram) * int64(info.Unit), setBy: "the machine"}
	if limit := cgroupLimit(root); limit < pages.bytes {
		pages = bound{bytes: limit, setBy: "the cgroup"}
	}
	pages.bytes += int64(info.Totalswap) * int64(info.Unit)
	return append(found, pages)
}

// cgroupLimit is the least of the process's group and those above it. In a container
// the path may be the host's, and then only its root exists.
func cgroupLimit(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without it there are no groups
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Join("/", group); ; group = path.Dir(group) {
			if limit := number(root, path.Join(mount, group, file), 0); limit > 0 {
				least = min(least, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}

// number reads one word of a file. It is 0 if that is missing, or is no number, as "max" is.
func number(root fs.FS, name string, word int) int64 {
	text, _ := fs.ReadFile(root, name)
	words := strings.Fields(string(text))
	if word >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[word], 10, 64)
	return n
}
