package mirror

import (
	"cmp"
	"encoding/binary"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/transfer"
	"github.com/ladle/ladle/store"
)

// A segment is some consecutive records of a stream, from before its chunks. A record ends a segment if the hash of its
// key is below its size, modulo meanSegmentBytes. So a commit changes a few segments, however long the history is.
const (
	meanSegmentBytes = 4 << 10
	maxSegmentBytes  = 1 << 20 // before the last record
)

// The options are valid, so these cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlobBytes))
		return d
	})
)

// A listed is a chunk that a stream's rows need.
type listed struct {
	key  key
	size int64
}

// cutSegments passes the segments of a stream to fn, which must not keep them. It stops at the first record after
// them, and returns the chunks that they list.
func cutSegments(in *transfer.Reader, fn func(segment []byte) error) (chunks []listed, err error) {
	var segment []byte
	for {
		if err := in.Next(); err != nil {
			return nil, err
		}
		if in.Kind == transfer.Chunk || in.Kind == transfer.End {
			break
		}
		start := len(segment)
		if segment, err = in.Value(transfer.AppendHead(segment, in.Kind, in.Key, in.Size)); err != nil {
			return nil, err
		}
		if in.Kind == transfer.Listed {
			chunks = append(chunks, listed{key(in.Key), int64(binary.BigEndian.Uint64(segment[len(segment)-8:]))})
		}
		if xxh3.Hash(in.Key)%meanSegmentBytes < uint64(len(segment)-start) || len(segment) >= maxSegmentBytes {
			if err := fn(segment); err != nil {
				return nil, err
			}
			segment = segment[:0]
		}
	}
	if len(segment) > 0 {
		err = fn(segment)
	}
	return chunks, err
}

// pipe runs produce and consume at once, and returns the error that came first.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	var first error
	var once sync.Once
	fail := func(err error) error {
		if err != nil {
			once.Do(func() { first = err })
		}
		return err
	}
	var producer sync.WaitGroup
	producer.Go(func() { w.CloseWithError(fail(produce(w))) })
	r.CloseWithError(fail(consume(r)))
	producer.Wait()
	return first
}

// export has consume read a file's stream.
func (s *site) export(file File, opts store.ExportOptions, consume func(*transfer.Reader) error) (point store.Point, err error) {
	err = pipe(func(w io.Writer) (err error) {
		point, err = file.Export(s.ctx, w, opts)
		return err
	}, func(r io.Reader) error { return consume(transfer.NewReader(r)) })
	return point, cmp.Or(s.ctx.Err(), err)
}
