package mirror

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ladle/ladle/internal/engine/transfer"
	"github.com/ladle/ladle/store"
)

// A pack is an object that holds some blobs end to end, and then an index of them. A blob is a chunk, a segment of the
// rows or a node of a tree.

const (
	packBytes = 16 << 20
	// bufferedBytes bounds what is on its way to or from a remote, unless one blob is larger.
	bufferedBytes = 96 << 20
	maxBlobBytes  = transfer.MaxValueBytes + 2<<20
	// indexEntryBytes is a key and a length. The index ends with the number of entries, in 4 bytes.
	indexEntryBytes = 16 + 4
)

// A key identifies a blob. It is a chunk's own key, or else a hash of the content.
type key = transfer.ChunkKey

// A packID has the number of the push that a pack was written for, and a random one.
type packID struct{ push, random uint64 }

func (p packID) key() string { return fmt.Sprintf("packs/%010d-%016x", p.push, p.random) }

// A ref says where a blob lies.
type ref struct {
	key            key
	pack           packID
	offset, length uint32
}

const refBytes = 16 + 16 + 4 + 4

func (r ref) appendTo(dst []byte) []byte {
	be := binary.BigEndian
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(be.AppendUint64(append(dst, r.key[:]...), r.pack.push), r.pack.random), r.offset), r.length)
}

func readRef(b []byte) ref {
	be := binary.BigEndian
	return ref{key(b), packID{be.Uint64(b[16:]), be.Uint64(b[24:])}, be.Uint32(b[32:]), be.Uint32(b[36:])}
}

func (r ref) end() int64 { return int64(r.offset) + int64(r.length) }

// packs returns the size of each pack that the remote has.
func (s *site) packs() (map[packID]int64, error) {
	sizes := map[packID]int64{}
	for object, err := range s.List(s.ctx, "packs/") {
		if err != nil {
			return nil, err
		}
		var id packID
		if _, _ = fmt.Sscanf(object.Key, "packs/%d-%x", &id.push, &id.random); id.key() == object.Key {
			sizes[id] = object.Size
		}
	}
	return sizes, nil
}

// readIndex returns the blobs of a pack, or none if its index makes no sense.
func (s *site) readIndex(id packID, size int64) (refs []ref, err error) {
	var last [4]byte
	if size < 4 {
		return nil, nil
	}
	if err := s.Read(s.ctx, id.key(), last[:], size-4); err != nil {
		return nil, err
	}
	start := size - 4 - indexEntryBytes*int64(binary.BigEndian.Uint32(last[:]))
	if start < 0 || size-start > packBytes {
		return nil, nil
	}
	index := make([]byte, size-4-start)
	if err := s.Read(s.ctx, id.key(), index, start); err != nil {
		return nil, err
	}
	var at int64
	for entry := range slices.Chunk(index, indexEntryBytes) {
		refs = append(refs, ref{key(entry), id, uint32(at), binary.BigEndian.Uint32(entry[16:])})
		at += int64(refs[len(refs)-1].length)
	}
	if at != start {
		return nil, nil
	}
	return refs, nil
}

// buffers keeps the memory of packs and of reads for reuse, since memory that is new to the process is slow to touch.
type buffers struct {
	mu   sync.Mutex
	free [][]byte
}

func (b *buffers) get(size int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.free); n > 0 {
		last := b.free[n-1]
		if b.free = b.free[:n-1]; cap(last) >= size {
			return last[:0]
		}
	}
	return make([]byte, 0, size)
}

func (b *buffers) put(buf []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cap(buf) <= 2*packBytes {
		b.free = append(b.free, buf)
	}
}

// An uploader sends full packs in the background.
type uploader struct {
	*site
	push    uint64
	group   *errgroup.Group
	room    *semaphore.Weighted
	buffers buffers

	mu   sync.Mutex // guards sent, and the calls of progress
	sent int64
	// total is what the push will send, once that is known.
	total int64
}

// newUploader returns one whose context ends at the first failure.
func (s *site) newUploader(push int64) *uploader {
	own := *s
	u := &uploader{site: &own, push: uint64(push), room: semaphore.NewWeighted(bufferedBytes - packBytes)}
	u.group, u.ctx = errgroup.WithContext(s.ctx)
	return u
}

