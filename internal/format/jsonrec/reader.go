// Package jsonrec reads the records of a JSON file one at a time: JSON Lines, one array, or values that follow each
// other over many lines. A [Reader] cuts them out, and a [Parser] takes one apart without allocating.
package jsonrec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
)

// MaxRecordBytes limits one record.
const MaxRecordBytes = 64 << 20

// bom comes before a record where two files were joined.
const bom = "\ufeff"

// ErrAfterArray is what follows an array that was taken for the whole file.
var ErrAfterArray = errors.New("more follows the end of the array")

var errLongRecord = fmt.Errorf("the record is longer than the limit of %d MiB", MaxRecordBytes>>20)

// A Reader gives the text of each record. Its errors are [infile.LineError]s.
type Reader struct {
	// Line is where the last record starts, from 1.
	Line int64

	src     io.Reader
	buf     []byte
	data    []byte // the unread part of buf
	err     error  // what comes after data
	next    int64  // the line at which data starts
	newline byte
	lines   bool // each line is a record, so that a bad one spoils no other
	array   bool // the records are the items of an array that is still open
	count   int64
}

// NewReader finds the encoding and the arrangement of src. If it starts with an array of objects, they are the
// records. So are the items of any other array, unless lists says that records are lists.
func NewReader(src io.Reader, lists bool) (*Reader, error) {
	r := &Reader{src: infile.Text(src), buf: make([]byte, 1<<20), next: 1, newline: '\n'}
	r.fill()
	if bytes.IndexByte(r.data, '\n') < 0 && bytes.IndexByte(r.data, '\r') >= 0 {
		r.newline = '\r'
	}
	if r.peek() == '[' && (!lists || bytes.HasPrefix(bytes.TrimSpace(r.data[1:]), []byte("{"))) {
		r.array, r.data = true, r.data[1:]
		return r, nil
	}
	first, _, _ := bytes.Cut(r.data, []byte{r.newline})
	first = bytes.TrimSpace(first)
	r.lines = len(first) == 0 || bytes.IndexByte([]byte("{[,:"), first[len(first)-1]) < 0
	return r, nil
}

// fill reads on, and reports whether that gave more.
func (r *Reader) fill() bool {
	if r.err == nil && len(r.data) > MaxRecordBytes {
		r.err = errLongRecord
	}
	if r.err != nil {
		return false
	}
	if 2*len(r.data) > len(r.buf) {
		size := min(2*len(r.buf), MaxRecordBytes+1)
		if r.err = memory.Check(int64(size)); r.err != nil {
			return false
		}
		r.buf = make([]byte, size)
	}
	had := copy(r.buf, r.data)
	n := had
	for more := 0; n < len(r.buf) && r.err == nil; n += more {
		more, r.err = r.src.Read(r.buf[n:])
	}
	r.data = r.buf[:n]
	return n > had
}

// peek passes over white space, and returns the next byte or -1.
func (r *Reader) peek() int {
	for len(r.data) > 0 || r.fill() {
		if !isSpace(r.data[0]) {
			return int(r.data[0])
		}
		if r.data[0] == r.newline {
			r.next++
		}
		r.data = r.data[1:]
	}
	return -1
}

// Next returns a record that lasts until the next call, or [io.EOF] after the last.
func (r *Reader) Next() ([]byte, error) {
	c := r.peek()
	if c == int(bom[0]) && len(r.data) < len(bom) {
		r.fill()
	}
	if rest, joined := bytes.CutPrefix(r.data, []byte(bom)); joined {
		r.data = rest
		c = r.peek()
	}
	if r.array && r.count > 0 && c == ',' {
		r.data = r.data[1:]
		c = r.peek()
	} else if r.array && r.count > 0 && c != ']' && c >= 0 {
		return nil, infile.Errorf(r.next, "expected a comma after a record, found %s", excerpt(r.data))
	}
	if r.array && c == ']' {
		r.array, r.data = false, r.data[1:]
		if c = r.peek(); c >= 0 {
			return nil, &infile.LineError{Line: r.next, Err: ErrAfterArray}
		}
	}
	r.Line = r.next
	if c < 0 {
		return nil, r.end(r.array)
	}
	var size int
	var whole bool
	if r.lines {
		size, whole = r.lineSize()
	} else {
		size, whole = r.valueSize()
	}
	if !whole {
		return nil, r.end(true)
	}
	record := r.data[:size]
	r.data, r.count = r.data[size:], r.count+1
	if !r.lines {
		r.next += int64(bytes.Count(record, []byte{r.newline}))
	}
	return record, nil
}

func (r *Reader) end(early bool) error {
	switch {
	case !errors.Is(r.err, io.EOF):
		return &infile.LineError{Line: r.Line, Err: r.err}
	case early:
		return infile.Errorf(r.Line, "the file is truncated, or a bracket or a quote is not closed")
	}
	return io.EOF
}

func (r *Reader) lineSize() (size int, whole bool) {
	for {
		if i := bytes.IndexByte(r.data[size:], r.newline); i >= 0 {
			return size + i, true
		}
		size = len(r.data)
		if !r.fill() {
			return size, errors.Is(r.err, io.EOF)
		}
	}
}

// valueSize only matches quotes and counts brackets.
func (r *Reader) valueSize() (size int, whole bool) {
	depth, quoted := 0, false
	for i := 0; ; i++ {
		for i >= len(r.data) {
			if !r.fill() {
				return len(r.data), depth == 0 && !quoted && errors.Is(r.err, io.EOF)
			}
		}
		switch c := r.data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == ']' || c == '}' || isSpace(c)):
			return max(i, 1), true
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1, true
			}
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// excerpt shows the start of some text in a message.
func excerpt(text []byte) string {
	if len(text) == 0 {
		return "the end of the record"
	}
	return fmt.Sprintf("%.20q", text[:min(len(text), 80)])
}
