package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// findLayout tries each separator until there is a column of tags. It blanks a sep= line in the sample.
func (s source) findLayout(sample []string) (layout, error) {
	if !slices.ContainsFunc(sample, func(line string) bool { return strings.TrimSpace(line) != "" }) {
		return layout{separator: ' ', groups: -1}, nil
	}
	separators, quoted := likelySeparators(sample), hasQuotedFields(sample)
	if declared := table.DeclaredSeparator([]byte(sample[0])); declared != 0 {
		separators, sample[0] = string(rune(declared)), ""
	}
	var first error
	for _, separator := range []byte(separators) {
		l := layout{separator: separator, groups: -1, quotes: quoted || separator != '\t' && separator != ' '}
		err := s.arrange(&l, sample)
		if first = cmp.Or(first, err); err == nil {
			return l, nil
		}
	}
	if i := slices.IndexFunc(sample[:min(len(sample), 10)], func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, "[ "), `{"`) }); i > 0 {
		return layout{}, table.Errorf(int64(i+1), "JSON starts here; remove the title above it")
	}
	return layout{}, first
}

// likelySeparators gives them in the order in which to try them. Semicolons come before commas, which may be decimal.
func likelySeparators(sample []string) string {
	const usual = " ;|,"
	if slices.ContainsFunc(sample, func(line string) bool { return strings.Contains(strings.Trim(line, " \t"), "\t") }) {
		return "\t" + usual
	}
	for _, mark := range []string{";", "|", ","} {
		padded, others := 0, 0
		for _, line := range sample {
			if strings.Index(line, mark+" ") > 0 {
				padded++
			} else if strings.Trim(line, usual) != "" {
				others++
			}
		}
		if padded > 4*others { // as in "Oslo, B-LOC"
			return mark + usual
		}
	}
	return usual
}

var errNoTags = errors.New("it is not JSON or Parquet, and has no column of tags such as O and B-PER; ‹words_field› and ‹tags_field› give the columns by number")

func (s source) arrange(l *layout, sample []string) (err error) {
	var rows [][]string
	var lines []int
	widths := map[int]int{}
	for i, line := range sample {
		if f := l.split(nil, line); len(f) > 0 && !seemsComment(f) {
			rows, lines = append(rows, f), append(lines, i)
			if widths[len(f)]++; widths[len(f)] > widths[l.width] || widths[len(f)] == widths[l.width] && len(f) > l.width {
				l.width = len(f)
			}
		}
	}
	if l.width < 2 {
		return errNoTags
	}
	share := func(column int, test func(string) bool) float64 {
		n := 0
		for _, row := range rows {
			if column < len(row) && test(tagIn(row[column])) {
				n++
			}
		}
		return float64(n) / float64(len(rows))
	}
	top := slices.IndexFunc(rows[:min(len(rows), 10)], func(row []string) bool { return len(row) > 1 && !slices.ContainsFunc(row, isTag) && s.isHeader(row) })
	var header []string
	if top >= 0 {
		header, l.skip, rows, lines = rows[top], int64(lines[top]+1), rows[top+1:], lines[top+1:]
		l.header = header
		l.groups = slices.IndexFunc(header, isSentencesName)
	}
	if l.counted = l.width > 2 && l.groups != 0 && startWithNumbers(rows); l.counted {
		l.words, l.ranges = 1, share(0, isRange) < 0.5
		for i := 1; i < len(rows) && l.groups < 0; i++ {
			if lines[i] == lines[i-1]+1 && plainWhole(rows[i][0]) == plainWhole(rows[i-1][0]) { // the numbers are those of sentences
				l.groups = 0
			}
		}
	}
	if i := slices.IndexFunc(header, isWordsName); i >= 0 {
		l.words = i
	} else if s.opts.Words == "" {
		s.passOverIDs(l, rows, lines)
	}
	if l.words, err = column(s.opts.Words, header, l.width, l.words); err != nil {
		return err
	}
	var found []int
	for _, test := range []func(int) bool{
		func(i int) bool {
			return share(i, isTag) >= 0.5 && share(i, func(f string) bool { return f == "B-NP" || f == "I-NP" }) == 0
		},
		func(i int) bool { return share(i, isTag) >= 0.5 },
		func(i int) bool { return share(i, func(f string) bool { return f == "O" }) > 0.1 },
		func(i int) bool { return s.opts.TagNames != nil && i == l.width-1 && share(i, isNumber) > 0.9 },
	} {
		for i, before := 0, len(found); i < l.width && before == 0; i++ {
			if i != l.words && test(i) {
				found = append(found, i)
			}
		}
	}
	if len(found) == 0 && s.opts.Tags == "" {
		return errNoTags
	}
	if l.tags, err = column(s.opts.Tags, header, l.width, append(found, 0)[0]); err != nil {
		return err
	}
	if len(found) > 1 && s.opts.Tags == "" {
		s.note(fmt.Sprintf("took the tags from column %d; ‹tags_field=%d› takes the next that has some", found[0]+1, found[1]+1))
	}
	l.numbered = s.opts.TagNames != nil && share(l.tags, isNumber) > 0.9
	prefixed := share(l.tags, func(f string) bool { return len(f) > 1 && isTag(f) })
	l.prefixed = prefixed > 0 && prefixed >= share(l.tags, func(f string) bool { return !isTag(f) })
	if s.skipTitles(l, sample, lines); l.skip == 0 && len(rows) > 1 {
		l.top = int64(lines[0] + 1)
		s.doubtFirstRow(l, rows)
	}
	return nil
}

