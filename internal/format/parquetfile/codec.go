package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/ladle/ladle/internal/engine/memory"
)

// maxBlockRatio is the most that Snappy or LZ4 can shrink anything.
const maxBlockRatio = 256

var errPageSize = errors.New("it has not the size that it declares")

// codecs keeps the state of decompressors from one page to the next.
type codecs struct {
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// expand appends the size bytes that src holds. It allocates in step with what src really gives.
func (c *codecs) expand(dst, src []byte, codec format.CompressionCodec, size int) ([]byte, error) {
	if need := len(dst) + size; need > cap(dst) {
		if err := memory.Check(int64(need)); err != nil {
			return nil, err
		}
	}
	var stream io.Reader
	var err error
	out := bytes.NewBuffer(dst)
	out.Grow(min(size, maxBlockRatio*len(src)) + bytes.MinRead)
	block := out.AvailableBuffer()[:min(size, out.Available())]
	switch codec {
	case format.Uncompressed:
		out.Write(src)
	case format.Snappy:
		if n, _ := s2.DecodedLen(src); n != len(block) {
			err = errPageSize
		} else if block, err = s2.Decode(block, src); err == nil {
			out.Write(block)
		}
	case format.Lz4Raw:
		var n int
		if n, err = lz4.UncompressBlock(src, block); err == nil {
			out.Write(block[:n])
		}
	case format.Gzip:
		stream, err = &c.gzip, c.gzip.Reset(bytes.NewReader(src))
	case format.Brotli:
		stream = brotli.NewReader(bytes.NewReader(src))
	case format.Zstd:
		if c.zstd == nil {
			c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		}
		if err == nil {
			stream, err = c.zstd, c.zstd.Reset(bytes.NewReader(src))
		}
	default:
		return nil, fmt.Errorf("the compression %v is not supported; write the file with Snappy or zstd", codec)
	}
	if err == nil && stream != nil {
		_, err = out.ReadFrom(io.LimitReader(stream, int64(size)+1))
	}
	if err == nil && out.Len()-len(dst) != size {
		err = errPageSize
	}
	if err != nil {
		return nil, damaged("cannot decompress a page: %v", err)
	}
	return out.Bytes(), nil
}
