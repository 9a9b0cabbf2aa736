package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// A layout is how the lines of a CoNLL file are arranged.
type layout struct {
	separator byte // a space stands for any run of spaces and tabs
	quoted    bool // fields may be quoted as in CSV; otherwise a quote is a word
	width     int  // the usual number of fields
	header    []string
	skip      int64 // the lines of titles and header
	firstWord int64 // the first line of words, or 0 if a title or a header is above it

	words, tags int  // their columns
	sentences   int  // a column that changes with each sentence, or -1
	hasRanges   bool // the first column numbers the words, so that 1-2 is a range of CoNLL-U

	// Most tags are integers, or have places as B-PER has, or are just classes.
	numberedTags, placedTags, classTags bool
	hasO                                bool // so that _ or - cannot stand for O
}

// The usual names of columns, as table.Squeeze gives them.
var (
	wordsNames = []string{"word", "words", "token", "tokens", "form", "text"}
	tagsNames  = []string{"tag", "tags", "label", "labels", "ner", "nertag", "nertags", "ne", "iob", "bio"}
	sentNames  = []string{"sent", "sentid", "sentno", "sentnum", "sentidx", "sentindex"}
)

var errNoTags = errors.New("it is not JSON or Parquet, and has no column of tags such as O and B-PER; ‹words_field› and ‹tags_field› give the columns by number")

// findLayout tries each separator until there is a column of tags. It blanks a sep= line in the sample.
func (s source) findLayout(sample []string) (layout, error) {
	if !slices.ContainsFunc(sample, func(line string) bool { return strings.TrimSpace(line) != "" }) {
		return layout{separator: ' '}, nil
	}
	separators, quoted := punctuation(sample)
	if declared := table.DeclaredSeparator([]byte(sample[0])); len(declared) == 1 {
		separators, sample[0] = []byte{declared[0]}, ""
	}
	var first error
	for _, separator := range separators {
		l := layout{separator: separator, quoted: quoted || separator != '\t' && separator != ' '}
		err := s.arrange(&l, l.rowsOf(sample))
		if err == nil {
			return l, nil
		}
		first = cmp.Or(first, err)
	}
	for i, line := range sample[:min(len(sample), 10)] {
		if i > 0 && strings.HasPrefix(strings.TrimLeft(line, "[ "), `{"`) {
			return layout{}, infile.Errorf(int64(i+1), "JSON starts here; remove the title above it")
		}
	}
	return layout{}, first
}

// punctuation returns the separators in the order in which to try them, and whether a program has quoted the fields.
// Such a program quotes most lines, or else only words with a quote in them, and never leaves a quote bare.
func punctuation(sample []string) (separators []byte, quoted bool) {
	const usual = " ;|," // semicolons come before commas, which may be decimal
	lines := slices.DeleteFunc(slices.Clone(sample), func(line string) bool { return strings.Trim(line, usual+"\t") == "" })
	for _, mark := range []string{";", "|", ","} {
		padded := count(lines, func(line string) bool { return strings.Index(line, mark+" ") > 0 }) // as in "Oslo, B-LOC"
		if 5*padded > 4*len(lines) {
			separators = append(separators, mark[0])
		}
	}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(strings.Trim(line, " \t"), "\t") }) {
		separators = []byte{'\t'}
	}
	fields := strings.Fields(strings.Join(lines, " "))
	withQuotes := count(lines, func(line string) bool { return slices.ContainsFunc(strings.Fields(line), isQuoted) })
	return append(separators, usual...), 2*withQuotes > len(lines) || slices.Contains(fields, `""""`) && !slices.Contains(fields, `"`)
}

func count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		n += one(test(item))
	}
	return n
}

// one counts a condition as 1 or 0.
func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// A row is a line of the sample that is neither empty nor a comment.
type row struct {
	line   int64
	fields []string
}

// rowsOf splits the sample, and sets the width.
func (l *layout) rowsOf(sample []string) (rows []row) {
	widths := map[int]int{}
	for i, line := range sample {
		f := l.split(nil, line)
		isComment := len(f) == 1 && strings.HasPrefix(f[0], "#") || len(f) > 2 && f[0] == "#" || strings.HasPrefix(column(f, 0), "# ")
		if len(f) == 0 || isComment || isDocStart(f) {
			continue
		}
		rows = append(rows, row{int64(i + 1), f})
		widths[len(f)]++
		if cmp.Or(widths[len(f)]-widths[l.width], len(f)-l.width) > 0 {
			l.width = len(f)
		}
	}
	return rows
}

