package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Usage says how an object is stored, and what keeps its bytes alive.
type Usage struct {
	// Info has an empty Kind if the object does not exist at this version.
	Info
	Seq        uint64
	LogLength  int   // records since the manifest
	EntryBytes int64 // the data of the manifest and those records
	// Chunks is every chunk that any version of this name has, in the order of
	// writing.
	Chunks []ChunkUsage
}

// ChunkUsage says what keeps one chunk alive. Older untagged versions may keep any chunk as well. If no field below
// Size is set, they alone keep it.
type ChunkUsage struct {
	ID   uint64
	Size int64
	// Used reports that the object has the chunk at the version inspected.
	Used bool
	// Head reports that it has the chunk at the newest version.
	Head      bool
	Tags      []string
	Holds     []string
	Snapshots []Version // open in this process, other than the one inspected
}

// Inspect describes the storage of the object called name. Its cost follows the
// length of that object's history.
func (s *Snapshot) Inspect(ctx context.Context, name string) (Usage, error) {
	done, err := s.db.lockMaintenance(ctx)
	if err != nil {
		return Usage{}, err
	}
	defer done()
	row, err := s.row(name)
	if err != nil {
		return Usage{}, err
	}
	in := inspection{snap: s, name: name, chunks: map[uint64]*ChunkUsage{}}
	u := Usage{Info: row.info(name), Seq: row.Seq}
	c, err := in.mark(s.version, func(c *ChunkUsage) { c.Used = true })
	if err != nil {
		return Usage{}, err
	}
	u.LogLength, u.EntryBytes = len(c.log), c.entryBytes()
	if err := in.markHolders(); err != nil {
		return Usage{}, err
	}
	if err := in.addHistory(ctx); err != nil {
		return Usage{}, err
	}
	for _, c := range in.chunks {
		u.Chunks = append(u.Chunks, *c)
	}
	slices.SortFunc(u.Chunks, func(a, b ChunkUsage) int { return cmp.Compare(a.ID, b.ID) })
	return u, nil
}

// Size returns the bytes of an object's manifest, log and chunks at the snapshot's version. It reads no other version.
func (s *Snapshot) Size(info Info) (bytes int64, err error) {
	if _, err := s.Object(info.Name, info.Kind); err != nil { // which keeps it from expiring
		return 0, err
	}
	in := inspection{snap: s, name: info.Name, chunks: map[uint64]*ChunkUsage{}}
	c, err := in.mark(s.version, func(c *ChunkUsage) { bytes += c.Size })
	return bytes + c.entryBytes(), err
}

func (c content) entryBytes() int64 {
	n := len(c.manifest.Data)
	for _, record := range c.log {
		n += len(record.Data)
	}
	return int64(n)
}

type inspection struct {
	snap   *Snapshot
	name   string
	chunks map[uint64]*ChunkUsage
}

func (in *inspection) add(c Chunk) *ChunkUsage {
	if in.chunks[c.id] == nil {
		in.chunks[c.id] = &ChunkUsage{ID: c.id, Size: c.size}
	}
	return in.chunks[c.id]
}

// mark calls fn once for each chunk that the object has at version v.
func (in *inspection) mark(v Version, fn func(*ChunkUsage)) (content, error) {
	row, err := in.snap.rowAt(in.name, v)
	if err != nil || !row.present() || row.Expired {
		return content{}, err
	}
	var o *loadedContent
	err = in.snap.view(describe(in.name, row.Kind), func(tx *bolt.Tx) (err error) {
		o, err = in.snap.db.loadContent(tx, row.Object, row.Seq, nil)
		return err
	})
	if err != nil {
		return content{}, err
	}
	seen := map[uint64]bool{}
	o.eachChunk(func(c Chunk) {
		if !seen[c.id] {
			seen[c.id] = true
			fn(in.add(c))
		}
	})
	return o.content, nil
}

func (in *inspection) markHolders() error {
	db := in.snap.db
	if _, err := in.mark(db.Head(), func(c *ChunkUsage) { c.Head = true }); err != nil {
		return err
	}
	tags, err := db.FindTags(TagFilter{Holds: true})
	if err != nil {
		return err
	}
	for _, tag := range tags {
		note := func(c *ChunkUsage) { c.Tags = append(c.Tags, tag.Name) }
		if tag.Hold {
			note = func(c *ChunkUsage) { c.Holds = append(c.Holds, tag.Name) }
		}
		if _, err := in.mark(tag.Version, note); err != nil {
			return err
		}
	}
	open := map[Version]bool{}
	db.mu.Lock()
	for other := range db.snapshots {
		if other != in.snap {
			open[other.version] = true
		}
	}
	db.mu.Unlock()
	for _, v := range slices.Sorted(maps.Keys(open)) {
		if _, err := in.mark(v, func(c *ChunkUsage) { c.Snapshots = append(c.Snapshots, v) }); err != nil {
			return err
		}
	}
	return nil
}

// addHistory adds the chunks of every object that has had the name.
func (in *inspection) addHistory(ctx context.Context) error {
	db := in.snap.db
	objects := map[uint64]bool{}
	err := db.scan(ctx, tableCatalog, catalogPrefix(in.name), func(_ *bolt.Tx, k, v []byte) error {
		_, _, row, err := readCatalogRow(k, v)
		if row.present() {
			objects[row.Object] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return in.snap.errNeverHad(in.name)
	}
	for object := range objects {
		gaps, err := db.gaps(object)
		if err != nil {
			return err
		}
		err = db.eachEntryRow(ctx, object, gaps, func(row entryRow, _, _ []byte) error {
			row.content.eachChunk(func(c Chunk) { in.add(c) })
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// FileUsage describes a file as a whole.
type FileUsage struct {
	// Format is the file's own, which its first write raises to this package's.
	Format      int
	Bytes       int64 // the file's size
	FreeBytes   int64 // what later writes will reuse before it grows
	StagedBytes int64 // chunks of transactions that have not committed
	// Names is every name that any version has, sorted.
	Names []string
}

// Usage describes the file.
func (db *DB) Usage(ctx context.Context) (FileUsage, error) {
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return FileUsage{}, err
	}
	defer done()
	var u FileUsage
	err = db.withPages(func(p *pageReader) error {
		info, err := db.file.Stat()
		if err != nil {
			return err
		}
		free, _, err := p.freePages()
		u.Bytes = info.Size()
		u.FreeBytes = u.Bytes - (int64(p.meta.pages)-int64(len(free)))*pageSize
		return err
	})
	if err != nil {
		return FileUsage{}, err
	}
	staged, err := db.stagedChunks()
	for _, c := range staged {
		u.StagedBytes += c.size
	}
	if err == nil {
		err = db.view(func(tx *bolt.Tx) (err error) {
			if u.Names, err = allNames(tx); err != nil {
				return err
			}
			return tableMeta.get(tx, []byte(keyFormat), &u.Format)
		})
	}
	if err != nil {
		return FileUsage{}, err
	}
	return u, nil
}
