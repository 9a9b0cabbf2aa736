// Package table reads and writes delimited text: CSV, TSV and columns set apart by spaces.
//
// A [Reader] deals with what lies below the meaning of a table: the encoding, line ends, the separator, quotes,
// padding, blank rows and comments. [Reader.Sample] shows the first rows ahead of time, and [FindLayout] tells from
// them where the header and the data are.
//
// A line is a comment when it starts with # or % and the marker, or a rule such as #-----, is followed by a space or
// the end of the line. Any other line that starts so, such as "#hashtag,7", is a row with Marked set, and only the
// caller can drop it.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	// MaxLineBytes limits a row, with its line end and any line breaks inside quotes.
	MaxLineBytes = 1 << 20
	// MaxFields limits the fields of a row.
	MaxFields = 1 << 16

	keptComments     = 32
	keptCommentBytes = 4096
)

// ErrLongLine is the fault of a line above MaxLineBytes.
var ErrLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", MaxLineBytes>>20)

// Error is a fault at a line of the input.
type Error struct {
	Line int64
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [*Error].
func Errorf(line int64, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}

// Comment is a comment line without its marker.
type Comment struct {
	Line int64
	Text string
}

// Reader yields the rows of a table without allocating. The exported fields are for reading only.
type Reader struct {
	// Fields holds the current row, unquoted and without padding, until the next call of Next or Ints.
	Fields [][]byte
	// Line is where the current row starts, from 1.
	Line int64
	// Quoted reports that a field of the current row was in quotes.
	Quoted bool
	// Marked reports that the current row starts with an unquoted # or %.
	Marked bool
	// Blank is the line of the first blank row that Next passed on its way to the current row, or 0.
	Blank int64

	// Separator is 0 until it is set by a sep= line, [Reader.SetSeparator] or [Reader.Detect].
	Separator Separator
	// Preamble holds the last comments above the first row.
	Preamble []Comment
	// Comments counts the comments passed below the first row, and FirstComment is the line of the first.
	Comments, FirstComment int64

	keepBlank bool
	src       io.Reader
	buf       []byte
	data      []byte // the unread part of buf
	eof       bool   // data runs to the end of the input
	next      int64  // the line at which data starts
	class     [256]class
	unquoted  []byte // backs the fields that had doubled quotes
	quoted    []int  // the fields of the current row that were in quotes
}

// NewReader finds the encoding of src and reads up to its first row.
func NewReader(src io.Reader) (*Reader, error) {
	src, err := Decode(src)
	if err != nil {
		return nil, err
	}
	r := &Reader{src: src, buf: make([]byte, MaxLineBytes+1), next: 1}
	if err := r.readPreamble(); err != nil {
		return nil, err
	}
	// A full buffer is what Sample and Detect look at.
	if !r.eof && len(r.data) < len(r.buf) {
		err = r.fill()
	}
	return r, err
}

func (r *Reader) readPreamble() error {
	for len(r.data) > 0 || !r.eof {
		line, size, err := r.peekLine()
		if err != nil {
			if err := r.fill(); err != nil {
				return err
			}
			continue
		}
		text := bytes.Trim(line, " \t")
		switch {
		case len(text) == 0:
		case isComment(text):
			if len(r.Preamble) == keptComments {
				r.Preamble = r.Preamble[1:]
			}
			text = bytes.TrimLeft(text, "#% ")
			r.Preamble = append(r.Preamble, Comment{r.next, string(text[:min(len(text), keptCommentBytes)])})
		case r.Separator == 0 && DeclaredSeparator(line) != 0:
			r.SetSeparator(DeclaredSeparator(line))
		default:
			return nil
		}
		r.data = r.data[size:]
		r.next++
	}
	return nil
}

// Peek returns the text that has been read ahead. After [NewReader] it starts at the first row.
func (r *Reader) Peek() []byte { return r.data }

// NextLine returns the line at which the text of [Reader.Peek] starts.
func (r *Reader) NextLine() int64 { return r.next }

// Next moves to the next row that is neither blank nor a comment. It returns [io.EOF] after the last.
func (r *Reader) Next() error {
	if r.Separator == 0 {
		r.Detect(Detection{})
	}
	for r.Blank = 0; ; {
		err := r.nextBuffered()
		if err == nil || !errors.Is(err, errShort) {
			return err
		}
		if err := r.fill(); err != nil {
			return err
		}
	}
}

// QuotedAlone reports that field i of the current row was in quotes, and no other was.
func (r *Reader) QuotedAlone(i int) bool { return r.Quoted && len(r.quoted) == 1 && r.quoted[0] == i }

// KeepBlank makes Next stop at blank rows too.
func (r *Reader) KeepBlank() { r.keepBlank = true }

// errShort means that the buffer ends inside a row.
var errShort = errors.New("incomplete row")

func (r *Reader) nextBuffered() error {
	for len(r.data) > 0 {
		r.Line = r.next
		start := skipIndent(r.data)
		r.Marked = start < len(r.data) && (r.data[start] == '#' || r.data[start] == '%')
		if r.Marked {
			line, size, err := r.peekLine()
			if err != nil {
				return err
			}
			if isComment(line[start:]) {
				if r.Comments++; r.Comments == 1 {
					r.FirstComment = r.Line
				}
				r.data = r.data[size:]
				r.next++
				continue
			}
		}
		if err := r.split(start); err != nil {
			return err
		}
		if Filled(r.Fields) > 0 || r.keepBlank {
			return nil
		}
		if r.Blank == 0 {
			r.Blank = r.Line
		}
	}
	if r.eof {
		return io.EOF
	}
	return errShort
}

// fill moves the unread text to the front of the buffer and reads until the buffer is full.
func (r *Reader) fill() error {
	if len(r.data) == len(r.buf) {
		if bytes.ContainsAny(r.data[:MaxLineBytes], "\r\n") {
			return Errorf(r.next, "a quote is not closed within %d MiB, the limit for a row", MaxLineBytes>>20)
		}
		return &Error{r.next, ErrLongLine}
	}
	n := copy(r.buf, r.data)
	var err error
	for n < len(r.buf) && err == nil {
		var m int
		m, err = r.src.Read(r.buf[n:])
		n += m
	}
	r.data, r.eof = r.buf[:n], errors.Is(err, io.EOF)
	if err != nil && !r.eof {
		return &Error{r.next + countLines(r.data), err}
	}
	return nil
}

// Filled returns the number of fields up to the last one that is not empty.
func Filled[T string | []byte](fields []T) int {
	n := len(fields)
	for n > 0 && len(fields[n-1]) == 0 {
		n--
	}
	return n
}
