package store

import (
	"context"
	"io"
	"slices"
)

// chooseCommit scans the newest commit, or the one before if that is in better shape. It also finds out which
// version the file had reached.
func (r *recovery) chooseCommit(ctx context.Context, file io.ReaderAt, size int64, metas [2]metaPage) (err error) {
	meta := newest(metas)
	if !meta.valid {
		return nil
	}
	if r.scanResult, err = scanCommit(ctx, file, size, meta, older(metas)); err != nil {
		return err
	}
	last, known := r.stateAt(meta.txid)

	// If the other meta page may have been the newer one, look for its state among the free pages.
	if newestMayBeLost(metas) {
		later := scanFreePages(ctx, file, size, meta)
		next, found := later.stateAt(meta.txid + 1)
		r.sourceHead = next.Head
		r.lostCommit = !found || !known || !next.sameContent(last)
		r.sourceHeadKnown = found
		return ctx.Err()
	}
	r.sourceHead, r.sourceHeadKnown = last.Head, known
	if !known && r.leadsToState && r.totalOfSums() != 0 { // the root has a copy of the head
		r.sourceHead = Version(r.sequences[tableMeta])
		r.sourceHeadKnown = true
	}
	if r.isIntact(meta.txid) || !older(metas).valid {
		return nil
	}

	// The newest commit is damaged. Use the one before if it has the same content, or if it is usable and the
	// newest is not.
	before, err := scanCommit(ctx, file, size, older(metas), metaPage{})
	if err != nil {
		return err
	}
	previous, found := before.stateAt(older(metas).txid)
	if !known && len(r.sequences) == len(tables) && found && r.sourceHeadKnown && previous.Sums == r.totalOfSums() {
		last, known = previous, true // the root shows that the newest commit changed nothing
	}
	switch {
	case known && found && last.sameContent(previous) && before.isIntact(older(metas).txid):
		r.scanResult = before
	case before.waiting != nil && !before.isStale(older(metas).txid) && (r.waiting == nil || r.isStale(meta.txid)):
		r.scanResult, r.lostCommit = before, true
	case r.isStale(meta.txid):
		r.lostCommit, r.waitingUnreliable = true, true
	}
	return nil
}

// sameContent reports that no table was written between two states.
func (st state) sameContent(other state) bool {
	return st.Txid != 0 && st.Head == other.Head && st.Sums == other.Sums
}

// stateAt returns the state that a bbolt transaction wrote. In format 1 that is the first found.
func (r *scanResult) stateAt(txid uint64) (state, bool) {
	i := slices.IndexFunc(r.states, func(st state) bool { return st.Txid == txid })
	if i < 0 && r.fromMetaPage && len(r.states) > 0 && r.states[0].Txid == 0 && r.totalOfSums() == 0 {
		i = 0
	}
	if i < 0 {
		return state{}, false
	}
	return r.states[i], true
}

func (r *scanResult) totalOfSums() (total uint64) {
	for _, sum := range r.sequences {
		total += sum
	}
	return total
}

// isStale reports that the state, or the root, is of another transaction.
func (r *scanResult) isStale(txid uint64) bool {
	if len(r.states) == 0 {
		return false
	}
	st, found := r.stateAt(txid)
	return !found || st != r.states[0] || len(r.sequences) == len(tables) && st.Sums != r.totalOfSums()
}

// isIntact reports that the root, the state and the waiting rows are all there and agree.
func (r *scanResult) isIntact(txid uint64) bool {
	return len(r.states) > 0 && !r.isStale(txid) && len(r.sequences) == len(tables) && r.waitingIntact
}

// noteEnd adds a note if the recovered history ends, or may end, before the file's did.
func (r *recovery) noteEnd() {
	switch head := r.state.Head; {
	case r.sourceHeadKnown && r.sourceHead > head:
		r.endsEarly = true
		r.notef("the newest commit is lost: the file had version %d, and what is left ends at version %d", r.sourceHead, head)
	case r.sourceHeadKnown && r.lostCommit:
		r.sourceHead = head
		r.notef("the newest commit is lost; it made no version, but may have changed tags")
	case r.sourceHeadKnown:
		r.sourceHead = head
	case r.lostCommit || !r.hasState && r.waitingUnreliable:
		r.endsEarly, r.sourceHead = true, 0
		r.notef("the newest commit may be lost: what is left ends at version %d, and the file may have had later ones", head)
	default:
		r.sourceHead = head
	}
}

// hasStaleRows reports that the rows found of a table do not give its sum.
func (r *recovery) hasStaleRows(t table) bool {
	sum, found := r.sequences[t]
	for k := range r.rows[t] {
		sum -= rowSum(r.value(t, k))
	}
	return found && r.state.Txid != 0 && sum != 0
}
