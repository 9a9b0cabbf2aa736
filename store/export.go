package store

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/transfer"
)

// Exporting.
//
// An export is a backup that goes to a stream, and leaves out the chunks that its receiver has. The stream may be as
// slow as a network, so nothing waits for it:
//
//  1. Under the maintenance lock, copy the rows to a temporary file, and pin the chunks that they list.
//  2. Send the rows, and the fingerprint of each chunk.
//  3. Send the chunks that are wanted. If gc or expiry frees a pinned chunk meanwhile, it becomes a staged one.
//  4. Unpin the chunks, and delete those that became staged.

// rowKinds has the tables that travel, by their letters in a stream.
var rowKinds = map[transfer.Kind]table{
	's': tableMeta, 'v': tableVersions, 't': tableTags, 'c': tableCatalog, 'r': tableRetired, 'm': tableManifests, 'l': tableLogs,
	'k': tableKept, 'g': tableGaps, 'i': tableResidents,
}

// ExportOptions are the settings of DB.Export.
type ExportOptions struct {
	// Versions, unless empty, keeps only these and the tags that name them. Names then keeps only those objects, unless
	// it is empty.
	Versions []Version
	Names    []string
	// Has lists the chunks to leave out, as keys of 16 bytes. NoChunks leaves out all.
	Has      []byte
	NoChunks bool
}

// Export is for push and pull. It writes every kept version and tag, as they are when it starts, as a stream that
// Receive takes. It verifies what it writes. Commits, gc and expiry go on meanwhile.
func (db *DB) Export(ctx context.Context, w io.Writer, opts ExportOptions) (point Point, err error) {
	_ = db.residents().flush(ctx) // a file that can take no more writes can still be saved

	// A snapshot of the empty file keeps no data, but keeps the map through a compaction.
	mapHolder, err := db.SnapshotAt(0)
	if err != nil {
		return point, err
	}
	defer mapHolder.Close()
	rows, err := wholefile.Scratch(filepath.Dir(db.realPath))
	if err != nil {
		if rows, err = wholefile.Scratch(""); err != nil { // the file's folder may be read-only
			return point, err
		}
	}
	defer rows.Close()
	chunks, point, err := db.exportRows(ctx, rows, opts)
	if err != nil {
		return point, err
	}
	defer db.unpin(chunks)
	out := bufio.NewWriterSize(w, 64<<10)
	if _, err := io.Copy(out, io.NewSectionReader(rows, 0, 1<<62)); err != nil {
		return point, err
	}
	if err := db.exportChunks(ctx, out, chunks, opts); err != nil {
		return point, err
	}
	if err := transfer.Write(out, transfer.End, nil, nil); err != nil {
		return point, err
	}
	return point, out.Flush()
}

// exportRows runs step 1.
func (db *DB) exportRows(ctx context.Context, w io.Writer, opts ExportOptions) (chunks []Chunk, point Point, err error) {
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return nil, point, err
	}
	defer done()
	c, err := db.newCopier(ctx, nil)
	if err == nil && len(opts.Versions) > 0 {
		err = c.narrow(opts.Versions, opts.Names)
	}
	if err != nil {
		return nil, point, err
	}
	kinds := map[table]transfer.Kind{}
	for kind, t := range rowKinds {
		kinds[t] = kind
	}
	out := bufio.NewWriterSize(w, 256<<10)
	c.emit = func(t table, k, v []byte) error { return transfer.Write(out, kinds[t], k, v) }
	c.start()
	c.receipts, c.bookmarks = nil, nil // they are of this file's own clients and remotes
	point = Point{ID: c.state.ID, Head: c.state.Head, Tags: c.tags}
	for _, step := range []func() error{c.catalog, c.versions, c.entries, c.smallTables} {
		if err := step(); err != nil {
			return nil, point, err
		}
	}
	c.state.ID, c.state.Txid, c.state.Sums = 0, 0, 0
	if err = c.put(tableMeta, []byte(keyState), c.state); err == nil {
		err = out.Flush()
	}
	if err == nil {
		point.Time, err = db.timeOf(point.Head)
	}
	if err != nil {
		return nil, point, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.exported == nil {
		db.exported = map[uint64]int{}
	}
	for _, id := range slices.Sorted(maps.Keys(c.chunks)) {
		chunks = append(chunks, c.chunks[id])
		db.exported[id]++
	}
	return chunks, point, nil
}

