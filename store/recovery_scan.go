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

// This file finds the rows and chunks of a damaged file, without bbolt. Each carries a checksum that covers its
// table and key, so it can be trusted on its own, whatever has happened to the pages around it.

// An extent is where a value lies in the file.
type extent struct{ off, size int64 }

// A scanResult locates the rows and chunks whose checksums match.
type scanResult struct {
	file   io.ReaderAt
	rows   map[table]map[string]extent
	chunks map[uint64]extent
	// partial has the chunks of which only some blocks verify.
	partial map[uint64]extent
	// waiting locates the value that holds the waiting rows, if it was found. waitingUnreliable is set unless that
	// value is sure to lack one row at most.
	waiting           *extent
	waitingUnreliable bool
	waitingIntact     bool

	fromMetaPage bool             // the scan began at a meta page, rather than in the free pages
	states       []state          // every state row that was found, in order
	sequences    map[table]uint64 // the tables' sums, from the root page
	// leadsToState says that the root points to a page in use that has, or may have had, the
	// state. If the state is then lost, that page is to blame, and not a stale root.
	leadsToState bool
}

type pageScanner struct {
	*scanResult
	ctx           context.Context
	pages         pageReader
	free, visited pageSet
	last          table // the table of the last row found, which is tried first for the next
	// owner is the table whose tree is being walked, if any. Rows of another table there are
	// those of a stale page. owned has the pages that were reached in this walk.
	owner table
	owned pageSet
}

func newPageScanner(ctx context.Context, file io.ReaderAt, meta metaPage) *pageScanner {
	s := &pageScanner{
		scanResult: &scanResult{
			file: file, rows: map[table]map[string]extent{}, chunks: map[uint64]extent{}, partial: map[uint64]extent{},
			sequences: map[table]uint64{}, waitingUnreliable: true,
		},
		ctx: ctx, pages: pageReader{file: file, meta: meta, anyLength: true}, last: tableMeta,
		free: make(pageSet, meta.pages/64+1), visited: make(pageSet, meta.pages/64+1),
	}
	for _, t := range tables {
		s.rows[t] = map[string]extent{}
	}
	return s
}

// scanFreePages scans the pages that a meta page does not use. A later commit would lie there.
func scanFreePages(ctx context.Context, file io.ReaderAt, size int64, meta metaPage) *scanResult {
	used := meta.pages
	meta.pages = uint64(size) / pageSize
	s := newPageScanner(ctx, file, meta)
	free, _, _ := s.pages.freelist() // without it there are only fewer to read
	for _, id := range free {
		s.walk(id, maxTreeHeight)
	}
	spare, _ := s.pages.readSpare()
	for run := range spare.runs {
		for id := run.first; id < run.end(); id++ {
			s.walk(id, maxTreeHeight)
		}
	}
	for id := used; id < meta.pages; id++ {
		s.walk(id, maxTreeHeight)
	}
	return s.scanResult
}

// scanCommit scans the tree of one meta page, and then the pages in use that the tree did not reach. before is
// the meta page of the commit before, or an invalid one.
func scanCommit(ctx context.Context, file io.ReaderAt, size int64, meta, before metaPage) (*scanResult, error) {
	whole := meta.pages
	meta.pages = min(whole, uint64(size)/pageSize)
	s := newPageScanner(ctx, file, meta)
	s.fromMetaPage = true
	// Free pages hold old rows that verify too, so without their list only the tree can be followed.
	free, _, err := s.pages.freelist()
	knowsFree := err == nil && slices.IsSorted(free) && (len(free) == 0 || free[len(free)-1] < whole)
	for _, id := range free {
		if knowsFree && id < meta.pages {
			s.free.add(id)
		}
	}
	// Spare pages hold such rows too. If their own rows are damaged, the commit before tells which they may be.
	spare, spareErr := s.pages.readSpare()
	s.addFree(spare)
	s.walk(meta.root, 0)
	if spareErr != nil {
		spare, spareErr = mayBeSpareAfter(file, before)
		s.addFree(spare)
	}
	for id := uint64(2); knowsFree && spareErr == nil && id < meta.pages; id++ {
		s.walk(id, maxTreeHeight)
	}
	if s.waiting != nil {
		s.takeWaiting(*s.waiting)
	}
	return s.scanResult, ctx.Err()
}

func (s *pageScanner) addFree(pages pageSet) {
	for i := range min(len(pages), len(s.free)) {
		s.free[i] |= pages[i]
	}
}

// mayBeSpareAfter returns a set that has all the spare pages of the commit after that of a meta page.
func mayBeSpareAfter(file io.ReaderAt, meta metaPage) (pageSet, error) {
	if !meta.valid {
		return nil, inconsistent("there is no commit to go by")
	}
	r := &pageReader{file: file, meta: meta, anyLength: true}
	if _, _, err := r.findTable(tableKept); err != nil {
		return nil, err
	}
	free, _, err := r.freePages()
	if err != nil || r.spare == nil && len(free) <= 2*reservePages { // so short a list is left as it is
		return nil, err
	}
	set := newSpareSet(meta.pages)
	for _, id := range free {
		if id < meta.pages {
			set.add(id)
		}
	}
	return set, nil
}

