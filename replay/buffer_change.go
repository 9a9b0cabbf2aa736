package replay

import (
	"context"
	"slices"

	"github.com/ladle/ladle/store"
)

// Updated describes a change of the rows that have some ids.
type Updated struct {
	// Skipped counts the ids of items that are gone.
	Applied, Skipped int
	// Version is 0 if the change is not yet durable.
	Version store.Version
}

// A change does something to the rows that have some ids, all or nothing, and returns how many of them are there.
type change func(s *state) (applied int, err error)

// change makes a change of so many ids under a retry key.
func (b *Buffer) change(ids int, key store.RetryKey, apply change) (u Updated, err error) {
	var wait *flush
	err = b.withState(func(s *state) (err error) {
		if err := b.shared.checkResent(key.Name); err != nil {
			return err
		}
		if u.Applied, err = apply(s); err != nil {
			return err
		}
		if u.Applied > 0 {
			wait = b.scheduleFlush(s)
			b.shared.addReceipt(key, wait == nil)
			b.shared.limiter.wake()
		}
		u.Skipped = ids - u.Applied
		u.Version = b.durableVersion()
		return nil
	})
	if wait != nil {
		u.Version, err = b.await(wait)
	}
	if err != nil {
		return Updated{}, err
	}
	return u, nil
}

// changeTx makes a change of so many ids at the commit of a transaction, if it passes a check now.
func (b *Buffer) changeTx(tx *store.Tx, ids int, check func(*state) error, apply change) (*Updated, error) {
	if err := b.withState(check); err != nil {
		return nil, err
	}
	result, applied := new(Updated), 0
	err := b.join(tx, func(_ context.Context, s *state) (changed bool, err error) {
		applied, err = apply(s)
		return applied > 0, err
	}, func(v store.Version) { *result = Updated{applied, ids - applied, v} })
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Update sets the priorities of the items that are still there. Of an id given twice the last counts.
func (b *Buffer) Update(_ context.Context, ids []int64, priorities []float64) (Updated, error) {
	return b.UpdateKeyed(ids, priorities, store.RetryKey{})
}

// UpdateKeyed is Update under a retry key.
func (b *Buffer) UpdateKeyed(ids []int64, priorities []float64, key store.RetryKey) (Updated, error) {
	return b.change(len(ids), key, b.updating(ids, priorities))
}

// UpdateTx is Update as part of a transaction, in the way of AddTx.
func (b *Buffer) UpdateTx(tx *store.Tx, ids []int64, priorities []float64) (*Updated, error) {
	check := func(s *state) error { return s.checkUpdate(ids, priorities) }
	return b.changeTx(tx, len(ids), check, b.updating(slices.Clone(ids), slices.Clone(priorities)))
}

func (b *Buffer) updating(ids []int64, priorities []float64) change {
	return func(s *state) (int, error) {
		if err := s.checkUpdate(ids, priorities); err != nil {
			return 0, err
		}
		return b.shared.resent.update(s, ids, priorities), nil
	}
}

// Set gives the rollouts that are still there the fields that rows has, with one row for each id. It cannot change
// the field that forms the groups.
func (b *Buffer) Set(_ context.Context, ids []int64, rows Rows) (Updated, error) {
	return b.SetKeyed(ids, rows, store.RetryKey{})
}

// SetKeyed is Set under a retry key.
func (b *Buffer) SetKeyed(ids []int64, rows Rows, key store.RetryKey) (Updated, error) {
	return b.change(len(ids), key, b.setting(ids, rows))
}

// SetTx is Set as part of a transaction, in the way of AddTx.
func (b *Buffer) SetTx(tx *store.Tx, ids []int64, rows Rows) (*Updated, error) {
	check := func(s *state) error {
		_, err := s.checkSet(ids, rows)
		return err
	}
	return b.changeTx(tx, len(ids), check, b.setting(slices.Clone(ids), rows.clone()))
}

func (b *Buffer) setting(ids []int64, rows Rows) change {
	return func(s *state) (int, error) { return s.set(b.shared.resent.redirectAll(s, ids), rows) }
}

// Delete removes the rows that are still there, which makes room for as many. Steps of episodes cannot be deleted.
func (b *Buffer) Delete(_ context.Context, ids []int64) (Updated, error) {
	return b.DeleteKeyed(ids, store.RetryKey{})
}

// DeleteKeyed is Delete under a retry key.
func (b *Buffer) DeleteKeyed(ids []int64, key store.RetryKey) (Updated, error) {
	return b.change(len(ids), key, b.deleting(ids))
}

// DeleteTx is Delete as part of a transaction, in the way of AddTx.
func (b *Buffer) DeleteTx(tx *store.Tx, ids []int64) (*Updated, error) {
	check := func(s *state) error { return s.checkDelete(ids) }
	return b.changeTx(tx, len(ids), check, b.deleting(slices.Clone(ids)))
}

func (b *Buffer) deleting(ids []int64) change {
	return func(s *state) (int, error) {
		if err := s.checkDelete(ids); err != nil {
			return 0, err
		}
		return s.remove(s.positionsOf(b.shared.resent.redirectAll(s, ids))), nil
	}
}

// Count counts a draw for each id towards MaxDraws, as Sample does without Peek.
func (b *Buffer) Count(_ context.Context, ids []int64) (Updated, error) {
	return b.CountKeyed(ids, store.RetryKey{})
}

// CountKeyed is Count under a retry key.
func (b *Buffer) CountKeyed(ids []int64, key store.RetryKey) (Updated, error) {
	return b.change(len(ids), key, b.counting(ids))
}

// CountTx is Count as part of a transaction, in the way of AddTx. A learner that peeks, and counts its draws in the
// transaction that saves its weights, loses no rollout to a kill.
func (b *Buffer) CountTx(tx *store.Tx, ids []int64) (*Updated, error) {
	check := func(s *state) error { return s.checkCount(ids) }
	return b.changeTx(tx, len(ids), check, b.counting(slices.Clone(ids)))
}

func (b *Buffer) counting(ids []int64) change {
	return func(s *state) (int, error) {
		if err := s.checkCount(ids); err != nil {
			return 0, err
		}
		positions := s.positionsOf(b.shared.resent.redirectAll(s, ids))
		s.countDraw(positions)
		return len(positions), nil
	}
}
