package infile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotUTF8 is the fault of bytes that should be text.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// Text decodes src by its byte-order mark. Without one the bytes pass as they are, and their reader checks that those
// it uses are UTF-8.
func Text(src io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(src, bufferBytes), unicode.BOMOverride(transform.Nop))
}

// ReadText returns all of [Text], which must be UTF-8. Past limit bytes it stops, and reports tooLong.
func ReadText(src io.Reader, limit int) (text []byte, tooLong bool, err error) {
	text, err = io.ReadAll(io.LimitReader(Text(src), int64(limit)+1))
	tooLong = len(text) > limit
	if err == nil && !tooLong && (!utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0) {
		err = ErrNotUTF8
	}
	return text, tooLong, err
}

// PeekText returns the [Text] of up to n bytes that are still to be read. A fault among them is left for the reader
// that gets there.
func (in *File) PeekText(n int) []byte {
	var ahead bytes.Buffer
	_, err := io.CopyN(&ahead, in.Reader, int64(n))
	rest := in.Reader
	if err != nil {
		rest = faultReader{err}
	}
	in.Reader = io.MultiReader(bytes.NewReader(ahead.Bytes()), rest)
	text, _ := io.ReadAll(Text(bytes.NewReader(ahead.Bytes()))) // bytes in memory cannot fail
	return text
}

type faultReader struct{ err error }

func (r faultReader) Read([]byte) (int, error) { return 0, r.err }

// A LineError is a fault at a line of a text, or at a row of a Parquet file. Both count from 1.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// Errorf returns a [*LineError].
func Errorf(line int64, format string, args ...any) error {
	return &LineError{line, fmt.Errorf(format, args...)}
}
