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

	if mapped.Faulting() {
		s.fetchFrames(images, rows)
	}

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

// fetchFrames asks the disk at once for the frames of some stored rows, and then for the keys of the deltas.
func (s *state) fetchFrames(images []*placedField, rows [][]byte) {
	var fetch mapped.Fetch
	var spans []span
	for _, row := range rows {
		for _, f := range images {
			for k := range f.frames {
				p := spanAt(row[f.offset+k*spanBytes:])
				s.wantValue(&fetch, p)
				spans = append(spans, p)
			}
		}
	}
	fetch.Run()

	var header [framecodec.HeaderBytes]byte
	for _, p := range spans {
		p.size = min(p.size, framecodec.HeaderBytes)
		s.readValue(header[:], p)
		if key, isDelta := framecodec.KeyOf(header[:p.size]); isDelta {
			s.wantValue(&fetch, span{key.Offset, key.Size})
		}
	}
	fetch.Run()
}

// mapValue maps the segments of a span. Several goroutines may call it at once, and each can then read its span.
func (s *state) mapValue(p span) {
	s.mapping.Lock()
	defer s.mapping.Unlock()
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
	decoded map[span][]byte

	encoded, encodedKey []byte
	key                 []byte // the last key that had no place in the batch
	keySpan             span
}

var frameReaders = sync.Pool{New: func() any { return &frameReader{decoded: map[span][]byte{}} }}

func newFrameReader(s *state) *frameReader {
	r, _ := frameReaders.Get().(*frameReader)
	r.state = s
	return r
}

func (r *frameReader) release() {
	r.state, r.key = nil, r.key[:0]
	clear(r.decoded)
	frameReaders.Put(r)
}

// readImage fills dst with an image of a stored row. It reads the file.
func (r *frameReader) readImage(dst []byte, f *placedField, row []byte) {
	size := f.size / f.frames
	for k := range f.frames {
		r.readFrame(dst[k*size:][:size], spanAt(row[f.offset+k*spanBytes:]))
	}
}

func (r *frameReader) readFrame(dst []byte, p span) {
	if earlier := r.decoded[p]; len(earlier) == len(dst) {
		copy(dst, earlier)
		return
	}
	r.encoded = r.readEncoded(r.encoded, p, len(dst))
	if key, isDelta := framecodec.KeyOf(r.encoded); isDelta {
		copy(dst, r.readKey(span{key.Offset, key.Size}, len(dst)))
		checkDecoded(framecodec.Patch(dst, r.encoded))
	} else {
		checkDecoded(framecodec.Decode(dst, r.encoded))
	}
	r.decoded[p] = dst
}

// readKey returns the decoded key of a delta, which is valid until the next call.
func (r *frameReader) readKey(p span, size int) []byte {
	if earlier := r.decoded[p]; len(earlier) == size {
		return earlier
	}
	if r.keySpan != p || len(r.key) != size {
		r.encodedKey = r.readEncoded(r.encodedKey, p, size)
		r.key, r.keySpan = sized(r.key, size), p
		checkDecoded(framecodec.Decode(r.key, r.encodedKey))
	}
	return r.key
}

// readEncoded copies a frame of some size, as it is stored, into a buffer.
func (r *frameReader) readEncoded(buffer []byte, p span, size int) []byte {
	if p.size > 1+int64(size) {
		mapped.Fail(mapped.Inconsistent("a frame is too long"))
	}
	buffer = sized(buffer, int(p.size))
	r.state.mapValue(p)
	r.state.readValue(buffer, p)
	return buffer
}

func checkDecoded(err error) {
	if err != nil {
		mapped.Fail(mapped.Inconsistent("a frame cannot be decoded: " + err.Error()))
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