// exportChunks runs steps 2 and 3.
func (db *DB) exportChunks(ctx context.Context, w io.Writer, chunks []Chunk, opts ExportOptions) (err error) {
	if len(opts.Has)%len(transfer.ChunkKey{}) != 0 {
		return errs.New(ErrInvalid, "the keys of the chunks to leave out must have 16 bytes each")
	}
	has := map[transfer.ChunkKey]bool{}
	for k := range slices.Chunk(opts.Has, len(transfer.ChunkKey{})) {
		has[transfer.ChunkKey(k)] = true
	}
	keys := make([]transfer.ChunkKey, len(chunks))
	for i, c := range chunks {
		if keys[i], err = db.keyOf(c); err == nil {
			err = transfer.Write(w, transfer.Listed, keys[i][:], key(uint64(c.size)))
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	var value []byte
	for i, c := range chunks {
		if opts.NoChunks || has[keys[i]] {
			continue
		}
		_, restoreCache := db.noteCache(c)
		err := db.verifyChunk(c, func(v *chunkValue) { value = v.appendRewritten(value[:0]) })
		restoreCache()
		if err == nil {
			err = transfer.Write(w, transfer.Chunk, keys[i][:], value)
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// key identifies a chunk in any file. Two histories may give one number to different bytes, so it has a hash of the
// checksums too. The value must be in the layout that is written today.
func (v *chunkValue) key() (k transfer.ChunkKey) {
	hashed := v.sums.Stored
	if !v.inPlace() {
		hashed = v.value
	}
	binary.BigEndian.PutUint64(k[:], v.id)
	binary.BigEndian.PutUint64(k[8:], xxh3.HashSeed(hashed, uint64(v.size)))
	return k
}

// keyOf reads only the checksums of a chunk, unless it is in the layout of format 1.
func (db *DB) keyOf(c Chunk) (k transfer.ChunkKey, err error) {
	if db.image != nil {
		return db.image.keys[c.id], nil
	}
	current := false
	err = db.view(func(tx *bolt.Tx) error {
		v, err := c.find(tx)
		if err == nil && v.parts == c.layout() {
			k, current = v.key(), true
		}
		return err
	})
	if err == nil && !current {
		err = db.verifyChunk(c, func(v *chunkValue) { k = newChunkValue(c, v.appendRewritten(nil), false).key() })
	}
	return k, err
}

// freeChunk plans to delete a chunk that no entry lists any more. One that an export has pinned is staged instead, so
// that the export deletes it, or else the next opening.
func (w *writer) freeChunk(c Chunk) {
	db := w.db
	w.do(func() error {
		db.mu.Lock()
		pinned := db.exported[c.id] > 0
		if pinned {
			db.unlisted = append(db.unlisted, c)
		}
		db.mu.Unlock()
		if pinned {
			return w.putRow(tableStaging, key(c.id), c.size)
		}
		w.backlog.deleteChunk(c)
		return c.delete(w.tx)
	})
}

// unpin runs step 4.
func (db *DB) unpin(chunks []Chunk) {
	var freed []Chunk
	db.mu.Lock()
	for _, c := range chunks {
		if db.exported[c.id]--; db.exported[c.id] == 0 {
			delete(db.exported, c.id)
		}
	}
	db.unlisted = slices.DeleteFunc(db.unlisted, func(c Chunk) bool {
		if db.exported[c.id] == 0 {
			freed = append(freed, c)
		}
		return db.exported[c.id] == 0
	})
	db.mu.Unlock()
	_ = db.dropStaged(freed) // what it fails to delete is freed when the file is next opened
}
