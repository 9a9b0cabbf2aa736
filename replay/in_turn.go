package replay

import (
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/rng"
)

// drawsInTurn reports whether each item of a draw depends on those before it.
func (l *layout) drawsInTurn(o SampleOptions) bool { return l.drawsDistinct(o) || o.MaxTokens > 0 }

func (l *layout) drawsDistinct(o SampleOptions) bool { return o.Distinct || o.Groups || l.maxDraws > 0 }

func (l *layout) checkInTurn(o SampleOptions) error {
	switch {
	case o.MaxTokens < 0 || o.MaxTokens == 0 && len(o.TokenFields) > 0:
		return invalid("‹max_tokens› must be at least 1, not %d", o.MaxTokens)
	case len(o.Uncounted) > 0 && l.maxDraws == 0:
		return errNoMaxDraws
	case !l.drawsInTurn(o):
		return nil
	case o.Stratified || o.ByEpisode:
		return invalid("a draw without replacement, or of a number of tokens, is not stratified and not by episode")
	case o.Groups && l.group == nil:
		return invalid("it was created without ‹group›, so it has no groups")
	case l.drawsDistinct(o) && int64(o.BatchSize)*l.itemRows(o) > l.Capacity:
		return invalid("it holds at most %d rows, so %d cannot be drawn without replacement", l.Capacity, int64(o.BatchSize)*l.itemRows(o))
	}
	_, err := l.newTokenCount(o)
	return err
}

// itemRows is how many rows of the batch each item takes.
func (l *layout) itemRows(o SampleOptions) int64 {
	if o.Groups {
		return int64(l.Rollouts.GroupSize)
	}
	return 1
}

// A tokenCount adds up the lengths of a batch's rows.
type tokenCount struct {
	fields   []*placedField
	sums     []int64 // by field
	together bool
}

func (l *layout) newTokenCount(o SampleOptions) (t tokenCount, err error) {
	if o.MaxTokens == 0 {
		return t, nil
	}
	t.together = len(o.TokenFields) > 0
	for _, name := range o.TokenFields {
		if _, err := l.field(name); err != nil {
			return t, err
		}
	}
	for _, f := range l.ragged {
		if !f.IsText() && (!t.together || slices.Contains(o.TokenFields, f.Name)) {
			t.fields = append(t.fields, f)
		}
	}
	if len(t.fields) < max(len(o.TokenFields), 1) {
		return t, invalid("‹max_tokens› counts the values of arrays of any length, and needs such a field")
	}
	t.sums = make([]int64, len(t.fields))
	return t, nil
}

// add counts the rows at some positions, and returns the tokens so far. It reads the file.
func (t *tokenCount) add(s *state, positions []int64) (tokens int64) {
	for _, position := range positions {
		row := s.looseRow(position)
		for i, f := range t.fields {
			t.sums[i] += f.lengthIn(row)
		}
	}
	if !t.together {
		return slices.Max(t.sums)
	}
	for _, sum := range t.sums {
		tokens += sum
	}
	return tokens
}

// drawInTurn is pick for items that are drawn one after the other. To draw without replacement, it takes each item's
// leaf out of the tree, and puts them all back at the end.
func (s *state) drawInTurn(out *Batch, random rng.Stream, x *drawIndex, o SampleOptions) ([]int64, error) {
	tokens, _ := s.newTokenCount(o) // the options have been checked
	positions, leaves, slots := s.scratch.positions[:0], s.scratch.numbers[:0], s.scratch.slots[:0]
	each := int(s.itemRows(o))
	defer s.hideSpent(x, o.Uncounted)()
	err := s.object.Read(func() error {
		for (len(slots) < o.BatchSize || o.BatchSize == 0) && len(positions)+each <= maxBatchRows {
			if x.tree.Sum() == 0 && o.BatchSize == 0 {
				return nil
			} else if x.tree.Sum() == 0 {
				return s.errTooFew(x.drawMode, len(slots), o.BatchSize)
			}
			var word uint64
			random, word = random.Next()
			slot, err := x.tree.Find(float64(float64(word>>11)*0x1p-53) * x.tree.Sum())
			if err != nil {
				return err
			}
			rows := []int64{s.slots().position(slot)}
			if o.Groups {
				rows = s.groupOf(slot).members
			}
			if o.MaxTokens > 0 {
				if n := tokens.add(s, rows); n > o.MaxTokens && len(slots) == 0 {
					return invalid("the item with the id %d has %d tokens by itself, more than ‹max_tokens›, %d", s.idOf(rows[0]), n, o.MaxTokens)
				} else if n > o.MaxTokens {
					return nil
				}
			}
			leaf, _ := x.tree.Get(slot)
			positions, leaves, slots = append(positions, rows...), append(leaves, leaf), append(slots, slot)
			if s.drawsDistinct(o) {
				_ = x.tree.Set(slot, 0)
			}
		}
		return nil
	})
	_ = x.tree.SetBatch(slots, leaves)
	s.scratch.positions, s.scratch.numbers, s.scratch.slots = positions, leaves, slots
	if err == nil {
		err = out.reset(s.layout, len(positions), o, everyField)
	}
	if err != nil {
		return nil, err
	}
	for i := range positions {
		out.Probability[i] = leaves[i/each]
	}
	x.weigh(out, o)
	return positions, nil
}

// errTooFew says how many items of a mode can be drawn, and what keeps others from it.
func (s *state) errTooFew(c drawMode, found, wanted int) error {
	noun, why := "item", ""
	if c.groups {
		noun = "complete group"
		if len(s.openGroups) > 0 {
			why += fmt.Sprintf("; some groups have fewer than %d rows", s.Rollouts.GroupSize)
		}
	}
	if s.unfilled > 0 {
		why += fmt.Sprintf("; %s of %d still to be filled in", plural.Count(s.unfilled, "row"), s.len())
	}
	if c.bound != nil {
		why += fmt.Sprintf("; %q must be at least %d", c.bound.Name, c.least)
	}
	return errs.New(ErrNotReady, "it has %s that can be drawn, and the batch needs %d%s", plural.Count(found, noun), wanted, why)
}
