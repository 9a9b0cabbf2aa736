package tensor

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A slot is a place in a tensor's log of overwritten rows. A slotMap says which row each of a range of slots holds.
// Of a row that is there twice it knows only the newer slot.
//
// It has an entry for each row, in ascending order, and a directory. The rows are taken in groups of 1<<Shift, and the
// directory has a word for every 32 groups: a bit for each group that has entries, and the place of the first entry.
// One read thus rules out most rows, and finds the entry of the others. An entry has only the bits of the row that the
// word does not imply, so it usually takes four bytes.
type slotMap struct {
	slotMapSpec
	first     int64 // the first of its slots
	directory *mapped.Array
	entries   *mapped.Array
	entry     mapped.Field
}

// A slotMapSpec is what a record says of a slotMap.
type slotMapSpec struct {
	Slots int64 `msgpack:"slots"`
	Shift int64 `msgpack:"shift"`
}

const (
	wordBytes = 8              // of the directory
	maxSlots  = math.MaxUint32 // what a word can count
)

// The fields of a word of the directory.
var groupBits, firstEntry = mapped.NewField(0, 4), mapped.NewField(4, 4)

// specFor chooses the size of the groups. Wide rows can afford a finer directory, which rules out more rows.
func specFor(slots, length, stride int64) slotMapSpec {
	groups := slots * min(max(stride/16, 4), 16) // or up to twice as many
	return slotMapSpec{Slots: slots, Shift: int64(bits.Len64(uint64(length / (2 * groups))))}
}

func (s slotMapSpec) valid() bool {
	return s.Slots > 0 && s.Slots <= maxSlots && s.Shift >= 0 && s.Shift < 58 && s.wordShift()+s.slotBits() < 64
}

// wordShift is log2 of the rows that one word covers.
func (s slotMapSpec) wordShift() uint { return uint(s.Shift) + 5 }

func (s slotMapSpec) slotBits() uint { return uint(bits.Len64(uint64(s.Slots - 1))) }

func (s slotMapSpec) entryBytes() int { return int(s.wordShift()+s.slotBits()+7) / 8 }

// words is the length of the directory for a tensor of length rows. The last word has no bits, and gives the count of
// entries.
func (s slotMapSpec) words(length int64) int64 { return (length-1)>>s.wordShift() + 2 }

// encode passes on the words and the entries of a map. The rows ascend, and their slots count from first.
func (s slotMapSpec) encode(rows iter.Seq2[int64, int64], first, words int64, addWord, addEntry func(n uint64, width int)) {
	if !s.valid() {
		mapped.Fail(invalid("%d rows cannot be overwritten at once; the limit is %d", s.Slots, int64(maxSlots)))
	}
	wordShift, slotBits, width := s.wordShift(), s.slotBits(), s.entryBytes()
	var written int64
	var word, count uint64
	for row, slot := range rows {
		for ; written < row>>wordShift; written++ {
			addWord(word, wordBytes)
			word = count << 32
		}
		word |= 1 << (row >> s.Shift & 31)
		addEntry(uint64(row&(1<<wordShift-1)<<slotBits|(slot-first)), width)
		count++
	}
	for ; written < words; written++ {
		addWord(word, wordBytes)
		word = count << 32
	}
}

func newSlotMap(spec slotMapSpec, first int64, directory, entries *mapped.Array) *slotMap {
	return &slotMap{slotMapSpec: spec, first: first, directory: directory, entries: entries, entry: mapped.NewField(0, spec.entryBytes())}
}

// slotMapOf builds a map in memory, in which slot first+i holds row i of rows. Those ascend.
func slotMapOf(rows *mapped.Rows, first, length, stride int64) *slotMap {
	slots := func(yield func(row, slot int64) bool) {
		last := int64(-1)
		for i := range rows.Len() {
			row := int64(rows.Uint(i))
			if row <= last || row >= length {
				inconsistent("a patch has row %d after row %d", row, last)
			}
			if !yield(row, first+i) {
				return
			}
			last = row
		}
	}
	return slotMapInMemory(slots, first, rows.Len(), length, stride)
}

// slotMapInMemory builds the map of n slots from first on. The rows ascend.
func slotMapInMemory(rows iter.Seq2[int64, int64], first, n, length, stride int64) *slotMap {
	addTo := func(data *[]byte) func(uint64, int) {
		return func(n uint64, width int) { *data = binary.LittleEndian.AppendUint64(*data, n)[:len(*data)+width] }
	}
	spec := specFor(n, length, stride)
	directory := make([]byte, 0, spec.words(length)*wordBytes+mapped.Slack)
	entries := make([]byte, 0, min(n, length)*int64(spec.entryBytes())+mapped.Slack)
	spec.encode(rows, first, spec.words(length), addTo(&directory), addTo(&entries))
	return newSlotMap(spec, first, mapped.ArrayOf(directory, wordBytes), mapped.ArrayOf(entries, spec.entryBytes()))
}

// start returns the place of the first entry of a word.
func (m *slotMap) start(word int64) int64 { return int64(m.directory.Get(uint64(word), firstEntry)) }

