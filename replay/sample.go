package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/rng"
)

// ErrNotReady is a draw from a buffer that is empty, is below its minimum size, or has no item that
// could be drawn in that way. It is a store.ErrInvalid too.
var ErrNotReady = invalid("not ready")

// SampleOptions describe a draw.
//
// A batch depends on the rows, their priorities, how many rows were ever added, the options and the seed. It does not
// depend on ids. The first draw of each sort builds a tree in one pass, and later ones scan nothing.
type SampleOptions struct {
	BatchSize int
	Seed      uint64
	// Distinct draws without replacement: each item in turn, from those not drawn yet. Groups, and the rows of a
	// buffer with MaxDraws, are always drawn so. Each item has the probability and weight it had for the first pick.
	Distinct bool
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
	// StepRewards also gives each step's own reward.
	StepRewards bool
	// Length, unless zero, makes each item a sequence of that many steps of one episode, with
	// the id and priority of the first.
	Length int
	// Partial also draws the items that have fewer steps: the newest of an open episode, and sequences that meet
	// an episode's end. The rest of such a sequence repeats its last step.
	Partial bool
	// ByEpisode chooses an episode uniformly, among those that have Length steps, and then a start in it. With
	// Partial every episode can be chosen, and a shorter one is drawn whole.
	ByEpisode bool
	// Goal draws only from episodes that are over, and gives each item the GoalFields of another step of its episode.
	Goal       Goal
	GoalFields []string

	// Groups makes each item a complete group, by the mean of its priorities. The batch has each group's rows
	// together, oldest first.
	Groups bool
	// AtLeast may name one integer field, and the least value of it that a row must have to be drawn. A
	// group needs it in every row. The other rows stay until they are the oldest of a full buffer.
	AtLeast map[string]int64
	// MaxTokens, unless zero, ends the batch before the first item with which TokenFields together, or without
	// them any one field of any length but text, would have more values than that. BatchSize may then be zero for
	// no other limit. A first item that is too long by itself is an error.
	MaxTokens   int64
	TokenFields []string
	// Peek keeps a Buffer from counting the draw towards MaxDraws. A View never counts one.
	Peek bool
	// Uncounted has a row's id once for each earlier draw of it that Count has yet to be told of. Rows that those
	// would delete are not drawn.
	Uncounted []int64

	// Wait makes a Buffer wait, for as long as the context lasts, instead of returning ErrNotReady.
	// One that has SamplesPerInsert always does.
	Wait bool
	// Deadline, unless zero, ends any wait with ErrNotReady.
	Deadline time.Time
}

// checkOptions checks the options of a draw, and returns its mode.
func (l *layout) checkOptions(o SampleOptions) (drawMode, error) {
	span := max(o.Steps, o.Length, 1)
	switch {
	case o.BatchSize < 0 || o.BatchSize == 0 && o.MaxTokens == 0:
		return drawMode{}, invalid("the batch size must be at least 1, not %d", o.BatchSize)
	case o.Steps < 0 || o.Length < 0 || int64(span) > l.Capacity:
		return drawMode{}, invalid("the steps of an item must be from 1 to the capacity, %d, not %d", l.Capacity, min(o.Steps, o.Length, 0)+max(o.Steps, o.Length, 0))
	case o.BatchSize > maxBatchRows/span:
		return drawMode{}, invalid("a batch of %d items of %d steps passes the limit of %d rows", o.BatchSize, span, maxBatchRows)
	case !within(o.Beta, 0, maxAlpha):
		return drawMode{}, invalid("beta must be from 0 to %d, not %g", maxAlpha, o.Beta)
	case o.Steps > 0 && o.Length > 0:
		return drawMode{}, invalid("a draw gives n-step transitions or sequences, not both")
	case o.Partial && o.Steps+o.Length == 0:
		return drawMode{}, invalid("‹partial› needs a number of steps or a length")
	case o.ByEpisode && (o.Length == 0 || o.Stratified || o.Goal != ""):
		return drawMode{}, invalid("‹by_episode› needs a length, and goes with no strata and no goal")
	case (o.Steps+o.Length > 0 || o.Goal != "") && l.Episodes == nil:
		return drawMode{}, invalid("it was created without episodes, so its rows are not steps")
	case o.Steps > 0 && l.reward == nil:
		return drawMode{}, invalid("it was created without naming a reward, so it has no n-step returns")
	case o.Steps > 0 && !(o.Gamma > 0 && o.Gamma <= 1):
		return drawMode{}, invalid("an n-step draw needs a gamma above 0 and at most 1, not %g", o.Gamma)
	case o.Steps == 0 && o.Gamma != 0:
		return drawMode{}, invalid("a gamma needs a number of steps")
	case o.Steps == 0 && o.StepRewards:
		return drawMode{}, invalid("‹step_rewards› needs a number of steps")
	}
	c := drawMode{uniform: o.Uniform || l.Alpha == 0 || o.ByEpisode}
	switch {
	case o.Goal != "":
		c.ahead, c.orClosed = wholeEpisode, true
	case !o.Partial:
		c.ahead, c.orClosed = int64(span-1), o.Steps > 1
	}
	c.groups = o.Groups
	for name, least := range o.AtLeast {
		f, err := l.field(name)
		if err != nil {
			return c, err
		}
		if len(o.AtLeast) > 1 || !f.isOneInteger() || o.ByEpisode {
			return c, invalid("‹at_least› takes one field of one integer, and does not go with ‹by_episode›")
		}
		c.bound, c.least = f, least
	}
	return c, cmp.Or(l.checkGoal(o), l.checkInTurn(o))
}

