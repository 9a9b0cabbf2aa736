package store

import (
	"cmp"
	"context"
	"math"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// Reserve durably takes n numbers, counted from 0, that the name has never been given and
// never will be again, whatever is rolled back or replaced. It returns the first.
func (r *ResidentHandle) Reserve(ctx context.Context, n int64) (first int64, err error) {
	return r.db.reserve(ctx, r.name, n)
}

// Reserve is ResidentHandle.Reserve for any name. The numbers stay taken even if the transaction aborts.
func (tx *Tx) Reserve(ctx context.Context, name string, n int64) (first int64, err error) {
	if _, err := tx.changeFor(name); err != nil {
		return 0, err
	}
	return tx.snap.db.reserve(ctx, name, n)
}

func (db *DB) reserve(ctx context.Context, name string, n int64) (first int64, err error) {
	err = db.write(ctx, 0, func(w *writer) error {
		if first, err = w.reserved(name); err != nil {
			return err
		}
		if n < 0 || first > math.MaxInt64-n {
			return errs.New(ErrInvalid, "%q has used up its ids", name)
		}
		w.put(tableResidents, []byte(name), first+n)
		return nil
	})
	return first, err
}

// reserved returns how many numbers a name has taken. The caller must then put the name's row, because a new name
// is already counted in the state.
func (w *writer) reserved(name string) (int64, error) {
	if k := []byte(name); tableResidents.in(w.tx).Get(k) != nil {
		var n int64
		err := tableResidents.get(w.tx, k, &n)
		return n, cmp.Or(err, w.db.confirmOnce(w.tx, tableResidents))
	}
	_, err := allResidents(w.tx, w.state) // so that a lost row is not taken for a new name
	w.state.Residents++
	return 0, err
}

// allResidents returns how many numbers each name has taken. Every name that has reserved
// any, or has expired states, is among them.
func allResidents(tx *bolt.Tx, st state) (map[string]int64, error) {
	all := map[string]int64{}
	err := tableResidents.in(tx).ForEach(func(k, v []byte) error {
		var n int64
		err := tableResidents.decode(k, v, &n)
		all[string(k)] = n
		return err
	})
	if err == nil && uint64(len(all)) != st.Residents {
		err = inconsistent("%s: %d of %d rows are readable", tableResidents, len(all), st.Residents)
	}
	return all, cmp.Or(err, tableResidents.confirmSum(tx))
}
