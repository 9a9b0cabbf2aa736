package replay

import (
	"bytes"
	"maps"
	"slices"
)

// A link is what is stored of a row's place in its episode: two flags, and how many positions back
// the open row of its stream lay when it was added, or 0.
type link = uint32

const (
	ends     link = 1 << 31 // the row is terminated or truncated
	cuts     link = 1 << 30 // it starts an episode, and so closes the row that it points to
	distance link = cuts - 1
)

// A way is where a row leads: 0 while it is open, the distance to the next step, or else closed
// with the low bits of the number of its tail.
type way = uint32

const closed way = 1 << 31

// episodes joins the rows of a state. A row that ends or cuts an episode adds a tail for each.
type episodes struct {
	links   []link // by slot
	ways    []way  // by slot, derived from links
	streams map[uint64]*stream
	purgeAt int // how many streams there may be before those that are over are dropped
}

// A stream is the newest row of one environment. It counts only while that row is live and open.
type stream struct {
	id, episode uint64
	position    int64
	tail        []byte
}

func tailsOf(l link) int64 { return int64(l>>31 + l>>30&1) }

func (s *state) isOpen(position int64) bool {
	return position >= s.rows.first && s.ways[s.slot(position)] == 0
}

// join links the newest row, whose values are row i of in, into its stream.
func (s *state) join(in columns, i, cutBefore int64) {
	position, id, episode := s.rows.count-1, in.integer(s.stream, i), in.integer(s.episode, i)
	var l link
	last := s.streams[id]
	if last == nil {
		last = s.newStream(id)
	} else if s.isOpen(last.position) && last.position < position {
		l = link(position - last.position)
		if last.position < cutBefore || last.episode != episode || !s.goesOn(last.tail, in, i) {
			l |= cuts
			copy(s.tails.push(), last.tail)
		}
	}
	if last.position < s.journal.rows {
		s.journal.streams = append(s.journal.streams, last)
	}
	last.position, last.episode = position, episode
	for _, w := range s.windows {
		if w.next != nil {
			copy(last.tail[w.tail:], in.value(w.next, i))
		} else {
			copy(last.tail[w.tail:], in.value(w.of, i)[w.size:])
		}
	}
	if in.flag(s.terminated, i) || in.flag(s.truncated, i) {
		l |= ends
		copy(s.tails.push(), last.tail)
	}
	s.links[s.slot(position)] = l
	s.lead(position, s.tails.count-tailsOf(l))
}

func (s *state) newStream(id uint64) *stream {
	if len(s.streams) >= s.purgeAt {
		maps.DeleteFunc(s.streams, func(_ uint64, other *stream) bool { return !s.isOpen(other.position) })
		s.journal.streams = slices.DeleteFunc(s.journal.streams, func(other *stream) bool { return s.streams[other.id] != other })
		s.purgeAt = 2*len(s.streams) + 16
	}
	s.streams[id] = &stream{id: id, position: -1, tail: make([]byte, s.tailBytes)}
	return s.streams[id]
}

// goesOn reports whether row i has the frames that a tail foretells.
func (s *state) goesOn(tail []byte, in columns, i int64) bool {
	for _, w := range s.windows {
		if n := (w.frames - 1) * w.size; !bytes.Equal(tail[w.tail:][:n], in.value(w.of, i)[:n]) {
			return false
		}
	}
	return true
}

// lead sets the ways that a row's link implies, given the number of the first tail that it adds.
func (s *state) lead(position, tail int64) {
	slots := s.slots()
	l := s.links[slots.of(position)]
	to := l & distance
	if l&cuts != 0 {
		to, tail = closed|way(tail), tail+1
	}
	if before := position - int64(l&distance); before >= s.rows.first {
		s.ways[slots.of(before)] = to
	}
	s.ways[slots.of(position)] = 0
	if l&ends != 0 {
		s.ways[slots.of(position)] = closed | way(tail)
	}
}

// next returns the step after a row, if there is one.
func (s *state) next(position int64) (int64, bool) {
	if w := s.ways[s.slot(position)]; w != 0 && w&closed == 0 {
		return position + int64(w), true
	}
	return position, false
}

// previous returns the step before a row, if that is live.
func (s *state) previous(position int64) (int64, bool) {
	l := s.links[s.slot(position)]
	before := position - int64(l&distance)
	return before, l&cuts == 0 && before < position && before >= s.rows.first
}

// tailOf returns the tail of a row that no other follows. It reads the file.
func (s *state) tailOf(position int64) []byte {
	if w := s.ways[s.slot(position)]; w != 0 {
		return s.tails.at(s.object, s.tails.first+int64((w-way(s.tails.first))&^closed))
	}
	var id uint64
	if f := s.stream; f != nil {
		id = integer(s.row(position)[f.offset:][:f.size])
	}
	return s.streams[id].tail
}

// readFrames fills dst with the value of a field that has a window.
func (s *state) readFrames(dst []byte, f *placed, position int64) {
	w := f.window
	for frame := int64(0); ; frame++ {
		if frame >= f.frame {
			if dst = dst[copy(dst, s.row(position)[w.offset:][:w.size]):]; len(dst) == 0 {
				return
			}
		}
		var more bool
		if position, more = s.next(position); !more {
			copy(dst, s.tailOf(position)[w.tail:])
			return
		}
	}
}

func (s *state) row(position int64) []byte { return s.rows.at(s.object, position) }
