package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
)

// ErrNoRows is the fault of a text that has only blank lines and comments.
var ErrNoRows = errors.New("the file has no rows and no header, only blank lines or comments")

// ErrRagged is the class of the errors for a row with another number of fields than the table has.
var ErrRagged = errors.New("ragged row")

// delimited is the source of text whose fields are set apart by a separator.
type delimited struct {
	t      *Table
	r      *Reader
	sample []Row
	// numeric says that the rows start with numbers, so that a line starting with # is unlikely to be one.
	numeric bool
	doubt   string // a note on the first row
	skip    int64  // the last line above the data
	// valued says that a selected column holds values, so that a row of its name cannot be data.
	valued bool
	// wordFirst says that some row has started with something other than a digit.
	wordFirst bool

	remarks, inline, repeats, totals tally
}

// A tally counts lines of one kind.
type tally struct{ count, first int64 }

func (t *tally) add(line int64) {
	t.count++
	t.first = cmp.Or(t.first, line)
}

func (t *Table) openDelimited(in *infile.File) error {
	o := &t.opts
	r, err := NewReader(in)
	if err != nil {
		return err
	}
	d := &delimited{t: t, r: r}
	guessed := r.Separator == "" && o.Separator == ""
	if t.Separator, err = d.chooseSeparator(); err != nil {
		return err
	}
	r.prose = o.Holds == Prose
	r.noComments = o.holdsText()
	r.SetSeparator(t.Separator)
	t.source = d
	t.Preamble = r.Preamble
	t.Format = Text
	if d.sample, err = r.firstRows(); err != nil {
		return err
	}
	d.cleanSample(d.sample, r.Separator)
	d.numeric = !o.Verbatim && mostlyNumeric(d.sample)
	if d.numeric {
		d.dropRemarks()
	}
	header := o.Header
	if header == HeaderAuto && !t.HeaderGuessed() {
		header = HeaderYes
	}
	if err := t.Arrange(header); err != nil {
		return err
	}
	if len(d.sample) == 0 && t.Names == nil {
		return ErrNoRows
	}
	if guessed && o.Holds == Numbers && r.Separator == Comma && splitsDecimals(&t.Layout) {
		return infile.Errorf(t.Data[0].Line, "cannot tell whether %s has decimal commas; pass ‹separator=;› if each line is one number, "+
			"or ‹separator=,› if the commas separate the columns", Quote(strings.Join(t.Data[0].Fields, ",")))
	}
	return nil
}

// chooseSeparator returns the separator that the options or a sep= line give, or else the one that is detected. If two
// fit equally well, that is an error unless the second is the comma.
func (d *delimited) chooseSeparator() (Separator, error) {
	r, o := d.r, &d.t.opts
	if o.holdsValues() {
		lines, _ := r.sample(None, detectRows) // a line that is not one field is left out
		d.cleanSample(lines, None)
		if o.OneColumn(lines) {
			return None, nil
		}
	}
	switch {
	case o.Separator != "":
		return ParseSeparator(o.Separator)
	case o.Format == TSV:
		return Tab, nil
	case r.Separator != "":
		return r.Separator, nil
	}
	sep, rival := r.detect(o.Format == CSV && !o.holdsValues(), o.knows)
	switch {
	case rival == Comma && !o.holdsValues(): // among values they are decimal commas
		d.t.notef("split the rows at %v, though %v fit as well (‹separator› chooses)", sep, rival)
	case rival != Comma && rival != "":
		return "", fmt.Errorf("both %v and %v may separate the columns; pass ‹separator›", sep, rival)
	}
	return sep, nil
}

// splitsDecimals reports rows whose fields pair up as the halves of numbers such as 1,5, if more speaks for that: half
// as many names right above them, or a second half with a leading zero.
func splitsDecimals(l *Layout) bool {
	if l.Header != nil || len(l.Data) == 0 {
		return false
	}
	last := len(l.Titles) - 1
	likely := last >= 0 && !l.Data[0].Gap && 2*len(l.Titles[last].Fields) == l.Width
	for _, row := range l.Data {
		for pair := range slices.Chunk(row.Fields, 2) {
			if _, ok := ParseDecimal([]byte(strings.Join(pair, ","))); !ok || row.Quoted {
				return false
			}
			likely = likely || len(pair) == 2 && l.Width == 2 && len(pair[1]) > 1 && pair[1][0] == '0'
		}
	}
	return likely
}

