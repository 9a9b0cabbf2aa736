package tables

import "slices"

// eachBlock reads some fields of each block that has a row which keep accepts, and passes those rows to fn. The other
// fields are left empty.
func (j *job) eachBlock(wanted []int, keep func(row int64) bool, fn func(b int, fields []cells, rows []int) error) error {
	r := j.blockReader(wanted, keep)
	for {
		more, err := r.next()
		if err == nil && more {
			err = fn(r.block, r.fields, r.rows)
		}
		if err != nil || !more {
			return err
		}
	}
}

// A blockReader is eachBlock for a caller that pulls.
type blockReader struct {
	job    *job
	wanted []int
	keep   func(row int64) bool

	block  int
	fields []cells
	rows   []int
}

func (j *job) blockReader(wanted []int, keep func(row int64) bool) *blockReader {
	return &blockReader{job: j, wanted: wanted, keep: keep, block: -1, fields: make([]cells, len(j.fields))}
}

func (r *blockReader) next() (more bool, err error) {
	j := r.job
	for r.rows = r.rows[:0]; len(r.rows) == 0; {
		if r.block++; r.block >= len(j.blocks) {
			return false, nil
		}
		r.rows = slices.Grow(r.rows, j.blocks[r.block].rows)
		for i, b := 0, j.blocks[r.block]; i < b.rows; i++ {
			if r.keep(b.first + int64(i)) {
				r.rows = append(r.rows, i)
			}
		}
	}
	for _, f := range r.wanted {
		if err := j.get(&r.fields[f], j.fields[f][r.block]); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (t *Table) allFields() (fields []int) {
	for f := range t.numFields() {
		fields = append(fields, f)
	}
	return fields
}
