package spill

import (
	"context"
	"hash/maphash"

	"github.com/ladle/ladle/internal/engine/intern"
)

// numberingParts is how many parts a Numbering splits its strings into.
const numberingParts = 256

// A Numbering numbers byte strings from 0, in order of first appearance, as an intern.Table does. It takes any
// amount of them, and so answers only once it has all: call Add for each, repeats too, then Finish, and then Next
// for each in the same order.
//
// It reads and writes only in sequence, and sorts nothing:
//
//  1. Add appends each string to a part, chosen by its hash, and notes that part in the route.
//  2. Each part is numbered by itself in a table. One that is too large for that gets a Numbering of its own.
//  3. Following the route meets the strings in their first order. Each that is new in its part gets the next number.
//  4. Each part's own numbers are replaced by those, which takes 8 bytes of memory for each of its distinct strings.
//  5. Next follows the route again.
type Numbering struct {
	dir        string
	tableBytes int64
	seed       maphash.Seed
	route      *streams // has one stream
	parts      *streams // the strings, and after Finish their numbers

	routeReader *streamReader
	partReaders []*streamReader
}

// NewNumbering returns an empty numbering that spills into dir, and whose table may take about tableBytes. Close it
// when done.
func NewNumbering(dir string, tableBytes int64) *Numbering {
	return &Numbering{
		dir: dir, tableBytes: tableBytes, seed: maphash.MakeSeed(),
		route: newStreams(dir, 1), parts: newStreams(dir, numberingParts),
	}
}

// Add appends a copy of text.
func (n *Numbering) Add(text []byte) error {
	part := maphash.Bytes(n.seed, text) % numberingParts
	if err := n.route.each[0].add(int64(part), nil); err != nil {
		return err
	}
	return n.parts.each[part].add(0, text)
}

// Finish numbers the strings, and passes each distinct one to fn, in order of number. Call it once.
func (n *Numbering) Finish(ctx context.Context, fn func(text []byte) error) error {
	local := newStreams(n.dir, numberingParts)
	defer local.close()
	var table intern.Table
	for i := range numberingParts {
		if err := n.numberPart(ctx, &table, &n.parts.each[i], &local.each[i]); err != nil {
			return err
		}
	}
	n.parts.close()

	firsts := newStreams(n.dir, numberingParts)
	defer firsts.close()
	if err := n.numberFirsts(ctx, local, firsts, fn); err != nil {
		return err
	}

	n.parts = newStreams(n.dir, numberingParts)
	for i := range numberingParts {
		if err := renumber(ctx, &local.each[i], &firsts.each[i], &n.parts.each[i]); err != nil {
			return err
		}
	}
	n.routeReader = n.route.each[0].reader(ctx)
	n.partReaders = n.parts.readers(ctx)
	return nil
}

// numberPart gives out a record for each string of a part, with its number within the part. The first of each number
// has the string too.
func (n *Numbering) numberPart(ctx context.Context, table *intern.Table, part, out *stream) error {
	table.Reset()
	strings := part.reader(ctx)
	for range part.records {
		_, text, err := strings.next()
		if err != nil {
			return err
		}
		distinct := table.Len()
		number, err := table.Add(text)
		if err != nil {
			return err
		}
		if number < distinct {
			text = nil
		} else if distinct > 0 && table.Size() > n.tableBytes {
			*table = intern.Table{}
			out.reset()
			return n.numberLargePart(ctx, part, out)
		}
		if err := out.add(number, text); err != nil {
			return err
		}
	}
	return nil
}

// numberLargePart is numberPart for a part that does not fit in the table.
func (n *Numbering) numberLargePart(ctx context.Context, part, out *stream) error {
	inner := NewNumbering(n.dir, n.tableBytes)
	defer inner.Close()
	strings := part.reader(ctx)
	for range part.records {
		_, text, err := strings.next()
		if err == nil {
			err = inner.Add(text)
		}
		if err != nil {
			return err
		}
	}
	if err := inner.Finish(ctx, func([]byte) error { return nil }); err != nil {
		return err
	}
	strings = part.reader(ctx)
	var distinct int64
	for range part.records {
		_, text, err := strings.next()
		if err != nil {
			return err
		}
		number, err := inner.Next()
		if err != nil {
			return err
		}
		if number < distinct {
			text = nil
		}
		distinct = max(distinct, number+1)
		if err := out.add(number, text); err != nil {
			return err
		}
	}
	return nil
}

// numberFirsts gives firsts the final number of each part's distinct strings, and passes those strings to fn.
func (n *Numbering) numberFirsts(ctx context.Context, local, firsts *streams, fn func([]byte) error) error {
	route, parts := n.route.each[0].reader(ctx), local.readers(ctx)
	var distinct int64
	for range n.route.each[0].records {
		part, _, err := route.next()
		if err != nil {
			return err
		}
		number, text, err := parts[part].next()
		if err != nil {
			return err
		}
		if number < firsts.each[part].records {
			continue
		}
		if err := firsts.each[part].add(distinct, nil); err != nil {
			return err
		}
		if err := fn(text); err != nil {
			return err
		}
		distinct++
	}
	return nil
}

// renumber gives out the final number of each string of one part.
func renumber(ctx context.Context, local, firsts, out *stream) (err error) {
	final := make([]int64, firsts.records)
	reader := firsts.reader(ctx)
	for i := range final {
		if final[i], _, err = reader.next(); err != nil {
			return err
		}
	}
	reader = local.reader(ctx)
	for range local.records {
		number, _, err := reader.next()
		if err == nil {
			err = out.add(final[number], nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Next returns the number of the next string that Add was given. It stops with the context of Finish.
func (n *Numbering) Next() (int64, error) {
	part, _, err := n.routeReader.next()
	if err != nil {
		return 0, err
	}
	number, _, err := n.partReaders[part].next()
	return number, err
}

// Close frees the disk space.
func (n *Numbering) Close() {
	n.route.close()
	n.parts.close()
}
