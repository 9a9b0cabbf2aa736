package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/transfer"
)

// Receiving.
//
// Receive makes the file equal to the one that was exported, which must have the same history and be no older:
//
//  1. Compare the stream's rows with the file's, and keep those that differ.
//  2. Stage the chunks that the file lacks.
//  3. In one write, replace the rows, publish those chunks, and delete what the stream does not have.

// ReceiveOptions are the settings of DB.Receive.
type ReceiveOptions struct {
	// Head and Tags are the file's, as its caller has examined them. If they have changed the error is ErrConflict.
	Head Version
	Tags []Tag
	// Keep has tags to set besides those of the stream, or in their place.
	Keep []Tag
	// Bookmark is set for Remote in the same write.
	Remote   string
	Bookmark []byte
	// Clear ignores the stream, and takes the file back to version 0 with no tag and no bookmark.
	Clear bool
}

// A receiver is one run of Receive.
type receiver struct {
	db   *DB
	ctx  context.Context
	opts ReceiveOptions
	in   *transfer.Reader
	// unseen says that no one else has the file, which was empty, so its rows need not be written at once.
	unseen bool

	// own has a hash of each of the file's rows, under a hash of its place, until the stream has given that place.
	own       map[xxh3.Uint128]uint64
	manifests uint64 // the count of writes to that table, when own was read
	changed   []waitingRow
	bytes     int // of changed
	removed   []rowKey

	state    *state
	kept     *keptSet
	tags     map[string]tagRow
	reserved map[string]int64
	objects  map[uint64]spans // the gaps of each that has a manifest

	keys    map[uint64]transfer.ChunkKey // of every chunk that is listed
	missing map[uint64]Chunk
	spare   map[uint64]Chunk // the file's own chunks that are not listed
	chunks  stager
}

// replacedTables are those whose rows are compared one by one.
var replacedTables = []table{tableVersions, tableCatalog, tableRetired, tableManifests, tableLogs, tableGaps}

// Receive is for pull. It makes the file equal to the one that wrote a stream with Export, all at once or not at all.
// The caller must have made sure that the stream continues the file's history. It fails with ErrConflict if the stream
// lacks something that an open snapshot uses.
func (db *DB) Receive(ctx context.Context, stream io.Reader, opts ReceiveOptions) error {
	return db.receive(ctx, stream, opts, false)
}

func (db *DB) receive(ctx context.Context, stream io.Reader, opts ReceiveOptions, unseen bool) (err error) {
	if !db.Writable() {
		return db.errReadOnly()
	}
	for _, held := range []chan struct{}{db.compacting, db.maintenance} {
		done, err := lock(ctx, held)
		if err != nil {
			return err
		}
		defer done()
	}
	r := &receiver{
		db: db, ctx: ctx, opts: opts, in: transfer.NewReader(stream), unseen: unseen, chunks: stager{db: db},
		own: map[xxh3.Uint128]uint64{}, tags: map[string]tagRow{}, reserved: map[string]int64{}, objects: map[uint64]spans{},
		keys: map[uint64]transfer.ChunkKey{}, missing: map[uint64]Chunk{},
	}
	defer func() { r.chunks.release(err == nil) }()
	for _, step := range []func() error{r.hashOwnRows, r.readRows, r.findRemovedRows, r.readList, r.readChunks} {
		if err := step(); err != nil {
			return err
		}
	}
	if db.image != nil {
		db.image.keys = r.keys
	}
	return r.publish()
}

func placeOf(t table, k []byte) xxh3.Uint128 { return xxh3.Hash128Seed(k, uint64(nameSums[t])) }