func (d *delimited) start() error {
	t := d.t
	if t.CountLine != nil {
		d.skip = t.CountLine.Line
	}
	if n := len(t.Titles); n > 0 {
		d.skip = t.Titles[n-1].Line
		t.notef("skipped %s above the table, from line %d: %s", plural.Count(n, "title line"), t.Titles[0].Line,
			Quote(strings.TrimSpace(strings.Join(t.Titles[0].Fields, " "))))
	}
	if t.Header != nil {
		d.skip = t.Header.Line
	}
	if t.hasRowNames() {
		t.notef("took column 1 as row names, since the header has one field fewer than the rows")
	}
	if d.doubt != "" {
		t.opts.Note(d.doubt)
	}
	d.valued = t.opts.holdsValues() || len(t.Data) > 0 && slices.ContainsFunc(t.selected, func(i int) bool {
		return i < len(t.Data[0].Fields) && IsValue(t.Data[0].Fields[i])
	})
	return nil
}

func (d *delimited) next() error {
	t, r := d.t, d.r
	t.Blank, t.Unfilled = 0, 0
	for {
		if err := r.Next(); err != nil {
			return d.finish(err)
		}
		fields := r.Fields
		// Most rows start with a digit and have every field, and none of the cases below applies to them.
		if len(fields) == t.Columns && !r.hasHash && r.Line > d.skip && len(fields[0]) > 0 && fields[0][0]-'0' <= 9 && len(fields) == t.Width {
			t.Line = r.Line
			t.Quoted = r.Quoted
			t.fields = fields
			return nil
		}
		switch {
		case r.Line <= d.skip:
		case r.prose && len(bytes.TrimSpace(r.text)) == 0:
		case Filled(fields) == 0 && (!r.Quoted || t.Columns > 1): // pandas writes a lone missing value as ""
			t.Blank = cmp.Or(t.Blank, r.Line)
			if len(fields) > 1 && len(fields) == t.Width {
				t.Unfilled = cmp.Or(t.Unfilled, r.Line)
			}
		case r.Marked && d.numeric && isRemark(fields):
			d.remarks.add(r.Line)
		default:
			t.Line, t.Quoted = r.Line, r.Quoted
			if isData, err := d.take(d.cutComment(fields)); isData || err != nil {
				return err
			}
		}
	}
}

// take makes fields the current row, unless they repeat the header. It refuses a wrong number of fields, apart from
// separators at the end. It also refuses a row that starts with a word such as Total, if all the rows above it start
// with digits. Among other words, finish refuses such a row only if it is the last and the only one. Options.Verbatim
// lifts both checks of totals.
func (d *delimited) take(fields [][]byte) (isData bool, err error) {
	t := d.t
	filled := Filled(fields)
	if !t.fits(len(fields), filled) || t.opts.holdsValues() && filled > t.Columns {
		return false, d.ragged(fields)
	}
	for len(fields) < t.Width {
		fields = append(fields, nil)
	}
	t.fields = fields
	if len(fields[0]) > 0 && fields[0][0]-'0' <= 9 {
		return true, nil
	}
	if repeat, err := d.repeatsHeader(); repeat || err != nil {
		d.repeats.add(t.Line)
		return false, err
	}
	if t.opts.Holds != Prose && IsTotal(fields[0]) && t.Kind(0) != String {
		d.totals.add(t.Line)
		if t.Count > 0 && !d.wordFirst && !t.opts.Verbatim {
			return false, d.refuseTotals()
		}
	}
	d.wordFirst = true
	return true, nil
}

