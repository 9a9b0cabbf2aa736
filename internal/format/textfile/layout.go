package textfile

import (
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// A layout is how the lines of a CoNLL file are arranged.
type layout struct {
	separator   byte // a space stands for any run of spaces and tabs
	quotes      bool // fields may be quoted as in CSV; otherwise a quote is a word
	width       int
	words, tags int
	groups      int   // a column that changes with each sentence, or -1
	skip        int64 // lines of titles and header
	top         int64 // the first line of words, if no header is above it
	header      []string
	counted     bool // the first column numbers the words
	ranges      bool // most of those numbers are whole, so that the others are CoNLL-U's
	// The tags are integers, or they have prefixes such as B-, or neither.
	numbered, prefixed bool
}

// split leaves out the empty fields at the end.
func (l *layout) split(fields []string, line string) []string {
	if l.separator == ' ' {
		for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' || r == '\t' }) {
			if l.quotes && isQuoted(field) {
				field = unescapeQuotes.Replace(field[1 : len(field)-1])
			}
			fields = append(fields, field)
		}
		return fields
	}
	for more := true; more; {
		var field string
		line = strings.TrimLeft(line, " ")
		if end := closingQuote(line); l.quotes && end > 0 && (end+1 == len(line) || line[end+1] == l.separator) {
			field, more = strings.ReplaceAll(line[1:end], `""`, `"`), end+1 < len(line)
			line = line[min(end+2, len(line)):]
		} else {
			field, line, more = strings.Cut(line, string(l.separator))
		}
		fields = append(fields, strings.Trim(field, " "))
	}
	return fields[:table.Filled(fields)]
}

// unescapeQuotes reads a quote within quotes as CSV and R write it.
var unescapeQuotes = strings.NewReplacer(`""`, `"`, `\"`, `"`)

func isQuoted(field string) bool {
	return len(field) > 2 && field[0] == '"' && field[len(field)-1] == '"'
}

// hasQuotedFields tells a table that a program has quoted from CoNLL, in which a quote is a word. Such a program quotes
// most lines, or else only words with a quote in them, and never leaves one bare.
func hasQuotedFields(sample []string) bool {
	lines, quoted, doubled, bare := 0, 0, false, false
	for _, line := range sample {
		f := strings.Fields(line)
		if len(f) > 0 {
			lines++
		}
		if slices.ContainsFunc(f, isQuoted) {
			quoted++
		}
		doubled, bare = doubled || slices.Contains(f, `""""`), bare || slices.Contains(f, `"`)
	}
	return 2*quoted > lines || doubled && !bare
}

// closingQuote returns where a field that starts with a quote ends, or 0.
func closingQuote(line string) int {
	for i := 1; i < len(line) && line[0] == '"'; i++ {
		if strings.HasPrefix(line[i:], `""`) {
			i++
		} else if line[i] == '"' {
			return i
		}
	}
	return 0
}

// tagIn takes a tag out of CoNLL-U's last column, and turns PER-B around.
func tagIn(field string) string {
	if strings.Contains(field, "=") {
		for part := range strings.SplitSeq(field, "|") {
			if name, tag, _ := strings.Cut(part, "="); slices.Contains([]string{"ner", "ne", "name"}, strings.ToLower(name)) {
				return tag
			}
		}
	}
	if n := len(field); n > 2 && (field[n-2:] == "-B" || field[n-2:] == "-I") && !isTag(field) {
		return field[n-1:] + "-" + field[:n-2]
	}
	return field
}

// isTag reports O, or what starts like B-PER.
func isTag(field string) bool {
	return field == "O" || field == "o" || len(field) > 2 && strings.IndexByte("BILUESMbiluesm", field[0]) >= 0 && (field[1] == '-' || field[1] == '_')
}

// isNumber reports digits with any marks, as in 7, 7.0, 7,0 and 1-2.
func isNumber(field string) bool {
	return strings.Trim(field, "0123456789-.,") == "" && strings.ContainsAny(field, "0123456789")
}

// isComment lets a word start with #.
func (l *layout) isComment(line string, fields []string) bool {
	if !strings.HasPrefix(line, "#") {
		return false
	}
	if len(fields) <= max(l.words, l.tags) || l.counted || l.separator == ' ' && len(fields) != l.width {
		return true
	}
	return fields[0] != "#" && strings.HasPrefix(line, "# ") || l.prefixed && fields[0] == "#" && !isTag(tagIn(fields[l.tags]))
}

// seemsComment is for before the columns are known.
func seemsComment(f []string) bool {
	return strings.HasPrefix(f[0], "#") && (len(f) == 1 || f[0] == "#" && len(f) > 2 || strings.HasPrefix(f[0], "# "))
}
