package store

import "context"

// A watch wakes the callers that wait for one name. db.mu guards waiters.
type watch struct {
	woken   chan struct{}
	waiters int
}

// WaitForChange waits until there is an object called name that a version after since has written, and returns
// that version. It looks once even if ctx has ended, so such a context makes it a poll. It flushes no buffered
// writes, and keeps no version alive while it waits.
func (db *DB) WaitForChange(ctx context.Context, name string, since Version) (Version, error) {
	for {
		// Register before looking, so that no commit can fall between the two.
		woken, leave := db.watchName(name)
		row, err := db.newestRow(name)
		if err != nil || row.present() && row.Since > since {
			leave()
			return row.Since, err
		}
		select {
		case <-woken:
			leave()
		case <-ctx.Done():
			leave()
			return 0, ctx.Err()
		}
	}
}

func (db *DB) newestRow(name string) (catalogRow, error) {
	snap, err := db.openSnapshot(db.Head)
	if err != nil {
		return catalogRow{}, err
	}
	defer snap.Close()
	return snap.row(name)
}

// watchName returns a channel that is closed when a name is next written, or the file is closed.
func (db *DB) watchName(name string) (woken <-chan struct{}, leave func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	w := db.watches[name]
	if w == nil {
		if db.watches == nil {
			db.watches = map[string]*watch{}
		}
		w = &watch{woken: make(chan struct{})}
		db.watches[name] = w
	}
	w.waiters++
	return w.woken, func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		w.waiters--
		if w.waiters == 0 && db.watches[name] == w {
			delete(db.watches, name)
		}
	}
}

// wakeWatches wakes the callers that wait for the chosen names.
func (db *DB) wakeWatches(chosen func(name string) bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for name, w := range db.watches {
		if chosen(name) {
			close(w.woken)
			delete(db.watches, name)
		}
	}
}