// A profile counts the kinds of values in one column of the sample.
type profile struct {
	outside, placed, placeholders, classes int // as tags: O, B-PER, _ and PER
	letters                                int // the placed tags that are only a letter, as the word I is too
	chunks                                 int // the noun and verb phrases of CoNLL-2003
	numbers, ranges, endInDigits           int
	pairs, repeats                         int // lines that directly follow another, and those with its value
}

func profileOf(rows []row, i int) (p profile) {
	for k, r := range rows {
		value := column(r.fields, i)
		if value == "" {
			continue
		}
		switch place, class, form := bilou.Split(tagIn(value)); {
		case place == bilou.Outside:
			p.outside++
		case place != bilou.Bare:
			p.placed++
			p.letters += one(form&bilou.Letter != 0)
			p.chunks += one(slices.Contains([]string{"NP", "VP", "NC", "VC"}, class))
		case bilou.IsPlaceholder(class):
			p.placeholders++
		default:
			p.classes++
		}
		p.numbers += one(isNumber(value))
		p.ranges += one(isRange(value))
		p.endInDigits += one(strings.TrimRight(value, "0123456789") != value)
		if k > 0 && rows[k-1].line+1 == r.line {
			p.pairs++
			p.repeats += one(plainWhole(column(rows[k-1].fields, i)) == plainWhole(value))
		}
	}
	return p
}

// likeness ranks a column as the one of tags. It is 0 for a column that cannot be that. Entities rank above chunks such
// as B-NP, so that CoNLL-2003's last column is chosen.
func (p profile) likeness() int {
	tags := p.outside + p.placed
	switch {
	case p.letters > 0 && p.letters == tags && p.letters < 3 && p.classes+p.placeholders == 0:
		return 1 // too few to tell from words
	case p.placed > 0 && p.chunks == 0 && tags >= p.classes && (p.outside > 0 || p.placed >= 4*p.classes):
		return 5
	case p.classes > 0 && p.placed < p.classes && 9*p.outside > p.classes+p.placed+p.placeholders:
		return 4 // classes without places, among O
	case p.chunks == 0 && tags > p.letters && tags >= p.classes+p.placeholders:
		return 3 // mostly tags, but no entity so far or several faulty lines
	case p.chunks > 0 && tags >= p.classes:
		return 2
	}
	return 0
}

// arrange finds the header, the columns and the kind of tags.
func (s source) arrange(l *layout, rows []row) (err error) {
	if l.width < 2 {
		return errNoTags
	}
	if top := slices.IndexFunc(rows[:min(len(rows), 10)], s.isHeader); top >= 0 {
		l.header = rows[top].fields
		l.skip = rows[top].line
		rows = rows[top+1:]
	}
	// A title above the first tag says nothing about the columns.
	first := slices.IndexFunc(rows[:min(len(rows), 10)], func(r row) bool { return len(r.fields) == l.width })
	body := rows[max(first, 0):]
	columns := make([]profile, min(l.width, maxColumns))
	for i := range columns {
		columns[i] = profileOf(body, i)
	}
	if l.words, err = l.chosen(s.opts.Words, slices.IndexFunc(l.header, named("", wordsNames))); err != nil {
		return err
	}
	if l.tags, err = l.chosen(s.opts.Tags, -1); err != nil {
		return err
	}
	if l.tags < 0 && !s.findTags(l, columns) {
		return errNoTags
	}
	l.sentences = slices.IndexFunc(l.header, func(name string) bool {
		return named("", sentNames)(name) || strings.HasPrefix(table.Squeeze(name), "sentence")
	})
	s.findWords(l, columns, body)
	tags := profileOf(body, l.tags)
	l.hasO = tags.outside > 0
	l.numberedTags = tags.placed+tags.outside == 0 && 10*tags.numbers > 9*len(body)
	l.placedTags = tags.placed > 0 && tags.placed >= tags.classes
	l.classTags = tags.placed < tags.classes
	if l.skip == 0 && len(rows) > 1 {
		s.skipTitle(l, rows)
	}
	return nil
}

// maxColumns is how many columns are searched for the words and the tags.
const maxColumns = 64

