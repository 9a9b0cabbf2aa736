package promises

import (
	"slices"
	"strings"
	"testing"
)

func TestAPulledFileRepeatsEveryRead(t *testing.T) {
	file := folder(t, 1)
	for i, step := range slices.Concat(recipe, []string{"one commit of several kinds", "buffered writes", "a buffer that expires", "gc FILE --keep-last 1"}) {
		mustRun(t, file, step, "push FILE remote")
		mustRun(t, "follower.ladle", "pull remote FILE", "check FILE")
		if i%3 > 0 {
			continue
		}
		mustRun(t, file, "prune remote --keep-last 1")
		want := observe(t.Context(), file, "log FILE")
		if fault := observe(t.Context(), "follower.ladle", "log FILE").differs(want); fault != "" {
			t.Fatalf("after %s: %s", step, strings.ReplaceAll(fault, "follower.ladle", "FILE"))
		}
	}
	want := observe(t.Context(), file, "log FILE", "ls FILE")
	mustRun(t, "new.ladle", "pull remote FILE", "check FILE")
	if fault := observe(t.Context(), "new.ladle", "log FILE", "ls FILE").differs(want); fault != "" {
		t.Error(fault)
	}
	for _, read := range []string{"ls FILE", "log FILE", "tag FILE"} {
		if got := run(t.Context(), "remote", read); got != want[read] {
			t.Errorf("%s of the remote gives %v, not %v", read, got, want[read])
		}
	}
	mustRun(t, "tag.ladle", "pull remote FILE --at baseline", "check FILE")
	for _, read := range reads {
		if got := run(t.Context(), "tag.ladle", read); got.code != want[read+" --at baseline"].code || got.code == 0 && got != want[read+" --at baseline"] {
			t.Errorf("%s of one tag gives %.300v, not %.300v", read, got, want[read+" --at baseline"])
		}
	}
}
