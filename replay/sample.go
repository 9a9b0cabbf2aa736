package replay

import (
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// ErrNotReady is a draw from a buffer that is empty, is below its minimum size, or has no item that
// could be drawn in that way. It is a store.ErrInvalid too.
var ErrNotReady = invalid("not ready")

// SampleOptions describe a draw. Items are drawn with replacement.
type SampleOptions struct {
	BatchSize int
	Seed      uint64
	// Beta is the exponent of the importance weights, (N·P)^-Beta. They are divided by the
	// largest that any item could get, or with NormalizeByBatch by the largest in the batch.
	Beta             float64
	NormalizeByBatch bool
	// Uniform ignores the priorities.
	Uniform bool
	// Stratified draws one item from each of BatchSize equal parts of the whole probability.
	Stratified bool

	// Steps, unless zero, makes each item a transition of that many steps, or of fewer if its
	// episode ends sooner. Its reward is their sum, discounted by Gamma, and its next values and
	// flags are those of the last.
	Steps int
	Gamma float64
	// Length, unless zero, makes each item a sequence of that many steps of one episode, with
	// the id and priority of the first.
	Length int

	// Wait makes a Buffer wait, for as long as the context lasts, instead of returning ErrNotReady.
	// One that has SamplesPerInsert always does.
	Wait bool
}

// A Batch is the result of a draw. It shares no memory with the file.
type Batch struct {
	// Version is one at which a View gives this batch again. It is 0 if the draw saw writes that
	// were not yet durable.
	Version store.Version
	IDs     []int64
	// Probability is that of each item in one independent draw.
	Probability, Weight []float64
	// Fields has an array for each: [BatchSize, ...], or [BatchSize, Length, ...] for sequences.
	Fields map[string]tensor.Array

	// An n-step draw sets Steps to the number that each item has, and Discount to the factor of
	// its next value: Gamma to that power, or 0 if the episode terminated.
	Steps    []int64
	Discount []float64

	arrays []tensor.Array // by field
}

// checkOptions checks the options of a draw, and returns its mode.
func (l *layout) checkOptions(o SampleOptions) (drawMode, error) {
	span := max(o.Steps, o.Length, 1)
	switch {
	case o.BatchSize < 1:
		return drawMode{}, invalid("the batch size must be at least 1, not %d", o.BatchSize)
	case o.Steps < 0 || o.Length < 0 || int64(span) > l.Capacity:
		return drawMode{}, invalid("the steps of an item must be from 1 to the capacity, %d, not %d", l.Capacity, min(o.Steps, o.Length, 0)+max(o.Steps, o.Length, 0))
	case o.BatchSize > maxBatchRows/span:
		return drawMode{}, invalid("a batch of %d items of %d steps passes the limit of %d rows", o.BatchSize, span, maxBatchRows)
	case !within(o.Beta, 0, maxAlpha):
		return drawMode{}, invalid("beta must be from 0 to %d, not %g", maxAlpha, o.Beta)
	case o.Steps > 0 && o.Length > 0:
		return drawMode{}, invalid("a draw gives n-step transitions or sequences, not both")
	case o.Steps+o.Length > 0 && l.Episodes == nil:
		return drawMode{}, invalid("it was created without episodes, so its rows are not steps")
	case o.Steps > 0 && l.reward == nil:
		return drawMode{}, invalid("it was created without naming a reward, so it has no n-step returns")
	case o.Steps > 0 && !(o.Gamma > 0 && o.Gamma <= 1):
		return drawMode{}, invalid("an n-step draw needs a gamma above 0 and at most 1, not %g", o.Gamma)
	case o.Steps == 0 && o.Gamma != 0:
		return drawMode{}, invalid("a gamma needs a number of steps")
	}
	return drawMode{ahead: int64(span - 1), orClosed: o.Steps > 1, uniform: o.Uniform || l.Alpha == 0}, nil
}

// ready returns the index to draw from, or nil if all rows are equally likely. If nothing can be drawn it returns
// ErrNotReady.
func (s *state) ready(c drawMode) (*drawIndex, error) {
	switch {
	case s.len() == 0:
		return nil, errs.New(ErrNotReady, "it is empty")
	case s.len() < s.MinSize:
		return nil, errs.New(ErrNotReady, "it has %d rows, and is sampled from %d on", s.len(), s.MinSize)
	case c.uniform && c.ahead == 0:
		return nil, nil
	}
	if err := s.checkIndex(c); err != nil {
		return nil, err
	}
	switch x := s.index(c); {
	case x.tree.Sum() > 0:
		return x, nil
	case x.eligible == nil || slices.ContainsFunc(x.eligible, func(word uint64) bool { return word != 0 }):
		return nil, errs.New(ErrNotReady, "every priority is zero")
	}
	return nil, errs.New(ErrNotReady, "no episode has %d steps in it yet", c.ahead+1)
}

// sample draws a batch from the index that ready returned.
func (s *state) sample(out *Batch, x *drawIndex, o SampleOptions) error {
	if err := out.reset(s.layout, o); err != nil {
		return err
	}

	// Draw the rows' positions, with their probabilities and weights.
	positions := sized(s.scratch.positions, o.BatchSize)
	s.scratch.positions = positions
	random := rng.Stream(rng.Derive(rng.Root(o.Seed), 0))
	if x == nil {
		s.drawUniform(out, positions, random, o.Stratified)
	} else if err := s.drawWeighted(out, positions, random, x, o); err != nil {
		return err
	}

	// Read their ids and fields.
	for i, position := range positions {
		out.IDs[i] = s.idOf(position)
	}
	return s.object.Read(func() error {
		s.gather(out, positions, o)
		return nil
	})
}

func (s *state) drawUniform(out *Batch, positions []int64, random rng.Stream, stratified bool) {
	n := s.len()
	for i := range positions {
		var k uint64
		random, k = random.Below(uint64(n))
		if stratified {
			k = (uint64(i)*uint64(n) + k) / uint64(len(positions))
		}
		positions[i] = s.rows.first + int64(k)
		out.Probability[i] = 1 / float64(n)
		out.Weight[i] = 1
	}
}

func (s *state) drawWeighted(out *Batch, positions []int64, random rng.Stream, x *drawIndex, o SampleOptions) error {
	// Draw points between 0 and the total weight. out.Probability serves as the buffer for them, and then for the
	// leaves.
	total, leaves := x.tree.Sum(), out.Probability
	for i := range leaves {
		var word uint64
		random, word = random.Next()
		u := float64(float64(word>>11) * 0x1p-53)
		if o.Stratified {
			u = (float64(i) + u) / float64(len(leaves))
		}
		leaves[i] = u * total
	}

	// Find the leaf that covers each point.
	if err := x.tree.FindBatch(positions, leaves); err != nil {
		return err
	}
	slots, least := s.slots(), math.Inf(1)
	for i, slot := range positions {
		leaves[i], _ = x.tree.Get(slot)
		positions[i] = slots.position(slot)
		least = min(least, leaves[i])
	}

	// Compute the importance weights. The smallest leaf has the largest weight, which is scaled to 1.
	if !o.NormalizeByBatch {
		least = x.tree.Min()
	}
	for i, leaf := range leaves {
		out.Probability[i] = leaf / total
		out.Weight[i] = least / leaf
	}
	powAll(out.Weight, o.Beta)
	for i, w := range out.Weight {
		out.Weight[i] = min(w, 1)
	}
	return nil
}

// drawBytes is about what a row of a batch takes besides its fields: its id, its weights and scratch.
const drawBytes = 64

// reset sizes the batch, reusing its memory.
func (b *Batch) reset(l *layout, o SampleOptions) error {
	n := o.BatchSize
	if rows := int64(n) * int64(max(o.Length, 1)); rows*l.valueBytes > maxBatchBytes {
		return invalid("a batch of %d rows passes the limit of %d GiB", rows, maxBatchBytes>>30)
	} else if n > cap(b.IDs) {
		if err := memory.Check(rows * (l.valueBytes + drawBytes)); err != nil {
			return err
		}
	}
	b.IDs = sized(b.IDs, n)
	b.Probability = sized(b.Probability, n)
	b.Weight = sized(b.Weight, n)
	b.Steps = sized(b.Steps, n*min(o.Steps, 1))
	b.Discount = sized(b.Discount, n*min(o.Steps, 1))
	if b.Fields == nil {
		b.Fields = make(map[string]tensor.Array, len(l.fields))
	}
	clear(b.Fields)
	b.arrays = sized(b.arrays, len(l.fields))
	for i, f := range l.Fields {
		shape := f.Shape
		if o.Length > 0 {
			shape = append(tensor.Shape{int64(o.Length)}, shape...)
		}
		if err := b.arrays[i].Reset(f.DType, int64(n), shape); err != nil {
			return err
		}
		b.Fields[f.Name] = b.arrays[i]
	}
	return nil
}
