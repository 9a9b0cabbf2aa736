package infile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"

	bufferBytes = 64 << 10
	maxWindow   = 128 << 20 // as the zstd command allows by default
)

// inflate returns the content of r, which starts with head, or nil if that is not compressed. It needs no closing.
func inflate(head []byte, r io.Reader) (_ io.Reader, err error) {
	var z inflater
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		z.method = "gzip"
		z.z, err = gzip.NewReader(bufio.NewReaderSize(r, bufferBytes))
	case bytes.HasPrefix(head, []byte(zstdMagic)):
		z.method = "zstd"
		z.z, err = zstd.NewReader(bufio.NewReaderSize(r, bufferBytes), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	default:
		return nil, nil
	}
	if err != nil {
		return nil, z.explain(err)
	}
	return z, nil
}

// An inflater names the method in its errors, and keeps a truncated stream from passing for the end of the input.
type inflater struct {
	method string
	z      io.Reader
}

func (r inflater) Read(p []byte) (int, error) {
	n, err := r.z.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}

func (r inflater) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s file is truncated", r.method)
	}
	return fmt.Errorf("cannot undo %s: %w", r.method, err)
}
