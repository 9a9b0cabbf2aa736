package tensor

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
)

// Duplicates says what Merge does with a key that comes more than once.
type Duplicates int

// The choices of Duplicates.
const (
	RefuseDuplicates Duplicates = iota
	KeepFirst
	KeepLast
)

// Missing says what Merge does if integer keys are not 0, 1, 2 and so on without a gap.
type Missing int

// The choices of Missing.
const (
	RefuseMissing Missing = iota
	// FillMissing gives every element of a row that has no key the value MergeOptions.Fill.
	FillMissing
	// Sparse stores only the rows that there are, with a key index, as for text keys.
	Sparse
)

// MergeOptions are the settings of Merge.
type MergeOptions struct {
	Options
	Duplicates Duplicates
	Missing    Missing
	Fill       float64
	// Rows, unless zero, is how many rows the tensor must come to have, so that keys
	// missing at the end are noticed.
	Rows int64
	// Append adds to the tensor if it exists, as if its rows were the first shard. New
	// rows follow the old ones.
	Append bool
}

// A MergeSummary counts rows.
type MergeSummary struct {
	Read int64
	// Added includes those that were Filled.
	Added, Filled int64
	// Duplicates counts the rows that lost to another row with the same key, stored rows included.
	Duplicates int64
}

// Merge stores keyed rows as one tensor of their dtype, in the order of their keys, so that
// with integer keys a row's number is its key. Text keys are ordered by their bytes, and get
// a key index; if any key is text, the integers are taken as text too.
//
// The rows pass through a temporary file, and only text keys are all held in memory. Merge is
// done with a shard before it asks for the next.
func Merge(ctx context.Context, tx *store.Tx, name string, shards iter.Seq2[Shard, error], opts MergeOptions) (MergeSummary, error) {
	m := &merger{opts: opts}
	if err := m.start(ctx, tx, name); err != nil {
		return MergeSummary{}, err
	}
	m.input = newMergeInput(m.edit)
	defer m.input.close()
	for shard, err := range shards {
		if err == nil {
			err = m.input.add(shard)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return MergeSummary{}, err
		}
	}
	if err := m.merge(); err != nil {
		return MergeSummary{}, err
	}
	return m.summary, nil
}

// A merger is one run of Merge. It reads all the shards into a mergeInput, plans where each row goes
// (merge_plan.go), and only then writes.
type merger struct {
	*edit
	opts    MergeOptions
	input   *mergeInput
	summary MergeSummary
}

func (m *merger) start(ctx context.Context, tx *store.Tx, name string) error {
	exists, err := tx.Exists(name)
	switch o := m.opts; {
	case err != nil:
	case o.Append && o.Overwrite:
		err = invalid("a merge cannot both append and overwrite")
	case o.Duplicates < RefuseDuplicates || o.Duplicates > KeepLast || o.Missing < RefuseMissing || o.Missing > Sparse:
		err = invalid("unknown rule for duplicate or missing keys")
	case o.Rows < 0:
		err = invalid("the number of rows is %d; it must be positive", o.Rows)
	case exists && o.Append:
		m.edit, err = editOld(ctx, tx, name, o.Options)
	default:
		m.edit, err = editNew(ctx, tx, name, o.Options)
	}
	return err
}

func (m *merger) merge() error {
	in, finish := m.input, m.commit
	m.summary.Read = in.count
	// Decide the dtype and the kind of keys.
	if in.dtype == 0 {
		if m.old == nil {
			return invalid("there are no rows to merge")
		}
		in.dtype, in.row = m.old.dtype, m.old.shape.row()
	}
	kind, err := m.keyKind()
	if err == nil && m.old == nil {
		err = m.startEmpty(in.dtype, in.row, kind)
		finish = m.create
	}
	if err != nil {
		return err
	}

	// Plan. Then write the replaced rows, the new rows and their keys.
	p, err := m.plan()
	defer func() { p.added.Close() }() // p is set even if planning failed
	if err == nil && len(p.replaced) > 0 {
		err = m.replaceRows(p)
	}
	if err == nil && m.summary.Added > 0 {
		err = m.addRows(in.dtype, func(w io.Writer) (int64, error) { return m.summary.Added, m.writeRows(w, p) })
	}
	if err == nil && kind != "" {
		err = m.writeKeys(p)
	}
	if err != nil {
		return err
	}
	return finish()
}

