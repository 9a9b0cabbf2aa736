package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
)

// Separator is what stands between fields.
type Separator string

// The usual separators.
const (
	Tab       Separator = "\t"
	Semicolon Separator = ";"
	Pipe      Separator = "|"
	Comma     Separator = ","
	Spaces    Separator = " "    // any run of spaces and tabs
	None      Separator = "\xff" // each line is one field, since UTF-8 does not use this byte
)

// longSeparators are the ones of several characters that detect knows, each before those that it contains.
var longSeparators = []Separator{"|||", "||", "|~|", "~|~", ":::", "::", "~~", "@@", "^^", "<SEP>"}

const detectRows = 200

var (
	separatorNames = map[string]Separator{
		"tab": Tab, `\t`: Tab, "\t": Tab, "semicolon": Semicolon, "pipe": Pipe, "comma": Comma,
		"space": Spaces, "spaces": Spaces, "whitespace": Spaces, `\s+`: Spaces, " ": Spaces,
	}
	// A separator starts with no letter or digit, and holds no quote or line end.
	soundSeparator = regexp.MustCompile(`^[^\pL\pN\s"\x00][^"\r\n\x00]{0,15}$`)
)

// ParseSeparator accepts a name such as "tab", or the characters themselves.
func ParseSeparator(s string) (Separator, error) {
	if named, ok := separatorNames[strings.ToLower(s)]; ok {
		return named, nil
	}
	// Padding around fields is dropped anyway.
	if sep := strings.Trim(s, " \t"); soundSeparator.MatchString(sep) && sep != "#" && sep != "%" {
		return Separator(sep), nil
	}
	return "", fmt.Errorf("the separator %s is not comma, semicolon, tab, pipe, space, or up to 16 characters that start with punctuation", Quote(s))
}

// String names the separator in the plural, for messages.
func (s Separator) String() string {
	names := map[Separator]string{Tab: "tabs", Semicolon: "semicolons", Comma: "commas", Spaces: "spaces", None: "nothing"}
	return cmp.Or(names[s], Quote(string(s)))
}

// DeclaredSeparator reads Excel's "sep=;" line. It returns "" for any other line.
func DeclaredSeparator(line []byte) Separator {
	line = bytes.Trim(line, `"`)
	if len(line) != 5 || !bytes.EqualFold(line[:4], []byte("sep=")) {
		return ""
	}
	s, _ := ParseSeparator(string(line[4:]))
	return s
}

// evidence is how well a separator explains the first rows.
type evidence struct {
	sep     Separator
	header  int64 // the line of a known header, or MaxInt64
	rows    int   // unmarked rows
	split   int   // rows with several fields
	width   int   // the most frequent number of fields
	regular int   // rows with that number
	tooWide bool  // a row has too many fields, which reading will report
	numeric int   // rows that start with two numbers
}

func (r *Reader) weigh(sep Separator, known func(names []string) bool) evidence {
	rows, fault := r.sample(sep, detectRows)
	e := evidence{tooWide: errors.Is(fault, ErrWideRow), sep: sep, header: math.MaxInt64}
	e.width, e.regular = commonWidth(rows)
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
		if i <= maxTitles && len(row.Fields) == e.width && known(row.Fields) {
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

// detect finds the separator from the first rows. A separator that reveals a known header
// wins; then the one that gives most rows the same number of fields; then the one that gives numbers. If a
// second character does equally well, that is the rival.
func (r *Reader) detect(noSpaces bool, known func(names []string) bool) (found, rival Separator) {
	best := r.weigh(Tab, known)
	for _, sep := range []Separator{Semicolon, Pipe, Comma, Spaces} {
		if sep == Spaces && noSpaces {
			continue
		}
		if e := r.weigh(sep, known); e.beats(best) || e.tooWide && best.split == 0 {
			best, rival = e, ""
		} else if sep != Spaces && e.regular > 0 && !best.beats(e) {
			rival = sep
		}
	}
	for _, sep := range longSeparators {
		if !bytes.Contains(r.Data[:min(len(r.Data), 1<<16)], []byte(sep)) {
			continue
		}
		// Keys such as Gene::7 have these characters too, so they must explain more rows than the best
		// character does, or contain all of its occurrences.
		e := r.weigh(sep, known)
		inside := strings.Count(string(sep), string(best.sep)) * (e.width - 1)
		if e.beats(best) || e.regular == best.regular && inside > 0 && inside == best.width-1 {
			best, rival = e, ""
			break
		}
	}
	if best.split == 0 && !best.tooWide && len(r.Data) > 0 && !bytes.Contains(r.Data, []byte("\t")) {
		return Comma, rival
	}
	return best.sep, rival
}
