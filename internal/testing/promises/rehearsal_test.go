package promises

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A rehearsal is some steps that were made without a fault. A trial makes them again on file, and is held to it.
type rehearsal struct {
	file   string
	steps  []string
	views  []view   // before each step, and after the last
	images [][]byte // before each step
	times  []time.Duration
}

// rehearse makes the steps on a copy of the file, or on an empty one if that is missing.
func rehearse(t *testing.T, file string, steps []string) *rehearsal {
	large := make([]int64, 17<<20/8)
	for i := range large {
		large[i] = int64(i)
	}
	writeArray("large.npy", tensor.Of(large))
	r, other := &rehearsal{file: file, steps: steps}, file+".rehearsal"
	if start, err := os.ReadFile(file); err == nil {
		write(other, start)
	} else {
		must(0, withLibrary(t.Context(), other, func(context.Context, *store.DB) error { return nil }))
	}
	for i, step := range steps {
		r.views = append(r.views, observe(t.Context(), other, readLarge))
		r.images = append(r.images, must(os.ReadFile(other)))
		copyRemote(remoteOf(other), fmt.Sprint("remote-", i))
		began := time.Now()
		mustRun(t, other, step)
		r.times = append(r.times, time.Since(began))
	}
	r.views = append(r.views, observe(t.Context(), other, readLarge))
	return r
}

func copyRemote(from, to string) {
	must(0, os.RemoveAll(to))
	if _, err := os.Stat(from); err == nil {
		must(0, os.CopyFS(to, os.DirFS(from)))
	}
}

// replace gives the path to a new file, or with nil to none.
func replace(path string, image []byte) {
	must(0, os.RemoveAll(path))
	if image != nil {
		write(path, image)
	}
}

// goTo makes the file and its remote what they were before a step.
func (r *rehearsal) goTo(step int) {
	replace(r.file, r.images[step])
	replace(r.file+".colleague", nil)
	copyRemote(fmt.Sprint("remote-", step), remoteOf(r.file))
}

// step names the one that follows so many.
func (r *rehearsal) step(acknowledged int) string {
	if acknowledged == len(r.steps) {
		return "nothing"
	}
	return r.steps[acknowledged]
}

// recovered says what is wrong with the file, on which so many steps were acknowledged, or returns "". It also
// reports whether the next step is there.
func (r *rehearsal) recovered(ctx context.Context, acknowledged int) (fault string, next bool) {
	if checked := run(ctx, r.file, "check FILE"); checked.code != 0 {
		return checked.output, false
	}
	got, before := observe(ctx, r.file, readLarge), r.views[acknowledged]
	if fault = got.differs(before); fault == "" || acknowledged == len(r.steps) {
		return fault, false
	}
	after := r.views[acknowledged+1]
	other := got.differs(after)
	if other == "" {
		return "", true
	}
	if !strings.HasPrefix(r.step(acknowledged), "gc ") {
		return "before the step, " + fault + "; after it, " + other, false
	}
	// A gc takes several writes, and the first may be a commit that rewrites text.
	for line, result := range got {
		if result != before[line] && result != after[line] && !onlyRenumbered(result, before[line], after[line]) {
			return fmt.Sprintf("%s gives %.300v, which is from neither before the gc nor after it", line, result), false
		}
	}
	return "", false
}

// onlyRenumbered reports a result that is the one from before a gc, but for the version that the gc has added.
func onlyRenumbered(got, before, after result) bool {
	_, content, _ := strings.Cut(got.output, ",")
	version, _, _ := strings.Cut(after.output, ",")
	return got.code == before.code && strings.HasSuffix(before.output, ","+content) && (after.code != 0 || strings.HasPrefix(got.output, version+","))
}
