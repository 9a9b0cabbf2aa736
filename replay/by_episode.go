package replay

import (
	"cmp"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/tensor"
)

// A Goal says which step of an item's episode is its goal, as in hindsight experience replay.
type Goal string

// The goals.
const (
	FutureGoal  Goal = "future"  // the item itself or any later step
	FinalGoal   Goal = "final"   // the last step
	EpisodeGoal Goal = "episode" // any step
)

// An episodeTable lists each episode's rows, for the draws that need more than the next step. Like a drawIndex, it
// takes in new rows when it is next used.
type episodeTable struct {
	upTo    int64 // the rows from this position on are not in it yet
	list    []*episodeRows
	bySlot  []*episodeRows
	purgeAt int // the length of the list at which dropped episodes next leave it
}

// episodeRows has the ascending positions of an episode. Those at the front may have been dropped.
type episodeRows struct{ positions []int64 }

// tableBytes is about what a row takes in an episodeTable.
const tableBytes = 24

// trim forgets the rows before a position, and returns the rest.
func (e *episodeRows) trim(first int64) []int64 {
	if len(e.positions) > 0 && e.positions[0] < first {
		i, _ := slices.BinarySearch(e.positions, first)
		e.positions = e.positions[i:]
	}
	return e.positions
}

// episodeTable returns the table, brought up to date.
func (s *state) episodeTable() (*episodeTable, error) {
	t := &s.table
	if s.len() > int64(cap(t.bySlot)) {
		if err := memory.Check(int64(cap(s.priorities)) * tableBytes); err != nil {
			return nil, err
		}
	}
	t.bySlot = extend(t.bySlot, s.len(), s.Capacity)
	for position := max(t.upTo, s.rows.first); position < s.rows.count; position++ {
		var e *episodeRows
		if before, ok := s.previous(position); ok {
			e = t.bySlot[s.slot(before)]
		} else {
			e = new(episodeRows)
			t.list = append(t.list, e)
		}
		e.positions = append(e.trim(s.rows.first), position)
		t.bySlot[s.slot(position)] = e
	}
	t.upTo = s.rows.count
	if len(t.list) >= t.purgeAt {
		t.purge(s.rows.first)
	}
	return t, nil
}

func (t *episodeTable) purge(first int64) {
	t.list = slices.DeleteFunc(t.list, func(e *episodeRows) bool { return len(e.trim(first)) == 0 })
	t.purgeAt = 2*len(t.list) + 16
}

// drawByEpisode chooses an episode for each item, and then its start. At least one episode is long enough.
func (s *state) drawByEpisode(out *Batch, positions []int64, random rng.Stream, o SampleOptions) error {
	t, err := s.episodeTable()
	if err != nil {
		return err
	}

	// The episodes are numbered by their oldest rows, so that the draw does not depend on what has been dropped.
	t.purge(s.rows.first)
	slices.SortFunc(t.list, func(a, b *episodeRows) int { return cmp.Compare(a.positions[0], b.positions[0]) })
	numbers := s.scratch.slots[:0]
	for i, e := range t.list {
		if o.Partial || len(e.positions) >= o.Length {
			numbers = append(numbers, int64(i))
		}
	}
	s.scratch.slots = numbers

	for i := range positions {
		var k, start uint64
		random, k = random.Below(uint64(len(numbers)))
		steps := t.list[numbers[k]].positions
		starts := max(len(steps)-o.Length, 0) + 1
		random, start = random.Below(uint64(starts))
		positions[i] = steps[start]
		out.Probability[i] = 1 / (float64(len(numbers)) * float64(starts))
		out.Weight[i] = 1
	}
	return nil
}

func (l *layout) checkGoal(o SampleOptions) error {
	switch {
	case o.Goal == "" && len(o.GoalFields) == 0:
		return nil
	case !slices.Contains([]Goal{FutureGoal, FinalGoal, EpisodeGoal}, o.Goal):
		return invalid("the goal must be future, final or episode, not %.40q", o.Goal)
	case len(o.GoalFields) == 0 || o.Length > 0:
		return invalid("a goal needs ‹goal_fields›, and goes with no length")
	}
	_, err := l.choose(o.GoalFields)
	return err
}

// gatherGoals chooses a goal for each item, and copies its fields. It reads the file.
func (s *state) gatherGoals(out *Batch, positions []int64, o SampleOptions) error {
	if o.Goal == "" {
		return nil
	}
	t, err := s.episodeTable()
	if err != nil {
		return err
	}
	goals := sized(s.scratch.slots, len(positions))
	s.scratch.slots = goals
	random := rng.Stream(rng.Derive(rng.Root(o.Seed), 1))
	for i, position := range positions {
		steps := t.bySlot[s.slot(position)].trim(s.rows.first)
		switch o.Goal {
		case FutureGoal:
			own, _ := slices.BinarySearch(steps, position)
			steps = steps[own:]
		case FinalGoal:
			steps = steps[len(steps)-1:]
		}
		var k uint64
		random, k = random.Below(uint64(len(steps)))
		goals[i] = steps[k]
	}

	wanted, _ := s.choose(o.GoalFields) // they have been checked
	if out.Goal == nil {
		out.Goal = map[string]tensor.Array{}
	}
	out.goals = sized(out.goals, len(s.fields))
	if err := s.resetArrays(out.Goal, out.goals, len(goals), 0, wanted); err != nil {
		return err
	}
	s.copyFields(out.goals, goals, wanted)
	return nil
}
