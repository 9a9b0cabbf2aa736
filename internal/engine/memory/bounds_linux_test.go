package memory

import (
	"testing"
	"testing/fstest"
)

func TestTheCgroupLimitIsTheLeastOnThePath(t *testing.T) {
	for _, c := range []struct {
		name, groups string
		files        map[string]string
		want         int64
	}{
		{"no limit", "0::/a\n", map[string]string{"a/memory.max": "max\n"}, 1050},
		{"a parent's", "0::/a/b\n", map[string]string{"a/b/memory.max": "900\n", "a/memory.max": "500\n"}, 550},
		{"version 1", "5:cpu:/c\n4:memory:/a\n0::/\n", map[string]string{"memory/a/memory.limit_in_bytes": "700\n", "c/memory.max": "1\n"}, 750},
		{"no swap", "0::/a/b\n", map[string]string{"a/b/memory.max": "500\n", "a/memory.swap.max": "0\n"}, 500},
		{"some swap", "0::/a\n", map[string]string{"a/memory.max": "500\n", "a/memory.swap.max": "20\n"}, 520},
		{"a limit on the sum", "4:memory:/a\n", map[string]string{"memory/a/memory.limit_in_bytes": "700\n", "memory/a/memory.memsw.limit_in_bytes": "710\n"}, 710},
		{"no swappiness", "4:memory:/a\n", map[string]string{"memory/a/memory.limit_in_bytes": "700\n", "memory/a/memory.swappiness": "0\n"}, 700},
		{"the host's path", "4:memory:/docker/1f\n", map[string]string{"memory/memory.limit_in_bytes": "300\n"}, 350},
		{"no groups", "", nil, 1050},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for name, text := range c.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root, 1000, 50); got != c.want {
			t.Errorf("%s: the limit is %d, want %d", c.name, got, c.want)
		}
	}
}
