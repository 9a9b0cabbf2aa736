package mapped

import "slices"

// A Fetch asks the disk for scattered bytes of any number of arrays at once. Like every hint it changes no result:
// damage is reported by the read that follows. The zero value is empty and ready for use.
type Fetch struct {
	wants  []want
	pieces []piece   // the parts of the wants that are not verified
	pages  []uintptr // the numbers of the disk pages that hold them, with repeats
}

type want struct {
	from   *records
	off, n int64
}

// Add asks for n bytes from off of some rows. A range that lies outside them is ignored.
func (f *Fetch) Add(r *Rows, off, n int64) { f.add(&r.records, off, n) }

func (f *Fetch) add(r *records, off, n int64) {
	if off >= 0 && n > 0 && n <= r.Size()-off {
		f.wants = append(f.wants, want{r, off, n})
	}
}

// Run brings the bytes into memory if they seem to be on disk, verifies them, and empties f.
func (f *Fetch) Run() {
	onDisk := anyOnDisk(len(f.wants), func(k int) { f.wants[k].from.touchByte(f.wants[k].off) })
	if onDisk {
		f.locate()
		f.plan()
		advisePages(f.pages)
		f.verify()
	}
	f.reset()
}

func (f *Fetch) reset() {
	clear(f.wants)
	clear(f.pieces)
	f.wants, f.pieces, f.pages = f.wants[:0], f.pieces[:0], f.pages[:0]
}

// locate asks for the headers of the wanted chunks that have not been located.
func (f *Fetch) locate() {
	var headers []uintptr
	var chunks []int
	for k, w := range f.wants {
		chunks = w.from.appendUnlocated(chunks, w.off, w.n)
		if len(chunks) > 0 && (k+1 == len(f.wants) || f.wants[k+1].from != w.from) {
			headers = append(headers, w.from.source.Headers(chunks)...)
			chunks = chunks[:0]
		}
	}
	adviseAddresses(headers)
}

// appendUnlocated appends the chunks that hold n bytes from off and have not been located, unless the list ends with
// them already.
func (r *records) appendUnlocated(chunks []int, off, n int64) []int {
	for i := r.chunkAt(off); r.starts[i] < off+n; i++ {
		if r.chunks[i].Load() == nil && (len(chunks) == 0 || chunks[len(chunks)-1] != i) {
			chunks = append(chunks, i)
		}
	}
	return chunks
}

// plan lists the pieces and the pages. A piece that is not verified needs its whole blocks and their checksums.
func (f *Fetch) plan() {
	var lastSums uintptr
	for _, w := range f.wants {
		for p := range w.from.pieces(w.off, w.n) {
			if !p.chunk.inMap {
				continue
			}
			f.addPages(p.chunk.data[p.off:][:p.n+w.from.slack])
			if p.isVerified() {
				continue
			}
			blocks, sums := p.chunk.toVerify(p.off, p.n)
			f.addPages(blocks)
			if page := Address(sums) / diskPageBytes; page != lastSums {
				f.pages = append(f.pages, page)
				lastSums = page
			}
			f.pieces = append(f.pieces, p)
		}
	}
	slices.Sort(f.pages)
}

func (f *Fetch) addPages(b []byte) {
	first, last := Address(b)/diskPageBytes, (Address(b)+uintptr(len(b))-1)/diskPageBytes
	if len(f.pages) > 0 && f.pages[len(f.pages)-1] == first {
		first++
	}
	for page := first; page <= last; page++ {
		f.pages = append(f.pages, page)
	}
}

func (f *Fetch) verify() {
	for _, p := range f.pieces {
		_ = p.verify() // the read that follows reports it
	}
}
