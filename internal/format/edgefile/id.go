package edgefile

import (
	"bytes"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
)

// parseIndex is table.ParseWhole for an id that is known to be a number, so that padding, a plus sign and leading zeros
// mean nothing.
func parseIndex(id []byte) (int64, bool) {
	id = bytes.TrimPrefix(bytes.TrimSpace(id), []byte("+"))
	if v, ok := table.ParseDigits(id); ok {
		return v, true
	}
	for len(id) > 1 && id[0] == '0' && id[1]-'0' <= 9 {
		id = id[1:]
	}
	return table.ParseWhole(id)
}

// diagnose says what is wrong with an id that should be a whole number. It reports whether the id is a damaged number
// rather than a word.
func diagnose(id []byte) (fault string, damaged bool) {
	switch _, rest := table.CutDigits(id); {
	case table.IsMissing(string(id)):
		return "stands for a missing value", true
	case id[0] == '#' || id[0] == '%':
		return "is not a number (a comment needs a space after its " + string(id[:1]) + ")", true
	case bytes.HasPrefix(bytes.TrimSpace(rest), []byte("#")):
		return "is not a number (a comment needs a space on each side of its #)", true
	case len(rest) > 0 && len(bytes.TrimFunc(rest, unicode.IsDigit)) == 0:
		return "has digits other than ASCII 0 to 9", true
	case len(rest) == 0:
		return "does not fit in 63 bits", true
	case table.IsGrouped(id):
		return "seems to have a thousands separator", true
	case table.MayBeRounded(id):
		return "may have lost digits to rounding, as in a spreadsheet", true
	case !table.IsNumber(string(bytes.TrimSpace(id))):
		return "is not a number", false
	case id[0] == '-':
		return "is negative", true
	default:
		return "is not a plain whole number", true
	}
}

// isRule reports a piece of the line that is drawn below a header, as in Markdown.
func isRule(id []byte) bool {
	return len(id) > 2 && (id[1] == '-' || id[1] == '=') && len(bytes.Trim(id, "-=:")) == 0
}

// column is what the first rows show about a column of ids.
type column int

const (
	words    column = iota // anything is a key
	numbers                // most are numbers, so a damaged number is refused
	integers               // nearly all of many are integers, so anything else is refused
)

func classify(ids []string) column {
	all, numeric, whole := len(ids), 0, 0
	for _, id := range ids {
		if isInteger(id) {
			whole++
		}
		if isInteger(id) || table.IsNumber(id) {
			numeric++
		}
	}
	switch {
	case whole >= 10 && 10*whole >= 9*all:
		return integers
	case 2*numeric > all:
		return numbers
	default:
		return words
	}
}
