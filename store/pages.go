package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	bolt "go.etcd.io/bbolt"
)

// This file checks bbolt's pages. bbolt's own check follows pointers blindly in
// a goroutine of its own, so a damaged file can crash or hang it. This one reads
// through the descriptor, bounds every offset and visits each page once.

const (
	boltBranchPage   = 0x01
	boltLeafPage     = 0x02
	boltFreelistPage = 0x10
	boltBucketFlag   = 0x01
	boltBucketHeader = 16 // root page, sequence
	boltMaxKeyBytes  = 32 << 10
	maxTreeHeight    = 64
)

// A pageReader reads the pages of one bbolt transaction.
type pageReader struct {
	file  io.ReaderAt
	metas [2]metaPage
	meta  metaPage
	seen  pageSet // the pages that something has claimed
	spare pageSet // set by freePages
	// unread has the leaves that were claimed without being read. Their length is
	// unknown, so only their first pages are in seen.
	unread pageSet
	// someLeaves lists the first few unread leaves that lie under a branch.
	someLeaves []uint64
	// anyLength lets a page run to the end of the file. Like bbolt's reads, it ignores the
	// length in the header.
	anyLength bool
}

// withPages runs fn on the newest pages, which no writer reuses meanwhile.
func (db *DB) withPages(fn func(*pageReader) error) error {
	return db.guard("", func() error {
		tx, metas, err := db.pinPages()
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // a read transaction has nothing to lose
		return fn(&pageReader{file: db.file, metas: metas, meta: newest(metas)})
	})
}

// pinPages begins a read transaction, and returns the meta pages that it sees.
func (db *DB) pinPages() (tx *bolt.Tx, metas [2]metaPage, err error) {
	db.committing.RLock()
	defer db.committing.RUnlock()
	switch metas, err = probe(db.file, db.path); {
	case errors.Is(err, ErrFormat):
		err = inconsistent("it was emptied or overwritten while open")
	case err == nil:
		tx, err = db.begin(false)
	}
	return tx, metas, err
}

// A page is one of bbolt's nodes, which may run over several pages of the file.
type page struct {
	file  io.ReaderAt
	id    uint64
	flags uint16
	count uint64
	span  uint64 // in pages
	first [pageSize]byte
}

func (r *pageReader) read(id uint64) (*page, error) {
	if id < 2 || id >= r.meta.pages {
		return nil, inconsistent("a pointer leads to page %d, outside the file's %d", id, r.meta.pages)
	}
	p := &page{file: r.file, id: id}
	if _, err := r.file.ReadAt(p.first[:], int64(id*pageSize)); err != nil {
		return nil, inconsistent("page %d cannot be read: %v", id, err)
	}
	le := binary.LittleEndian
	p.flags = le.Uint16(p.first[8:])
	p.count = uint64(le.Uint16(p.first[10:]))
	p.span = uint64(le.Uint32(p.first[12:])) + 1
	if r.anyLength {
		p.span = r.meta.pages - id
	}
	if le.Uint64(p.first[:]) != id || id+p.span > r.meta.pages {
		return nil, inconsistent("page %d has a wrong header", id)
	}
	return p, nil
}

func (p *page) holds(off, n uint64) error {
	if size := p.span * pageSize; n > size || off > size-n {
		return inconsistent("page %d points past its own end", p.id)
	}
	return nil
}

func (p *page) bytes(off, n uint64) ([]byte, error) {
	if err := p.holds(off, n); err != nil {
		return nil, err
	}
	if off+n <= pageSize {
		return p.first[off : off+n], nil
	}
	b := make([]byte, n)
	if _, err := p.file.ReadAt(b, int64(p.id*pageSize+off)); err != nil {
		return nil, inconsistent("page %d cannot be read: %v", p.id, err)
	}
	return b, nil
}

// freelist returns the pages that bbolt lists as free, and the page that lists them.
func (r *pageReader) freelist() ([]uint64, *page, error) {
	p, err := r.read(r.meta.freelist)
	if err != nil {
		return nil, nil, err
	}
	off, count := uint64(boltPageHeader), p.count
	if count == 0xffff { // the real count comes first
		off, count = off+8, binary.LittleEndian.Uint64(p.first[off:])
	}
	if p.flags != boltFreelistPage || count > r.meta.pages {
		return nil, nil, inconsistent("page %d is not a list of free pages", p.id)
	}
	b, err := p.bytes(off, 8*count)
	if err != nil {
		return nil, nil, err
	}
	free := make([]uint64, count)
	for i := range free {
		free[i] = binary.LittleEndian.Uint64(b[8*i:])
	}
	return free, p, nil
}

// check verifies that every page is either free or in exactly one tree, and that
// the trees are in order.
func (r *pageReader) check(ctx context.Context) error {
	if _, err := r.claimAll(ctx, wholeTree(nil)); err != nil {
		return err
	}
	for id := uint64(2); id < r.meta.pages; id++ {
		if !r.seen.has(id) {
			return inconsistent("page %d is neither in use nor free", id)
		}
	}
	return nil
}

// claimAll claims the free pages, which it returns, and those of the root tree.
func (r *pageReader) claimAll(ctx context.Context, root *tree) ([]uint64, error) {
	r.seen = make(pageSet, (r.meta.pages+63)/64)
	r.unread = make(pageSet, (r.meta.pages+63)/64)
	free, list, err := r.freePages()
	if err != nil {
		return nil, err
	}
	if err := r.claim(list.id, list.span); err != nil {
		return nil, err
	}
	for _, id := range free {
		if err := r.claim(id, 1); err != nil {
			return nil, err
		}
	}
	return free, r.walk(ctx, root, r.meta.root, nil, nil, 1)
}

