package tensor

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// Limits of one call on a batch of IDs or prefixes.
const (
	maxIDBatch   = 1 << 24
	maxNextCodes = 1 << 26
)

var errTooManyCodes = invalid("the prefixes have more than the limit of %d next codes together; ask for fewer at a time", maxNextCodes)

// CodeLists are lists of codes, of any lengths. List i is Values[Offsets[i]:Offsets[i+1]].
type CodeLists struct{ Values, Offsets []int64 }

// CodeListsOf makes a list of each run of the last dimension of an array of integers. It may share the array's memory.
func CodeListsOf(a Array) (CodeLists, error) {
	if !a.DType.IsInteger() || len(a.Shape) == 0 {
		return CodeLists{}, invalid("codes must be integers in at least one dimension, not %v %v", a.DType, a.Shape)
	}
	values, err := Values[int64](a)
	if err != nil {
		return CodeLists{}, fmt.Errorf("the codes: %w", err)
	}
	last, count := len(a.Shape)-1, 1.0
	for _, size := range a.Shape[:last] {
		count *= float64(size)
	}
	if count > maxIDBatch {
		return CodeLists{}, invalid("a batch of the shape %v has more than the limit of %d IDs or prefixes", a.Shape, maxIDBatch)
	}
	offsets := make([]int64, int(count)+1)
	for i := range offsets {
		offsets[i] = int64(i) * a.Shape[last]
	}
	return CodeLists{Values: values, Offsets: offsets}, nil
}

// Len is the number of lists.
func (c CodeLists) Len() int { return max(len(c.Offsets)-1, 0) }

// At returns list i, which shares the memory of Values.
func (c CodeLists) At(i int) []int64 { return c.Values[c.Offsets[i]:c.Offsets[i+1]:c.Offsets[i+1]] }

func (c CodeLists) check() error {
	switch {
	case c.Len() > maxIDBatch:
		return invalid("a batch of %d has more than the limit of %d IDs or prefixes", c.Len(), maxIDBatch)
	case len(c.Offsets) == 0 && len(c.Values) == 0:
		return nil
	case len(c.Offsets) == 0 || c.Offsets[0] != 0 || c.Offsets[c.Len()] != int64(len(c.Values)) || !slices.IsSorted(c.Offsets):
		return invalid("the offsets must rise from 0 to the number of values, which is %d", len(c.Values))
	}
	return nil
}

// words returns list i as the index compares it, without copying.
func (c CodeLists) words(i int) []uint64 {
	words, _ := mapped.Words[uint64](mapped.Bytes(c.At(i))) // int64 is aligned as uint64 is
	return words
}

func (t *Tensor) needIDs() error {
	if _, isIDs := t.Numbering(); !isIDs {
		return invalid("%s has no index of IDs; deduplicating it makes a tensor that has", t)
	}
	return nil
}

