package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/infile"
)

const (
	// MaxLineBytes limits a row, with its line end and any line breaks inside quotes.
	MaxLineBytes = 1 << 20
	// MaxFields limits the fields of a row.
	MaxFields = 1 << 16

	keptComments     = 32
	keptCommentBytes = 4096
)

// The faults of a row that is past a limit.
var (
	ErrLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", MaxLineBytes>>20)
	ErrWideRow  = fmt.Errorf("the row has more than %d fields, which is the limit", MaxFields)
)

// Comment is a comment line without its marker.
type Comment struct {
	Line int64
	Text string
}

// Reader splits delimited text into rows without allocating. It deals with line ends, the separator, quotes, padding,
// blank rows and comments. The exported fields are for reading only.
//
// A line is a comment when it starts with # or % and the marker, or a rule such as #-----, is followed by a space or
// the end of the line. Any other line that starts so, such as "#hashtag,7", is a row with Marked set.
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

	// Separator is empty until it is set by a sep= line, [Reader.SetSeparator] or [Reader.Detect].
	Separator Separator
	// Preamble holds the last comments above the first row.
	Preamble []Comment
	// Comments counts the comments passed below the first row, and FirstComment is the line of the first.
	Comments, FirstComment int64

	keepBlank bool   // Next stops at blank rows too
	prose     bool   // see keepText
	hasHash   bool   // there is a # somewhere in buf
	text      []byte // the current row as it is written
	src       io.Reader
	buf       []byte
	data      []byte // the unread part of buf
	eof       bool   // data runs to the end of the input
	next      int64  // the line at which data starts
	class     [256]class
	unquoted  []byte // backs the fields that had doubled quotes
	quoted    []int  // the fields of the current row that were in quotes
}

// NewReader reads up to the first row of src.
func NewReader(src io.Reader) (*Reader, error) {
	r := &Reader{src: infile.Text(src), buf: make([]byte, MaxLineBytes+1), next: 1}
	if err := r.readPreamble(); err != nil {
		return nil, err
	}
	// A full buffer is what Sample and Detect look at.
	if !r.eof && len(r.data) < len(r.buf) {
		return r, r.fill()
	}
	return r, nil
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
		case r.Separator == "" && DeclaredSeparator(line) != "":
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

// Next moves to the next row that is neither blank nor a comment. It returns [io.EOF] after the last.
func (r *Reader) Next() error {
	if r.Separator == "" {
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

// errShort means that the buffer ends inside a row.
var errShort = errors.New("incomplete row")

func (r *Reader) nextBuffered() error {
	for len(r.data) > 0 {
		r.Line = r.next
		start := skipIndent(r.data)
		if r.prose {
			start = 0
		}
		r.Marked = !r.prose && start < len(r.data) && (r.data[start] == '#' || r.data[start] == '%')
		if r.Marked {
			line, size, err := r.peekLine()
			if err != nil {
				return err
			}
			if isComment(line[start:]) {
				r.Comments++
				if r.Comments == 1 {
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
		if r.keepBlank || Filled(r.Fields) > 0 {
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
			return infile.Errorf(r.next, "a quote is not closed within %d MiB, the limit for a row", MaxLineBytes>>20)
		}
		return &infile.LineError{Line: r.next, Err: ErrLongLine}
	}
	n := copy(r.buf, r.data)
	var err error
	for n < len(r.buf) && err == nil {
		var m int
		m, err = r.src.Read(r.buf[n:])
		n += m
	}
	r.data, r.eof = r.buf[:n], errors.Is(err, io.EOF)
	r.hasHash = bytes.IndexByte(r.data, '#') >= 0
	if err != nil && !r.eof {
		return &infile.LineError{Line: r.next + countLines(r.data), Err: err}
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
