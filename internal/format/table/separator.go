package table

import (
	"bytes"
	"fmt"
	"math"
	"strings"
)

// Separator is the ASCII character between fields.
type Separator byte

// The separators that [Reader.Detect] chooses from.
const (
	Tab       Separator = '\t'
	Semicolon Separator = ';'
	Pipe      Separator = '|'
	Comma     Separator = ','
	Spaces    Separator = ' ' // any run of spaces and tabs
)

// None makes each line one field. It is a byte that UTF-8 does not use.
const None Separator = 0xff

const (
	detectRows = 200
	// punctuation is what may separate fields: not a quote or a comment marker, but also Hive's and ASCII's separators.
	punctuation = "!$&'()*+,-./:;<=>?@[\\]^_`|~\x01\x1f"
)

// ParseSeparator accepts a punctuation character, a tab or a space, or a name such as "tab".
func ParseSeparator(s string) (Separator, error) {
	switch strings.ToLower(s) {
	case "tab", `\t`, "\t":
		return Tab, nil
	case "semicolon":
		return Semicolon, nil
	case "pipe":
		return Pipe, nil
	case "comma":
		return Comma, nil
	case "space", "spaces", "whitespace", " ":
		return Spaces, nil
	}
	if len(s) != 1 || strings.IndexByte(punctuation, s[0]) < 0 {
		return 0, fmt.Errorf("the separator %s is not one of comma, semicolon, tab, pipe, space or a punctuation character", Quote(s))
	}
	return Separator(s[0]), nil
}

// String names the separator in the plural, for messages.
func (s Separator) String() string {
	switch s {
	case Tab:
		return "tabs"
	case Semicolon:
		return "semicolons"
	case Comma:
		return "commas"
	case Spaces:
		return "spaces"
	case None:
		return "nothing"
	default:
		return fmt.Sprintf("%q", string(rune(s)))
	}
}

// DeclaredSeparator reads Excel's "sep=;" line. It returns 0 for any other line.
func DeclaredSeparator(line []byte) Separator {
	line = bytes.Trim(line, `"`)
	if len(line) != 5 || !bytes.EqualFold(line[:4], []byte("sep=")) {
		return 0
	}
	s, _ := ParseSeparator(string(line[4:]))
	return s
}

// Detection guides [Reader.Detect].
type Detection struct {
	NoSpaces bool                      // never choose Spaces
	Known    func(names []string) bool // recognises a header; may be nil
}

// evidence is how well a separator explains the first rows.
type evidence struct {
	sep     Separator
	header  int64 // the line of a known header, or MaxInt64
	rows    int   // unmarked rows
	split   int   // rows with several fields
	regular int   // rows with the most frequent number of fields
	numeric int   // rows that start with two numbers
}

func (r *Reader) weigh(sep Separator, d Detection) evidence {
	rows, _ := r.sample(sep, detectRows)
	e := evidence{sep: sep, header: math.MaxInt64}
	var width int
	width, e.regular = commonWidth(rows)
	for i, row := range rows {
		if Filled(row.Fields) > 1 {
			e.split++
		} else if row.Marked {
			continue
		}
		e.rows++
		if row.StartsWithNumbers() {
			e.numeric++
		}
		if i <= maxTitles && len(row.Fields) == width && d.Known != nil && d.Known(row.Fields) {
			e.header = min(e.header, row.Line)
		}
	}
	return e
}

// beats reports whether e explains the rows better than a separator that is preferred when in doubt.
func (e evidence) beats(preferred evidence) bool {
	switch {
	case e.header != preferred.header:
		return e.header < preferred.header
	case e.sep == Spaces && preferred.sep == Tab && e.regular < preferred.regular:
		return false // two tabs in a row enclose an empty field
	case e.sep == Spaces:
		// Spaces are common inside fields, so regular rows alone do not show that they separate.
		return e.numeric > preferred.numeric && 2*e.numeric > e.rows ||
			e.regular > preferred.regular && e.numeric >= preferred.numeric && 2*preferred.split <= preferred.rows
	case e.regular != preferred.regular:
		return e.regular > preferred.regular
	default:
		return e.numeric > preferred.numeric
	}
}

// Detect sets the separator from the first rows, unless it is set already. A separator that reveals a known header
// wins; then the one that gives most rows the same number of fields; then the one that gives numbers. If a
// second character does equally well, Detect returns it.
func (r *Reader) Detect(d Detection) (rival Separator) {
	if r.Separator != 0 {
		return 0
	}
	best := r.weigh(Tab, d)
	for _, sep := range []Separator{Semicolon, Pipe, Comma, Spaces} {
		if sep == Spaces && d.NoSpaces {
			continue
		}
		if e := r.weigh(sep, d); e.beats(best) {
			best, rival = e, 0
		} else if sep != Spaces && e.regular > 0 && !best.beats(e) {
			rival = sep
		}
	}
	if best.split == 0 && len(r.data) > 0 && !bytes.Contains(r.data, []byte("\t")) {
		best.sep = Comma
	}
	r.SetSeparator(best.sep)
	return rival
}
