package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

// The layout is found from the first lines of a file, up to these limits.
const sampleLines, sampleBytes = 5000, 4 << 20

// wordBytes is the memory that a word and its tag take besides their line.
const wordBytes = 32

// readCoNLL reads a file that has a word and its tag on each line. Each sentence becomes a record.
func (s source) readCoNLL(in io.Reader) error {
	lines := infile.NewLines(in, table.MaxLineBytes)
	var sample []string
	line, err := lines.Next()
	for size := 0; err == nil && len(sample) < sampleLines && size < sampleBytes; line, err = lines.Next() {
		sample = append(sample, string(line))
		size += len(line)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	layout, fault := s.findLayout(sample)
	c := conll{source: s, layout: layout}
	for i := 0; fault == nil && i < len(sample); i++ {
		fault = c.add(sample[i])
	}
	for ; fault == nil && err == nil; line, err = lines.Next() {
		fault = c.add(string(line))
	}
	if fault != nil || !errors.Is(err, io.EOF) {
		return cmp.Or(fault, err)
	}
	return c.endSentence()
}

// A conll gathers the lines of a file into sentences.
type conll struct {
	source
	layout
	line   int64
	fields []string // of that line
	number string   // the last value in the column that numbers the sentences
	noted  bool     // a note has said that a sentence was split despite that column

	// These describe the current sentence.
	sentence text.Record
	start    int64 // its first line, or that of its fault
	fault    error
	size     int
	meter    memory.Meter
}

func (c *conll) add(line string) error {
	c.line++
	// Joining two files leaves a byte-order mark at the start of a line. If a separator follows, it is a word.
	if rest, ok := strings.CutPrefix(line, "\ufeff"); ok && strings.IndexAny(rest, " \t") != 0 {
		line = rest
	}
	c.fields = c.split(c.fields[:0], line)
	f := c.fields
	switch {
	case c.line <= c.skip:
		return nil
	case len(f) == 0, isDocStart(f), slices.EqualFunc(f, c.header, strings.EqualFold):
		return c.endSentence()
	case c.isComment(line, f):
		name, id, _ := strings.Cut(line[1:], "=")
		if strings.TrimSpace(name) == "sent_id" && c.sentence.Words == nil {
			c.sentence.ID = strings.TrimSpace(id)
		}
		return nil
	case c.hasRanges && isRange(f[0]):
		return nil
	}
	switch number := plainWhole(column(f, c.sentences)); {
	case number == "":
	case number != c.number:
		if err := c.endSentence(); err != nil {
			return err
		}
		c.number = number
	case c.sentence.Words == nil && !c.noted:
		c.noted = true
		c.note(fmt.Sprintf("line %d starts a sentence, since an empty line or a header is above it, though it has the number of the one before", c.line))
	}
	return c.addLine(line)
}

// addLine adds a word to the sentence, unless that has a fault already.
func (c *conll) addLine(line string) error {
	if c.fault != nil {
		return nil //nolint:nilerr // endSentence reports the fault
	}
	if err := c.meter.Add(len(line) + wordBytes); err != nil {
		return &infile.LineError{Line: c.line, Err: err}
	}
	c.size += len(line)
	c.fault = c.addWord(c.fields)
	if c.fault != nil && c.line == c.firstWord {
		c.fault = fmt.Errorf("%w; if it is a title or a header, remove the line", c.fault)
	}
	if c.start == 0 || c.fault != nil {
		c.start = c.line
	}
	return nil
}

func (c *conll) addWord(f []string) error {
	switch {
	case c.size > tokenizer.MaxTextBytes:
		return fmt.Errorf("the sentence passes the limit of %d MiB; an empty line ends one", tokenizer.MaxTextBytes>>20)
	case !c.hasColumns(f):
		return fmt.Errorf("the line has %d columns, but the others have %d", len(f), c.width)
	case !utf8.ValidString(f[c.words]):
		return infile.ErrNotUTF8
	}
	tag, err := c.readTag(tagIn(f[c.tags]))
	c.sentence.Words = append(c.sentence.Words, f[c.words])
	c.sentence.Tags = append(c.sentence.Tags, tag)
	return err
}

// readTag interprets a tag in the light of the others in its column.
func (c *conll) readTag(tag string) (string, error) {
	_, _, form, err := bilou.Parse(tag)
	switch {
	case c.numberedTags && isNumber(tag):
		return numberedTag(tag, c.opts.TagNames)
	case tag == "0", bilou.IsPlaceholder(tag) && !c.hasO:
		return "O", nil
	case err != nil:
		return "", err
	case strings.HasPrefix(tag, "(") && strings.HasSuffix(tag, "*"):
		return "", fmt.Errorf("the tag %s is a bracket of CoNLL-2012; convert the column to tags such as B-PER", table.Quote(tag))
	case c.placedTags && form == bilou.ClassOnly:
		return "", fmt.Errorf("the tag %s lacks the B- or I- that the others have", table.Quote(tag))
	case c.classTags && form&(bilou.Letter|bilou.Suffixed) != 0:
		return "I-" + tag, nil // a class that only looks like a place, such as the POS tag S
	}
	return tag, nil
}

func (c *conll) endSentence() (err error) {
	if c.start > 0 {
		err = c.give(c.sentence, c.start, c.fault)
		c.sentence = text.Record{}
	}
	c.start = 0
	c.fault = nil
	c.size = 0
	c.meter = memory.Meter{}
	return err
}
