package tables

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/table"
)

// Joining the tables.
//
// Each table that has a key is joined by itself. Its new keys are numbered in order of first appearance, and the
// references to it follow them through the same numbering. A key that gets an earlier number is a repeat. A reference
// that gets a later one is not to a new row, and is looked up among the stored ones.

// keyTableBytes is how large a table of keys may be in memory. More keys are numbered on disk.
const keyTableBytes = 96 << 20

// What a reference has in place of a row.
const (
	danglingTarget = -1
	nullTarget     = -2
)

func (im *importer) join() error {
	var tasks []func() error
	for _, j := range im.jobs {
		if j.Key != "" {
			tasks = append(tasks, j.join)
		}
	}
	return inParallel(tasks)
}

// A referrer is reference i of a table.
type referrer struct {
	*job
	i int
}

func (j *job) join() error {
	ascending, err := j.normalizeKeys()
	if err == nil && j.opts.Duplicates == "last" && !ascending {
		err = j.dropAllButLast()
	}
	if err == nil && j.old != nil {
		err = j.findStoredRows()
	}
	var referrers []referrer
	for _, other := range j.im.jobs {
		for i, r := range other.References {
			if r.Table == j.Name && other.references[i] != nil {
				referrers = append(referrers, referrer{other, i})
			}
		}
	}
	if err != nil || ascending && referrers == nil {
		return err
	}
	return j.withNumbering(func(n *numbering) error {
		if err := j.numberKeys(n); err != nil {
			return err
		}
		for _, r := range referrers {
			if err := j.resolve(n, r); err != nil {
				return err
			}
		}
		return nil
	})
}

// normalizeKeys checks the keys and spells them as they are stored. It reports whether they ascend, by length and then
// by their bytes, and so cannot repeat.
func (j *job) normalizeKeys() (ascending bool, err error) {
	if j.old == nil || j.old.Rows == 0 {
		s, err := j.sample(j.key)
		if err != nil {
			return false, err
		}
		j.IntegerKeys = s.integers()
	}
	integers, ascending := j.IntegerKeys, true
	var last []byte
	j.keys, err = j.derive(j.key, cellKind{}, func(in, out *cells, first int64) error {
		for i := range in.n {
			row := first + int64(i)
			if j.dropped.has(row) {
				out.add(nil)
				continue
			}
			key, ok := in.text(i, &out.scratch)
			if ok && in.form != int64s {
				if integers && in.missing(i) {
					key = nil
				} else if integers {
					key = plainInteger(key, &out.scratch)
				}
				if err := checkKey(in, key); err != nil {
					return j.fault(row, "the key %s %v", table.Quote(key), err)
				}
				if j.IntegerKeys && len(key) > 0 {
					_, j.IntegerKeys = parseInteger(key)
				}
			}
			if !ok || len(key) == 0 {
				return j.fault(row, "it has no key in the column %q", j.Key)
			}
			out.add(key)
			ascending = ascending && (len(last) < len(key) || len(last) == len(key) && bytes.Compare(last, key) < 0)
			last = out.at(i)
		}
		last = bytes.Clone(last)
		return nil
	})
	return ascending, err
}

// checkKey refuses a key, or a reference to one, that is too long or has been damaged on its way.
func checkKey(from *cells, key []byte) error {
	switch {
	case len(key) > edgefile.MaxKeyBytes:
		return fmt.Errorf("is longer than %d bytes, which is the limit", edgefile.MaxKeyBytes)
	case from.form == bareTexts && table.IsRounded(key), (from.form == float32s || from.form == float64s) && bytes.Contains(key, []byte("e+")):
		return errors.New("has lost digits, as a float or in a spreadsheet; save the column as integers or as text")
	}
	return checkUTF8(key)
}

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

// find returns the number of a key, or -1. It must come after every add.
func (n *numbering) find(key []byte) (int64, error) {
	switch {
	case n.disk == nil:
		return n.table.Find(key), nil
	case n.rehearsing:
		return -1, n.disk.Add(key)
	}
	number, err := n.disk.Next()
	if number >= n.distinct {
		number = -1
	}
	return number, err
}

// dropAllButLast drops each row whose key comes again further down.
func (j *job) dropAllButLast() error {
	return j.withNumbering(func(n *numbering) error {
		var keys cells
		for b, e := range slices.Backward(j.keys) {
			if err := j.get(&keys, e); err != nil {
				return err
			}
			for i := keys.n - 1; i >= 0; i-- {
				row := j.blocks[b].first + int64(i)
				if j.dropped.has(row) {
					continue
				}
				repeated, err := n.add(keys.at(i))
				if err != nil {
					return err
				}
				if repeated {
					j.dropped.add(row)
				}
			}
		}
		return nil
	})
}

// findStoredRows looks each key up among the stored ones.
func (j *job) findStoredRows() (err error) {
	var found []int64
	var seen rowSet
	j.storedRows, err = j.derive(j.keys, cellKind{width: 8}, func(keys, out *cells, first int64) error {
		found = resize(found, keys.n)
		for i := range found {
			found[i] = -1
		}
		if err := j.old.nodes.FindKeys(j.Name, found, keys.at); err != nil {
			return err
		}
		for i, stored := range found {
			switch row := first + int64(i); {
			case stored < 0:
			case !seen.has(stored):
				seen.add(stored)
				j.known.add(row)
			default:
				if err := j.repeated(row, keys.at(i)); err != nil {
					return err
				}
			}
		}
		out.data, out.n = append(out.data, mapped.Bytes(found)...), keys.n
		return nil
	})
	return err
}

