package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
)

// This file finds what is left in a damaged file, without bbolt. Every row and chunk carries a checksum
// of its table and key, so each can be believed on its own, whatever has become of the pages around it.

// A place is where a value lies in the file.
type place struct{ off, size int64 }

// remains has the rows and chunks that verify.
type remains struct {
	file   io.ReaderAt
	rows   map[table]map[string]place
	chunks map[uint64]place
	// partial has the chunks of which only some blocks verify.
	partial map[uint64]place
	// waiting is set if that value was found, and doubtful unless it is sure to lack one row at most.
	waiting      *place
	doubtful     bool
	waitingWhole bool

	followed  bool             // they were found from a meta page
	states    []state          // every one that was met, in order
	sequences map[table]uint64 // as the root has them
	// leadsToState says that the root points to a page in use that has, or may have had, the
	// state. If the state is then lost, that page is to blame, and not a stale root.
	leadsToState bool
}

type scavenger struct {
	*remains
	ctx           context.Context
	pages         pageReader
	free, visited pageSet
	last          table // that a row was of
	// owner is the table whose tree is being walked, if any. Rows of another table there are
	// those of a stale page. owned has the pages that were reached in this walk.
	owner table
	owned pageSet
}

func newScavenger(ctx context.Context, file io.ReaderAt, meta metaPage) *scavenger {
	s := &scavenger{
		remains: &remains{
			file: file, rows: map[table]map[string]place{}, chunks: map[uint64]place{}, partial: map[uint64]place{},
			sequences: map[table]uint64{}, doubtful: true,
		},
		ctx: ctx, pages: pageReader{file: file, meta: meta, anyLength: true}, last: tableMeta,
		free: make(pageSet, meta.pages/64+1), visited: make(pageSet, meta.pages/64+1),
	}
	for _, t := range tables {
		s.rows[t] = map[string]place{}
	}
	return s
}

// scavengeFree reads the pages that a meta page does not use, where the next commit would lie.
func scavengeFree(ctx context.Context, file io.ReaderAt, size int64, meta metaPage) *remains {
	used := meta.pages
	meta.pages = uint64(size) / pageSize
	s := newScavenger(ctx, file, meta)
	free, _, _ := s.pages.freelist() // without it there are only fewer to read
	for _, id := range free {
		s.walk(id, maxTreeHeight)
	}
	for id := used; id < meta.pages; id++ {
		s.walk(id, maxTreeHeight)
	}
	return s.remains
}

// scavenge reads the tree of one meta page, and then the leaves that nothing leads to.
func scavenge(ctx context.Context, file io.ReaderAt, size int64, meta metaPage) (*remains, error) {
	whole := meta.pages
	meta.pages = min(whole, uint64(size)/pageSize)
	s := newScavenger(ctx, file, meta)
	s.followed = true
	// Free pages hold old rows that verify too, so without their list only the tree can be followed.
	free, _, err := s.pages.freelist()
	knowsFree := err == nil && slices.IsSorted(free) && (len(free) == 0 || free[len(free)-1] < whole)
	for _, id := range free {
		if knowsFree && id < meta.pages {
			s.free.add(id)
		}
	}
	s.walk(meta.root, 0)
	for id := uint64(2); knowsFree && id < meta.pages; id++ {
		s.walk(id, maxTreeHeight)
	}
	if s.waiting != nil {
		s.takeWaiting(*s.waiting)
	}
	return s.remains, ctx.Err()
}

// walk reads a page and, within the greatest depth, those that it leads to.
func (s *scavenger) walk(id uint64, depth int) {
	seen := s.visited
	if s.owner != "" {
		seen = s.owned // a wrong pointer may have led another table here first
	}
	if id >= s.pages.meta.pages || depth > maxTreeHeight || s.free.has(id) || seen.has(id) || s.ctx.Err() != nil {
		return
	}
	seen.add(id)
	s.visited.add(id)
	p, err := s.pages.read(id)
	if err != nil {
		return
	}
	if p.flags != boltBranchPage {
		s.leaf(p, 0, p.count, depth)
		return
	}
	for i := range p.count {
		if h, err := p.bytes(boltPageHeader+i*boltElementSize, boltElementSize); err == nil {
			s.walk(binary.LittleEndian.Uint64(h[8:]), depth+1)
		}
	}
}

