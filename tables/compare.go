package tables

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/store"
)

// compare checks the rows of an append against the stored ones.
func (im *importer) compare() error {
	if im.before == nil {
		return nil
	}
	var repeats error
	var read, fresh int64
	last := -1 // the last import that added any of the rows
	for _, j := range im.jobs {
		var latest int64 = -1
		var err error
		switch {
		case j.old == nil:
			fresh++
		case j.Key != "":
			latest, err = j.compareKnown()
		case j.opts.Repeats != "keep":
			var row int64
			row, latest, err = j.findRepeats()
			if row >= 0 && j.opts.Repeats == "" && repeats == nil {
				repeats = errs.New(store.ErrExists, "%s: it equals a stored row (%s in all), and the table has no key to say whether it is the same one; "+
					"‹repeats=skip› leaves such rows out, and ‹repeats=keep› adds them again", j.place(row), plural.Count(j.known.count, "such row"))
			}
		}
		if err != nil {
			return err
		}
		read += j.known.count
		fresh += j.added() + j.updated.count
		if latest >= 0 {
			last = max(last, importOfRow(im.receipts, j.Name, latest))
		}
	}
	if read > 0 && fresh == 0 && last >= 0 {
		advice := ""
		if repeats != nil {
			advice = "; ‹repeats=keep› adds the rows that have no key again"
		}
		return errs.New(store.ErrExists, "these tables were already imported: graph %q has had all their rows since version %d%s",
			im.graphName, im.receipts[last].Version, advice)
	}
	return repeats
}

// importOfRow returns the place of the import that added a row.
func importOfRow(receipts []receipt, table string, row int64) int {
	return slices.IndexFunc(receipts, func(r receipt) bool { return r.Tables[table].Rows > row })
}

// appendCanonical appends a cell of a field, so that cells which mean the same give the same bytes.
func (t *Table) appendCanonical(dst []byte, f int, c *cells, i int) []byte {
	cell := c.at(i)
	var kind Type
	if f < len(t.Columns) {
		kind = t.Columns[f].Type
	}
	switch kind {
	case Numerical:
		return appendNumber(dst, c.float(i))
	case Embedding:
		for item := range slices.Chunk(cell, 4) {
			dst = appendNumber(dst, float64(float32At(item)))
		}
		return dst
	case Multicategorical:
		codes := slices.SortedFunc(slices.Chunk(cell, 4), bytes.Compare)
		cell = bytes.Join(codes, nil)
	}
	return append(binary.AppendUvarint(dst, uint64(len(cell))), cell...)
}

func appendNumber(dst []byte, v float64) []byte {
	if v != v {
		v = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v+0)) // adding makes 0 of -0
}

// storedRowsOf appends the stored rows that have the keys of some rows of a block.
func (j *job) storedRowsOf(dst []int64, b int, rows []int) ([]int64, error) {
	var c cells
	err := j.get(&c, j.storedRows[b])
	for i := 0; err == nil && i < len(rows); i++ {
		dst = append(dst, c.int(rows[i]))
	}
	return dst, err
}

// movedEdges are pairs of a row and the row that it refers to.
type movedEdges struct{ removed, added [2][]int64 }

// compareKnown applies the rule on changed rows to those whose keys are stored. It returns the last of the stored
// rows, or -1.
func (j *job) compareKnown() (latest int64, err error) {
	latest, j.moved = -1, make([]movedEdges, len(j.References))
	old := make([]cells, j.numFields())
	var stored []int64
	var was, is []byte
	var kept int64
	err = j.eachBlock(j.allFields(), j.known.has, func(b int, fields []cells, rows []int) (err error) {
		j.report("comparing "+j.Name, j.blocks[b].first)
		if stored, err = j.storedRowsOf(stored[:0], b, rows); err == nil {
			err = j.old.read(j.ctx, old, stored, nil)
		}
		for k := 0; err == nil && k < len(rows); k++ {
			latest = max(latest, stored[k])
			row, changed := j.blocks[b].first+int64(rows[k]), false
			for f := len(fields) - 1; err == nil && f >= 0; f-- { // the time comes first, since no rule lets it change
				was, is = j.appendCanonical(was[:0], f, &old[f], k), j.appendCanonical(is[:0], f, &fields[f], rows[k])
				if !bytes.Equal(was, is) {
					changed, err = true, j.takeChange(row, stored[k], f, old[f].at(k), fields[f].at(rows[k]))
				}
			}
			if changed && j.opts.Changed == "keep" {
				kept++
			}
		}
		return err
	})
	if kept > 0 {
		j.notef("table %q: kept the stored values of %s that changed", j.Name, plural.Count(kept, "row"))
	}
	return latest, err
}