func (r *receiver) eachOwnRow(fn func(t table, k, v []byte)) error {
	for _, t := range replacedTables {
		err := r.db.scan(r.ctx, t, nil, func(_ *bolt.Tx, k, v []byte) error {
			fn(t, k, v)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) hashOwnRows() error {
	err := r.db.view(func(tx *bolt.Tx) error {
		r.manifests = tableManifests.in(tx).Sequence()
		return nil
	})
	return cmp.Or(err, r.eachOwnRow(func(t table, k, v []byte) { r.own[placeOf(t, k)] = xxh3.Hash(v) }))
}

func (r *receiver) findRemovedRows() error {
	return r.eachOwnRow(func(t table, k, _ []byte) {
		if _, left := r.own[placeOf(t, k)]; left {
			r.removed = append(r.removed, rowKey{t, string(k)})
		}
	})
}

func errStream(format string, args ...any) error {
	return errs.New(ErrDamaged, "what was fetched is damaged: "+format, args...)
}

// readRows stops at the first record that is no row.
func (r *receiver) readRows() error {
	if r.opts.Clear {
		r.state, r.kept, r.in.Kind = new(state), new(keptSet), transfer.End
		return nil
	}
	for {
		if err := cmp.Or(r.ctx.Err(), r.in.Next()); err != nil {
			return err
		}
		t, isRow := rowKinds[r.in.Kind]
		if !isRow {
			break
		}
		v, err := r.in.Value(nil)
		if err != nil {
			return err
		}
		if err := r.takeRow(t, bytes.Clone(r.in.Key), v); err != nil {
			return errStream("%v", err)
		}
		if r.unseen && r.bytes >= stageBytes {
			err := r.db.write(r.ctx, r.bytes, func(w *writer) error {
				r.planRows(w)
				return nil
			})
			if err != nil {
				return err
			}
			r.changed, r.bytes = nil, 0
		}
	}
	if r.state == nil || r.kept == nil || r.state.Head < r.opts.Head || r.kept.Floor > r.state.Head {
		return errStream("its state is missing, or is older than the file's")
	}
	return nil
}

func (r *receiver) takeRow(t table, k, v []byte) error {
	switch t {
	case tableMeta:
		r.state = new(state)
		return t.decode(k, v, r.state)
	case tableKept:
		r.kept = new(keptSet)
		return t.decode(k, v, r.kept)
	case tableTags:
		var row tagRow
		err := cmp.Or(checkTag(string(k)), t.decode(k, v, &row))
		r.tags[string(k)] = row
		return err
	case tableResidents:
		var n int64
		err := cmp.Or(checkName("name", string(k)), t.decode(k, v, &n))
		r.reserved[string(k)] = n
		return err
	}
	if _, err := t.verify(k, v); err != nil || len(k) < 8 {
		return cmp.Or(err, inconsistent("%s, key %x: malformed", t, k))
	}
	switch object := number(k, 0); t {
	case tableManifests:
		if _, has := r.objects[object]; !has {
			r.objects[object] = nil
		}
	case tableGaps:
		gaps, err := readGaps(k, v)
		if r.objects[object] = gaps; err != nil {
			return err
		}
	}
	place := placeOf(t, k)
	if hash, had := r.own[place]; !had || hash != xxh3.Hash(v) {
		r.changed = append(r.changed, waitingRow{t, k, v})
		r.bytes += len(k) + len(v) + entryOverhead
	}
	delete(r.own, place)
	return nil
}

// readList finds out which chunks the file lacks, and which it no longer needs.
func (r *receiver) readList() (err error) {
	db := r.db

	// From here on a transaction's chunks get numbers that the stream does not use.
	last := db.lastChunk.Load()
	for last < r.state.LastChunk && !db.lastChunk.CompareAndSwap(last, r.state.LastChunk) {
		last = db.lastChunk.Load()
	}
	if r.spare, err = db.publishedChunks(r.ctx); err != nil {
		return err
	}
	db.mu.Lock()
	numbersInUse := db.stagers.Load() > 0 || len(db.unlisted) > 0
	db.mu.Unlock()
	for r.in.Kind == transfer.Listed {
		size, err := r.in.Value(nil)
		if err != nil {
			return err
		}
		k, c := transfer.ChunkKey(r.in.Key), Chunk{db: db, id: number(r.in.Key, 0), size: int64(number(size, 0))}
		if _, twice := r.keys[c.id]; twice || c.size < 1 || c.size > maxChunkBytes || c.id > r.state.LastChunk {
			return errStream("chunk %d is listed wrongly", c.id)
		}
		r.keys[c.id] = k
		own, has := r.spare[c.id]
		delete(r.spare, c.id)
		switch {
		case has:
			if ownKey, err := db.keyOf(own); err != nil || ownKey != k {
				return cmp.Or(err, errs.New(ErrInvalid, "%s has other bytes in chunk %d than the remote, so it has been written to or is damaged; pull into a new file", db.path, c.id))
			}
		case c.id <= last && numbersInUse:
			return errs.New(ErrConflict, "%s is being written to, so it cannot be pulled into", db.path)
		case db.image == nil:
			r.missing[c.id] = c
		}
		if err := r.in.Next(); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) readChunks() error {
	for r.in.Kind == transfer.Chunk {
		c, wanted := r.missing[number(r.in.Key, 0)]
		if !wanted { // another pull has brought it meanwhile
			return errs.New(ErrConflict, "%s has changed during the pull", r.db.path)
		}
		delete(r.missing, c.id)
		value, err := r.in.Value(r.chunks.buffer(int64(r.in.Size)))
		if err != nil {
			return err
		}
		v, err := c.received(value, r.keys[c.id])
		if err == nil {
			err = cmp.Or(r.chunks.add(r.ctx, v), r.ctx.Err(), r.in.Next())
		}
		if err != nil {
			return err
		}
	}
	if r.in.Kind != transfer.End {
		return errStream("it has a record of the kind %q out of place", r.in.Kind)
	}
	if len(r.missing) > 0 { // a gc has taken them meanwhile
		return errs.New(ErrConflict, "%s has changed during the pull", r.db.path)
	}
	return r.chunks.finish(r.ctx)
}

// received verifies a chunk's value that has come from elsewhere.
func (c Chunk) received(value []byte, k transfer.ChunkKey) (*chunkValue, error) {
	if int64(len(value)) == c.valueSize() && binary.LittleEndian.Uint64(value[len(value)-8:]) == uint64(c.size) {
		if v := newChunkValue(c, value, false); v.key() == k && v.soundBlocks() == v.parts.blocks {
			return v, nil
		}
	}
	return nil, errStream("chunk %d has a wrong checksum", c.id)
}

// publish runs step 3.
func (r *receiver) publish() error {
	db := r.db
	old := db.kept.Load()
	err := db.whileSuspended(r.ctx, func(*ResidentHandle) bool { return true }, func(confirm func() error) error {
		// Nothing may be loaded between reading the pins and replacing the rows.
		db.loading.Lock()
		defer db.loading.Unlock()
		return db.write(r.ctx, r.bytes+r.chunks.bufferedBytes, func(w *writer) error {
			if err := confirm(); err != nil {
				return err
			}
			return r.plan(w)
		})
	})
	if err != nil {
		db.kept.Store(old)
		return err
	}
	db.wakeWatches(func(string) bool { return true })
	return nil
}

func (r *receiver) plan(w *writer) error {
	db := r.db
	tags, err := allTags(w.tx, w.state)
	if err != nil {
		return err
	}
	reserved, err := allResidents(w.tx, w.state)
	if err != nil {
		return err
	}
	bookmarks, err := allBookmarks(w.tx)
	if err != nil {
		return err
	}
	if w.state.Head != r.opts.Head || !slices.Equal(tags, r.opts.Tags) || !r.unseen && tableManifests.in(w.tx).Sequence() != r.manifests {
		return errs.New(ErrConflict, "%s has changed during the pull", db.path)
	}
	if err := r.takeOver(); err != nil {
		return err
	}

	// The history and the chunks.
	for _, row := range r.removed {
		w.delete(row.table, []byte(row.k))
	}
	r.planRows(w)
	w.put(tableKept, []byte(keyKept), r.kept)
	all := map[uint64]bool{}
	for id := range r.keys {
		all[id] = true
	}
	r.chunks.publish(w, all)
	for _, id := range slices.Sorted(maps.Keys(r.spare)) {
		w.freeChunk(r.spare[id])
	}

	// The tags, and the ids that have been reserved on either side.
	for _, tag := range r.opts.Keep {
		r.tags[tag.Name] = tag.row()
	}
	for _, tag := range tags {
		w.delete(tableTags, []byte(tag.Name))
	}
	for name, row := range r.tags {
		w.put(tableTags, []byte(name), row)
	}
	for name, n := range r.reserved {
		reserved[name] = max(reserved[name], n)
		w.put(tableResidents, []byte(name), reserved[name])
	}
	if r.opts.Clear {
		for k := range bookmarks {
			w.delete(tableKept, []byte(k))
		}
	} else if r.opts.Remote != "" {
		w.put(tableKept, []byte(keyBookmark+r.opts.Remote), r.opts.Bookmark)
	}
	st := &w.state
	st.Head, st.Live, st.Names, st.LastObject = r.state.Head, r.state.Live, r.state.Names, max(st.LastObject, r.state.LastObject)
	st.Tags, st.Residents, st.Sweeping = uint64(len(r.tags)), uint64(len(reserved)), false
	return nil
}

func (r *receiver) planRows(w *writer) {
	for _, row := range r.changed {
		w.do(func() error {
			if err := row.table.delete(w.tx, row.k); err != nil {
				return err
			}
			row.table.in(w.tx).FillPercent = 0.95 // they come in order of key
			return w.putEncoded(row.table, row.k, row.v)
		})
	}
}

// takeOver refuses to remove what a snapshot uses. It then forgets all that is cached of the old rows, and publishes
// the kept versions, as gc does, before they are durable.
func (r *receiver) takeOver() error {
	db := r.db
	db.mu.Lock()
	defer db.mu.Unlock()
	for s := range db.snapshots {
		inUse := s.version > r.state.Head || !r.kept.has(s.version)
		for object, used := range s.pins {
			gaps, stays := r.objects[object]
			inUse = inUse || !stays || slices.ContainsFunc(used, gaps.overlaps)
		}
		if inUse {
			return errs.New(ErrLocked, "version %d of %s is in use, and the remote does not have all of it; close what reads it, and pull again", s.version, db.path)
		}
	}
	for id := range r.spare {
		delete(db.mappedChunks, id)
	}
	db.heads, db.contents, db.expiry = nil, contentCache{}, nil
	db.kept.Store(r.kept)
	return nil
}
