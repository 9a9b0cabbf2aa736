package ops

import (
	"iter"

	"github.com/ladle/ladle/text"
)

// A lookahead lets an import see what the first record of its input brings, before it takes the records.
type lookahead struct {
	records textRecords
	// These are set once the first record has been read.
	next  func() (text.Record, error, bool)
	stop  func()
	first text.Record
	err   error
	found bool
}

func (l *lookahead) readFirst() {
	if l.next == nil {
		l.next, l.stop = iter.Pull2(l.records)
		l.first, l.err, l.found = l.next()
	}
}

// all gives every record, with the first.
func (l *lookahead) all(yield func(text.Record, error) bool) {
	if l.next == nil {
		l.records(yield)
		return
	}
	for r, err, found := l.first, l.err, l.found; found && yield(r, err); {
		r, err, found = l.next()
	}
}

// close releases the input, if an error has kept it from being read to its end.
func (l *lookahead) close() {
	if l.stop != nil {
		l.stop()
	}
}
