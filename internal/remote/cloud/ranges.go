package cloud

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/remote"
)

const (
	minBlock  = 64 << 10
	maxBlock  = 8 << 20
	maxCached = 64 << 20 // for one open file
)

// open asks for the first block, whose reply tells how the rest can be read.
func (o *object) open(ctx context.Context) (remote.File, error) {
	s := &span{object: o, end: minBlock}
	err := retry(ctx, o.tries, func() error { return s.connect(ctx) })
	if errors.Is(err, errPastEnd) { // an empty object has no first byte
		return remote.File{Ranges: &ranges{object: o}}, nil
	}
	if err != nil {
		return remote.File{}, err
	}
	file := remote.File{Size: o.size, Version: o.version}
	// Without a version, only one reply is sure to be of one file.
	if !o.ranged || o.version == "" {
		if o.ranged && o.size > minBlock {
			s.close()
		}
		s.end = -1
		file.Stream = stream{ctx, s}
		return file, nil
	}
	defer s.close()
	head := &block{data: make([]byte, min(o.size, minBlock)), done: make(chan struct{})}
	close(head.done)
	file.Ranges = &ranges{ctx: ctx, object: o, blocks: []*block{head}}
	return file, s.fill(ctx, head.data)
}

type stream struct {
	ctx  context.Context
	span *span
}

func (s stream) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return s.span.read(s.ctx, p)
}

// ranges reads an object at any offsets, through a cache of blocks.
//
// A reader may have many runs of consecutive bytes under way, as one of Parquet has for its columns. Each run is read
// ahead by half of what it has taken so far, so little is fetched of a column that is not wanted, and a long run has
// several requests in flight.
type ranges struct {
	ctx    context.Context
	object *object

	mu     sync.Mutex // guards blocks, and how much of each has been served
	blocks []*block   // which do not overlap, with the most recently used last
}

type block struct {
	at     int64
	run    int64 // the bytes of its run that come before it
	served int
	done   chan struct{} // closed once data or err is final
	data   []byte
	err    error
}

func (b *block) end() int64  { return b.at + int64(len(b.data)) }
func (b *block) spent() bool { return b.served >= len(b.data) }

func (r *ranges) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		if offset >= r.object.size {
			return n, io.EOF
		}
		b := r.take(offset, int64(len(p)-n))
		if <-b.done; b.err != nil {
			return n, b.err
		}
		copied := copy(p[n:], b.data[offset-b.at:])
		n += copied
		offset += int64(copied)
	}
	return n, nil
}

// take returns the block that has an offset, for a read that wants some bytes from there.
func (r *ranges) take(offset, want int64) *block {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.find(offset)
	if b == nil {
		b = r.fetch(offset, want)
	}
	if r.blocks[len(r.blocks)-1] != b {
		r.blocks = append(slices.DeleteFunc(r.blocks, func(other *block) bool { return other == b }), b)
	}
	if b.served == 0 {
		horizon := min(b.end()+max(b.run/2-maxBlock, offset+want-b.end()), r.object.size)
		for next := b; next.end() < horizon && r.unserved() < maxCached/2; {
			end := next.end()
			if next = r.find(end); next == nil {
				next = r.fetch(end, horizon-end)
			}
		}
	}
	b.served += int(min(want, b.end()-offset))
	return b
}

func (r *ranges) find(offset int64) *block {
	for _, b := range slices.Backward(r.blocks) {
		if b.at <= offset && offset < b.end() {
			return b
		}
	}
	return nil
}

// unserved returns the bytes that have been asked for and not read yet.
func (r *ranges) unserved() (n int64) {
	for _, b := range r.blocks {
		n += int64(max(len(b.data)-b.served, 0))
	}
	return n
}

// fetch starts a request for a block, and makes room for it.
func (r *ranges) fetch(offset, want int64) *block {
	b := &block{at: offset, done: make(chan struct{})}
	if before := r.find(offset - 1); before != nil {
		b.run = before.run + int64(min(before.served, len(before.data)))
		if before.served == 0 { // it was read ahead itself
			b.run += int64(len(before.data))
		}
	}
	// Many runs share the cache, so each reads less far ahead as it fills.
	ahead := max(min(b.run/2, (maxCached-r.unserved())/4), minBlock)
	size, cached := min(want+ahead, maxBlock, r.object.size-offset), int64(0)
	for _, other := range r.blocks {
		if other.at > offset {
			size = min(size, other.at-offset)
		}
		cached += int64(len(other.data))
	}
	for cached+size > maxCached {
		i := max(slices.IndexFunc(r.blocks, (*block).spent), 0)
		cached -= int64(len(r.blocks[i].data))
		r.blocks = slices.Delete(r.blocks, i, i+1)
	}
	b.data = make([]byte, size)
	r.blocks = append(r.blocks, b)
	go func() {
		defer close(b.done)
		s := span{object: r.object, at: b.at, end: b.end()}
		defer s.close()
		b.err = s.fill(r.ctx, b.data)
	}()
	return b
}