// repeated drops or refuses a row whose key an earlier row has.
func (j *job) repeated(row int64, key []byte) error {
	if j.opts.Duplicates != "" {
		j.dropped.add(row)
		return nil
	}
	earlier := row
	err := j.each(j.keys, func(keys *cells, first int64) error {
		for i := 0; i < keys.n && first+int64(i) < earlier; i++ {
			if bytes.Equal(keys.at(i), key) {
				earlier = first + int64(i)
			}
		}
		return nil
	})
	return cmp.Or(err, j.fault(row, "the key %s is repeated from row %d; ‹duplicates=first› or ‹duplicates=last› keeps one of them", table.Quote(key), earlier+1))
}

func (j *job) numberKeys(n *numbering) error {
	return j.each(j.keys, func(keys *cells, first int64) error {
		j.report("joining "+j.Name, first)
		for i := range keys.n {
			row := first + int64(i)
			if !j.isNew(row) {
				continue
			}
			repeated, err := n.add(keys.at(i))
			if err == nil && repeated {
				err = j.repeated(row, keys.at(i))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// resolve finds the row of this table that each cell of a reference names. It does not look at which rows of the other
// table stay, since that is being decided meanwhile.
func (j *job) resolve(n *numbering, r referrer) (err error) {
	var stored int64
	if j.old != nil {
		stored = j.old.Rows
	}
	// The stored keys are spelled plainly if they were all integers, even if this import brings others.
	integers := j.IntegerKeys || j.old != nil && j.old.IntegerKeys
	var targets []int64
	var buf []byte
	keyAt := func(in *cells, i int) []byte {
		key, ok := in.text(i, &buf)
		switch {
		case !ok:
			return nil
		case integers && in.form != int64s:
			return plainInteger(key, &buf)
		}
		return key
	}
	r.targets[r.i], err = r.derive(r.references[r.i], cellKind{width: 8}, func(in, out *cells, first int64) (err error) {
		r.report("joining "+r.Name, first)
		targets = resize(targets, in.n)
		for i := range targets {
			key := keyAt(in, i)
			if targets[i] = nullTarget; len(key) == 0 {
				continue
			}
			if targets[i], err = n.find(key); err != nil {
				return err
			}
			if targets[i] >= 0 {
				targets[i] += stored
			}
		}
		if n.rehearsing {
			return nil
		}
		if stored > 0 {
			err = j.old.nodes.FindKeys(j.Name, targets, func(i int) []byte { return keyAt(in, i) })
		}
		for i, target := range targets {
			if target == danglingTarget && in.missing(i) { // a word such as NULL is a key only if some row has it
				targets[i] = nullTarget
			}
		}
		out.data, out.n = append(out.data, mapped.Bytes(targets)...), in.n
		return err
	})
	return err
}

// checkReferences applies the rule on dangling references, and makes fields of them. A row that is an edge needs both
// of its ends.
func (j *job) checkReferences() (err error) {
	allowed := j.opts.Dangling != "" || j.opts.Until != ""
	var endless rowSet
	for i, r := range j.References {
		var dangling int64
		j.fields[j.referenceField(i)], err = j.derive(j.targets[i], cellKind{width: 4}, func(in, out *cells, first int64) error {
			for k := range in.n {
				target, row := in.int(k), first+int64(k)
				if target < 0 && !j.dropped.has(row) {
					if target == danglingTarget && !allowed {
						return j.refuseDangling(i, row)
					}
					if target == danglingTarget {
						dangling++
					}
					if j.Edges && !j.known.has(row) {
						endless.add(row)
					}
				}
				out.data = binary.LittleEndian.AppendUint32(out.data, uint32(max(target, -1)))
			}
			out.n = in.n
			return nil
		})
		if err != nil {
			return err
		}
		if dangling > 0 {
			j.notef("table %q: took %s in %q as null, since %q has no such key", j.Name, plural.Count(dangling, "reference"), r.Column, r.Table)
		}
	}
	for row := int64(0); endless.count > 0 && row < j.rows; row++ {
		if endless.has(row) {
			j.dropped.add(row)
		}
	}
	if endless.count > 0 {
		j.notef("table %q: left out %s with a null reference, since an edge needs both ends", j.Name, plural.Count(endless.count, "row"))
	}
	return nil
}

func (j *job) refuseDangling(i int, row int64) error {
	c, at, err := j.cellOf(j.references[i], row)
	if err != nil {
		return err
	}
	r := j.References[i]
	key, _ := c.text(at, new([]byte))
	if err := checkKey(c, key); err != nil {
		return j.fault(row, "in the column %q, %s %v", r.Column, table.Quote(key), err)
	}
	return j.fault(row, "%q refers to %s, which is not a key of %q; ‹dangling=null› takes such references as nulls", r.Column, table.Quote(key), r.Table)
}
