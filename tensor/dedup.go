package tensor

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/store"
)

// A Numbering says how Dedup tells equal rows apart.
type Numbering int

// The choices of Numbering.
const (
	// Collision gives 0 to a unique row, and 1 to N to N equal rows, in order.
	Collision Numbering = iota
	// Arrival gives 0 to N-1 to N equal rows, in order, so later rows change no ID.
	Arrival
)

var numberings = [...]string{Collision: "collision", Arrival: "arrival"}

func (n Numbering) String() string {
	if n < Collision || n > Arrival {
		return fmt.Sprintf("Numbering(%d)", int(n))
	}
	return numberings[n]
}

// DedupOptions are the settings of Dedup.
type DedupOptions struct {
	Options
	Numbering Numbering
}

// Collisions describes the equal rows that Dedup found.
type Collisions struct {
	// Distinct is the number of different rows.
	Distinct int64
	// Groups is the number of sets of two or more equal rows, and Rows that of the rows in them.
	Groups, Rows int64
	// Largest is the size of the largest set of equal rows.
	Largest int64
	// MaxSuffix is the largest value in the added column.
	MaxSuffix int64
}

// Dedup stores the rows of an integer tensor of one or two dimensions as IDs: it adds a column
// that makes each unique, and an index for Lookup. The rows keep their order, their keys and
// their dtype, unless the new column needs a wider one.
//
// It sorts through temporary files. If a row's codes need more than 64 bits, the rows that share their first 64 are
// sorted in memory.
func Dedup(ctx context.Context, tx *store.Tx, name string, from *Tensor, opts DedupOptions) (Collisions, error) {
	switch width := from.shape.row().elements(); {
	case opts.Numbering < Collision || opts.Numbering > Arrival:
		return Collisions{}, invalid("unknown %v", opts.Numbering)
	case !from.dtype.IsInteger():
		return Collisions{}, invalid("%s holds %v, but codes must be integers", from, from.dtype)
	case len(from.shape) == 0 || len(from.shape) > 2 || width == 0:
		return Collisions{}, invalid("%s has the shape %v, but codes must be a row for each item", from, from.shape)
	case width > maxCodes || from.Len() > maxIDRows:
		return Collisions{}, invalid("%s has the shape %v; the limit for codes is %v", from, from.shape, Shape{maxIDRows, maxCodes})
	}
	e, err := editNew(ctx, tx, name, opts.Options)
	if err != nil {
		return Collisions{}, err
	}
	d := &deduper{edit: e, codes: from.codeReader(), numbering: opts.Numbering, index: e.newRun(idEntryBytes), suffixes: e.newSorter()}
	defer d.suffixes.Close()
	for _, step := range [...]func() error{d.sort, d.write, func() error { return e.shareKeys(from) }, e.create} {
		if err := step(); err != nil {
			return Collisions{}, err
		}
	}
	return d.stats, nil
}

// A deduper is one run of Dedup. A row's suffix is the value in the added column.
//
// It first sorts the rows, which gives the index and the sets of equal rows. It then sorts the suffixes that are
// not zero back into row order, and writes each row with its suffix.
type deduper struct {
	*edit
	codes     *codeReader
	numbering Numbering
	stats     Collisions

	index    *runWriter
	suffixes *spill.Sorter // row and suffix
	// These buffer the index entries and the suffixes until flush.
	entries []uint32
	pairs   []uint64

	first, equal uint64 // the first row of the current set, and its size so far
}

// sort passes the rows to addSorted in ascending order.
func (d *deduper) sort() error {
	p, err := d.codes.packing(d.ctx)
	if err != nil {
		return err
	}
	// A record is a row's word and its number, which share one word if they fit.
	whole, rowBits := len(p) == d.codes.width, uint(bits.Len64(uint64(d.codes.t.Len())))
	sorter := d.newSorter()
	if whole && p.bits()+rowBits <= 64 {
		sorter.Width, sorter.Shift = 1, rowBits
	}
	defer sorter.Close()
	sorter.Reserve(d.codes.t.Len())

	// Feed every row to the sorter.
	var records []uint64
	err = d.codes.each(d.ctx, func(first int64, codes []uint64) error {
		records = p.appendRecords(records[:0], codes, d.codes.width, uint64(first), sorter.Shift)
		return sorter.Add(records)
	})
	if err != nil {
		return err
	}

	// Read them back in order. If a word holds only part of a row, rows with equal words are sorted again.
	var last uint64
	var tied []int64 // the rows whose word equals last
	err = sorter.Drain(d.ctx, func(records []uint64) (err error) {
		for width, shift := sorter.Width, sorter.Shift&63; err == nil && len(records) > 0; records = records[width:] {
			word, row := records[0]>>shift, records[width-1]&(1<<(rowBits&63)-1)
			switch {
			case whole:
				d.addSorted(row, word == last && d.equal > 0)
			case word != last:
				err = d.sortTies(tied)
				tied = append(tied[:0], int64(row))
			default:
				tied = append(tied, int64(row))
			}
			last = word
		}
		return cmp.Or(err, d.flush())
	})
	if err != nil {
		return err
	}
	return cmp.Or(d.sortTies(tied), d.flush())
}

