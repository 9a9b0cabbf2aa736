package store

import (
	"encoding/binary"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// listChunks notes the published chunks. It runs before entries, so that a chunk
// which a writer publishes meanwhile is not taken for one that nothing lists.
func (c *checker) listChunks() error {
	if _, err := c.db.stagedChunks(); err != nil {
		return err
	}
	for _, t := range []table{tableChunks, tableSmallChunks} {
		err := c.each(t, func(tx *bolt.Tx, k, _ []byte) error {
			if id := number(k, 0); !(Chunk{id: id}).isStaged(tx) {
				c.chunks[id] = &checkedChunk{}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) entries() error {
	// Objects made since the catalog was read are still checked row by row.
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(c.objects)), func(id uint64) bool { return c.objects[id].name == "" })
	err := c.each(tableManifests, func(_ *bolt.Tx, k, v []byte) error {
		o := c.object(number(k, 0))
		seq, manifest, err := readManifest(k, v)
		o.manifest = o.manifest || err == nil && seq == 0
		c.listed(o, content{manifest: manifest})
		return c.note(o.where, err)
	})
	if err != nil {
		return err
	}
	err = c.each(tableLogs, func(_ *bolt.Tx, k, v []byte) error {
		o := c.object(number(k, 0))
		run, err := readLogRun(k, v)
		if err == nil && run.first != o.logged+1 && (run.first <= o.logged || !o.gaps.covers(o.logged+1, run.first-1)) {
			err = inconsistent("record %d is missing", o.logged+1)
		}
		o.logged = number(k, 1)
		c.listed(o, content{log: run.kept(o.gaps)})
		return c.note(o.where, err)
	})
	if err != nil {
		return err
	}
	for _, id := range known {
		o := c.objects[id]
		if !o.manifest && !o.gaps.has(0) {
			c.problem(o.where, "its manifest is missing")
		}
		if o.logged < o.needed {
			c.problem(o.where, "record %d is missing", o.logged+1)
		}
		err := c.db.view(func(tx *bolt.Tx) error {
			if err := c.db.confirmGaps(tx, id, o.gaps, o.logged); err != nil {
				return err
			}
			return confirmRestorable(tx, o.name, id)
		})
		if err := c.note(o.where, err); err != nil {
			return err
		}
	}
	return nil
}

// confirmGaps checks that the state just after each gap, up to last, can be loaded without reading from any gap.
func (db *DB) confirmGaps(tx *bolt.Tx, object uint64, gaps spans, last uint64) error {
	for _, gap := range gaps {
		if gap.hi >= last {
			break
		}
		l, err := db.loadContent(tx, object, gap.hi+1, nil)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(l.spans, gaps.overlaps) {
			return inconsistent("record %d builds on one that was discarded", gap.hi+1)
		}
	}
	return nil
}

// confirmRestorable checks that a rollback can find an object's last sequence number.
func confirmRestorable(tx *bolt.Tx, name string, object uint64) error {
	row, err := lookup(tx, name, forever-1)
	if err != nil || row.Object == object {
		return err
	}
	return tableRetired.get(tx, key(object), new(uint64))
}

func (c *checker) listed(o *checkedObject, entries content) {
	entries.eachChunk(func(chunk Chunk) {
		switch seen := c.chunks[chunk.id]; {
		case seen == nil || seen.owner == "":
			c.chunks[chunk.id] = &checkedChunk{size: chunk.size, owner: o.where}
		case seen.size != chunk.size:
			c.problem(o.where, "chunk %d is listed with two sizes", chunk.id)
		}
	})
}

func (c *checker) verifyChunks() error {
	var st state
	if err := c.db.view(func(tx *bolt.Tx) error { return tableMeta.get(tx, []byte(keyState), &st) }); err != nil {
		return err
	}
	sound := len(c.report.Problems) == 0 && !st.Sweeping
	for _, id := range slices.Sorted(maps.Keys(c.chunks)) {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		seen := c.chunks[id]
		if seen.owner == "" {
			if sound { // otherwise a damaged entry, already reported, may have listed it
				c.problem("", "chunk %d belongs to nothing", id)
			}
			continue
		}
		c.report.Chunks++
		c.report.ChunkBytes += seen.size
		if err := c.note(seen.owner, c.db.verifyChunk(Chunk{id: id, size: seen.size}, func(*chunkValue) {})); err != nil {
			return err
		}
	}
	return nil
}

// verifyChunk checks every block of a chunk, even those that were verified before, and then passes its value to
// use.
func (db *DB) verifyChunk(c Chunk, use func(*chunkValue)) error {
	var v *chunkValue
	err := db.view(func(tx *bolt.Tx) (err error) {
		v, err = c.find(tx)
		return err
	})
	if err != nil {
		return err
	}
	return db.guard("", func() error {
		if v.inMap {
			mapped.WillNeed(v.value)
		}
		if binary.LittleEndian.Uint64(v.value[len(v.value)-8:]) != uint64(c.size) {
			return inconsistent("chunk %d ends with a wrong size", c.id)
		}
		for i := range v.parts.blocks {
			if !v.isSound(i) {
				return inconsistent("chunk %d, block %d: wrong checksum", c.id, i)
			}
		}
		use(v)
		return nil
	})
}
