package ops

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A ReplayEpisode is a replay.Episode. Its reward is an array of no dimensions, since it may not be finite.
type ReplayEpisode struct {
	FirstID int64  `json:"first_id"`
	LastID  int64  `json:"last_id"`
	Steps   int64  `json:"steps"`
	Partial bool   `json:"partial"`
	End     string `json:"end"`
	Reward  *Array `json:"reward"`
}

func episodeOf(e replay.Episode) ReplayEpisode {
	out := ReplayEpisode{FirstID: e.FirstID, LastID: e.LastID, Steps: e.Steps, Partial: e.Partial, End: e.End}
	if e.Reward != nil {
		out.Reward = &Array{tensor.Array{DType: tensor.Float64, Data: tensor.Of([]float64{*e.Reward}).Data}}
	}
	return out
}

// ReplayEpisodesRequest asks for Limit episodes after the newest Offset.
type ReplayEpisodesRequest struct {
	ReplayRef
	Offset, Limit int64
}

// SetDefaults implements wire.Defaulter.
func (r *ReplayEpisodesRequest) SetDefaults() { r.Limit = 10 }

// ReplayEpisodesReply has some episodes, and counts all.
type ReplayEpisodesReply struct {
	Version  store.Version   `json:"version"`
	Total    int64           `json:"total"`
	Episodes []ReplayEpisode `json:"episodes"`
}

// ReplayListEpisodes lists episodes, the newest first.
func ReplayListEpisodes(_ context.Context, call *Call, req ReplayEpisodesRequest) (reply *ReplayEpisodesReply, err error) {
	err = req.view(call, func(v *replay.View, version store.Version) error {
		list, total, err := v.Episodes(req.Offset, req.Limit)
		reply = &ReplayEpisodesReply{version, total, []ReplayEpisode{}}
		for _, e := range list {
			reply.Episodes = append(reply.Episodes, episodeOf(e))
		}
		return err
	})
	return reply, err
}

// ReplayStepsRequest asks for the ids of Limit steps around the row with an ID, or around the one that lies Skip
// steps later, as far as its episode reaches. In a buffer without episodes, all rows count as the steps of one.
type ReplayStepsRequest struct {
	ReplayRef
	ID    int64
	Skip  int64
	Limit int64
}

// SetDefaults implements wire.Defaulter.
func (r *ReplayStepsRequest) SetDefaults() { r.Limit = 10 }

// ReplayStepsReply has the ids of the steps from First on. They include the Step that was asked for. Both are places
// from 0 among the episode's Total steps. Episode is nil in a buffer without episodes.
type ReplayStepsReply struct {
	Version store.Version  `json:"version"`
	Episode *ReplayEpisode `json:"episode"`
	Total   int64          `json:"total"`
	Step    int64          `json:"step"`
	First   int64          `json:"first"`
	IDs     []int64        `json:"ids"`
}

// ReplaySteps finds the rows before and after one in its episode.
func ReplaySteps(_ context.Context, call *Call, req ReplayStepsRequest) (*ReplayStepsReply, error) {
	if req.Limit < 1 {
		return nil, invalid("‹limit› must be at least 1")
	}
	reply := new(ReplayStepsReply)
	var ids []int64
	err := req.view(call, func(v *replay.View, version store.Version) error {
		reply.Version = version
		if v.Spec().Episodes == nil {
			ids = v.IDs()
			return nil
		}
		e, steps, err := v.EpisodeOf(req.ID)
		reply.Episode, ids = new(episodeOf(e)), steps
		return err
	})
	if err != nil {
		return nil, err
	}
	own, found := slices.BinarySearch(ids, req.ID)
	if !found {
		return nil, errs.New(store.ErrNotFound, "replay %q has no row with the id %d", req.Name, req.ID)
	}
	reply.Total = int64(len(ids))
	reply.Step = max(0, int64(own)+min(req.Skip, reply.Total-1-int64(own)))
	count := min(req.Limit, reply.Total)
	reply.First = min(max(reply.Step-count/2, 0), reply.Total-count)
	reply.IDs = ids[reply.First:][:count]
	return reply, nil
}

// shorten leaves each row at most so many values of each field of any length, and notes the whole lengths. A text's
// values are its bytes, and it keeps whole characters.
func (r *ReplaySampleReply) shorten(most int64) {
	for name, texts := range r.Texts.All() {
		lengths := make([]int64, len(texts))
		for i, text := range texts {
			lengths[i] = int64(len(text))
			end := min(most, lengths[i])
			for end > 0 && end < lengths[i] && !utf8.RuneStart(text[end]) {
				end--
			}
			texts[i] = text[:end]
		}
		r.Lengths.add(name, lengths)
	}
	for i, name := range r.Fields.Types {
		if offsets := r.Offsets.Get(name); offsets != nil {
			short, lengths := shortenRagged(r.Fields.Values[i].Array, offsets, most)
			r.Fields.Values[i] = Array{short}
			r.Lengths.add(name, lengths)
		}
	}
}

// shortenRagged returns the first values of each row, and the rows' whole lengths. It moves the offsets to match.
func shortenRagged(a tensor.Array, offsets []int64, most int64) (short tensor.Array, lengths []int64) {
	values := int64(1) // of one element
	for _, size := range a.Shape[1:] {
		values *= size
	}
	size := values * int64(a.DType.Size())
	short = tensor.Array{DType: a.DType, Shape: slices.Clone(a.Shape)}
	lengths = make([]int64, len(offsets)-1)
	start := int64(0)
	for i := range lengths {
		end := offsets[i+1]
		lengths[i] = end - start
		kept := min(lengths[i], most/values)
		short.Data = append(short.Data, a.Data[start*size:][:kept*size]...)
		offsets[i+1], start = offsets[i]+kept, end
	}
	short.Shape[0] = offsets[len(lengths)]
	return short, lengths
}
