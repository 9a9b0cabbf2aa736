package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
)

// vectors is the source of word2vec's, GloVe's and fastText's text: a word and its numbers on each line, perhaps below a
// line that counts the words and the numbers. Nothing in it is a quote, a comment or a total, since any of those is
// also a word.
type vectors struct {
	t        *Table
	lines    *infile.Lines
	declared int64 // the number of words, or -1
}

var binaryVectors = regexp.MustCompile(`^\d+ \d+\n\S+ `)

// openVectors opens a text as word vectors if it has that format, and otherwise as delimited text.
func (t *Table) openVectors(in *infile.File) error {
	top := in.PeekText(MaxLineBytes)
	var lines [][]byte
	for line := range bytes.FieldsFuncSeq(top, func(c rune) bool { return c == '\n' || c == '\r' }) {
		if line = trimBlanks(line); len(line) > 0 {
			lines = append(lines, line)
		}
		if len(lines) == detectRows {
			break
		}
	}
	if len(top) >= MaxLineBytes/2 && len(lines) > 2 {
		lines = lines[:len(lines)-1] // it may have been cut
	}
	v := &vectors{t: t, declared: -1}
	width := v.measure(lines)
	switch head := top[:min(len(top), infile.HeadBytes)]; {
	case width == 0 && binaryVectors.Match(head) && bytes.Count(bytes.ToValidUTF8(head, []byte{0}), []byte{0}) > 8:
		return errors.New("this looks like word2vec's binary format, not UTF-8 text; save the vectors as text, as gensim does with binary=False")
	case width == 0:
		return t.openDelimited(in)
	}
	v.lines = infile.NewLines(in, MaxLineBytes)
	t.source = v
	t.Format = Vectors
	t.Width = width + 1
	t.Columns = width + 1
	t.describeColumns()
	t.Schema[0] = Column{Name: "word", Text: true}
	return nil
}

// measure returns the length of a vector, or 0 if the lines are not word vectors.
func (v *vectors) measure(lines [][]byte) int {
	if len(lines) == 0 {
		return 0
	}
	first := strings.Fields(string(lines[0]))
	if counts, ok := integersOf(Row{Fields: first}); ok && len(counts) == 2 && counts[1] > 0 && counts[1] < MaxFields && len(lines) > 1 {
		// A word may have spaces, but the first one is taken to have none.
		if word, _, ok := cutVector(lines[1], int(counts[1]), nil); !ok || bytes.ContainsAny(word, " \t") || !utf8.Valid(lines[1][len(word):]) {
			return 0
		}
		v.declared = counts[0]
		return int(counts[1])
	}
	width, words, quoted := len(first)-1, 0, 0
	for i, line := range lines {
		word, numbers, ok := cutVector(line, width, nil)
		if width < 2 || width >= MaxFields || !ok || !IsNumber(string(numbers[0])) || i == 0 && (CountsColumns(first[1:]) && IsKeyName(first[0]) || !IsNumber(first[width])) {
			return 0
		}
		if !IsNumber(string(word)) && !IsMissing(string(word)) && !strings.Contains(string(word), "E+") {
			words++
		}
		if len(word) > 2 && word[0] == '"' && word[len(word)-1] == '"' {
			quoted++
		}
	}
	if 2*words <= len(lines) || quoted == len(lines) {
		return 0
	}
	return width
}

// cutVector splits off the last n fields of a line, and appends them to dst. What is left is the word.
func cutVector(line []byte, n int, dst [][]byte) (word []byte, numbers [][]byte, ok bool) {
	from := len(dst)
	for range max(n, 0) {
		line = trimBlanks(line)
		at := len(line)
		for at > 0 && line[at-1] != ' ' && line[at-1] != '\t' {
			at--
		}
		if at == 0 {
			return nil, nil, false
		}
		line, dst = line[:at], append(dst, line[at:])
	}
	slices.Reverse(dst[from:])
	word = bytes.TrimLeft(trimBlanks(line), " ")
	return word, dst, len(word) > 0
}

func trimBlanks(line []byte) []byte {
	for n := len(line); n > 0 && (line[n-1] == ' ' || line[n-1] == '\t'); n-- {
		line = line[:n-1]
	}
	return line
}

func (v *vectors) start() error {
	v.t.kinds[0] = String
	return nil
}

func (v *vectors) next() error {
	t := v.t
	for counted := v.declared < 0 || t.Count > 0; ; {
		line, err := v.lines.Next()
		t.Line = v.lines.Line
		switch {
		case errors.Is(err, io.EOF) && v.declared >= 0 && v.declared != t.Count:
			return infile.Errorf(1, "the line declares %d vectors, but the file has %d; correct or remove it", v.declared, t.Count)
		case err != nil:
			return err
		case len(trimBlanks(line)) == 0:
			continue
		case !counted:
			counted = true
			continue
		}
		word, fields, ok := cutVector(line, t.Width-1, t.fields[:1])
		// GloVe has words such as ". . .", but a number at the end of a word is one too many.
		if last := word[bytes.LastIndexAny(word, " \t")+1:]; !ok || len(last) < len(word) && IsNumber(string(last)) {
			return fmt.Errorf("expected a word and %d numbers, found %s", t.Width-1, Quote(line))
		}
		if !utf8.Valid(word) {
			return infile.ErrNotUTF8
		}
		// A CSV writer puts quotes around a word that has a space or a quote.
		if n := len(word); n > 2 && word[0] == '"' && word[n-1] == '"' && (bytes.Contains(word[1:n-1], []byte(`""`)) || bytes.ContainsAny(word, " \t")) {
			word = bytes.ReplaceAll(word[1:n-1], []byte(`""`), []byte(`"`))
		}
		t.fields, fields[0] = fields, word
		return nil
	}
}
