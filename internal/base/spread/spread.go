// Package spread chooses what a bounded summary reads of a long array.
package spread

import "math/rand/v2"

// A Run is Len consecutive items.
type Run struct{ First, Len int64 }

// maxRuns bounds the pages that a summary touches.
const maxRuns = 1024

// Runs covers all of total items if there are at most limit, which must be positive. Otherwise it takes a run from
// each of many equal parts, and at most limit items in all. The runs are in order, and depend only on the arguments.
func Runs(total, limit int64) (runs []Run) {
	if total <= limit {
		step := limit/maxRuns + 1
		for first := int64(0); first < total; first += step {
			runs = append(runs, Run{first, min(step, total-first)})
		}
		return runs
	}
	// A run's place within its part is random, so that data with a period does not mislead.
	random := rand.New(rand.NewPCG(1, 1))
	parts := min(maxRuns, limit)
	length := limit / parts
	for i := range parts {
		start, end := total*i/parts, total*(i+1)/parts
		runs = append(runs, Run{start + random.Int64N(end-start-length+1), length})
	}
	return runs
}
