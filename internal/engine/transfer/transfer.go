// Package transfer frames the stream in which a file's content travels to and from a remote.
//
// A stream has the file's rows, then a Listed record for each chunk that they need, then a Chunk record for each of
// those that the receiver lacks, and then End. docs/internals/remote-format.md has the bytes.
package transfer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
)

// A Kind says what a record is. A row has the lower-case letter of its table.
type Kind byte

// The kinds that are not rows.
const (
	// Listed has a ChunkKey, and the chunk's size as 8 bytes.
	Listed Kind = 'L'
	// Chunk has a ChunkKey, and the chunk's stored value.
	Chunk Kind = 'C'
	End   Kind = 'E'
)

// A ChunkKey is a chunk's number and then its fingerprint, each of 8 bytes.
type ChunkKey = [16]byte

const (
	maxKeyBytes = 1 << 10
	// MaxValueBytes is above the largest chunk and the largest row, with their checksums.
	MaxValueBytes = 96 << 20
)

// AppendHead appends the start of a record, which its value must follow.
func AppendHead(dst []byte, kind Kind, key []byte, size int) []byte {
	dst = append(binary.AppendUvarint(append(dst, byte(kind)), uint64(len(key))), key...)
	return binary.AppendUvarint(dst, uint64(size))
}

// Write writes a record.
func Write(w io.Writer, kind Kind, key, value []byte) error {
	_, err := w.Write(AppendHead(nil, kind, key, len(value)))
	if err == nil && len(value) > 0 {
		_, err = w.Write(value)
	}
	return err
}

// A Reader gives the records of a stream. Each value must be read before the next record.
type Reader struct {
	// These describe the current record.
	Kind Kind
	Key  []byte
	Size int

	in *bufio.Reader
}

// NewReader starts on a stream.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, 32<<10)} }

var errMalformed = errs.New(errs.ErrInvalid, "the stream of a file's content is malformed or cut short")

func fault(err error) error {
	if errors.Is(err, io.EOF) || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is the source's own error
		return errMalformed
	}
	return err
}

func (r *Reader) size(limit int) (int, error) {
	n, err := binary.ReadUvarint(r.in)
	if err == nil && n > uint64(limit) || err != nil && n > 0 {
		return 0, errMalformed
	}
	return int(n), fault(err)
}

// Next reads the start of a record. It must not be called after End.
func (r *Reader) Next() error {
	kind, err := r.in.ReadByte()
	if err != nil {
		return fault(err)
	}
	r.Kind = Kind(kind)
	if r.Size, err = r.size(maxKeyBytes); err == nil {
		r.Key, err = r.Value(r.Key[:0])
	}
	if err == nil {
		r.Size, err = r.size(MaxValueBytes)
	}
	if err == nil && (r.Kind == Listed && r.Size != 8 || (r.Kind == Listed || r.Kind == Chunk) && len(r.Key) != len(ChunkKey{})) {
		return errMalformed
	}
	return err
}

// Value appends the current record's value to dst.
func (r *Reader) Value(dst []byte) ([]byte, error) {
	dst, err := memory.Grow(dst, r.Size)
	if err != nil {
		return nil, err
	}
	_, err = io.ReadFull(r.in, dst[len(dst):][:r.Size])
	return dst[:len(dst)+r.Size], fault(err)
}
