package store

import (
	"context"
	"io"
	"slices"
)

// chooseCommit scavenges the newest commit, or the one before if that serves better, and
// finds out which version the file had reached.
func (w *wreck) chooseCommit(ctx context.Context, file io.ReaderAt, size int64, metas [2]metaPage) (err error) {
	meta := newest(metas)
	if !meta.valid {
		return nil
	}
	if w.remains, err = scavenge(ctx, file, size, meta); err != nil {
		return err
	}
	last, known := w.stateAt(meta.txid)
	if newestMayBeLost(metas) {
		later := scavengeFree(ctx, file, size, meta)
		next, found := later.stateAt(meta.txid + 1)
		w.reached = next.Head
		w.lostCommit = !found || !known || !next.sameContent(last)
		w.reachedKnown = found
		return ctx.Err()
	}
	w.reached, w.reachedKnown = last.Head, known
	if !known && w.leadsToState && w.totalOfSums() != 0 { // the root has a copy of the head
		w.reached = Version(w.sequences[tableMeta])
		w.reachedKnown = true
	}
	if w.isWhole(meta.txid) || !older(metas).valid {
		return nil
	}
	before, err := scavenge(ctx, file, size, older(metas))
	if err != nil {
		return err
	}
	previous, found := before.stateAt(older(metas).txid)
	if !known && len(w.sequences) == len(tables) && found && w.reachedKnown && previous.Sums == w.totalOfSums() {
		last, known = previous, true // the root shows that the newest commit changed nothing
	}
	switch {
	case known && found && last.sameContent(previous) && before.isWhole(older(metas).txid):
		w.remains = before
	case before.waiting != nil && !before.isStale(older(metas).txid) && (w.waiting == nil || w.isStale(meta.txid)):
		w.remains, w.lostCommit = before, true
	case w.isStale(meta.txid):
		w.lostCommit, w.doubtful = true, true
	}
	return nil
}

// sameContent reports that no table was written between two states.
func (st state) sameContent(other state) bool {
	return st.Txid != 0 && st.Head == other.Head && st.Sums == other.Sums
}

// stateAt returns the state that a bbolt transaction wrote. In format 1 that is the first found.
func (r *remains) stateAt(txid uint64) (state, bool) {
	i := slices.IndexFunc(r.states, func(st state) bool { return st.Txid == txid })
	if i < 0 && r.followed && len(r.states) > 0 && r.states[0].Txid == 0 && r.totalOfSums() == 0 {
		i = 0
	}
	if i < 0 {
		return state{}, false
	}
	return r.states[i], true
}

func (r *remains) totalOfSums() (total uint64) {
	for _, sum := range r.sequences {
		total += sum
	}
	return total
}

// isStale reports that the state, or the root, is of another transaction.
func (r *remains) isStale(txid uint64) bool {
	if len(r.states) == 0 {
		return false
	}
	st, found := r.stateAt(txid)
	return !found || st != r.states[0] || len(r.sequences) == len(tables) && st.Sums != r.totalOfSums()
}

// isWhole reports that the root, the state and the waiting rows are all there and agree.
func (r *remains) isWhole(txid uint64) bool {
	return len(r.states) > 0 && !r.isStale(txid) && len(r.sequences) == len(tables) && r.waitingWhole
}

// noteEnd says so if the history ends, or may end, before the file's did.
func (w *wreck) noteEnd() {
	switch head := w.state.Head; {
	case w.reachedKnown && w.reached > head:
		w.endsEarly = true
		w.notef("the newest commit is lost: the file had version %d, and what is left ends at version %d", w.reached, head)
	case w.reachedKnown && w.lostCommit:
		w.reached = head
		w.notef("the newest commit is lost; it made no version, but may have changed tags")
	case w.reachedKnown:
		w.reached = head
	case w.lostCommit || !w.counted && w.doubtful:
		w.endsEarly, w.reached = true, 0
		w.notef("the newest commit may be lost: what is left ends at version %d, and the file may have had later ones", head)
	default:
		w.reached = head
	}
}

// hasStaleRows reports that the rows found of a table do not give its sum.
func (w *wreck) hasStaleRows(t table) bool {
	sum, found := w.sequences[t]
	for k := range w.rows[t] {
		sum -= rowSum(w.value(t, k))
	}
	return found && w.state.Txid != 0 && sum != 0
}
