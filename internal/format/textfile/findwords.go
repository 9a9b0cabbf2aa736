package textfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// passOverIDs moves the words to the first column, ahead of the tags, that does not number or name words, sentences or
// documents. lines has the place of each row.
func (s source) passOverIDs(l *layout, rows [][]string, lines []int) {
	sentences := -1
	for column := l.words; column < l.width && len(rows) > 1; column++ {
		var tags, numbers, pairs, repeats int
		for i, row := range rows {
			if column >= len(row) || row[column] == "" {
				continue
			}
			if isTag(tagIn(row[column])) {
				tags++
			}
			if strings.TrimRight(row[column], "0123456789") != row[column] {
				numbers++
			}
			if i > 0 && lines[i] == lines[i-1]+1 {
				if pairs++; column < len(rows[i-1]) && rows[i-1][column] == row[column] {
					repeats++
				}
			}
		}
		switch {
		case 2*tags >= len(rows), column == l.width-1:
			return
		case repeats > 0 && 2*repeats >= pairs:
			sentences = column
		case 10*numbers > 9*len(rows):
		case column == l.words:
			return
		default:
			l.words = column
			s.note(fmt.Sprintf("took the words from column %d, since those before it look like ids; ‹words_field› chooses", column+1))
			if unbroken := lines[len(lines)-1]-lines[0] == len(lines)-1; unbroken && sentences >= 0 {
				l.groups = sentences
			}
			return
		}
	}
}

func isWordsName(name string) bool {
	return slices.Contains([]string{"word", "words", "token", "tokens", "form", "text"}, table.Squeeze(name))
}

func isSentencesName(name string) bool {
	name = table.Squeeze(name)
	return strings.HasPrefix(name, "sentence") || slices.Contains([]string{"sent", "sentid", "sentno", "sentnum", "sentidx", "sentindex"}, name)
}