// A packer fills one pack after another.
type packer struct {
	*uploader
	// first is the room that a pack starts with.
	first int
	id    packID
	data  []byte
	index []byte
}

// add stores a blob of at most size bytes, which fill appends.
func (p *packer) add(k key, size int, fill func(dst []byte) ([]byte, error)) (r ref, err error) {
	if len(p.data)+len(p.index)+size+indexEntryBytes+4 > packBytes {
		if err := p.flush(); err != nil {
			return r, err
		}
	}
	if p.data == nil {
		p.id, p.data = packID{p.push, rand.Uint64()}, p.buffers.get(max(p.first, size+indexEntryBytes+4))
	}
	start := len(p.data)
	if p.data, err = fill(p.data); err != nil {
		return r, err
	}
	r = ref{k, p.id, uint32(start), uint32(len(p.data) - start)}
	p.index = binary.BigEndian.AppendUint32(append(p.index, k[:]...), r.length)
	return r, nil
}

func (p *packer) flush() error {
	if p.data == nil {
		return nil
	}
	id, data := p.id, binary.BigEndian.AppendUint32(append(p.data, p.index...), uint32(len(p.index)/indexEntryBytes))
	p.data, p.index = nil, p.index[:0]
	weight := int64(min(max(len(data), packBytes), bufferedBytes-packBytes))
	if err := p.room.Acquire(p.ctx, weight); err != nil {
		return err
	}
	p.group.Go(func() error {
		defer p.room.Release(weight)
		defer p.buffers.put(data)
		if err := p.Put(p.ctx, id.key(), data); err != nil {
			return err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sent += int64(len(data))
		p.progress("pushing", p.sent, max(p.sent, p.total))
		return nil
	})
	return nil
}

// One read takes neighbouring blobs up to this size, and passes over gaps up to that.
const (
	readBytes = 8 << 20
	gapBytes  = 16 << 10
	maxReads  = 16
)

// A read is one request for some blobs of a pack.
type read struct {
	refs []ref
	data []byte
	done chan error
}

func (r *read) size() int64 { return r.refs[len(r.refs)-1].end() - int64(r.refs[0].offset) }

// fetch passes some blobs to fn in order, while it reads ahead. fn must not keep the bytes. It returns how many were
// read.
func (s *site) fetch(refs []ref, fn func(r ref, blob []byte) error) (fetched int64, err error) {
	var reads []*read
	for i, r := range refs {
		if r.length > maxBlobBytes {
			return 0, s.damaged("a blob of %s has an impossible size", r.pack.key())
		}
		if i > 0 && r.pack == refs[i-1].pack && uint64(int64(r.offset)-refs[i-1].end()) <= gapBytes {
			if last := reads[len(reads)-1]; r.end()-int64(last.refs[0].offset) <= readBytes {
				last.refs = last.refs[:len(last.refs)+1]
				continue
			}
		}
		reads = append(reads, &read{refs: refs[i : i+1], done: make(chan error, 1)})
	}
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	var large buffers
	var started int
	var ahead int64
	for i, next := range reads {
		for ; started < len(reads) && (started == i || started-i < maxReads && ahead+reads[started].size() <= bufferedBytes/3); started++ {
			r := reads[started]
			if ahead += r.size(); r.size() > readBytes/4 {
				r.data = large.get(int(max(r.size(), readBytes)))[:r.size()]
			} else {
				r.data = make([]byte, r.size())
			}
			running.Go(func() { r.done <- s.Read(ctx, r.refs[0].pack.key(), r.data, int64(r.refs[0].offset)) })
		}
		err := <-next.done
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fetched, s.damaged("%s is missing or cut short; if a prune has just run, try again", next.refs[0].pack.key())
		}
		for k := 0; err == nil && k < len(next.refs); k++ {
			r := next.refs[k]
			err = fn(r, next.data[r.offset-next.refs[0].offset:][:r.length])
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return fetched, err
		}
		if cap(next.data) >= readBytes {
			large.put(next.data)
		}
		fetched, ahead, next.data = fetched+next.size(), ahead-next.size(), nil
	}
	return fetched, nil
}
