package spread

import "testing"

func TestRunsAreInOrderAndWithinTheLimit(t *testing.T) {
	for _, total := range []int64{0, 1, 7, 1024, 1025, 5000, 1 << 41} {
		for _, limit := range []int64{1, 7, 1024, 4999, 1 << 20} {
			var end, read int64
			for _, run := range Runs(total, limit) {
				if run.First < end || run.Len < 1 {
					t.Fatalf("%d of %d: %v follows %d", limit, total, run, end)
				}
				end = run.First + run.Len
				read += run.Len
			}
			if end > total || read > limit || 2*read < min(total, limit) || total <= limit && read != total {
				t.Errorf("%d of %d: the runs have %d items, and end at %d", limit, total, read, end)
			}
		}
	}
}