// leaf reads the elements of a leaf that starts at an offset, which is not 0 for a bucket that is inline.
func (s *scavenger) leaf(p *page, start, count uint64, depth int) {
	le := binary.LittleEndian
	for i, end := uint64(0), start; i < count; i++ {
		at := start + boltPageHeader + i*boltElementSize
		h, err := p.bytes(at, boltElementSize)
		if err != nil {
			return
		}
		off, keyBytes, valueBytes := at+uint64(le.Uint32(h[4:])), uint64(le.Uint32(h[8:])), uint64(le.Uint32(h[12:]))
		if i == 0 { // the first key follows the last header
			count = min(count, max(1, (off-at)/boltElementSize))
		}
		if off < end || keyBytes > boltMaxKeyBytes || valueBytes > 2*maxChunkBytes {
			continue
		}
		both, err := p.bytes(off, keyBytes+valueBytes)
		if err != nil {
			continue
		}
		k := both[:keyBytes]
		v := both[keyBytes:]
		valueOff := off + keyBytes
		isBucket := le.Uint32(h)&boltBucketFlag != 0
		isTable := isBucket && slices.Contains(tables, table(k))
		if isTable && s.owner != "" {
			continue // the page is an old root
		}
		if isBucket && len(v) >= boltBucketHeader {
			s.bucket(k, le.Uint64(v), le.Uint64(v[8:]))
		}
		if isTable {
			s.owner = table(k)
			s.owned = make(pageSet, len(s.visited))
		}
		switch {
		case s.take(k, v, place{int64(p.id*pageSize + valueOff), int64(valueBytes)}):
			end = valueOff + valueBytes
			for id := p.id + 1; id*pageSize < p.id*pageSize+end; id++ {
				s.visited.add(id)
			}
		case isBucket && len(v) == boltBucketHeader:
			s.walk(le.Uint64(v), depth+1)
		case isBucket && start == 0 && len(v) >= boltBucketHeader+boltPageHeader:
			s.leaf(p, valueOff+boltBucketHeader, uint64(le.Uint16(v[boltBucketHeader+10:])), maxTreeHeight)
		}
		if isTable {
			s.owner = ""
		}
	}
}

// bucket notes a bucket's header.
func (s *scavenger) bucket(name []byte, root, sequence uint64) {
	inFile := root >= 2 && root < s.pages.meta.pages
	if t := table(name); slices.Contains(tables, t) {
		if _, known := s.sequences[t]; !known {
			s.sequences[t] = sequence
			if t == tableMeta && inFile && !s.free.has(root) {
				s.leadsToState = s.mayHaveHadState(root)
			}
		}
		return
	}
	// The bucket of a chunk or of a large row is written once. If its page has its key, then it
	// is in use, whatever the list of free pages says.
	if !inFile || !s.free.has(root) {
		return
	}
	if p, err := s.pages.read(root); err == nil && p.count == 1 && bytes.HasPrefix(p.first[boltPageHeader+boltElementSize:], name) {
		s.leaf(p, 0, 1, maxTreeHeight)
	}
}

// mayHaveHadState reports whether a page is zeroed, or has the keys of the state's table.
func (s *scavenger) mayHaveHadState(id uint64) bool {
	b, err := s.read(place{int64(id * pageSize), 128})
	return err == nil && (bytes.Contains(b, []byte(keyFormat)) || len(bytes.Trim(b, "\x00")) == 0)
}

