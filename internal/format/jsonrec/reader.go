// Package jsonrec reads the records of a JSON file one at a time: JSON Lines, one array, or values that follow each
// other over many lines. A [Reader] cuts them out, and a [Parser] takes one apart without allocating.
package jsonrec

import (
	"bytes"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/infile"
)

// MaxRecordBytes limits one record.
const MaxRecordBytes = 64 << 20

// bom comes before a record where two files were joined.
const bom = "\ufeff"

// A Reader gives the text of each record. Its errors are [infile.LineError]s.
type Reader struct {
	// Line is where the last record starts, from 1.
	Line int64

	infile.Window
	next    int64 // the line at which Data starts
	newline byte
	lines   bool // each line is a record, so that a bad one spoils no other
	array   bool // the records are the items of an array that is still open
	count   int64
}

// NewReader finds the encoding and the arrangement of src. If it starts with an array of objects, they are the
// records. So are the items of any other array, unless lists says that records are lists.
func NewReader(src io.Reader, lists bool) *Reader {
	r := &Reader{Window: infile.NewWindow(src, "record", MaxRecordBytes), next: 1, newline: '\n'}
	if bytes.IndexByte(r.Data, '\n') < 0 && bytes.IndexByte(r.Data, '\r') >= 0 {
		r.newline = '\r'
	}
	if r.peek() == '[' && (!lists || bytes.HasPrefix(bytes.TrimSpace(r.Data[1:]), []byte("{"))) {
		r.array, r.Data = true, r.Data[1:]
		return r
	}
	first, _, _ := bytes.Cut(r.Data, []byte{r.newline})
	first = bytes.TrimSpace(first)
	r.lines = len(first) == 0 || bytes.IndexByte([]byte("{[,:"), first[len(first)-1]) < 0
	return r
}

// peek passes over white space, and returns the next byte or -1.
func (r *Reader) peek() int {
	for len(r.Data) > 0 || r.Fill() {
		if !isSpace(r.Data[0]) {
			return int(r.Data[0])
		}
		if r.Data[0] == r.newline {
			r.next++
		}
		r.Data = r.Data[1:]
	}
	return -1
}

// Next returns a record that lasts until the next call, or [io.EOF] after the last.
func (r *Reader) Next() ([]byte, error) {
	c := r.peek()
	if c == int(bom[0]) && len(r.Data) < len(bom) {
		r.Fill()
	}
	if rest, joined := bytes.CutPrefix(r.Data, []byte(bom)); joined {
		r.Data = rest
		c = r.peek()
	}
	if r.array && r.count > 0 && c == ',' {
		r.Data = r.Data[1:]
		c = r.peek()
	} else if r.array && r.count > 0 && c != ']' && c >= 0 {
		return nil, infile.Errorf(r.next, "expected a comma after a record, found %s", excerpt(r.Data))
	}
	if r.array && c == ']' {
		r.array, r.Data = false, r.Data[1:]
		if c = r.peek(); c >= 0 {
			return nil, infile.Errorf(r.next, "more follows the end of the array")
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
	record := r.Data[:size]
	r.Data, r.count = r.Data[size:], r.count+1
	if !r.lines {
		r.next += int64(bytes.Count(record, []byte{r.newline}))
	}
	return record, nil
}

func (r *Reader) end(early bool) error {
	switch {
	case !r.AtEnd():
		return &infile.LineError{Line: r.Line, Err: r.Err}
	case early:
		return infile.Errorf(r.Line, "the file is truncated, or a bracket or a quote is not closed")
	}
	return io.EOF
}

func (r *Reader) lineSize() (size int, whole bool) {
	for {
		if i := bytes.IndexByte(r.Data[size:], r.newline); i >= 0 {
			return size + i, true
		}
		size = len(r.Data)
		if !r.Fill() {
			return size, r.AtEnd()
		}
	}
}

// valueSize only matches quotes and counts brackets.
func (r *Reader) valueSize() (size int, whole bool) {
	depth, quoted := 0, false
	for i := 0; ; i++ {
		for i >= len(r.Data) {
			if !r.Fill() {
				return len(r.Data), depth == 0 && !quoted && r.AtEnd()
			}
		}
		switch c := r.Data[i]; {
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
