package replay

import "github.com/ladle/ladle/internal/engine/mapped"

// fetch asks the disk at once for the rows at some positions, and for the steps after them that their frames and
// their n-step returns read.
func (s *state) fetch(positions []int64, steps int) {
	frames := int64(1)
	for i := range s.fields {
		if f := &s.fields[i]; f.window != nil && f.window.size > 0 {
			frames = max(frames, f.frame+f.size/f.window.size)
		}
	}
	depth := int64(max(steps, 1)) + frames - 1

	var fetch mapped.Fetch
	for _, position := range positions {
		s.rows.want(&fetch, s.object, position)
		for range depth - 1 {
			var more bool
			if position, more = s.next(position); !more {
				if tail, stored := s.tailNumber(position); stored {
					s.tails.want(&fetch, s.object, tail)
				}
				break
			}
			s.rows.want(&fetch, s.object, position)
		}
	}
	fetch.Run()
}
