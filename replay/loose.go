package replay

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A buffer of rollouts is loose: its rows lie in the queue of values, wherever their marks say, and not at their
// positions in the queue of rows. A stored row has the fields of one size, and a span for each ragged field. So a row
// can be given other values by writing it again, and the few rows that outlive their neighbours can be moved; see
// sweep.go.

// A mark is what is stored by slot about a loose row.
type mark struct {
	place    int64     // of the stored row in the queue of values
	floor    int64     // the lowest place of that and its ragged values
	size     uint32    // the bytes of them all
	draws    uint32    // how often it has been drawn, if draws are counted
	unfilled uint64    // a bit for each field that it lacks
	group    int64     // the position of the row that began its group
	key      [2]uint64 // the hash of its group's value
}

const markBytes = 56

// A looseStore is what a state knows about its loose rows. All but the marks are derived.
type looseStore struct {
	marks     []mark // by slot
	liveBytes int64  // the sum of their sizes
	unfilled  int64  // how many rows lack a field
	sweepAt   int64  // the dead bytes at which the next sweep is due
	groupTable
	oneRow []byte // see looseRow
}

// addLoose stores row i of the n in in.
func (s *state) addLoose(in columns, i, n int64) {
	position := s.rows.count
	s.rows.push()
	row := sized(s.oneRow, int(s.rowBytes))
	s.oneRow = row
	clear(row)
	m := &s.marks[s.slot(position)]
	*m = mark{}
	for k := range s.fields {
		if f := &s.fields[k]; !in.has(f, i) {
			m.unfilled |= f.laterBit
			f.putMissing(row)
		}
	}
	if m.unfilled != 0 {
		s.unfilled++
	}
	s.writeLoose(m, row, in, i)
	if s.group != nil {
		s.joinGroup(position, in, i, n)
	}
}

// putMissing makes a field of floats NaN in a stored row, so that it cannot be taken for a value.
func (f *placedField) putMissing(row []byte) {
	if f.DType.IsFloat() && !f.ragged {
		for k := range f.size {
			row[f.offset+k] = 0xff
		}
	}
}

// writeLoose puts the fields that row i of in has into a stored row, and stores that for a mark.
func (s *state) writeLoose(m *mark, row []byte, in columns, i int64) {
	for k := range s.fields {
		switch f := &s.fields[k]; {
		case !in.has(f, i):
		case f.ragged:
			s.pushValue(in.raggedValue(f, i)).put(row[f.offset:])
		default:
			copy(row[f.offset:], in.value(f, i))
		}
	}
	s.placeRow(m, row)
}

// placeRow adds a stored row to the queue of values, and points its mark to it.
func (s *state) placeRow(m *mark, row []byte) {
	s.liveBytes -= int64(m.size)
	m.place = s.pushValue(row).offset
	m.floor, m.size = m.place, uint32(len(row))
	for _, f := range s.ragged {
		if p := spanAt(row[f.offset:]); p.size > 0 {
			m.floor = min(m.floor, p.offset)
			m.size += uint32(p.size)
		}
	}
	s.liveBytes += int64(m.size)
}

// forget takes a row that is being deleted out of the counts and its group. It appends the slots of the group's
// other rows.
func (s *state) forget(slots []int64, position int64) []int64 {
	m := &s.marks[s.slot(position)]
	s.liveBytes -= int64(m.size)
	if m.unfilled != 0 {
		s.unfilled--
	}
	if s.group != nil {
		return s.leaveGroup(slots, position)
	}
	return slots
}

// rebuildLoose derives the counts and the groups from the marks.
func (s *state) rebuildLoose() {
	for position := range s.livePositions {
		m := &s.marks[s.slot(position)]
		if m.floor < s.values.first || m.place < m.floor || m.place > s.values.count-s.rowBytes || m.size > maxRowBytes {
			malformed("a row that is not there")
		}
		s.liveBytes += int64(m.size)
		if m.unfilled != 0 {
			s.unfilled++
		}
	}
	if s.group != nil {
		s.rebuildGroups()
	}
}