// search returns the place of the first entry from row on. That lies between lo and hi, within the row's word.
func (m *slotMap) search(row, lo, hi int64) int64 {
	least := uint64(row & (1<<m.wordShift() - 1) << m.slotBits())
	for lo < hi {
		if mid := (lo + hi) / 2; m.entries.Get(uint64(mid), m.entry) < least {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// lookupRows is how many rows are looked up together.
const lookupRows = 2048

// A lookup is the scratch of slotMap.find.
type lookup struct {
	places         []int32 // of the rows that have not been found
	placeBuf, hits [lookupRows]int32
	at, values     [lookupRows]int64
}

// find looks for the rows at l.places in index. It replaces each that it has with the complement of its slot, and
// drops its place. It works one step at a time on all the rows, so that their cache misses overlap.
func (m *slotMap) find(index []int64, l *lookup) {
	shift, wordShift, slotBits := uint(m.Shift)&63, m.wordShift()&63, m.slotBits()&63

	// Read each row's word. Rows that were appended after the map was written get the last.
	at, values := l.at[:len(l.places)], l.values[:len(l.places)]
	lastWord := m.directory.Len() - 1
	for j, place := range l.places {
		at[j] = min(index[place]>>wordShift, lastWord)
	}
	m.directory.Gather(at, groupBits, firstEntry, values, at)

	// Keep the rows whose group has entries. Each earlier group of the word has at least one.
	n := 0
	for j, place := range l.places {
		groups, group := uint32(values[j]), uint(index[place]>>shift)&31
		l.hits[n] = place
		at[n] = at[j] + int64(bits.OnesCount32(groups&(1<<group-1)))
		n += int(groups >> group & 1)
	}
	m.entries.Gather(at[:n], m.entry, m.entry, values, values)

	// Compare, and search on where groups have several entries.
	for j, place := range l.hits[:n] {
		row, entry := index[place], values[j]
		low := row & (1<<wordShift - 1)
		if entry>>slotBits < low {
			end := m.start(row>>wordShift + 1)
			if i := m.search(row, at[j]+1, end); i < end {
				entry = int64(m.entries.Get(uint64(i), m.entry))
			}
		}
		if entry>>slotBits == low {
			index[place] = ^(m.first + entry&(1<<slotBits-1))
		}
	}
	n = 0
	for _, place := range l.places {
		l.places[n] = place
		n += int(uint64(^index[place]) >> 63)
	}
	l.places = l.places[:n]
}

// A cursor reads the entries of a slotMap in order.
type cursor struct {
	*slotMap
	row, slot int64 // of the current entry
	word      int64
	at, end   int64 // the places of the next entry, and of the first of the next word
}

// advance moves to the next entry, and reports whether there is one whose row is before limit.
func (c *cursor) advance(limit int64) bool {
	wordShift, slotBits := c.wordShift(), c.slotBits()
	for c.at >= c.end {
		c.word++
		if c.word+1 >= c.directory.Len() || c.word<<wordShift >= limit {
			return false
		}
		c.end = c.start(c.word + 1)
	}
	entry := int64(c.entries.Get(uint64(c.at), c.entry))
	c.at++
	c.row = c.word<<wordShift | entry>>slotBits
	c.slot = c.first + entry&(1<<slotBits-1)
	return c.row < limit
}

// newestSlots yields in ascending order the rows from first up to limit that some maps have, each with its newest slot.
// The maps are oldest first.
func newestSlots(maps []*slotMap, first, limit int64) iter.Seq2[int64, int64] {
	return func(yield func(row, slot int64) bool) {
		cursors := make([]cursor, 0, 16)
		for _, m := range maps {
			c := cursor{slotMap: m, word: first >> m.wordShift()}
			if c.word+1 >= m.directory.Len() {
				continue
			}
			c.end = m.start(c.word + 1)
			c.at = m.search(first, m.start(c.word), c.end)
			if c.advance(limit) {
				cursors = append(cursors, c)
			}
		}
		// The least row is found without a branch: each cursor's key has its place below its row, newest first.
		keys := make([]int64, 0, 16)
		for i, c := range cursors {
			keys = append(keys, c.row<<8|int64(maxSlotMaps-i))
		}
		for last := int64(-1); ; {
			least := int64(math.MaxInt64)
			for _, key := range keys {
				least = min(least, key)
			}
			if least == math.MaxInt64 {
				return
			}
			i := maxSlotMaps - least&0xff
			c := &cursors[i]
			if c.row != last && !yield(c.row, c.slot) {
				return
			}
			last = c.row
			keys[i] = math.MaxInt64
			if c.advance(limit) {
				keys[i] = c.row<<8 | least&0xff
			}
		}
	}
}

// maxSlotMaps is the most maps that a tensor may have. With that of a change, their places fit in a byte.
const maxSlotMaps = math.MaxUint8

// check verifies that the map is what its rows and slots encode to, and that those are in range.
func (m *slotMap) check(length int64) {
	rows := func(yield func(row, slot int64) bool) {
		last := int64(-1)
		for row, slot := range newestSlots([]*slotMap{m}, 0, length) {
			if row <= last || slot >= m.first+m.Slots {
				inconsistent("its overwritten row %d has slot %d, and follows row %d", row, slot, last)
			}
			if !yield(row, slot) {
				return
			}
			last = row
		}
	}
	var words, entries int64
	expect := func(a *mapped.Array, at *int64) func(uint64, int) {
		return func(n uint64, width int) {
			if a.Get(uint64(*at), mapped.NewField(0, width)) != n {
				inconsistent("the index of its overwritten rows contradicts itself")
			}
			*at++
		}
	}
	m.encode(rows, m.first, m.directory.Len(), expect(m.directory, &words), expect(m.entries, &entries))
	if entries != m.entries.Len() {
		inconsistent("the index of its overwritten rows has %d entries, of which %d can be found", m.entries.Len(), entries)
	}
}
