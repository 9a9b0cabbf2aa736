package store

import bolt "go.etcd.io/bbolt"

// Fold stores a manifest that equals the object as the transaction sees it, so
// that readers can skip the log up to there. It must change no result. It makes
// no version and causes no conflict: a fold that others' appends have outdated is
// dropped.
func (tx *Tx) Fold(name string, kind Kind, manifest Entry) error {
	c, err := tx.existing(name, kind)
	if err != nil {
		return err
	}
	if manifest, err = tx.admit(manifest); err != nil {
		return err
	}
	c.backlog = 0
	c.inherited = 0
	c.counted = true
	if len(c.steps) == 0 {
		c.fold = &manifest
	} else {
		c.steps[len(c.steps)-1].fold = &manifest
	}
	return nil
}

// ShouldFold reports whether opening the object means applying roughly the given number of records, or more. It
// reads no record, except just after a rollback. If several transactions ask about the same committed records, only
// one is told to fold them.
func (tx *Tx) ShouldFold(name string, kind Kind, records int) (bool, error) {
	c, err := tx.existing(name, kind)
	if err == nil && !c.counted {
		c.inherited, err = tx.snap.backlog(name, c.found)
		c.counted = err == nil
	}
	if err != nil {
		return false, err
	}
	if c.backlog >= records || c.inherited+c.backlog < records {
		return c.backlog >= records, nil
	}
	db := tx.snap.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.folding[c.found.Object] == nil {
		db.folding[c.found.Object] = tx
		tx.foldClaims = append(tx.foldClaims, c.found.Object)
	}
	return db.folding[c.found.Object] == tx, nil
}

// backlog counts an object's records since its last manifest. After a restore that
// manifest may lie among the records that were undone.
func (s *Snapshot) backlog(name string, row catalogRow) (records int, err error) {
	if h, _ := s.db.cachedHead(name, forever); h.foldedKnown && h.Object == row.Object {
		return int(row.Seq - min(h.folded, row.Seq)), nil
	}
	restored := false
	err = s.view(describe(name, row.Kind), func(tx *bolt.Tx) error {
		k, _, err := nearestManifest(tx, row.Object, row.Seq)
		if err != nil || ^number(k, 1) == row.Seq {
			return err
		}
		run, err := findRun(tx, row.Object, row.Seq)
		records, restored = int(row.Seq-^number(k, 1)), len(run.records) == 0
		return err
	})
	if err != nil || !restored {
		return records, err
	}
	c, err := s.load(describe(name, row.Kind), row.Object, row.Seq)
	return max(records, len(c.log)), err
}

func (tx *Tx) releaseFoldClaims() {
	if len(tx.foldClaims) == 0 {
		return
	}
	db := tx.snap.db
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, object := range tx.foldClaims {
		delete(db.folding, object)
	}
}

// planFolds plans to write the manifests of c's folds, and notes the last of them in h. h is the object that c's
// steps go on, at the sequence number before the first step.
func (p *commitPlan) planFolds(w *writer, c *change, h *nameHead) error {
	put := func(object, seq uint64, manifest *Entry) error {
		if manifest == nil || seq == 0 {
			return nil
		}
		if object == h.Object {
			h.folded = max(h.folded, seq)
		}
		k := manifestKey(object, seq)
		if tableManifests.value(w.tx, k, tableManifests.in(w.tx).Get(k)) != nil {
			return nil
		}
		w.put(tableManifests, k, manifest.envelope())
		return p.checkChunks(w, *manifest)
	}
	if c.manifest == nil {
		if err := put(c.found.Object, c.found.Seq, c.fold); err != nil || h.Seq != c.found.Seq {
			return err
		}
	}
	for i, step := range c.steps {
		if err := put(h.Object, h.Seq+uint64(i)+1, step.fold); err != nil {
			return err
		}
	}
	return nil
}
