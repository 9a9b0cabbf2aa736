package replay

import (
	"cmp"
	"context"
	"slices"
)

// When unflushed rows are lost, their writer adds them again, but draws have handed out their ids
// by then. So the rows get the same ids back. That is impossible if another writer's rows with
// higher ids have come first, since ids must rise. Then the rows get new ids, and updates that
// name the old ones are redirected. An update that comes before its row has been added again
// waits for it. Redirections and waiting updates are only in memory.

// maxEarlyUpdates bounds the updates that wait. Those of rolled-back rows would wait for ever.
const maxEarlyUpdates = 1 << 18

// A Resend describes an add that is made again because it may have been lost.
type Resend struct {
	// FormerIDs has the id that the first row got on each earlier try that was answered, oldest first.
	FormerIDs []int64
}

// A redirection says that count rows with the ids from old on now have those from now on.
type redirection struct{ old, now, count int64 }

// resentRows is what updates need to reach rows that were added again. shared.mu guards it.
type resentRows struct {
	redirections []redirection     // sorted by old
	early        map[int64]float64 // priorities by id
}

// retakeIDs is takeIDs for rows that may have had ids before. It needs mu.
func (sb *sharedBuffer) retakeIDs(ctx context.Context, s *state, former []int64, n int64) (first int64, err error) {
	if len(former) == 0 {
		return sb.takeIDs(ctx, n)
	}
	if sb.endID == 0 { // Reserving nothing tells how many ids have been given.
		if sb.endID, err = sb.handle.Reserve(ctx, 0); err != nil {
			return 0, err
		}
		sb.nextID = sb.endID
	}
	for _, id := range former {
		if id < 0 || id > sb.nextID-n {
			return 0, invalid("%v never gave %d ids from %d on", s.object, n, id)
		}
	}
	last := former[len(former)-1]
	if len(s.ids) == 0 || last > s.idOf(s.rows.count-1) {
		return last, nil
	}
	return sb.takeIDs(ctx, n)
}

// added redirects the former ids of rows that were just added, and applies the updates that waited for them.
func (r *resentRows) added(s *state, former []int64, added Added) {
	for _, old := range former {
		i, found := r.search(old)
		if found {
			r.redirections = slices.Delete(r.redirections, i, i+1)
		}
		if old != added.First {
			r.redirections = slices.Insert(r.redirections, i, redirection{old, added.First, added.Count})
		}
		for row := int64(0); row < added.Count && len(r.early) > 0; row++ {
			if priority, waits := r.early[old+row]; waits {
				delete(r.early, old+row)
				s.update([]int64{added.First + row}, []float64{priority})
			}
		}
	}
}

func (r *resentRows) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(r.redirections, id, func(d redirection, id int64) int { return cmp.Compare(d.old, id) })
}

// redirect returns the id that a row has now.
func (r *resentRows) redirect(id int64) int64 {
	i, found := r.search(id)
	if !found {
		i--
	}
	if i < 0 || id-r.redirections[i].old >= r.redirections[i].count {
		return id
	}
	return r.redirections[i].now + id - r.redirections[i].old
}

// redirectAll returns the ids that some rows have now.
func (r *resentRows) redirectAll(s *state, ids []int64) []int64 {
	if len(r.redirections) == 0 {
		return ids
	}
	ids = slices.Clone(ids)
	for i, id := range ids {
		if _, live := s.positionOf(id); !live {
			ids[i] = r.redirect(id)
		}
	}
	return ids
}

// update is state.update for ids that may be those of lost rows.
func (r *resentRows) update(s *state, ids []int64, priorities []float64) (applied int) {
	ids = r.redirectAll(s, ids)
	applied = s.update(ids, priorities)
	if applied < len(ids) {
		r.keepEarly(s, ids, priorities)
	}
	return applied
}

// keepEarly keeps the updates of rows that are missing, but have not been dropped as the oldest.
func (r *resentRows) keepEarly(s *state, ids []int64, priorities []float64) {
	var oldest int64
	if s.rows.first > 0 && s.len() > 0 {
		oldest = s.idOf(s.rows.first)
	}
	for i, id := range ids {
		if _, live := s.positionOf(id); live || id < oldest {
			continue
		}
		if r.early == nil || len(r.early) == maxEarlyUpdates {
			r.early = map[int64]float64{}
		}
		r.early[id] = priorities[i]
	}
}
