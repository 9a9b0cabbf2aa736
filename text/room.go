package text

import (
	"sync"

	"github.com/ladle/ladle/internal/engine/memory"
)

// How many times its size a record may take in memory: as it is spelled, while it is parsed, and then
// as a text. Prose takes about 30 times, and one long word the most.
const rawGrowth, textGrowth = 16, 160

// A room shares the memory among the workers that have large records.
type room struct {
	mu       sync.Mutex // guards promised
	promised int64
	freed    sync.Cond
}

func newRoom() *room {
	r := new(room)
	r.freed.L = &r.mu
	return r
}

// with runs fn once growth times size fits beside what others were promised, and fails if it does not fit alone.
func (r *room) with(growth, size int, fn func() error) error {
	if size < batchBytes {
		return fn()
	}
	need := int64(growth) * int64(size)
	if err := r.take(need); err != nil {
		return err
	}
	defer r.give(need)
	return fn()
}

func (r *room) take(need int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		switch err := memory.Check(r.promised + need); {
		case err == nil:
			r.promised += need
			return nil
		case r.promised == 0:
			return err
		}
		r.freed.Wait()
	}
}

func (r *room) give(need int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.promised -= need
	r.freed.Broadcast()
}