// startWithNumbers reports that nearly all the rows do, not counting any title above the first tag.
func startWithNumbers(rows [][]string) bool {
	first := slices.IndexFunc(rows[:min(len(rows), 10)], func(row []string) bool { return slices.ContainsFunc(row, isTag) })
	rows = rows[max(first, 0):]
	numbers := 0
	for _, row := range rows {
		if isNumber(row[0]) {
			numbers++
		}
	}
	return 10*numbers > 9*len(rows)
}

// doubtFirstRow notes a first line that may be a title or a header, where tags have no prefixes to tell it by.
func (s source) doubtFirstRow(l *layout, rows [][]string) {
	if l.prefixed || l.numbered || len(rows[0]) <= l.tags {
		return
	}
	tag := tagIn(rows[0][l.tags])
	if !isTag(tag) && !slices.ContainsFunc(rows[1:], func(row []string) bool { return len(row) > l.tags && tagIn(row[l.tags]) == tag }) {
		s.note(fmt.Sprintf("took line %d as a word with the rare tag %s; if it is a title or a header, remove the line", l.top, table.Quote(tag)))
	}
}

// skipTitles takes a few lines that cannot be words, above an empty line or a header, for a title.
func (s source) skipTitles(l *layout, sample []string, lines []int) {
	if len(lines) == 0 || l.skip > 0 {
		return
	}
	for i := lines[0]; i < min(len(sample), lines[0]+5); i++ {
		f := l.split(nil, sample[i])
		if len(f) == 0 {
			l.skip = int64(i)
			s.note(fmt.Sprintf("skipped the text above line %d", i+1))
		}
		if len(f) == 0 || len(f) > l.tags && (!l.prefixed && len(f) == l.width || isTag(tagIn(f[l.tags]))) {
			return
		}
	}
}

func isTagsName(name string) bool {
	return slices.Contains([]string{"tag", "tags", "label", "labels", "ner", "nertag", "nertags", "ne", "iob", "bio"}, table.Squeeze(name))
}

func (s source) isHeader(row []string) bool {
	named := func(chosen string, usual func(string) bool) bool {
		return slices.ContainsFunc(row, func(name string) bool {
			return usual(name) || !table.IsNumber(chosen) && chosen != "" && table.SameName(name, chosen)
		})
	}
	return named(s.opts.Words, isWordsName) && named(s.opts.Tags, isTagsName)
}

// column finds the one that a user chose, if any.
func column(choice string, header []string, width, usual int) (int, error) {
	if choice == "" {
		return usual, nil
	}
	if i := slices.IndexFunc(header, func(name string) bool { return table.SameName(name, choice) }); i >= 0 {
		return i, nil
	}
	if n, err := strconv.Atoi(choice); err == nil && n >= 1 && n <= width {
		return n - 1, nil
	}
	return 0, fmt.Errorf("there is no column %s; the columns are numbered from 1 to %d", table.Quote(choice), width)
}
