package replay

import (
	"bytes"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/tensor"
)

// A link is what is stored about a row's place in its episode. It has two flags, and the distance back to the row
// of the same stream that was open when this one was added, or 0 if none was.
type link = uint32

const (
	endsEpisode  link = 1 << 31 // the row is terminated or truncated
	cutsEpisode  link = 1 << 30 // it starts an episode, and so closes the row that it points to
	distanceMask link = cutsEpisode - 1
)

// A successor says what follows a row. It is 0 while the row is open, which means that its episode may yet go on.
// Otherwise it is the distance to the next step, or closedFlag with the low bits of the number of the row's tail.
type successor = uint32

const closedFlag successor = 1 << 31

// episodes links the rows of a state into episodes. A row adds one tail if it ends its episode, and one if it cuts
// off the episode before it.
type episodes struct {
	links      []link      // by slot
	successors []successor // by slot, derived from links
	streams    map[uint64]*stream
	purgeAt    int   // the number of streams at which the finished ones are next dropped
	lastAdd    int64 // the rows of the last add, unless it said that they were consecutive
	table      episodeTable
}

// A stream tracks the newest row of one environment. It matters only while that row is live and open.
type stream struct {
	id, episode uint64
	position    int64
	tail        []byte
	expects     uint64 // the hash of its joints, which is not stored
}

func tailsOf(l link) int64 { return int64(l>>31 + l>>30&1) }

func (s *state) isOpen(position int64) bool {
	return position >= s.rows.first && s.successors[s.slot(position)] == 0
}

// linkRow links the newest row into its stream. Its values are row i of in.
func (s *state) linkRow(in columns, i, cutBefore int64) {
	position := s.rows.count - 1
	id := in.integer(s.stream, i)
	episode := in.integer(s.episode, i)
	var l link
	// Point to the stream's open row, if it has one. If this row does not continue that episode, close it with a
	// tail.
	last := s.streams[id]
	if last == nil {
		last = s.newStream(id)
	} else if s.isOpen(last.position) && last.position < position {
		l = link(position - last.position)
		if last.position < cutBefore || last.episode != episode || !s.continues(last, in, i) {
			l |= cutsEpisode
			copy(s.tails.push(), last.tail)
		}
	}

	// Make this row the stream's newest, and keep the frames that only its successor would store.
	if last.position < s.journal.rows {
		s.journal.streams = append(s.journal.streams, last)
	}
	last.position = position
	s.remember(last, in, i)

	// If the episode ends here, those frames become its tail.
	if in.flag(s.terminated, i) || in.flag(s.truncated, i) {
		l |= endsEpisode
		copy(s.tails.push(), last.tail)
	}
	s.links[s.slot(position)] = l
	s.setSuccessors(position, s.tails.count-tailsOf(l))
}

