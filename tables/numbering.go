package tables

import (
	"cmp"

	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/spill"
)

// A numbering numbers keys in order of first appearance, in memory or on disk.
type numbering struct {
	table intern.Table
	disk  *spill.Numbering // nil if the keys fit in the table
	// rehearsing says that the numbering is only learning the keys, and gives no answers yet.
	rehearsing bool
	distinct   int64 // of the keys so far
}

// withNumbering runs a pass over the table's keys and the references to them. If the keys do not fit in memory, it
// rehearses the pass first.
func (j *job) withNumbering(pass func(*numbering) error) error {
	limit, size := cmp.Or(j.opts.keyBytes, keyTableBytes), int64(0)
	for _, e := range j.keys {
		size += int64(e.size + 30*e.n)
	}
	n := new(numbering)
	if size > limit {
		n.disk, n.rehearsing = spill.NewNumbering(j.dir, limit/2), true
		defer n.disk.Close()
		if err := pass(n); err != nil {
			return err
		}
		if err := n.disk.Finish(j.ctx, func([]byte) error { return nil }); err != nil {
			return err
		}
		n.rehearsing = false
	}
	return pass(n)
}

// add reports whether a key has come before.
func (n *numbering) add(key []byte) (repeated bool, err error) {
	var number int64
	switch {
	case n.disk == nil:
		number, err = n.table.Add(key)
	case n.rehearsing:
		return false, n.disk.Add(key)
	default:
		number, err = n.disk.Next()
	}
	repeated = number < n.distinct
	n.distinct = max(n.distinct, number+1)
	return repeated, err
}

// find gives the number of each key, or -1. It must come after every add.
func (n *numbering) find(keys [][]byte, numbers []int64) (err error) {
	if n.disk == nil {
		n.table.FindAll(keys, numbers)
		return nil
	}
	for i := 0; err == nil && i < len(keys); i++ {
		if n.rehearsing {
			err = n.disk.Add(keys[i])
		} else if numbers[i], err = n.disk.Next(); numbers[i] >= n.distinct {
			numbers[i] = -1
		}
	}
	return err
}