// looseRow returns a copy of a stored row, which lasts until the next call. It reads the file.
func (s *state) looseRow(position int64) []byte {
	s.oneRow = sized(s.oneRow, int(s.rowBytes))
	s.readLooseRow(s.oneRow, position)
	return s.oneRow
}

func (s *state) readLooseRow(row []byte, position int64) {
	m := &s.marks[s.slot(position)]
	s.readValue(row, span{m.place, s.rowBytes})
	size := s.rowBytes
	for _, f := range s.ragged {
		p := spanAt(row[f.offset:])
		size += p.size
		if p.size%f.size != 0 || p.size > 0 && p.offset < m.floor {
			size = -1
			break
		}
	}
	if size != int64(m.size) {
		mapped.Fail(mapped.Inconsistent("a row does not agree with its mark"))
	}
}

// looseRows returns copies of some stored rows, which last until the scratch is next used. It reads the file.
func (s *state) looseRows(positions []int64) [][]byte {
	if mapped.Faulting() {
		var fetch mapped.Fetch
		for _, position := range positions {
			s.wantValue(&fetch, span{s.marks[s.slot(position)].place, s.rowBytes})
		}
		fetch.Run()
	}
	s.scratch.bytes = sized(s.scratch.bytes, len(positions)*int(s.rowBytes))
	s.scratch.rows = slices.AppendSeq(s.scratch.rows[:0], slices.Chunk(s.scratch.bytes, int(s.rowBytes)))
	for i, position := range positions {
		s.readLooseRow(s.scratch.rows[i], position)
	}
	return s.scratch.rows
}

// gatherLoose fills the wanted fields of a batch that has been reset. It reads the file.
func (s *state) gatherLoose(out *Batch, positions []int64, wanted func(*placedField) bool) error {
	rows := s.looseRows(positions)
	for k := range s.fields {
		if f := &s.fields[k]; wanted(f) && !f.ragged {
			copyValues(out.arrays[k].Data, rows, int(f.offset), int(f.size))
		}
	}

	// Find each ragged field's offsets, and so its size.
	fields := slices.DeleteFunc(slices.Clone(s.ragged), func(f *placedField) bool { return !wanted(f) })
	out.offsets = sized(out.offsets, len(s.fields))
	var bytes, allocated int64
	for _, f := range fields {
		offsets := sized(out.offsets[f.index], len(rows)+1)
		offsets[0] = 0
		for i, row := range rows {
			offsets[i+1] = offsets[i] + f.lengthIn(row)
		}
		out.offsets[f.index] = offsets
		size := offsets[len(rows)] * f.size
		bytes += size
		if out.allocates(size) {
			allocated += size
		}
	}
	if err := out.checkRoom(int64(len(rows)), bytes, allocated); err != nil {
		return err
	}

	if mapped.Faulting() {
		var fetch mapped.Fetch
		for _, f := range fields {
			for _, row := range rows {
				s.wantValue(&fetch, spanAt(row[f.offset:]))
			}
		}
		fetch.Run()
	}
	if out.Offsets == nil {
		out.Offsets = map[string][]int64{}
	}
	for _, f := range fields {
		a, offsets := &out.arrays[f.index], out.offsets[f.index]
		if size := offsets[len(rows)] * f.size; out.allocates(size) {
			data, err := out.Allocate(size)
			if err != nil {
				return err
			}
			a.Data, out.allocated = data, append(out.allocated, f.index)
		}
		if err := a.Reset(f.DType, offsets[len(rows)], f.elementShape()); err != nil {
			return err
		}
		for i, row := range rows {
			s.readValue(a.Data[offsets[i]*f.size:], spanAt(row[f.offset:]))
		}
		out.Fields[f.Name], out.Offsets[f.Name] = *a, offsets
	}
	return nil
}

// checkLoose reads all of a row. It reads the file.
func (s *state) checkLoose(position int64) {
	row := s.looseRow(position)
	for _, f := range s.ragged {
		p := spanAt(row[f.offset:])
		s.scratch.bytes = sized(s.scratch.bytes, int(p.size))
		s.readValue(s.scratch.bytes, p)
	}
}