// take keeps a value if it verifies as a chunk or as a row. Of two with one key the first counts.
func (s *scavenger) take(k, v []byte, at place) bool {
	if c, sound := chunkOf(k, v); sound > 0 {
		found := s.chunks
		if sound < c.blocks() {
			found = s.partial
		}
		if _, known := found[c.id]; !known {
			found[c.id] = at
		}
		return true
	}
	t, ok := s.last, s.last.verifies(k, v)
	for i := 0; !ok && i < len(tables); i++ {
		t, ok = tables[i], tables[i].verifies(k, v)
	}
	if !ok {
		t = cmp.Or(s.owner, s.last) // or else that of its neighbour
	}
	if s.owner != "" && t != s.owner {
		return true
	}
	if st := (state{}); ok && t == tableMeta && string(k) == keyState && t.unseal(k, v, &st) == nil {
		s.states = append(s.states, st)
	}
	if t == tableMeta && string(k) == keyWaiting && s.waiting == nil && len(v) >= crc32.Size && len(v) <= pageSize {
		s.waiting, s.waitingWhole = &at, ok
	}
	if _, known := s.rows[t][string(k)]; ok && !known {
		s.rows[t][string(k)], s.last = at, t
	}
	return ok
}

// chunkOf takes a value for the chunk that its key names, and counts the blocks that bear that out.
func chunkOf(k, v []byte) (c Chunk, sound int64) {
	if len(k) != 8 && len(k) != chunkKeyBytes {
		return c, 0
	}
	// The size follows from the length, so damage to the closing size takes nothing.
	const sealedBlock = blockBytes + crc32.Size
	n := int64(len(v)) - 8
	c = Chunk{id: number(k, 0), size: n - crc32.Size*((n+sealedBlock-1)/sealedBlock)}
	if c.size < 1 || c.size > maxChunkBytes || c.valueSize() != int64(len(v)) {
		return c, 0
	}
	value := chunkValue{Chunk: c, value: v}
	for i := range c.blocks() {
		if value.isSound(i) {
			sound++
		}
	}
	return c, sound
}

// placeOf finds a chunk's value, whole or not.
func (r *remains) placeOf(c Chunk) (place, bool) {
	at, found := r.chunks[c.id]
	if !found {
		at = r.partial[c.id]
	}
	return at, at.size == c.valueSize()
}

// takeWaiting lets the waiting rows replace those of their tables. After one that does not verify, it looks
// for the next at every offset.
func (r *remains) takeWaiting(at place) {
	body, err := r.read(at)
	if err != nil {
		return
	}
	body = body[:len(body)-crc32.Size]
	lost, since := 0, 0 // rows, as far as their lengths tell; the start of the bytes that are unexplained
	skip := func(to int) {
		if _, n := cutWaiting(body[since:to]); n == to-since && n > 0 {
			lost++
		} else if to > since {
			lost += 2
		}
	}
	for i := 0; i < len(body); {
		row, n := cutWaiting(body[i:])
		if row.table == "" || !row.table.verifies(row.k, row.v) {
			i++
			continue
		}
		skip(i)
		i, since = i+n, i+n
		r.rows[row.table][string(row.k)] = place{at.off + int64(i-len(row.v)), int64(len(row.v))}
	}
	skip(len(body))
	r.doubtful = lost > 1
}

func (r *remains) read(at place) ([]byte, error) {
	b := make([]byte, at.size)
	if _, err := r.file.ReadAt(b, at.off); err != nil {
		return nil, inconsistent("bytes from %d cannot be read: %v", at.off, err)
	}
	return b, nil
}

// value returns a row as it is stored, or nil.
func (r *remains) value(t table, k string) []byte {
	at, ok := r.rows[t][k]
	if !ok {
		return nil
	}
	v, _ := r.read(at) // which then fails to verify
	return v
}

// get reports whether a row is there, and decodes it.
func (r *remains) get(t table, k string, row any) bool {
	return t.unseal([]byte(k), r.value(t, k), row) == nil
}

// isWaiting reports whether a row came from among those that wait.
func (r *remains) isWaiting(t table, k string) bool {
	off := r.rows[t][k].off
	return r.waiting != nil && off >= r.waiting.off && off < r.waiting.off+r.waiting.size
}
