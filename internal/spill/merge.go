package spill

import "context"

const (
	mergeWords    = 2 << 20 // shared by the runs' read buffers
	minReadWords  = 2 << 10
	maxReadWords  = 32 << 10
	outBlockWords = 32 << 10
)

// A cursor reads one sorted run.
type cursor struct {
	unread  []uint64
	buffer  []uint64
	at, end int64 // what is left of the run in the file
}

// refill reports whether the run has more records.
func (c *cursor) refill(f *file) (bool, error) {
	n := min(int64(len(c.buffer)), c.end-c.at)
	if n == 0 {
		return false, nil
	}
	c.unread, c.at = c.buffer[:n], c.at+n
	return true, f.readAt(c.unread, c.at-n)
}

// A head is a run's place in the merge's heap. Ties go to the earlier run, which
// keeps the sort stable.
type head struct {
	key uint64
	run int
}

func (h head) before(o head) bool { return h.key < o.key || h.key == o.key && h.run < o.run }

func siftDown(heap []head, i int) {
	moving := heap[i]
	for {
		child := 2*i + 1
		if child >= len(heap) {
			break
		}
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(moving) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = moving
}

// cursors opens the runs in the file, followed by last, which is in memory.
func (s *Sorter) cursors(last []uint64) ([]cursor, error) {
	size := min(max(mergeWords/(len(s.ends)+1), minReadWords), maxReadWords) / s.Width * s.Width
	var runs []cursor
	var at int64
	for _, end := range s.ends {
		c := cursor{buffer: make([]uint64, size), at: at, end: end}
		if _, err := c.refill(&s.file); err != nil {
			return nil, err
		}
		runs, at = append(runs, c), end
	}
	if len(last) > 0 {
		runs = append(runs, cursor{unread: last})
	}
	return runs, nil
}

func (s *Sorter) merge(ctx context.Context, last []uint64, fn func([]uint64) error) error {
	runs, err := s.cursors(last)
	if err != nil {
		return err
	}
	width, shift := s.Width, s.Shift&63
	heap := make([]head, len(runs))
	for i := len(runs) - 1; i >= 0; i-- {
		heap[i] = head{key: runs[i].unread[0] >> shift, run: i}
		siftDown(heap, i)
	}
	out := make([]uint64, 0, min(int(s.file.words)+len(last), outBlockWords/width*width))
	for len(heap) > 0 {
		top := &heap[0]
		c := &runs[top.run]
		for len(c.unread) > 0 && c.unread[0]>>shift == top.key && len(out) < cap(out) {
			out = append(out, c.unread[0], c.unread[1])
			for _, word := range c.unread[2:width] {
				out = append(out, word)
			}
			c.unread = c.unread[width:]
		}
		more := len(c.unread) > 0
		if !more {
			if more, err = c.refill(&s.file); err != nil {
				return err
			}
		}
		if more {
			top.key = c.unread[0] >> shift
		} else {
			*top, heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		if len(heap) > 0 {
			siftDown(heap, 0)
		}
		if len(out) == cap(out) || len(heap) == 0 {
			if err := fn(out); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	return nil
}
