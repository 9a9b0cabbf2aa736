package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// A keySurvey learns whether the keys of a text are all integers, and whether they were meant to be. Keys are integers
// if all are whole numbers, spelled 7, "7" or 7.0. Otherwise all are text as written, so 007 stays. A key that a
// spreadsheet has rounded is refused, and so is a missing one such as NaN if most are numbers. Neither is refused if it
// is marked as text: as a JSON string, or by being the only field in quotes in a CSV row whose header has none. A
// marked "7.0" stays text.
type keySurvey struct {
	numbers   int64  // the keys that are numbers in some spelling
	firstText string // the first key that is no integer, and its line
	damaged   error  // the first key that is a fault among numbers
}

// parseKey reads an integer key, in any spelling that [table.ParseWhole] accepts.
func parseKey(key []byte) (int64, bool) {
	digits, negative := bytes.CutPrefix(key, []byte("-"))
	v, ok := table.ParseWhole(digits)
	if negative {
		return -v, ok && v != 0
	}
	return v, ok
}

// add takes typed to say that a key which is not marked as text must be an integer, as in JSON.
func (s *keySurvey) add(key []byte, kind table.Kind, line int64, typed bool) error {
	text := kind == table.String
	switch _, whole := parseKey(key); {
	case whole && (!text || !bytes.ContainsAny(key, ".,eE")):
		s.numbers++
		return nil
	case typed && !text && !table.IsInteger(key):
		return fmt.Errorf("the key %s is neither an integer nor text", table.Quote(key))
	case len(key) == 0:
		return errors.New("the row has no key")
	case !utf8.Valid(key):
		return infile.ErrNotUTF8
	case s.firstText == "":
		s.firstText = fmt.Sprintf("line %d has the key %s", line, table.Quote(key))
	}
	_, isNumber := table.ParseDecimal(bytes.Trim(key, " ='\"\u2018\u2019\u201c\u201d"))
	if isNumber {
		s.numbers++
	}
	switch {
	case text:
	case table.IsRounded(key):
		return fmt.Errorf("the key %s seems to have been rounded by a spreadsheet; save the keys as text", table.Quote(key))
	case s.damaged != nil: // the first is the one reported
	case isNumber && table.MayBeRounded(key):
		s.damaged = infile.Errorf(line, "the key %s may have lost digits to rounding; save the keys as integers", table.Quote(key))
	case table.IsMissing(string(key)):
		s.damaged = infile.Errorf(line, "the key %s stands for a missing value; correct it", table.Quote(key))
	}
	return nil //nolint:nilerr // whether a doubt is an error depends on the other keys
}

// finish reports whether all the keys are integers. It explains why not, if most are numbers.
func (s *keySurvey) finish(rows int64, note func(string)) (whole bool, err error) {
	if s.firstText == "" || 2*s.numbers <= rows {
		return s.firstText == "", nil
	}
	note("took the keys as text, not as integers, since " + s.firstText)
	return false, s.damaged
}

// needsMark reports a text key that could be taken for something else without quotes.
func needsMark(key []byte) bool {
	_, isNumber := table.ParseDecimal(key)
	return isNumber || table.IsTotal(key) || table.IsMissing(string(key)) || table.IsRounded(key)
}
