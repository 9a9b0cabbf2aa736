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
	if c.backlog, c.counted = 0, true; len(c.steps) == 0 {
		c.fold = &manifest
	} else {
		c.steps[len(c.steps)-1].fold = &manifest
	}
	return nil
}

// ShouldFold reports whether the object has at least that many records since its
// last manifest, without reading them. Of several transactions that ask about
// the same committed records, it tells only one to fold them.
func (tx *Tx) ShouldFold(name string, kind Kind, records int) (bool, error) {
	c, err := tx.existing(name, kind)
	if err != nil {
		return false, err
	}
	if !c.counted {
		if h, _ := tx.snap.db.cachedHead(name, forever); h.known && h.Object == c.found.Object {
			c.inherited, c.counted = int(c.found.Seq-min(h.folded, c.found.Seq)), true
		}
	}
	if !c.counted {
		err := tx.snap.view(describe(name, kind), func(btx *bolt.Tx) error {
			k, _, err := nearestManifest(btx, c.found.Object, c.found.Seq)
			if err == nil {
				c.inherited, c.counted = int(c.found.Seq-^number(k, 1)), true
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
	if c.backlog >= records || c.inherited+c.backlog < records || c.folded() {
		return c.backlog >= records, nil
	}
	db := tx.snap.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.folding[c.found.Object] == nil {
		db.folding[c.found.Object], tx.claims = tx, append(tx.claims, c.found.Object)
	}
	return db.folding[c.found.Object] == tx, nil
}

// folded reports whether the transaction has a manifest of its own for the object.
func (c *change) folded() bool { return c.manifest != nil || c.fold != nil || c.backlog < len(c.steps) }

func (tx *Tx) releaseClaims() {
	if len(tx.claims) == 0 {
		return
	}
	db := tx.snap.db
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, object := range tx.claims {
		delete(db.folding, object)
	}
}

// fold writes c's folds, and notes the last in h. after is the object that c's
// steps were put on, at the sequence number before the first of them.
func (p *commitPlan) fold(w *writer, c *change, after catalogRow, h *nameHead) error {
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
		return p.reference(w, *manifest)
	}
	if c.manifest == nil {
		if err := put(c.found.Object, c.found.Seq, c.fold); err != nil || after.Seq != c.found.Seq {
			return err
		}
	}
	for i, step := range c.steps {
		if err := put(after.Object, after.Seq+uint64(i)+1, step.fold); err != nil {
			return err
		}
	}
	return nil
}