// walk scans a page and the pages that it leads to, down to maxTreeHeight. Passing that as depth scans only the
// page itself.
func (s *pageScanner) walk(id uint64, depth int) {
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
func (s *pageScanner) leaf(p *page, start, count uint64, depth int) {
	le := binary.LittleEndian
	for i, end := uint64(0), start; i < count; i++ {
		at := start + boltPageHeader + i*boltElementSize
		h, err := p.bytes(at, boltElementSize)
		if err != nil {
			return
		}
		off := at + uint64(le.Uint32(h[4:]))
		keyBytes := uint64(le.Uint32(h[8:]))
		valueBytes := uint64(le.Uint32(h[12:]))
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
		case s.take(k, v, extent{int64(p.id*pageSize + valueOff), int64(valueBytes)}):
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
func (s *pageScanner) bucket(name []byte, root, sequence uint64) {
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
func (s *pageScanner) mayHaveHadState(id uint64) bool {
	b, err := s.read(extent{int64(id * pageSize), 128})
	return err == nil && (bytes.Contains(b, []byte(keyFormat)) || len(bytes.Trim(b, "\x00")) == 0)
}

// take records a value if it verifies as a chunk or as a row. If two values have one key, the first is kept.
func (s *pageScanner) take(k, v []byte, at extent) bool {
	if c, sound := chunkOf(k, v); sound > 0 {
		found := s.chunks
		if sound < c.parts.blocks {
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
		t = cmp.Or(s.owner, s.last) // assume the table being walked, or else that of the last row
	}
	if s.owner != "" && t != s.owner {
		return true
	}
	if st := (state{}); ok && t == tableMeta && string(k) == keyState && t.decode(k, v, &st) == nil {
		s.states = append(s.states, st)
	}
	if t == tableMeta && string(k) == keyWaiting && s.waiting == nil && len(v) >= crc32.Size && len(v) <= pageSize {
		s.waiting, s.waitingIntact = &at, ok
	}
	if _, known := s.rows[t][string(k)]; ok && !known {
		s.rows[t][string(k)], s.last = at, t
	}
	return ok
}

// chunkOf reads a value as the chunk that its key names, and counts the blocks whose checksums match.
func chunkOf(k, v []byte) (best *chunkValue, sound int64) {
	if len(k) != 8 && len(k) != chunkKeyBytes {
		return nil, 0
	}
	// The size follows from the value's length, so damage to the stored size loses nothing.
	for _, c := range chunksOfValueSize(number(k, 0), int64(len(v))) {
		value := newChunkValue(c, v, false)
		if n := value.soundBlocks(); n > sound {
			best, sound = value, n
		}
	}
	return best, sound
}

// extentOf finds a chunk's value, whole or not.
func (r *scanResult) extentOf(c Chunk) (extent, bool) {
	at, found := r.chunks[c.id]
	if !found {
		at = r.partial[c.id]
	}
	return at, c.isValueSize(at.size)
}

// takeWaiting records the waiting rows, which replace any rows with the same keys. After a row that does not
// verify, it looks for the next at every offset.
func (r *scanResult) takeWaiting(at extent) {
	body, err := r.read(at)
	if err != nil {
		return
	}
	body = body[:len(body)-crc32.Size]
	lost := 0  // how many rows are damaged, as far as their lengths tell
	since := 0 // where the bytes after the last sound row start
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
		r.rows[row.table][string(row.k)] = extent{at.off + int64(i-len(row.v)), int64(len(row.v))}
	}
	skip(len(body))
	r.waitingUnreliable = lost > 1
}

func (r *scanResult) read(at extent) ([]byte, error) {
	b := make([]byte, at.size)
	if _, err := r.file.ReadAt(b, at.off); err != nil {
		return nil, inconsistent("bytes from %d cannot be read: %v", at.off, err)
	}
	return b, nil
}

// value returns a row as it is stored, or nil.
func (r *scanResult) value(t table, k string) []byte {
	at, ok := r.rows[t][k]
	if !ok {
		return nil
	}
	v, _ := r.read(at) // which then fails to verify
	return v
}

// get reports whether a row is there, and decodes it.
func (r *scanResult) get(t table, k string, row any) bool {
	return t.decode([]byte(k), r.value(t, k), row) == nil
}

// isWaiting reports whether a row came from among those that wait.
func (r *scanResult) isWaiting(t table, k string) bool {
	off := r.rows[t][k].off
	return r.waiting != nil && off >= r.waiting.off && off < r.waiting.off+r.waiting.size
}
