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

// ErrWideRow is the fault of a row that is past MaxFields.
var ErrWideRow = fmt.Errorf("the row has more than %d fields, which is the limit", MaxFields)

// Comment is a comment line. Its marker, with the spaces after that, is apart from its text.
type Comment struct {
	Line   int64
	Text   string
	marker string
}

// Reader splits delimited text into rows without allocating. It deals with line ends, the separator, quotes, padding
// and comments. The exported fields are for reading only.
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

	// Separator is empty until it is set by a sep= line or by [Reader.SetSeparator].
	Separator Separator
	// Preamble holds the last comments above the first row.
	Preamble []Comment
	// Window starts at the next row.
	infile.Window

	comments tally // those below the first row
	prose    bool  // spaces are ordinary characters
	// noComments says that the markers of comments are ordinary characters.
	noComments bool
	hasHash    bool   // there is a # somewhere in the window
	text       []byte // the current row as it is written
	next       int64  // the line at which the window starts
	class      [256]class
	unquoted   []byte // backs the fields that had doubled quotes
	quoted     []int  // the fields of the current row that were in quotes
}

// NewReader reads up to the first row of src.
func NewReader(src io.Reader) (*Reader, error) {
	r := &Reader{Window: infile.NewWindow(src, "line", MaxLineBytes), next: 1}
	err := r.readPreamble()
	if err == nil && len(r.Data) <= MaxLineBytes { // the samples are taken from a full window
		err = r.fill()
	}
	r.hasHash = bytes.IndexByte(r.Data, '#') >= 0
	return r, err
}

func (r *Reader) readPreamble() error {
	for len(r.Data) > 0 || !r.AtEnd() {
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
			text = text[:min(len(text), keptCommentBytes)]
			marker := len(text) - len(bytes.TrimLeft(text, "#% "))
			r.Preamble = append(r.Preamble, Comment{r.next, string(text[marker:]), string(text[:marker])})
		case r.Separator == "" && DeclaredSeparator(line) != "":
			r.SetSeparator(DeclaredSeparator(line))
		default:
			return nil
		}
		r.Data = r.Data[size:]
		r.next++
	}
	return nil
}

// Next moves to the next row that is no comment, once the separator is set. It returns [io.EOF] after the last.
func (r *Reader) Next() error {
	for {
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
	for len(r.Data) > 0 {
		r.Line = r.next
		start := skipIndent(r.Data)
		if r.prose {
			start = 0
		}
		r.Marked = !r.noComments && start < len(r.Data) && (r.Data[start] == '#' || r.Data[start] == '%')
		if r.Marked {
			line, size, err := r.peekLine()
			if err != nil {
				return err
			}
			if isComment(line[start:]) {
				r.comments.add(r.Line)
				r.Data = r.Data[size:]
				r.next++
				continue
			}
		}
		return r.split(start)
	}
	if r.AtEnd() {
		return io.EOF
	}
	return errShort
}

func (r *Reader) fill() error {
	r.Fill()
	r.hasHash = bytes.IndexByte(r.Data, '#') >= 0
	switch {
	case r.Err == nil || r.AtEnd():
		return nil
	case errors.Is(r.Err, infile.ErrLong) && bytes.ContainsAny(r.Data[:MaxLineBytes], "\r\n"):
		return infile.Errorf(r.next, "a quote is not closed within %d MiB, the limit for a row", MaxLineBytes>>20)
	case errors.Is(r.Err, infile.ErrLong):
		return &infile.LineError{Line: r.next, Err: r.Err}
	}
	return &infile.LineError{Line: r.next + countLines(r.Data), Err: r.Err}
}

// Filled returns the number of fields up to the last one that is not empty.
func Filled[T string | []byte](fields []T) int {
	n := len(fields)
	for n > 0 && len(fields[n-1]) == 0 {
		n--
	}
	return n
}
