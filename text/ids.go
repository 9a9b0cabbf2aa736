package text

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// A document whose id is its stored number has none stored. Every other is in the index of ids, also after it has been
// retired.

func hashOf(id string) int64 { return int64(xxh3.HashString(id)) }

// integerOf reads an id that spells an int64, as strconv does.
func integerOf(id string) (n int64, ok bool) {
	n, err := strconv.ParseInt(id, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == id
}

// ID returns the id of a document, without reading the rest of it.
func (d *Dataset) ID(i int64) (id string, err error) {
	if err := d.checkRange("document", i, d.counts.Documents); err != nil {
		return "", err
	}
	err = d.object.Read(func() error {
		stored, _ := d.order.storedDocument(i)
		id = d.idOf(stored)
		return nil
	})
	return id, err
}

// Find returns the number of the document that has an id. If none has, that is store.ErrNotFound.
func (d *Dataset) Find(id string) (i int64, err error) {
	var found []int64
	err = d.object.Read(func() error {
		found = d.numbersOf(id)
		return nil
	})
	switch {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, errs.New(store.ErrNotFound, "%v has no document with the id %.80q", d, id)
	case len(found) > 1:
		return 0, invalid("%v has several documents with the id %.80q; import it again with an id for each", d, id)
	}
	return found[0], nil
}

// numbersOf returns the numbers of up to two documents that have an id. It reads the file.
func (d *Dataset) numbersOf(id string) (found []int64) {
	try := func(stored int64, storedID string) {
		if i, counts := d.order.numberOf(stored); counts && d.storedID(stored) == storedID {
			found = append(found, i)
		}
	}
	if n, ok := integerOf(id); ok && n >= 0 && n < d.entries(documentIndex) {
		try(n, "")
	}
	if id == "" {
		return nil
	}
	if !d.header.Indexed {
		for _, stored := range d.scanIDs()[hashOf(id)] {
			if len(found) < 2 {
				try(stored, id)
			}
		}
		return found
	}
	hash, first := hashOf(id), int64(0)
	for _, chunk := range d.chunks[idIndex] {
		n := chunk.Size() / entryBytes
		k := int64(sort.Search(int(n), func(k int) bool {
			other, _ := d.pair(idIndex, first+int64(k))
			return other >= hash
		}))
		for ; k < n && len(found) < 2; k++ {
			other, stored := d.pair(idIndex, first+k)
			if other != hash {
				break
			}
			try(stored, id)
		}
		first += n
	}
	return found
}

// scanIDs stands in for the index of a dataset that has not been written to since format 1. It reads the file.
func (d *Dataset) scanIDs() map[int64][]int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.scanned != nil {
		return d.scanned
	}
	scanned := map[int64][]int64{}
	for stored := range d.entries(documentIndex) {
		if id := d.storedID(stored); id != "" {
			scanned[hashOf(id)] = append(scanned[hashOf(id)], stored)
		}
	}
	d.scanned = scanned
	return scanned
}

// checkIndex verifies that each chunk of the index is sorted, and that the index has every stored id.
func (d *Dataset) checkIndex() error {
	var sum, first int64
	for _, chunk := range d.chunks[idIndex] {
		var previous int64
		for k := range chunk.Size() / entryBytes {
			hash, stored := d.pair(idIndex, first+k)
			if k > 0 && hash < previous {
				return mapped.Inconsistent("the index of ids is out of order")
			}
			previous, sum = hash, sum+(hash^stored)
		}
		first += chunk.Size() / entryBytes
	}
	for stored := int64(0); d.header.Indexed && stored < d.entries(documentIndex); stored++ {
		if id := d.storedID(stored); id != "" {
			sum -= hashOf(id) ^ stored
		}
	}
	if sum != 0 {
		return mapped.Inconsistent("the index of ids does not agree with the documents")
	}
	return nil
}

// computeIndex lets a salvage make the index again. Each chunk has the ids of some consecutive documents.
func (d *Dataset) computeIndex() (index []byte) {
	for stored := range d.entries(documentIndex) {
		if id := d.storedID(stored); id != "" {
			index = binary.LittleEndian.AppendUint64(index, uint64(hashOf(id)))
			index = binary.LittleEndian.AppendUint64(index, uint64(stored))
		}
	}
	if int64(len(index)) != d.data[idIndex].Size() {
		mapped.Fail(mapped.Inconsistent("the index of ids does not agree with the documents"))
	}
	rest := index
	for _, chunk := range d.chunks[idIndex] {
		sortEntries(rest[:chunk.Size()])
		rest = rest[chunk.Size():]
	}
	return index
}

// sortEntries sorts a chunk of the index of ids in place, and returns how many entries repeat a hash.
func sortEntries(chunk []byte) (repeated int64) {
	le := binary.LittleEndian
	entries := make([][2]int64, len(chunk)/entryBytes)
	for i := range entries {
		entries[i] = [2]int64{int64(le.Uint64(chunk[i*entryBytes:])), int64(le.Uint64(chunk[i*entryBytes+8:]))}
	}
	slices.SortFunc(entries, func(a, b [2]int64) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	for i, e := range entries {
		le.PutUint64(chunk[i*entryBytes:], uint64(e[0]))
		le.PutUint64(chunk[i*entryBytes+8:], uint64(e[1]))
		if i > 0 && e[0] == entries[i-1][0] {
			repeated++
		}
	}
	return repeated
}
