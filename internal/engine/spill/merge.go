package spill

import (
	"context"
	"slices"
	"sort"
)

// The runs are merged a window at a time: whatever their buffers hold below a
// bound is gathered and sorted again. A window fits in the cache and its keys
// are close together, so that is several times faster than a heap.
const (
	windowWords  = 128 << 10
	minReadWords = 2 << 10
)

// A cursor reads one sorted run.
type cursor struct {
	unread  []uint64
	buffer  []uint64
	at, end int64 // what is left of the run in the file
}

// refill tops the buffer up if half of it has been read.
func (c *cursor) refill(f *file) error {
	kept := len(c.unread)
	if c.at == c.end || kept > len(c.buffer)/2 {
		return nil
	}
	n := min(int64(len(c.buffer)-kept), c.end-c.at)
	copy(c.buffer, c.unread)
	c.unread, c.at = c.buffer[:kept+int(n)], c.at+n
	return f.readAt(c.unread[kept:], c.at-n)
}

func (s *Sorter) merge(ctx context.Context, fn func([]uint64) error) error {
	size := max(windowWords/len(s.ends), minReadWords) / s.Width * s.Width
	runs := make([]cursor, len(s.ends))
	var at int64
	for i, end := range s.ends {
		runs[i] = cursor{buffer: make([]uint64, size), at: at, end: end}
		at = end
	}
	var window []uint64
	for len(runs) > 0 {
		// Nothing still in the file sorts before the last buffered record of the
		// run whose buffer ends soonest.
		var bound []uint64
		var limiting int
		for i := range runs {
			c := &runs[i]
			if err := c.refill(&s.file); err != nil {
				return err
			}
			if last := c.unread[len(c.unread)-s.Width:]; c.at < c.end && (bound == nil || s.compare(last, bound) < 0) {
				bound, limiting = last, i
			}
		}
		window = window[:0]
		for i := range runs {
			c := &runs[i]
			// Later runs hold their equal keys back, which keeps the sort stable.
			n := s.Width * sort.Search(len(c.unread)/s.Width, func(j int) bool {
				if bound == nil {
					return false
				}
				order := s.compare(c.unread[j*s.Width:], bound)
				return order > 0 || order == 0 && i > limiting
			})
			window = append(window, c.unread[:n]...)
			c.unread = c.unread[n:]
		}
		runs = slices.DeleteFunc(runs, func(c cursor) bool { return len(c.unread) == 0 && c.at == c.end })
		if err := s.emit(ctx, s.sort(window), fn); err != nil {
			return err
		}
	}
	return nil
}

// emit passes sorted records to fn in blocks of bounded size.
func (s *Sorter) emit(ctx context.Context, records []uint64, fn func([]uint64) error) error {
	for block := range slices.Chunk(records, windowWords/s.Width*s.Width) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := fn(block); err != nil {
			return err
		}
	}
	return nil
}
