package text

import (
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

// Kind is what the store calls a dataset.
const Kind store.Kind = "text"

// Masked is the label of a token that the loss leaves out.
const Masked = -100

// Limits.
const (
	maxLength     = 1 << 20 // of a window
	maxClasses    = 1 << 14
	maxIDBytes    = 1 << 16 // of a record
	maxWindowed   = 1 << 26 // tokens in the windows of one record
	maxBatchRows  = 1 << 20
	maxBatchCells = 1 << 26
)

// A Span gives a class to the text from Start up to End. One of the class O is left out.
type Span struct {
	Start, End int
	Class      string
	// Text, unless it is empty, must be what lies there, apart from spaces.
	Text string
}

// A Record is one document to import. It has Text and Spans, or Words and Tags.
type Record struct {
	// Source and Line say where it is from, for messages.
	Source string
	Line   int64
	// ID may be empty for the next integer, which at first is the document's number.
	ID    string
	Text  string
	Spans []Span
	// Words are found in Text if it has them all in order, and otherwise joined by spaces. Tags has
	// O for each, or a class after B-, I-, L- or E-, and U- or S-. A bare class counts as I-.
	// The letter may also follow the class, or stand alone for the class ENTITY.
	Words, Tags []string
	// Tokens are needed if there is no tokenizer. Any at either end that have the offsets 0, 0 are
	// special, and every window gets them. If all have the Word 0, words are parted by gaps and spaces.
	Tokens []tokenizer.Token
	// Raw is for Options.Parse. Import copies it before it asks for the next record.
	Raw []byte
}

// size is about that of the record as a text, once it is parsed.
func (r *Record) size() int {
	n := len(r.Text) + len(r.Words) + len(r.Spans) + len(r.Tokens)
	for _, word := range r.Words {
		n += len(word)
	}
	return n
}

// A BadRecord is why a record cannot be imported. It is a store.ErrInvalid too.
type BadRecord struct {
	Source string
	Line   int64
	Err    error
}

func (b *BadRecord) Error() string { return fmt.Sprintf("%s: %v", place(b.Source, b.Line), b.Err) }

func place(source string, line int64) string {
	if source == "" {
		return fmt.Sprint("record ", line)
	}
	return fmt.Sprintf("%s:%d", source, line)
}

func (b *BadRecord) Unwrap() []error { return []error{b.Err, store.ErrInvalid} }

// ErrRejected is what Options.Parse returns for a record that is to be counted and left out.
var ErrRejected = errors.New("the record was rejected")

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// Counts say what became of some records and their spans.
type Counts struct {
	// Tokens does not count special ones, nor any twice.
	Documents, Windows, Tokens int64
	// These records were left out.
	Blank, Rejected, Bad int64

	Spans int64
	// Ignored spans are of a class in Settings.Ignore. A Widened one starts or ends inside a token.
	// A Cut one lost some tokens to a span that starts sooner, and a Dropped one has none left.
	// A Split one lies whole in no window.
	Ignored, Widened, Cut, Dropped, Split int64
	// Classes counts the spans of each.
	Classes map[string]int64
	// Lengths counts the windows that reach into each eighth of the greatest length.
	Lengths [8]int64
	// Repeated counts the records of one import that have the id of an earlier one nearby. It is not stored.
	Repeated int64
}

func (c *Counts) numbers() []*int64 {
	all := []*int64{&c.Documents, &c.Windows, &c.Tokens, &c.Blank, &c.Rejected, &c.Bad, &c.Spans, &c.Ignored, &c.Widened, &c.Cut, &c.Dropped, &c.Split}
	for i := range c.Lengths {
		all = append(all, &c.Lengths[i])
	}
	return all
}

// add adds other counts, or with a sign of -1 takes them away.
func (c *Counts) add(other *Counts, sign int64) {
	more := other.numbers()
	for i, n := range c.numbers() {
		*n += sign * *more[i]
	}
	if c.Classes == nil {
		c.Classes = map[string]int64{}
	}
	for class, n := range other.Classes {
		c.Classes[class] += sign * n
		if c.Classes[class] == 0 {
			delete(c.Classes, class)
		}
	}
}
