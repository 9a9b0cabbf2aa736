package mapped

import (
	"fmt"
	"iter"
	"math/bits"
	"sort"
	"sync"
	"sync/atomic"
)

// pageBytes bounds a page: the run of records that share one pointer in an array's table.
const pageBytes = 64 << 10

// PageLen is the number of records in a page, a power of two. Every chunk of an Array but the last must hold a
// multiple of it.
func PageLen(stride int) int { return 1 << (bits.Len(uint(pageBytes/stride)) - 1) }

// A Source finds the chunks of one array, by their places in it.
type Source interface {
	// Locate returns a chunk, which must stay valid while the array is read. It may wait for the disk.
	Locate(i int) (*Chunk, error)
	// Headers returns the addresses in the map that locating some chunks would read.
	Headers(chunks []int) []uintptr
	// Pages returns a table for count pages of pageSize bytes. It may have the pages that another array has found in
	// the same chunks, or be that array's table.
	Pages(count, pageSize int64) Pages
}

// Pages has the start of each page of an array that is verified whole, and nil for the others.
type Pages []atomic.Pointer[byte]

// A Binder is an *Array or a *Rows.
type Binder interface {
	// Bind attaches the chunks of a source, taken end to end. Their sizes must add up to that of the records.
	Bind(sizes []int64, source Source) error
}

// records is what an Array and a Rows share: finding a record, and verifying it before it is first read.
//
// The hot loops know only the table of pages, which has a pointer for each page that is verified whole. Any other
// record takes a slower way through its chunk, which knows single blocks. So a few scattered reads verify only their
// own blocks, and an array that is read often soon has its pages in the table.
type records struct {
	pages  Pages
	shift  uint64 // log2 of the records in a page
	mask   uint64 // records in a page, less one
	stride uint64
	length uint64
	paging sync.Once // allocates pages

	slack  int64   // how many bytes past a record its loads may reach
	starts []int64 // where each chunk starts, and then the end
	chunks []atomic.Pointer[Chunk]
	source Source
	// slowReads counts the records that have taken the slow way since a batch was last prepared, and prepared those
	// that batches have had verified singly.
	slowReads, prepared atomic.Int64
}

func (r *records) init(length, stride int64) {
	r.stride = uint64(stride)
	r.length = uint64(length)
	if r.isPaged() {
		r.shift = uint64(bits.Len(uint(PageLen(int(stride)))) - 1)
		r.mask = 1<<r.shift - 1
	}
	r.slowReads.Store(manySlowReads)
}

// isPaged reports whether the records have pages, which they lack if they are too large or empty.
func (r *records) isPaged() bool { return r.stride > 0 && r.stride <= pageBytes }

// table returns the pages. Opening an array that is never read thus costs no memory.
func (r *records) table() Pages {
	r.paging.Do(func() {
		count := int64((r.length + r.mask) >> r.shift)
		switch {
		case !r.isPaged():
		case r.source == nil:
			r.pages = make(Pages, count)
		default:
			r.pages = r.source.Pages(count, int64(r.stride<<r.shift))
		}
	})
	return r.pages
}

// Bind implements Binder.
func (r *records) Bind(sizes []int64, source Source) error {
	r.starts = make([]int64, len(sizes)+1)
	for i, size := range sizes {
		r.starts[i+1] = r.starts[i] + size
	}
	r.chunks = make([]atomic.Pointer[Chunk], len(sizes))
	r.source = source
	size := r.starts[len(sizes)]
	if hi, want := bits.Mul64(r.length, r.stride); hi != 0 || want != uint64(size) {
		return fmt.Errorf("%d records of %d bytes are stored in %d bytes", r.length, r.stride, size)
	}
	return nil
}

// hold attaches bytes that are in memory and need no verifying.
func (r *records) hold(data []byte) {
	r.starts = []int64{0, int64(len(data))}
	r.chunks = make([]atomic.Pointer[Chunk], 1)
	r.chunks[0].Store(&Chunk{data: data})
	r.slowReads.Store(0)
}

