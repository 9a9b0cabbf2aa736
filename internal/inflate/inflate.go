// Package inflate undoes gzip and zstd. Its readers name the method in their errors, and keep a truncated stream
// from passing for the end of the input. They need no closing.
package inflate

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// What compressed data starts with.
const (
	GzipMagic = "\x1f\x8b"
	ZstdMagic = "\x28\xb5\x2f\xfd"
)

const (
	bufferBytes = 64 << 10
	maxWindow   = 128 << 20 // as the zstd command allows by default
)

// Gzip returns the content of r.
func Gzip(r io.Reader) (io.Reader, error) {
	z, err := gzip.NewReader(bufio.NewReaderSize(r, bufferBytes))
	return named("gzip", z, err)
}

// Zstd returns the content of r.
func Zstd(r io.Reader) (io.Reader, error) {
	z, err := zstd.NewReader(bufio.NewReaderSize(r, bufferBytes), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	return named("zstd", z, err)
}

func named(method string, z io.Reader, err error) (io.Reader, error) {
	r := reader{method, z}
	if err != nil {
		return nil, r.explain(err)
	}
	return r, nil
}

type reader struct {
	method string
	z      io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.z.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}

func (r reader) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s file is truncated", r.method)
	}
	return fmt.Errorf("cannot undo %s: %w", r.method, err)
}