func (m *merger) replaceRows(p *mergePlan) error {
	size := int64(len(p.replaced)) * m.input.stride
	if err := memory.Check(size); err != nil {
		return err
	}
	data := make([]byte, size)
	if err := m.input.rows.gather(data, p.replacing, m.input.stride); err != nil {
		return err
	}
	return m.setRows(p.replaced, data)
}

// keyKind decides what the keys are, and checks that against the options and any old tensor.
func (m *merger) keyKind() (kind keyKind, err error) {
	text := m.input.firstText
	switch {
	case m.old != nil:
		kind = m.old.keys.kind
	case text != "":
		kind = textKeys
	case m.opts.Missing == Sparse:
		kind = intKeys
	}
	switch {
	case text != "" && kind != textKeys:
		err = invalid("%s is text, but the keys of %s are integers", text, m.old)
	case kind == "" && m.opts.Missing == Sparse:
		err = invalid("%s has no key index, so sparse keys cannot be added to it", m.old)
	case kind != "" && m.opts.Missing == FillMissing && m.old != nil:
		err = invalid("%s has a key index, so there is nothing to fill", m.old)
	case kind != "" && m.opts.Missing == FillMissing:
		err = invalid("%s is text, so there is nothing to fill", text)
	case m.opts.Missing == FillMissing && m.old != nil && m.old.stored.Numbering != "":
		err = invalid("%s holds IDs, which cannot be filled in", m.old)
	}
	return kind, err
}

func (m *merger) writeRows(w io.Writer, p *mergePlan) error {
	in, next := m.input, m.old.Len()
	fillUpTo := func(row int64) (err error) {
		for left := (row - next) * in.stride; err == nil && left > 0; left -= int64(len(p.fill)) {
			_, err = w.Write(p.fill[:min(left, int64(len(p.fill)))])
		}
		next = row + 1
		return err
	}
	var keys, arrivals []int64
	var buf []byte
	flush := func() error {
		buf = slices.Grow(buf[:0], len(keys)*int(in.stride))[:len(keys)*int(in.stride)]
		err := in.rows.gather(buf, arrivals, in.stride)
		for i := 0; err == nil && i < len(keys); i++ {
			if p.fill != nil {
				err = fillUpTo(keys[i])
			}
			if err == nil {
				_, err = w.Write(buf[int64(i)*in.stride:][:in.stride])
			}
		}
		keys, arrivals = keys[:0], arrivals[:0]
		return err
	}
	step := int(min(max(1, m.bufferBytes/max(in.stride, 1)), maxSpoolGather))
	err := p.added.Replay(m.ctx, func(_ int, a, b []int64) (err error) {
		for i := 0; err == nil && i < len(a); i++ {
			keys = append(keys, a[i])
			arrivals = append(arrivals, b[i])
			if len(keys) == step {
				err = flush()
			}
		}
		return err
	})
	if err == nil {
		err = flush()
	}
	if err == nil && p.fill != nil {
		err = fillUpTo(m.old.Len() + m.summary.Added)
	}
	return err
}

func (m *merger) writeKeys(p *mergePlan) error {
	w := m.newKeyWriter()
	defer w.entries.Close()
	err := p.added.Replay(m.ctx, func(_ int, keys, _ []int64) error {
		for _, key := range keys {
			if m.old.keys.kind == textKeys {
				w.addText(m.input.textOf(key))
			} else {
				w.addInt(key)
			}
		}
		return m.err
	})
	if err != nil {
		return err
	}
	return w.finish()
}
