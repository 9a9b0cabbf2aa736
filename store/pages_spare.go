package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// This file reads the spare pages (spare.go) without bbolt, since they must be known before its pages are trusted.

var errNoTable = inconsistent("a bucket is missing")

// freePages returns the pages that bbolt lists as free and the spare ones, in order, and the page that has the list.
func (r *pageReader) freePages() ([]uint64, *page, error) {
	free, list, err := r.freelist()
	if err != nil {
		return nil, nil, err
	}
	for i := 1; i < len(free); i++ {
		if free[i] <= free[i-1] {
			return nil, nil, inconsistent("the list of free pages is out of order at page %d", free[i])
		}
	}
	r.spare, err = r.readSpare()
	if err != nil && !errors.Is(err, errNoTable) { // the file may be another program's
		return nil, nil, err
	}
	for run := range r.spare.runs {
		for id := run.first; id < run.end(); id++ {
			free = append(free, id)
		}
	}
	slices.Sort(free)
	return free, list, nil
}

// readSpare returns the spare pages, or nil if there are none.
func (r *pageReader) readSpare() (spare pageSet, err error) {
	root, wantSum, err := r.findTable(tableKept)
	if err != nil {
		return nil, err
	}
	var sum uint64
	err = r.eachValue(root, map[uint64]bool{}, func(k, v []byte) error {
		sum += rowSum(v)
		region, isSpare := bytes.CutPrefix(k, []byte(keySpare))
		if !isSpare {
			_, err := tableKept.verify(k, v) // its key may be a damaged one of ours
			return err
		}
		var bitmap []byte
		if err := tableKept.decode(k, v, &bitmap); err != nil {
			return err
		}
		if len(region) != 8 || number(region, 0) > r.meta.pages/regionPages || len(bitmap) != regionPages/8 {
			return inconsistent("%s, key %.48x: it does not describe pages of this file", tableKept, k)
		}
		if spare == nil {
			spare = newSpareSet(r.meta.pages)
		}
		copy(mapped.Bytes(spare[number(region, 0)*regionWords:]), bitmap)
		return nil
	})
	if err == nil && sum != wantSum && wantSum != 0 { // format 1 has no sums
		err = tableKept.errStale()
	}
	if err != nil {
		return nil, err
	}
	return spare, nil
}

// findTable returns the root page of a table, and its sum.
func (r *pageReader) findTable(t table) (root *page, sum uint64, err error) {
	top, err := r.read(r.meta.root)
	if err != nil {
		return nil, 0, err
	}
	var header []byte
	err = r.eachValue(top, map[uint64]bool{}, func(k, v []byte) error {
		if table(k) == t {
			header = v
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	if len(header) < boltBucketHeader {
		return nil, 0, errNoTable
	}
	le := binary.LittleEndian
	sum = le.Uint64(header[8:])
	if id := le.Uint64(header); id != 0 {
		root, err = r.read(id)
		return root, sum, err
	}

	// The table is inline, so its one leaf follows the header.
	root = &page{id: top.id, flags: boltLeafPage, span: 1}
	copy(root.first[:], header[boltBucketHeader:])
	root.count = uint64(le.Uint16(root.first[10:]))
	return root, sum, nil
}

// eachValue visits the keys and values under a page. visited has the pages that were reached before.
func (r *pageReader) eachValue(p *page, visited map[uint64]bool, fn func(k, v []byte) error) error {
	if visited[p.id] || p.flags != boltBranchPage && p.flags != boltLeafPage {
		return inconsistent("page %d does not belong in its tree", p.id)
	}
	visited[p.id] = true
	elements, err := p.elements()
	if err != nil {
		return err
	}
	for _, e := range elements {
		if p.flags == boltLeafPage {
			v, err := p.bytes(e.valueOffset, e.valueBytes)
			if err != nil {
				return err
			}
			if err := fn(e.key, v); err != nil {
				return err
			}
			continue
		}
		child, err := r.read(e.child)
		if err != nil {
			return err
		}
		if err := r.eachValue(child, visited, fn); err != nil {
			return err
		}
	}
	return nil
}