// ready returns the index to draw from, or nil if all rows are equally likely. If nothing can be drawn it returns
// ErrNotReady.
func (s *state) ready(c drawMode, o SampleOptions) (*drawIndex, error) {
	switch {
	case s.len() == 0:
		return nil, errs.New(ErrNotReady, "it is empty")
	case s.len() < s.MinSize:
		return nil, errs.New(ErrNotReady, "it has %d rows, and is sampled from %d on", s.len(), s.MinSize)
	case c == drawMode{uniform: true} && s.holes+s.unfilled == 0 && !s.drawsInTurn(o):
		return nil, nil
	}
	if err := cmp.Or(s.checkIndex(c), s.readBound(c.bound)); err != nil {
		return nil, err
	}
	switch x := s.index(c); {
	case x.tree.Sum() > 0:
		return x, nil
	case c.groups || c.bound != nil || s.unfilled > 0:
		return nil, s.errTooFew(c, 0, max(o.BatchSize, 1))
	case x.eligible == nil || slices.ContainsFunc(x.eligible, func(word uint64) bool { return word != 0 }):
		return nil, errs.New(ErrNotReady, "every priority is zero")
	}
	if c.ahead == wholeEpisode {
		return nil, errs.New(ErrNotReady, "no episode is over yet")
	}
	return nil, errs.New(ErrNotReady, "no episode has %d steps in it yet", c.ahead+1)
}

// pick draws the positions of a batch's rows from the index that ready returned. It sizes the batch, and gives it
// their probabilities and weights.
func (s *state) pick(out *Batch, x *drawIndex, o SampleOptions) (positions []int64, err error) {
	random := rng.Stream(rng.Derive(rng.Root(o.Seed), 0))
	if s.drawsInTurn(o) {
		return s.drawInTurn(out, random, x, o)
	}
	if err := out.reset(s.layout, o.BatchSize, o, everyField); err != nil {
		return nil, err
	}
	positions = sized(s.scratch.positions, o.BatchSize)
	s.scratch.positions = positions
	switch {
	case o.ByEpisode:
		err = s.drawByEpisode(out, positions, random, o)
	case x == nil:
		s.drawUniform(out, positions, random, o.Stratified)
	default:
		err = s.drawWeighted(out, positions, random, x, o)
	}
	return positions, err
}

// readBatch gives a batch the ids and the fields of the rows that pick drew.
func (s *state) readBatch(out *Batch, positions []int64, o SampleOptions) error {
	for i, position := range positions {
		out.IDs[i] = s.idOf(position)
	}
	return s.object.Read(func() error {
		if s.loose {
			return s.gatherLoose(out, positions, everyField)
		}
		s.gather(out, positions, o)
		return s.gatherGoals(out, positions, o)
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
	slots := s.slots()
	for i, slot := range positions {
		leaves[i], _ = x.tree.Get(slot)
		positions[i] = slots.position(slot)
	}
	x.weigh(out, o)
	return nil
}

// weigh turns the leaves in out.Probability into probabilities and importance weights. The smallest leaf has the
// largest weight, which is scaled to 1.
func (x *drawIndex) weigh(out *Batch, o SampleOptions) {
	total, least := x.tree.Sum(), x.tree.Min()
	if o.NormalizeByBatch {
		least = slices.Min(out.Probability)
	}
	for i, leaf := range out.Probability {
		out.Probability[i] = leaf / total
		out.Weight[i] = least / leaf
	}
	powAll(out.Weight, o.Beta)
	for i, w := range out.Weight {
		out.Weight[i] = min(w, 1)
	}
}