// LookupIDs returns the row that has each whole ID, or -1 if none has. The IDs are integers of the shape [..., L],
// where L is the tensor's number of columns.
func (t *Tensor) LookupIDs(ctx context.Context, ids Array) ([]int64, error) {
	if err := t.needIDs(); err != nil {
		return nil, err
	}
	lists, err := CodeListsOf(ids)
	if err != nil {
		return nil, err
	}
	if ids.Shape[len(ids.Shape)-1] != t.shape[1] {
		return nil, invalid("the IDs have the shape %v, but a whole ID of %s has %d codes, counting the one that makes it unique",
			ids.Shape, t, t.shape[1])
	}
	rows := slices.Repeat([]int64{-1}, lists.Len())
	err = t.read(func() {
		s := t.idSearch(ctx)
		var block [][]uint64
		for first := 0; first < len(rows); first += len(block) {
			block = block[:0]
			for i := first; i < min(first+s.block(), len(rows)); i++ {
				block = append(block, lists.words(i))
			}
			for _, index := range t.idIndex {
				for i, m := range s.matchAll(index, block) {
					if !m.empty() {
						rows[first+i] = int64(index.Uint(m.start.low))
					}
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// NextCodes returns, for each prefix, the distinct codes that follow it in some ID, in rising order. A prefix may be
// empty. One that starts no ID, or that is a whole ID, gets an empty list.
//
// Equal prefixes are searched once. The cost follows the number of next codes and the logarithm of the number of IDs.
// Appends leave the index in several sorted runs, each of which is searched.
func (t *Tensor) NextCodes(ctx context.Context, prefixes CodeLists) (CodeLists, error) {
	distinct, which, err := t.nextOfDistinct(ctx, prefixes)
	if err != nil {
		return CodeLists{}, err
	}
	next := CodeLists{Offsets: make([]int64, len(which)+1)}
	for i, list := range which {
		next.Offsets[i+1] = next.Offsets[i] + int64(len(distinct.At(list)))
	}
	total := next.Offsets[len(which)]
	if total > maxNextCodes {
		return CodeLists{}, errTooManyCodes
	}
	if err := memory.Check(8 * total); err != nil {
		return CodeLists{}, err
	}
	next.Values = make([]int64, 0, total)
	for _, list := range which {
		next.Values = append(next.Values, distinct.At(list)...)
	}
	return next, nil
}

// NextCodeMask is NextCodes as bools of the shape [prefixes, codebookSize], which are true for the codes that may
// follow. A next code outside the codebook is an error. It reuses the memory of out if that is large enough, and after
// an error out is empty.
func (t *Tensor) NextCodeMask(ctx context.Context, out *Array, prefixes CodeLists, codebookSize int64) error {
	err := t.nextCodeMask(ctx, out, prefixes, codebookSize)
	if err != nil {
		out.clear()
	}
	return err
}

func (t *Tensor) nextCodeMask(ctx context.Context, out *Array, prefixes CodeLists, size int64) error {
	if size < 1 {
		return invalid("the size of the codebook is %d; it must be positive", size)
	}
	distinct, which, err := t.nextOfDistinct(ctx, prefixes)
	if err != nil {
		return err
	}
	if err := out.Reset(Bool, int64(len(which)), Shape{size}); err != nil {
		return err
	}
	clear(out.Data)
	for i, list := range which {
		row := out.Data[int64(i)*size:][:size]
		for _, code := range distinct.At(list) {
			if code < 0 || code >= size {
				return invalid("in %s the code %d follows the prefix %v, but a codebook of %d has the codes 0 to %d", t, code, prefixes.At(i), size, size-1)
			}
			row[code] = 1
		}
	}
	return nil
}

// nextOfDistinct searches once for each distinct prefix, since beams share many. Prefix i gets the list which[i].
func (t *Tensor) nextOfDistinct(ctx context.Context, prefixes CodeLists) (next CodeLists, which []int, err error) {
	distinct, which, err := t.distinctPrefixes(prefixes)
	if err != nil {
		return CodeLists{}, nil, err
	}
	next.Offsets = make([]int64, 1, len(distinct)+1)
	err = t.readErr(func() error {
		s := t.idSearch(ctx)
		found := make([][]uint64, min(s.block(), len(distinct)))
		for block := range slices.Chunk(distinct, s.block()) {
			for _, index := range t.idIndex {
				if err := s.collectNext(index, block, found); err != nil {
					return err
				}
			}
			for i := range block {
				if err := t.appendFound(&next, found[i]); err != nil {
					return err
				}
				found[i] = found[i][:0]
			}
		}
		return nil
	})
	return next, which, err
}

// appendFound adds a list of the codes that collectNext has found in all the runs.
func (t *Tensor) appendFound(to *CodeLists, found []uint64) error {
	slices.Sort(found)
	flip := t.dtype.signFlip()
	for _, code := range slices.Compact(found) {
		if flip == 0 && code > math.MaxInt64 {
			return invalid("%s has the code %d, which is beyond int64", t, code)
		}
		to.Values = append(to.Values, int64(code^flip))
	}
	if len(to.Values) > maxNextCodes {
		return errTooManyCodes
	}
	to.Offsets = append(to.Offsets, int64(len(to.Values)))
	return nil
}

// distinctPrefixes checks the prefixes. Prefix i equals distinct[which[i]].
func (t *Tensor) distinctPrefixes(prefixes CodeLists) (distinct [][]uint64, which []int, err error) {
	if err := t.needIDs(); err != nil {
		return nil, nil, err
	}
	if err := prefixes.check(); err != nil {
		return nil, nil, err
	}
	const bytesPerPrefix = 128 // in the map and the lists, besides its codes
	if err := memory.Check(bytesPerPrefix*int64(prefixes.Len()) + 8*int64(len(prefixes.Values))); err != nil {
		return nil, nil, err
	}
	which = make([]int, prefixes.Len())
	seen := make(map[string]int, min(len(which), 1<<16))
	for i := range which {
		prefix := prefixes.words(i)
		if int64(len(prefix)) > t.shape[1] {
			return nil, nil, invalid("prefix %d has %d values, but the IDs of %s have %d", i, len(prefix), t, t.shape[1])
		}
		list, known := seen[string(mapped.Bytes(prefix))]
		if !known {
			list = len(distinct)
			seen[string(mapped.Bytes(prefix))] = list
			distinct = append(distinct, prefix)
		}
		which[i] = list
	}
	return distinct, which, nil
}