// repeatsHeader reports a row that is the header again and can be skipped, as where files were joined. The names may be
// in any case. A repeat is skipped only if a selected column holds numbers or dates. Among words alone it could be
// data, so it is an error, as is a repeat with its columns in another order.
func (d *delimited) repeatsHeader() (bool, error) {
	t := d.t
	if t.Header == nil || t.Header.Quoted != t.Quoted || len(t.selected) == 0 {
		return false, nil
	}
	if slices.EqualFunc(t.fields, t.Header.Fields, func(a []byte, b string) bool { return string(a) == b }) && d.valued {
		return true, nil
	}
	var places []int // where the header has each selected field
	for _, i := range t.selected {
		place := slices.IndexFunc(t.selected, func(k int) bool { return bytes.EqualFold(t.fields[i], []byte(t.Names[k])) })
		if place < 0 || len(t.fields[i]) == 0 || IsNumber(t.Names[t.selected[place]]) || slices.Contains(places, place) {
			return false, nil
		}
		places = append(places, place)
	}
	switch {
	case !slices.IsSorted(places):
		return false, errors.New("the header is repeated here with its columns in another order; give the parts as separate files")
	case !d.valued:
		return false, errors.New("the header is repeated here; remove the line, or change its quoting if it is data")
	}
	return true, nil
}

func (d *delimited) refuseTotals() error {
	advice := "move it up"
	if d.t.opts.Holds != Numbers && d.t.opts.Holds != Records {
		advice = "pass ‹ids=key›"
	}
	return infile.Errorf(d.totals.first, "the row looks like a footer of totals; remove it, or %s if it is data", advice)
}

func (d *delimited) ragged(fields [][]byte) error {
	t, hint := d.t, ""
	longer := len(fields) > t.Width
	switch {
	case !utf8.Valid(d.r.text):
		return infile.ErrNotUTF8
	case IsTotal(fields[0]):
		hint = " (the row looks like a footer of totals)"
	case bytes.HasPrefix(fields[0], []byte("```")):
		hint = " (remove the lines of the Markdown fence)"
	case d.r.Marked:
		hint = " (a comment needs a space after its " + string(fields[0][:1]) + ")"
	case longer && slices.ContainsFunc(fields[1:], func(field []byte) bool { return bytes.HasPrefix(field, []byte("#")) }):
		hint = " (a comment needs a space after its #)"
	case longer && slices.ContainsFunc(fields[1:], EndsInComment):
		hint = " (if it ends in a comment, put that on a line of its own)"
	case longer && slices.Contains([]string{"%", "//", ";", "--"}, string(fields[t.Width])):
		hint = " (only # starts a comment at the end of a row)"
	case longer && t.Width == 2 && t.opts.Holds == IDs && ArrowOf(string(fields[1])) != NoArrow:
		hint = " (either every row has an arrow, or none)"
	case longer && t.Separator != Spaces:
		hint = " (a value that holds the separator needs quotes)"
	case t.Count == 0 && t.Basis == Unknown:
		hint = " (if this is a title above a header, pass ‹header=true›)"
	}
	err := errs.New(ErrRagged, "expected %d fields separated by %v, found %d in %s%s", t.Columns, t.Separator, len(fields), Quote(d.r.text), hint)
	if t.opts.holdsValues() {
		return fmt.Errorf("the rows are ragged: %w", err)
	}
	return err
}

// finish makes the checks and the notes that need the whole file, if err is its end.
func (d *delimited) finish(err error) error {
	t := d.t
	if !errors.Is(err, io.EOF) {
		return err
	}
	if d.totals.count == 1 && d.totals.first == t.Line && t.Count > 1 {
		if !t.opts.Verbatim {
			return d.refuseTotals()
		}
		t.notef("took line %d as data, though it looks like a footer of totals", t.Line)
	}
	for _, skipped := range []struct {
		tally
		format, noun string
	}{
		{d.r.comments, "skipped %s inside the table, from line %d", "comment"},
		{d.remarks, "skipped %s starting with # or %%, from line %d", "line"},
		{d.inline, "skipped a # comment at the end of %s, from line %d", "row"},
		{d.repeats, "skipped %s of the header, from line %d", "repeat"},
	} {
		if skipped.count > 0 {
			t.notef(skipped.format, plural.Count(skipped.count, skipped.noun), skipped.first)
		}
	}
	return cmp.Or(d.checkCount(), io.EOF)
}
