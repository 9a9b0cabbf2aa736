package replay

import (
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/framecodec"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
)

// partBytes is about how much of a batch's images one goroutine decodes at a time. That stays in its core's cache,
// from where the frames that are repeated are copied.
const partBytes = 256 << 10

// copyImages fills the arrays of the wanted images from some stored rows. It reads the file.
func (s *state) copyImages(arrays []tensor.Array, rows [][]byte, wanted func(*placedField) bool) {
	var images []*placedField
	var rowBytes int64
	for _, f := range s.images {
		if wanted(f) {
			images = append(images, f)
			rowBytes += f.size
		}
	}
	if len(images) == 0 {
		return
	}

	// Map the segments, which only one goroutine may do, and ask the disk for all the frames at once.
	var fetch mapped.Fetch
	faulting := mapped.Faulting()
	for _, row := range rows {
		for _, f := range images {
			for k := range f.frames {
				p := spanAt(row[f.offset+k*spanBytes:])
				s.mapValue(p)
				if faulting {
					s.wantValue(&fetch, p)
				}
			}
		}
	}
	fetch.Run()

	// Decode them.
	var failure atomic.Pointer[error]
	inParts(len(rows), int(max(partBytes/rowBytes, 1)), func(lo, hi int) {
		r := newFrameReader(s)
		defer r.release()
		err := mapped.Guard(func() error {
			for i := lo; i < hi; i++ {
				for _, f := range images {
					r.readImage(arrays[f.index].Data[int64(i)*f.size:][:f.size], f, rows[i])
				}
			}
			return nil
		})
		if err != nil {
			failure.Store(&err)
		}
	})
	if err := failure.Load(); err != nil {
		mapped.Fail(*err)
	}
}

// mapValue maps the segments of a span. From then on, several goroutines can read it at once.
func (s *state) mapValue(p span) {
	for p.size > 0 {
		seg, piece := s.firstPiece(p)
		if seg.memory == nil {
			s.values.mapped(s.object, seg)
		}
		p = span{p.offset + piece.size, p.size - piece.size}
	}
}

// A frameReader decodes frames. One that it has decoded before, it copies from where it put it then.
type frameReader struct {
	state   *state
	encoded []byte
	decoded map[span][]byte
}

var frameReaders = sync.Pool{New: func() any { return &frameReader{decoded: map[span][]byte{}} }}

func newFrameReader(s *state) *frameReader {
	r, _ := frameReaders.Get().(*frameReader)
	r.state = s
	return r
}

func (r *frameReader) release() {
	r.state = nil
	clear(r.decoded)
	frameReaders.Put(r)
}

// readImage fills dst with an image of a stored row. It reads the file.
func (r *frameReader) readImage(dst []byte, f *placedField, row []byte) {
	size := f.size / f.frames
	for k := range f.frames {
		frame, p := dst[k*size:][:size], spanAt(row[f.offset+k*spanBytes:])
		if earlier := r.decoded[p]; len(earlier) == len(frame) {
			copy(frame, earlier)
			continue
		}
		if p.size > 1+size {
			mapped.Fail(mapped.Inconsistent("a frame is too long"))
		}
		r.encoded = sized(r.encoded, int(p.size))
		r.state.readValue(r.encoded, p)
		if err := framecodec.Decode(frame, r.encoded); err != nil {
			mapped.Fail(mapped.Inconsistent("a frame cannot be decoded: " + err.Error()))
		}
		r.decoded[p] = frame
	}
}

// checkFrames decodes the frames of a row. It reads the file.
func (s *state) checkFrames(position int64) {
	if len(s.images) == 0 {
		return
	}
	r := newFrameReader(s)
	defer r.release()
	for _, f := range s.images {
		r.readImage(make([]byte, f.size), f, s.row(position))
	}
}
