package tables

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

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
	distinct, err := j.normalizeKeys()
	if err == nil && j.opts.Duplicates == "last" && !distinct {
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
	if err == nil && !distinct && referrers == nil {
		distinct, err = j.hashesDiffer()
	}
	if err != nil || distinct && referrers == nil {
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

// hashesDiffer reports whether no two keys have the same hash. That shows them to be distinct sooner than numbering would.
func (j *job) hashesDiffer() (bool, error) {
	sorter := spill.NewSorter(spill.SortOptions{Dir: j.dir, Width: 1, Shift: 32, RunWords: 1 << 20})
	defer sorter.Close()
	sorter.Reserve(j.rows)
	var hashes []uint64
	err := j.each(j.keys, func(keys *cells, first int64) error {
		j.im.count("joining", keys.n)
		hashes = hashes[:0]
		for i := range keys.n {
			if j.isNew(first + int64(i)) {
				hashes = append(hashes, xxh3.Hash(keys.at(i)))
			}
		}
		return sorter.Add(hashes)
	})
	if err != nil {
		return false, err
	}
	// They are sorted by their upper halves, which few share.
	differ := true
	hashes = hashes[:0]
	err = sorter.Drain(j.ctx, func(sorted []uint64) error {
		for i := 0; differ && i < len(sorted); i++ {
			if len(hashes) > 0 && hashes[0]>>32 != sorted[i]>>32 {
				hashes = hashes[:0]
			}
			differ, hashes = !slices.Contains(hashes, sorted[i]), append(hashes, sorted[i])
		}
		return nil
	})
	return differ, err
}

// normalizeKeys checks the keys and spells them as they are stored. It reports whether they ascend, by length and then
// by their bytes, and so cannot repeat.
func (j *job) normalizeKeys() (ascending bool, err error) {
	if j.old == nil || j.old.Rows == 0 {
		s, err := j.sample(j.key)
		if err != nil {
			return false, err
		}
		column := j.column(j.Key)
		j.IntegerKeys, j.UUIDKeys = s.integers(), column != nil && column.uuids
	}
	integers, uuids, ascending := j.IntegerKeys, j.UUIDKeys, true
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
				switch {
				case integers && in.missing(i):
					key = nil
				case integers:
					key = plainInteger(key, &out.scratch)
				case uuids:
					var isUUID bool
					key, isUUID = plainUUID(key, &out.scratch)
					j.UUIDKeys = j.UUIDKeys && isUUID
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

// plainUUID respells a UUID in buf, and leaves any other text as it is. Some libraries give a UUID as its 16 bytes.
func plainUUID(text []byte, buf *[]byte) (_ []byte, ok bool) {
	id, ok := table.ParseUUID(text)
	switch {
	case len(text) == len(id) && slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' }):
		id = [16]byte(text)
	case !ok || !bytes.ContainsAny(text, "ABCDEF"):
		return text, ok
	}
	*buf = table.AppendUUID((*buf)[:0], id)
	return *buf, true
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
			case stored < 0 || j.dropped.has(row):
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
		j.im.count("joining", keys.n)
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
