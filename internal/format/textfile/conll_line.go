package textfile

import (
	"encoding/csv"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/internal/format/table"
)

// split appends the fields of a line, without the empty ones at its end.
func (l *layout) split(fields []string, line string) []string {
	if l.separator == ' ' {
		// Label Studio writes two fixed columns between a word and a tag, either of which may have spaces.
		if word, tag, ok := strings.Cut(line, " -X- _ "); ok {
			return append(fields, word, "-X-", "_", strings.TrimSpace(tag))
		}
		for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' || r == '\t' }) {
			if l.quoted {
				field = unquote(field)
			}
			fields = append(fields, field)
		}
		return fields
	}
	if l.quoted && strings.Contains(line, `"`) {
		r := csv.NewReader(strings.NewReader(line))
		r.Comma = rune(l.separator)
		r.TrimLeadingSpace = l.separator != '\t'
		if record, err := r.Read(); err == nil { // otherwise the quote is part of a word
			fields = append(fields, record...)
		}
	}
	if len(fields) == 0 {
		fields = slices.AppendSeq(fields, strings.SplitSeq(line, string(l.separator)))
	}
	for i := range fields {
		fields[i] = strings.Trim(fields[i], " ")
	}
	return fields[:table.Filled(fields)]
}

// escapedQuotes reads a quote within quotes as CSV and R write it.
var escapedQuotes = strings.NewReplacer(`""`, `"`, `\"`, `"`)

func isQuoted(field string) bool {
	return len(field) > 2 && field[0] == '"' && field[len(field)-1] == '"'
}

func unquote(field string) string {
	if isQuoted(field) {
		return escapedQuotes.Replace(field[1 : len(field)-1])
	}
	return field
}

// column returns "" if the line has no such column.
func column(fields []string, i int) string {
	if i < 0 || i >= len(fields) {
		return ""
	}
	return fields[i]
}

// hasColumns reports whether a line has a word and a tag. Between spaces, one field too many leaves both in doubt.
func (l *layout) hasColumns(fields []string) bool {
	return len(fields) > max(l.words, l.tags) && (l.separator != ' ' || len(fields) == l.width)
}

// isComment tells a comment from a word that starts with #.
func (l *layout) isComment(line string, fields []string) bool {
	switch {
	case !strings.HasPrefix(line, "#"):
		return false
	case l.words > 0 || !l.hasColumns(fields):
		return true
	case fields[0] == "#":
		standsForO := bilou.IsPlaceholder(fields[l.tags]) && !l.hasO
		return l.placedTags && !isTag(tagIn(fields[l.tags])) && !standsForO
	}
	return strings.HasPrefix(line, "# ")
}

// tagIn takes the tag out of a list of attributes, such as CoNLL-U's last column. A list without one gives "_".
func tagIn(field string) string {
	if strings.IndexByte(field, '=') <= 0 {
		return field
	}
	for attribute := range strings.SplitSeq(field, "|") {
		name, tag, _ := strings.Cut(attribute, "=")
		if slices.Contains([]string{"ner", "ne", "name"}, strings.ToLower(name)) {
			return tag
		}
	}
	return "_"
}

// isTag reports O, or a tag that has a place, as B-PER, PER-B and B have.
func isTag(field string) bool {
	place, _, _ := bilou.Split(field)
	return place != bilou.Bare
}

func isDocStart(fields []string) bool {
	return slices.ContainsFunc(fields[:min(len(fields), 2)], func(field string) bool { return strings.EqualFold(field, "-DOCSTART-") })
}

// isNumber reports digits with any marks, as in 7, 7.0, 7,0 and 1-2.
func isNumber(field string) bool {
	return strings.Trim(field, "0123456789-.,") == "" && strings.ContainsAny(field, "0123456789")
}

// isRange reports CoNLL-U's ranges, 1-2, and its empty nodes, 1.1. The number 1.0 is neither.
func isRange(field string) bool {
	i := strings.IndexAny(field, "-.")
	return i > 0 && isNumber(field) && strings.Trim(field[i+1:], "0") != ""
}
