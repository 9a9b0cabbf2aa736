package replay

import (
	"slices"

	"github.com/ladle/ladle/tensor"
)

// maxSummedSteps bounds the rows that are read to describe one episode.
const maxSummedSteps = 1 << 15

// An Episode describes those steps of one episode that a buffer holds.
type Episode struct {
	FirstID, LastID, Steps int64
	// Partial says that its earlier steps have been dropped.
	Partial bool
	// End is "terminated", "truncated", "open" if it may yet go on, or "cut" if its stream has begun another.
	End string
	// Reward is the sum over its steps. It is nil unless each has one number as its reward, and there are at most
	// 32,768 of them.
	Reward *float64
}

// Episodes lists up to limit episodes after the first offset, and counts all. The one whose last step is the newest
// comes first.
func (v *View) Episodes(offset, limit int64) (list []Episode, total int64, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	if offset < 0 || limit < 0 {
		return nil, 0, invalid("‹offset› and ‹limit› cannot be negative")
	}
	for position := s.rows.count - 1; s.Episodes != nil && position >= s.rows.first; position-- {
		if _, goesOn := s.next(position); goesOn {
			continue
		}
		if total >= offset && int64(len(list)) < limit {
			e, err := s.describeEpisode(s.episodeAt(position))
			if err != nil {
				return nil, 0, err
			}
			list = append(list, e)
		}
		total++
	}
	return list, total, nil
}

// EpisodeOf describes the episode that has a row, and returns the ids of its steps, which ascend.
func (v *View) EpisodeOf(id int64) (e Episode, ids []int64, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	if s.Episodes == nil {
		return e, nil, invalid("%v has no episodes", s.object)
	}
	positions, err := s.locate(GetOptions{IDs: []int64{id}})
	if err != nil {
		return e, nil, err
	}
	positions = s.episodeAt(positions[0])
	for _, position := range positions {
		ids = append(ids, s.idOf(position))
	}
	e, err = s.describeEpisode(positions)
	return e, ids, err
}

// episodeAt returns the positions of all the steps of the episode that has a position.
func (s *state) episodeAt(position int64) (positions []int64) {
	for before, ok := s.previous(position); ok; before, ok = s.previous(before) {
		positions = append(positions, before)
	}
	slices.Reverse(positions)
	for ok := true; ok; position, ok = s.next(position) {
		positions = append(positions, position)
	}
	return positions
}

func (s *state) describeEpisode(positions []int64) (Episode, error) {
	first, last := positions[0], positions[len(positions)-1]
	l := s.links[s.slot(first)]
	e := Episode{FirstID: s.idOf(first), LastID: s.idOf(last), Steps: int64(len(positions)), Partial: l&cutsEpisode == 0 && l&distanceMask != 0}
	err := s.object.Read(func() error {
		isSet := func(f *placedField) bool { return f != nil && f.isSet(s.row(last)[f.offset:][:f.size]) }
		switch {
		case isSet(s.terminated):
			e.End = "terminated"
		case isSet(s.truncated):
			e.End = "truncated"
		case s.isOpen(last):
			e.End = "open"
		default:
			e.End = "cut"
		}
		return nil
	})
	if err != nil || s.reward == nil || s.reward.size != int64(s.reward.DType.Size()) || e.Steps > maxSummedSteps {
		return e, err
	}
	e.Reward, err = s.totalReward(positions)
	return e, err
}

func (s *state) totalReward(positions []int64) (*float64, error) {
	var b Batch
	if err := s.read(&b, positions, func(f *placedField) bool { return f == s.reward }); err != nil {
		return nil, err
	}
	wide, err := b.Fields[s.reward.Name].Cast(tensor.Float64)
	if err != nil {
		return nil, err
	}
	rewards, err := tensor.Values[float64](wide)
	sum := 0.0
	for _, reward := range rewards {
		sum += reward
	}
	return &sum, err
}