func (r *pageReader) claim(first, span uint64) error {
	if first < 2 || first >= r.meta.pages {
		return inconsistent("a pointer leads to page %d, outside the file's %d", first, r.meta.pages)
	}
	for id := first; id < first+span; id++ {
		if r.seen.has(id) {
			return inconsistent("page %d has two owners", id)
		}
		r.seen.add(id)
	}
	return nil
}

// A tree says how much of one bucket to walk.
type tree struct {
	// nested returns the tree for each bucket in the leaves. If it is nil, no leaf is read once height is known.
	nested func(name []byte) *tree
	height int // the level of the leaves, the root's being 1; 0 until one is met
}

func wholeTree([]byte) *tree { return &tree{nested: wholeTree} }

// walk checks the part of t under a page. Its first key must be low and all its
// keys below high, where those are not nil.
func (r *pageReader) walk(ctx context.Context, t *tree, id uint64, low, high []byte, level int) error {
	if t.nested == nil && level == t.height {
		err := r.claim(id, 1)
		if err == nil {
			r.unread.add(id)
			if level > 1 && len(r.someLeaves) < surveyedLeaves {
				r.someLeaves = append(r.someLeaves, id)
			}
		}
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p, err := r.read(id)
	if err != nil {
		return err
	}
	if p.flags == boltLeafPage && t.height == 0 {
		t.height = level
	}
	if p.flags != t.flagsAt(level) || level > maxTreeHeight || p.count == 0 && id != r.meta.root {
		return inconsistent("page %d does not belong in its tree", id)
	}
	if err := r.claim(id, p.span); err != nil {
		return err
	}
	elements, err := p.elements()
	if err != nil {
		return err
	}
	if low != nil && !bytes.Equal(elements[0].key, low) {
		return inconsistent("page %d does not start with the key that leads to it", id)
	}
	for i, e := range elements {
		next := high
		if i+1 < len(elements) {
			next = elements[i+1].key
		}
		switch {
		case next != nil && bytes.Compare(e.key, next) >= 0:
			err = inconsistent("page %d has keys out of order", id)
		case p.flags == boltBranchPage:
			err = r.walk(ctx, t, e.child, e.key, next, level+1)
		case e.child != 0 && t.nested != nil:
			err = r.walk(ctx, t.nested(e.key), e.child, nil, nil, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) flagsAt(level int) uint16 {
	if level == t.height {
		return boltLeafPage
	}
	return boltBranchPage
}

// An element is a key, and the page that it leads to: a branch's child, or the
// root of a nested bucket.
type element struct {
	key   []byte
	child uint64
	// These locate the value within a leaf.
	valueOffset, valueBytes uint64
}

func (p *page) elements() ([]element, error) {
	le := binary.LittleEndian
	headers, err := p.bytes(boltPageHeader, p.count*boltElementSize)
	if err != nil {
		return nil, err
	}
	elements := make([]element, p.count)
	end := boltPageHeader + uint64(len(headers)) // keys and values follow without a gap
	for i := range elements {
		e, h := &elements[i], headers[i*boltElementSize:]
		var flags, valueBytes uint64
		if p.flags == boltBranchPage { // position, key size, child
			e.child = le.Uint64(h[8:])
		} else { // flags, position, key size, value size
			flags = uint64(le.Uint32(h))
			valueBytes = uint64(le.Uint32(h[12:]))
			h = h[4:]
		}
		off := uint64(boltPageHeader+i*boltElementSize) + uint64(le.Uint32(h))
		keyBytes := uint64(le.Uint32(h[4:]))
		if off != end || keyBytes == 0 || keyBytes > boltMaxKeyBytes || flags > boltBucketFlag {
			return nil, inconsistent("page %d has a malformed element", p.id)
		}
		end += keyBytes + valueBytes
		if err := p.holds(off, keyBytes+valueBytes); err != nil {
			return nil, err
		}
		if e.key, err = p.bytes(off, keyBytes); err != nil {
			return nil, err
		}
		e.valueOffset, e.valueBytes = off+keyBytes, valueBytes
		if flags == boltBucketFlag {
			if e.child, err = p.bucket(off+keyBytes, valueBytes); err != nil {
				return nil, err
			}
		}
	}
	return elements, nil
}

// bucket returns the root page of the bucket whose value is at off. That is 0 if
// the bucket is inline, and then its one leaf is checked here.
func (p *page) bucket(off, n uint64) (uint64, error) {
	malformed := func() (uint64, error) { return 0, inconsistent("page %d has a malformed bucket", p.id) }
	if n < boltBucketHeader || n > pageSize {
		return malformed()
	}
	value, err := p.bytes(off, n)
	if err != nil {
		return 0, err
	}
	le := binary.LittleEndian
	root, inline := le.Uint64(value), value[boltBucketHeader:]
	if root != 0 && len(inline) == 0 {
		return root, nil
	}
	if root != 0 || len(inline) < boltPageHeader || le.Uint16(inline[8:]) != boltLeafPage {
		return malformed()
	}
	count := uint64(le.Uint16(inline[10:]))
	end := boltPageHeader + count*boltElementSize
	for at := uint64(boltPageHeader); at < boltPageHeader+count*boltElementSize; at += boltElementSize {
		if end > uint64(len(inline)) || le.Uint32(inline[at:]) != 0 || at+uint64(le.Uint32(inline[at+4:])) != end {
			return malformed()
		}
		end += uint64(le.Uint32(inline[at+8:])) + uint64(le.Uint32(inline[at+12:]))
	}
	if end != uint64(len(inline)) {
		return malformed()
	}
	return 0, nil
}
