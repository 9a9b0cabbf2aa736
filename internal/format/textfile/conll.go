package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

// The columns are told from so many lines or bytes.
const sampleLines, sampleBytes = 5000, 4 << 20

// wordBytes is the memory that a word and its tag take besides their line.
const wordBytes = 32

// scanLines also ends a line at a lone carriage return.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	i := bytes.IndexAny(data, "\r\n")
	switch {
	case i < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case i < 0, data[i] == '\r' && i+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[i:], []byte("\r\r\n")):
		return i + 3, data[:i], nil
	case bytes.HasPrefix(data[i:], []byte("\r\n")):
		return i + 2, data[:i], nil
	}
	return i + 1, data[:i], nil
}

func (s source) readCoNLL(in io.Reader) error {
	in, err := table.Decode(in)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), table.MaxLineBytes)
	lines.Split(scanLines)
	var sample []string
	for size := 0; len(sample) < sampleLines && size < sampleBytes && lines.Scan(); size += len(lines.Bytes()) {
		sample = append(sample, lines.Text())
	}
	c := conll{source: s, line: int64(len(sample))}
	if err = lines.Err(); err == nil {
		c.line = 0
		c.layout, err = s.findLayout(sample)
	}
	for i := 0; err == nil && i < len(sample); i++ {
		err = c.add(sample[i])
	}
	for err == nil && lines.Scan() {
		err = c.add(lines.Text())
	}
	if err = cmp.Or(err, lines.Err()); errors.Is(err, bufio.ErrTooLong) {
		return &table.Error{Line: c.line + 1, Err: table.ErrLongLine}
	}
	if err != nil {
		return err
	}
	return c.end()
}

// A conll gathers one sentence at a time.
type conll struct {
	source
	layout
	line, first int64
	sentence    text.Record
	group       string // the value of the column that numbers the sentences
	noted       bool   // a sentence has been split despite that column
	bytes       int
	meter       memory.Meter
	bad         error
	fields      []string
}

func (c *conll) add(line string) error {
	c.line++
	line = trimMark(line)
	c.fields = c.split(c.fields[:0], line)
	f := c.fields
	switch {
	case c.line <= c.skip:
		return nil
	case len(f) == 0, strings.HasPrefix(strings.ToUpper(f[0]), "-DOCSTART-"), slices.EqualFunc(f, c.header, strings.EqualFold):
		return c.end()
	case c.isComment(line, f):
		if name, id, _ := strings.Cut(line[1:], "="); strings.TrimSpace(name) == "sent_id" && c.sentence.Words == nil {
			c.sentence.ID = strings.TrimSpace(id)
		}
		return nil
	case c.ranges && isRange(f[0]):
		return nil
	case c.groups < 0 || c.groups >= len(f) || f[c.groups] == "":
	case plainWhole(f[c.groups]) != c.group:
		if err := c.end(); err != nil {
			return err
		}
		c.group = plainWhole(f[c.groups])
	case c.sentence.Words == nil && !c.noted:
		c.noted = true
		c.note(fmt.Sprintf("line %d starts a sentence, since an empty line or a header is above it, though it has the number of the one before", c.line))
	}
	if c.bad == nil {
		if err := c.meter.Add(len(line) + wordBytes); err != nil {
			return &table.Error{Line: c.line, Err: err}
		}
		c.addWord(f, len(line))
	}
	return nil
}

// trimMark drops the byte-order mark that joining two files leaves at the start of a line, unless it is the whole word.
func trimMark(line string) string {
	if rest, ok := strings.CutPrefix(line, "\ufeff"); ok && strings.IndexAny(rest, " \t") != 0 {
		return rest
	}
	return line
}

// isRange reports CoNLL-U's ranges, 1-2, and its empty nodes, 1.1. The number 1.0 is neither.
func isRange(field string) bool {
	i := strings.IndexAny(field, "-.")
	return i > 0 && isNumber(field) && strings.Trim(field[i+1:], "0") != ""
}

func (c *conll) addWord(f []string, size int) {
	if c.sentence.Words == nil {
		c.first = c.line
	}
	word, tag, err := c.read(f)
	if c.bytes += size; c.bytes > tokenizer.MaxTextBytes {
		err = fmt.Errorf("the sentence passes the limit of %d MiB; an empty line ends one", tokenizer.MaxTextBytes>>20)
	}
	if c.sentence.Words, c.sentence.Tags = append(c.sentence.Words, word), append(c.sentence.Tags, tag); err != nil {
		if c.bad, c.first = err, c.line; c.line == c.top {
			c.bad = fmt.Errorf("%w; if it is a title or a header, remove the line", err)
		}
	}
}

func (c *conll) read(f []string) (word, tag string, err error) {
	// Only spaces leave it open which column one more belongs to.
	if len(f) <= max(c.words, c.tags) || c.separator == ' ' && len(f) != c.width {
		return "", "", fmt.Errorf("the line has %d columns, but the others have %d", len(f), c.width)
	}
	word, tag = f[c.words], tagIn(f[c.tags])
	if !utf8.ValidString(word) {
		return "", "", errors.New("the text is not UTF-8; save the file as UTF-8")
	}
	if c.numbered && isNumber(tag) {
		tag, err = numberedTag(tag, c.opts.TagNames)
		return word, tag, err
	}
	if _, _, err = bilou.Parse(tag); err == nil && c.prefixed && !isTag(tag) {
		err = fmt.Errorf("the tag %s lacks the B- or I- that the others have", table.Quote(tag))
	}
	return word, tag, err
}

func (c *conll) end() (err error) {
	if c.sentence.Words != nil {
		err = c.give(c.sentence, c.first, c.bad)
		c.sentence = text.Record{}
	}
	c.bad, c.bytes, c.meter = nil, 0, memory.Meter{}
	return err
}