// Len is the number of records.
func (r *records) Len() int64 { return int64(r.length) }

// Size is the number of bytes.
func (r *records) Size() int64 { return int64(r.length * r.stride) }

// chunkAt returns the place of the chunk that holds the byte at off, which must be in range.
func (r *records) chunkAt(off int64) int {
	// Nearly all the chunks of a large array have the size of the middle one.
	middle := len(r.chunks) / 2
	from, size := r.starts[middle], r.starts[middle+1]-r.starts[middle]
	guess := (off - from + int64(middle)*size) / size
	if uint64(guess) < uint64(len(r.chunks)) && r.starts[guess] <= off && off < r.starts[guess+1] {
		return int(guess)
	}
	return sort.Search(len(r.chunks), func(i int) bool { return r.starts[i+1] > off })
}

// A piece is some bytes of one chunk.
type piece struct {
	chunk  *Chunk
	off, n int64
}

func (p piece) isVerified() bool { return p.chunk.isVerified(p.off, p.n) }

func (p piece) verify() error { return p.chunk.verify(p.off, p.n) }

// pieceAt returns the first of the n bytes from off that lie in one chunk. They must be in range.
func (r *records) pieceAt(off, n int64) piece {
	i := r.chunkAt(off)
	c := r.chunks[i].Load()
	if c == nil {
		// The table may be shared with later readers, so it must not be of a newer map than any chunk is.
		r.table()
		var err error
		if c, err = r.source.Locate(i); err != nil {
			Fail(err)
		}
		// Loads rely on these lengths.
		if int64(len(c.data)) != r.starts[i+1]-r.starts[i] || cap(c.data) < len(c.data)+Slack {
			Fail(Inconsistent("a chunk of an array is shorter than its records"))
		}
		r.chunks[i].Store(c)
	}
	return piece{c, off - r.starts[i], min(n, r.starts[i+1]-off)}
}

// pieces yields the n bytes from off, a piece for each chunk that they lie in. They must be in range.
func (r *records) pieces(off, n int64) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for at, end := off, off+n; at < end; {
			p := r.pieceAt(at, end-at)
			if !yield(p) {
				return
			}
			at += p.n
		}
	}
}

// pageOf returns the bytes of the page of record i. They are not whole if a chunk ends within the page.
func (r *records) pageOf(i uint64) (page piece, whole bool) {
	first := i &^ r.mask
	size := int64(min(r.mask+1, r.length-first) * r.stride)
	page = r.pieceAt(int64(first*r.stride), size)
	return page, page.n == size
}

// manySlowReads is how many slow reads make the next batch verify its records in a pass of its own.
const manySlowReads = 64

// touch is the slow way to n records from first, which lie on one page. It verifies them and returns the start of
// the page, or nil if the page is not in one piece.
func (r *records) touch(first, n uint64) *byte {
	if first >= r.length || n > r.length-first {
		Fail(Inconsistent(fmt.Sprintf("record %d is wanted from an array of %d", max(first, first+n-1), r.length)))
	}
	if !r.isPaged() {
		return nil
	}
	page, whole := r.pageOf(first)
	if !whole {
		return nil
	}
	c := page.chunk
	off, size := page.off+int64((first&r.mask)*r.stride), int64(n*r.stride)
	switch {
	case page.isVerified():
		r.table()[first>>r.shift].Store(&c.data[page.off])
	case c.isVerified(off, size):
		r.slowReads.Add(1)
	default:
		// No batch has asked for these records, so this may be a scan. Reading the whole page spares it many waits.
		r.slowReads.Add(1)
		if c.inMap {
			c.willNeed(page.off, page.n)
		}
		r.complete(first, page)
		if err := c.verify(off, size); err != nil {
			Fail(err)
		}
	}
	return &c.data[page.off]
}

// complete verifies the rest of the page of record i, and adds it to the table. Damage there is left for the read
// that needs those bytes to report.
func (r *records) complete(i uint64, page piece) {
	if page.verify() == nil {
		r.table()[i>>r.shift].Store(&page.chunk.data[page.off])
	}
}