// remember notes in a stream what must be true of the step after row i.
func (s *state) remember(last *stream, in columns, i int64) {
	last.episode = in.integer(s.episode, i)
	last.expects = s.hashJoints(in, i, true)
	for _, w := range s.windows {
		if w.next != nil {
			copy(last.tail[w.tail:], in.value(w.next, i))
		} else {
			copy(last.tail[w.tail:], in.value(w.of, i)[w.size:])
		}
	}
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

// continues reports whether row i starts with the values that a stream's newest row leads to.
func (s *state) continues(last *stream, in columns, i int64) bool {
	for _, w := range s.windows {
		if n := (w.frames - 1) * w.size; !bytes.Equal(last.tail[w.tail:][:n], in.value(w.of, i)[:n]) {
			return false
		}
	}
	return last.expects == s.hashJoints(in, i, false)
}

// hashJoints hashes what row i repeats of the step before it, or with ahead what the step after it will repeat.
func (l *layout) hashJoints(in columns, i int64, ahead bool) (sum uint64) {
	for _, j := range l.joints {
		if ahead {
			sum = rng.Mix(sum) ^ xxh3.Hash(in.value(j.from, i)[j.offset:])
		} else {
			sum = rng.Mix(sum) ^ xxh3.Hash(in.value(j.to, i)[:j.size])
		}
	}
	return sum
}

// readExpectations hashes the joints of each stream's newest row. It reads the file.
func (s *state) readExpectations() {
	if len(s.joints) == 0 {
		return
	}
	arrays := make([]tensor.Array, len(s.fields))
	in := make(columns, len(s.fields))
	for _, j := range s.joints {
		in[j.from.index].data = make([]byte, j.from.size)
		arrays[j.from.index].Data = in[j.from.index].data
	}
	for _, one := range s.streams {
		s.copyFields(arrays, []int64{one.position}, func(f *placedField) bool { return in[f.index].data != nil })
		one.expects = s.hashJoints(in, 0, true)
	}
}

// checkOneStream refuses n rows that may be one step of each of n environments, if no field tells those apart. Such
// rows come n at a time, so only an add as large as the one before it is in doubt. It passes if its values show
// that each row follows the last.
func (s *state) checkOneStream(in columns, n int64, rows Rows) error {
	if s.Episodes == nil || s.stream != nil || rows.Consecutive || rows.NewEpisodes || n < 2 || n != s.lastAdd {
		return nil
	}
	last := s.streams[0]
	if last == nil || !s.isOpen(last.position) {
		return nil
	}
	follows := len(s.Episodes.Next) > 0 || len(s.Episodes.Stacked) > 0 || s.episode != nil
	probe := &stream{episode: last.episode, tail: bytes.Clone(last.tail), expects: last.expects}
	for i, ended := int64(0), false; follows && i < n; i++ {
		episode := in.integer(s.episode, i)
		follows = ended || episode > probe.episode || episode == probe.episode && s.continues(probe, in, i)
		s.remember(probe, in, i)
		ended = in.flag(s.terminated, i) || in.flag(s.truncated, i)
	}
	if follows {
		return nil
	}
	return invalid("these %d rows could be one step of each of %d environments, or %d steps of one. For several environments, "+
		"create the buffer with a field that numbers them, named by ‹stream›; for one, set the add's option consecutive", n, n, n)
}

// setSuccessors sets the successors that a row's link implies: its own, and that of the row it points to. tail is
// the number of the first tail that the row adds.
func (s *state) setSuccessors(position, tail int64) {
	slots := s.slots()
	l := s.links[slots.of(position)]
	to := l & distanceMask
	if l&cutsEpisode != 0 {
		to, tail = closedFlag|successor(tail), tail+1
	}
	if before := position - int64(l&distanceMask); before >= s.rows.first {
		s.successors[slots.of(before)] = to
	}
	s.successors[slots.of(position)] = 0
	if l&endsEpisode != 0 {
		s.successors[slots.of(position)] = closedFlag | successor(tail)
	}
}

// next returns the step after a row, if there is one.
func (s *state) next(position int64) (int64, bool) {
	if w := s.successors[s.slot(position)]; w != 0 && w&closedFlag == 0 {
		return position + int64(w), true
	}
	return position, false
}

// previous returns the step before a row, if that is live.
func (s *state) previous(position int64) (int64, bool) {
	l := s.links[s.slot(position)]
	before := position - int64(l&distanceMask)
	return before, l&cutsEpisode == 0 && before < position && before >= s.rows.first
}

// tailNumber finds the tail of a row that no other follows. The newest row of an open stream has none in the queue.
func (s *state) tailNumber(position int64) (tail int64, stored bool) {
	w := s.successors[s.slot(position)]
	return s.tails.first + int64((w-successor(s.tails.first))&^closedFlag), w != 0
}

// tailOf returns the tail of a row that no other follows. It reads the file.
func (s *state) tailOf(position int64) []byte {
	if tail, stored := s.tailNumber(position); stored {
		return s.tails.at(s.object, tail)
	}
	var id uint64
	if f := s.stream; f != nil {
		id = integer(s.row(position)[f.offset:][:f.size])
	}
	return s.streams[id].tail
}

// readFrames fills dst with the value of a field that has a window.
func (s *state) readFrames(dst []byte, f *placedField, position int64) {
	w := f.window
	for frame := int64(0); ; frame++ {
		if frame >= f.frame {
			dst = dst[copy(dst, s.row(position)[w.offset:][:w.size]):]
			if len(dst) == 0 {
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
