package tables

import (
	"encoding/binary"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/format/table"
)

// resolve finds the row of this table that each cell of a reference names. It does not look at which rows of the other
// table stay, since that is being decided meanwhile.
func (j *job) resolve(n *numbering, r referrer) (err error) {
	var stored int64
	if j.old != nil {
		stored = j.old.Rows
	}
	// The stored keys are spelled plainly if they were all integers, even if this import brings others.
	integers := j.IntegerKeys || j.old != nil && j.old.IntegerKeys
	uuids := j.UUIDKeys || j.old != nil && j.old.UUIDKeys
	var targets []int64
	var spelled cells
	var keys [][]byte
	r.targets[r.i], err = r.derive(r.references[r.i], cellKind{width: 8}, func(in, out *cells, _ int64) (err error) {
		j.im.count("joining", in.n)
		spelled.reset(cellKind{})
		spelled.reserve(in.n)
		for i := range in.n {
			key, ok := in.text(i, &spelled.scratch)
			switch {
			case !ok:
				key = nil // which no row has
			case integers && in.form != int64s:
				key = plainInteger(key, &spelled.scratch)
			case uuids:
				key, _ = plainUUID(key, &spelled.scratch)
			}
			spelled.add(key)
		}
		targets, keys = resize(targets, in.n), resize(keys, in.n)
		for i := range keys {
			keys[i] = spelled.at(i)
		}
		if err := n.find(keys, targets); err != nil || n.rehearsing {
			return err
		}
		if stored > 0 {
			for i, target := range targets {
				if target >= 0 {
					targets[i] += stored
				}
			}
			err = j.old.nodes.FindKeys(j.Name, targets, spelled.at)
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