// named returns a test for a column's name: one of the usual ones, or the user's choice.
func named(choice string, usual []string) func(name string) bool {
	return func(name string) bool {
		return slices.Contains(usual, table.Squeeze(name)) || choice != "" && !isNumber(choice) && table.SameName(name, choice)
	}
}

func (s source) isHeader(r row) bool {
	return slices.ContainsFunc(r.fields, named(s.opts.Words, wordsNames)) && slices.ContainsFunc(r.fields, named(s.opts.Tags, tagsNames)) &&
		!slices.ContainsFunc(r.fields, func(field string) bool { return field == "O" || len(field) > 1 && isTag(field) })
}

// chosen returns the column that the user has named or numbered, or else the usual one.
func (l *layout) chosen(choice string, usual int) (int, error) {
	if choice == "" {
		return usual, nil
	}
	if i := slices.IndexFunc(l.header, func(name string) bool { return table.SameName(name, choice) }); i >= 0 {
		return i, nil
	}
	if n, err := strconv.Atoi(choice); err == nil && n >= 1 && n <= l.width {
		return n - 1, nil
	}
	return 0, fmt.Errorf("there is no column %s; the columns are numbered from 1 to %d", table.Quote(choice), l.width)
}

// findTags takes the first of the columns that are most like tags. The file's first column comes last in that order.
func (s source) findTags(l *layout, columns []profile) (found bool) {
	best, rival := 0, -1
	for k := range columns {
		i := (k + 1) % len(columns)
		switch likeness := columns[i].likeness(); {
		case i == l.words:
		case likeness > best:
			best = likeness
			l.tags = i
			rival = -1
		case likeness == best && rival < 0 && i > 0 && best != 3:
			rival = i
		}
	}
	if best == 0 { // the last column may have the numbers of the given tags
		l.tags = len(columns) - 1
		return s.opts.TagNames != nil && columns[l.tags].numbers > 0 && l.tags != l.words
	}
	if rival >= 0 {
		s.note(fmt.Sprintf("took the tags from column %d; ‹tags_field=%d› takes the next that has some", l.tags+1, rival+1))
	}
	return true
}

// findWords passes over the columns that number or name words, sentences or documents.
func (s source) findWords(l *layout, columns []profile, rows []row) {
	usual := 0
	if counter := columns[0]; l.width > 2 && l.sentences != 0 && l.tags != 0 && l.words != 0 && 10*counter.numbers > 9*len(rows) {
		usual = 1
		l.hasRanges = 2*counter.ranges < len(rows)
		if l.sentences < 0 && counter.repeats > 0 {
			l.sentences = 0
		}
	}
	if usual == l.tags {
		usual++
	}
	if l.words >= 0 {
		return
	}
	l.words = usual
	repeated := -1
	for i := usual; i < min(l.tags, len(columns)) && len(rows) > 1; i++ {
		switch p := columns[i]; {
		case p.likeness() > 1:
			return
		case p.repeats > 0 && 2*p.repeats >= p.pairs:
			repeated = i
		case 10*p.endInDigits > 9*len(rows):
		case i == usual:
			return
		default:
			l.words = i
			s.note(fmt.Sprintf("took the words from column %d, since those before it look like ids; ‹words_field› chooses", i+1))
			if repeated >= 0 && p.pairs == len(rows)-1 { // no empty line ends a sentence
				l.sentences = repeated
			}
			return
		}
	}
}

// skipTitle takes a few lines that cannot be words, above an empty line, for a title. Where tags have no places to
// tell a title by, it notes a first line whose tag no other has.
func (s source) skipTitle(l *layout, rows []row) {
	tagOf := func(r row) string { return tagIn(column(r.fields, l.tags)) }
	for i, r := range rows[:min(len(rows)-1, 4)] {
		if isTag(tagOf(r)) || l.hasColumns(r.fields) && (!l.placedTags || bilou.IsPlaceholder(tagOf(r))) {
			break
		}
		if rows[i+1].line > r.line+1 {
			l.skip = r.line
			s.note(fmt.Sprintf("skipped the text above line %d", r.line+1))
			return
		}
	}
	l.firstWord = rows[0].line
	tag := tagOf(rows[0])
	if l.classTags && !l.numberedTags && tag != "" && !isTag(tag) && count(rows, func(r row) bool { return tagOf(r) == tag }) == 1 {
		s.note(fmt.Sprintf("took line %d as a word with the rare tag %s; if it is a title or a header, remove the line", l.firstWord, table.Quote(tag)))
	}
}