// sortTies sorts, in memory, some rows whose packed columns are equal, and passes them to addSorted.
func (d *deduper) sortTies(rows []int64) error {
	if len(rows) < 2 {
		for _, row := range rows {
			d.addSorted(uint64(row), false)
		}
		return nil
	}
	return d.codes.t.read(func() {
		all, width := d.codes.gather(rows), d.codes.width
		visitSorted(all, width, d.codes.t.dtype.signFlip(), func(i int, same bool) { d.addSorted(uint64(rows[i]), same) })
	})
}

// visitSorted visits rows of codes in order of value, and then of position. It tells visit whether each equals the
// one before.
func visitSorted(codes []uint64, width int, flip uint64, visit func(i int, same bool)) {
	compare := func(a, b int) int { return compareCodes(codes[a*width:][:width], codes[b*width:], flip) }
	order := make([]int, len(codes)/width)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	for k, i := range order {
		visit(i, k > 0 && compare(order[k-1], i) == 0)
	}
}

// addSorted takes the next row in sorted order, and gives it its suffix. same says that it equals the row before.
func (d *deduper) addSorted(row uint64, same bool) {
	d.entries = append(d.entries, uint32(row))
	if !same {
		d.first, d.equal = row, 1
		d.stats.Distinct++
		return
	}
	d.equal++
	if d.equal == 2 {
		d.stats.Groups++
		if d.numbering == Collision {
			d.pairs = append(d.pairs, d.first, 1)
		}
	}
	suffix := d.equal
	if d.numbering == Arrival {
		suffix--
	}
	d.pairs = append(d.pairs, row, suffix)
	d.stats.Largest = max(d.stats.Largest, int64(d.equal))
	d.stats.MaxSuffix = max(d.stats.MaxSuffix, int64(suffix))
}

func (d *deduper) flush() error {
	_, err := d.index.Write(mapped.Bytes(d.entries))
	err = cmp.Or(err, d.suffixes.Add(d.pairs))
	d.entries, d.pairs = d.entries[:0], d.pairs[:0]
	return err
}

// write copies the rows with their suffixes into the new tensor.
func (d *deduper) write() error {
	from, width := d.codes.t, d.codes.width
	d.stats.Rows = from.Len() - d.stats.Distinct + d.stats.Groups
	d.stats.Largest = max(d.stats.Largest, min(from.Len(), 1))
	dtype := from.dtype
	for dtype.largest() < uint64(d.stats.MaxSuffix) {
		dtype++ // the next size of the same sign
	}
	if err := d.startEmpty(dtype, Shape{int64(width) + 1}, ""); err != nil {
		return err
	}
	if index := d.index.finish(); len(index) > 0 {
		d.next.idIndex = []run{index}
	}
	w := d.dataWriter()
	w.reserve(from.Len() * d.old.stride)
	var ids []uint64 // a block that waits for its suffixes
	var buf []byte
	var first, end int64
	reach := func(row int64) error {
		for end <= row {
			buf = dtype.appendNarrowed(buf[:0], ids)
			if _, err := w.Write(buf); err != nil || end == from.Len() {
				return err
			}
			codes, err := d.codes.block(d.ctx, end)
			if err != nil {
				return err
			}
			ids = withColumn(ids, codes, width)
			first = end
			end += int64(len(codes) / width)
		}
		return nil
	}
	err := d.suffixes.Drain(d.ctx, func(pairs []uint64) error {
		for ; len(pairs) > 0; pairs = pairs[2:] {
			if err := reach(int64(pairs[0])); err != nil {
				return err
			}
			ids[(int(int64(pairs[0])-first)+1)*(width+1)-1] = pairs[1]
		}
		return nil
	})
	if err == nil {
		err = reach(from.Len())
	}
	d.next.data, d.next.Numbering = w.finish(), d.numbering.String()
	return cmp.Or(err, d.grow(from.Len()))
}

// withColumn returns rows of codes with a zero after each, reusing buf.
func withColumn(buf, codes []uint64, width int) []uint64 {
	n := len(codes) / width * (width + 1)
	buf = slices.Grow(buf[:0], n)[:n]
	for out := buf; len(codes) > 0; out, codes = out[width+1:], codes[width:] {
		for c, code := range codes[:width] { //nolint:staticcheck // a call of copy costs more than these few words
			out[c] = code
		}
		out[width] = 0
	}
	return buf
}