// takeChange applies the rule to one field of a row that differs from the stored one.
func (j *job) takeChange(row, stored int64, f int, was, is []byte) error {
	i := f - len(j.Columns)
	fixed := f == j.timeField() || i >= 0 && j.Edges
	switch {
	case j.opts.Changed == "keep":
		return nil
	case j.opts.Changed == "" || fixed:
		keys, at, err := j.cellOf(j.keys, row)
		if err != nil {
			return err
		}
		advice := "‹changed=update› overwrites the stored row, and ‹changed=keep› leaves it"
		if fixed {
			advice = "that places the row in the graph, so it cannot change; ‹changed=keep› leaves the stored row"
		}
		return errs.New(store.ErrExists, "%s: the key %s is stored with another value in the column %s; %s",
			j.place(row), table.Quote(keys.at(at)), table.Quote(j.fieldName(f)), advice)
	}
	j.updated.add(row)
	if i >= 0 {
		for edges, cell := range map[*[2][]int64][]byte{&j.moved[i].removed: was, &j.moved[i].added: is} {
			if target := binary.LittleEndian.Uint32(cell); target != noRow {
				edges[0], edges[1] = append(edges[0], stored), append(edges[1], int64(target))
			}
		}
	}
	return nil
}

// findRepeats marks as known the rows of a table without a key that equal stored rows, each stored row standing for
// one. It returns the first of them and the last of those stored rows, or -1 twice.
//
// It reads only what overlaps in time, which for a day that follows the last is nothing. Both sides are hashed, and the
// hashes are sorted on disk.
func (j *job) findRepeats() (row, stored int64, err error) {
	row, stored = -1, -1
	latest, earliest := int64(math.MinInt64), int64(math.MaxInt64)
	for _, r := range j.im.receipts {
		if t, ok := r.Tables[j.Name]; ok {
			latest = max(latest, t.Latest)
		}
	}
	// A record is two words of a hash, and then the row, with this bit set if it is a new one.
	const newBit = 1 << 63
	sorter := spill.NewSorter(spill.SortOptions{Dir: j.dir, Width: 3, Ties: 2, RunWords: 1 << 21})
	defer sorter.Close()
	var buf []byte
	add := func(fields []cells, i int, row uint64) error {
		buf = buf[:0]
		for f := range fields {
			buf = j.appendCanonical(buf, f, &fields[f], i)
		}
		hash := xxh3.Hash128(buf)
		return sorter.Add([]uint64{hash.Hi, hash.Lo, row})
	}
	err = j.eachBlock(j.allFields(), j.isNew, func(b int, fields []cells, rows []int) (err error) {
		for k := 0; err == nil && k < len(rows); k++ {
			var time int64
			if j.Time != "" {
				time = fields[j.timeField()].int(rows[k])
			}
			if time <= latest {
				earliest = min(earliest, time)
				err = add(fields, rows[k], newBit|uint64(j.blocks[b].first+int64(rows[k])))
			}
		}
		return err
	})
	if err != nil || earliest > latest {
		return row, stored, err
	}

	// Start at the first import that reaches into the time of the new rows.
	var first int64
	for _, r := range j.im.receipts {
		if t, ok := r.Tables[j.Name]; ok && t.Latest >= earliest {
			break
		} else if ok {
			first = t.Rows
		}
	}
	overlaps := func(time int64) bool { return time >= earliest && time <= j.latest }
	err = j.old.scan(j.ctx, first, overlaps, nil, func(fields []cells, rows []int64) (err error) {
		for i := 0; err == nil && i < len(rows); i++ {
			err = add(fields, i, uint64(rows[i]))
		}
		return err
	})
	if err != nil {
		return row, stored, err
	}

	// Among equal hashes the stored rows come first.
	var hash [2]uint64
	var unmatched, last int64
	err = sorter.Drain(j.ctx, func(records []uint64) error {
		for record := range slices.Chunk(records, 3) {
			if [2]uint64(record) != hash {
				hash, unmatched = [2]uint64(record), 0
			}
			switch at := int64(record[2] &^ newBit); {
			case record[2] < newBit:
				unmatched, last = unmatched+1, at
			case unmatched > 0:
				unmatched--
				j.known.add(at)
				stored = max(stored, last)
				if row < 0 || at < row {
					row = at
				}
			}
		}
		return nil
	})
	return row, stored, err
}
