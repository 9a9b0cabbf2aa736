package rowfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

const maxTitles = 50

type csvRows struct {
	r      *table.Reader
	layout table.Layout
	choice choice
	skip   int64 // the last line of the titles and the header
	row    textRow
	// textFirst says that some row has started with something other than a number.
	textFirst bool
	// totals counts the rows that start with a word such as Total, and lastTotal is the line of the last.
	totals, lastTotal int64
	// hollow is the first line that may be a row of missing values, until a row follows it; then -1.
	hollow int64
	note   func(string)
}

func newCSVRows(src io.Reader, opts Options) (_ textRows, err error) {
	c := &csvRows{note: opts.Note}
	if c.r, err = table.NewReader(src); err != nil {
		return nil, err
	}
	guessed := c.r.Separator == 0 && opts.Separator == ""
	if err := c.separate(opts); err != nil {
		return nil, err
	}
	sample, err := c.r.Sample()
	if err != nil {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, errors.New("the file has no rows")
	}
	c.arrange(sample, opts)
	if err := c.refuseDoubts(guessed, opts.Header == nil); err != nil {
		return nil, err
	}
	columns := make([]column, max(c.layout.Columns, 1))
	for i, name := range c.layout.Names[:min(len(c.layout.Names), len(columns))] {
		columns[i] = column{name: name, index: i == 0 && table.IsIndexName(name), other: isProse(c.layout.Data, i)}
	}
	if c.choice, err = choose(columns, c.layout.Names != nil, opts); len(c.choice.values) > 1 {
		c.row.shape = tensor.Shape{int64(len(c.choice.values))}
	}
	c.r.KeepBlank()
	return c, err
}

// isProse reports a column with words, and nothing that might be a number.
func isProse(rows []table.Row, column int) (words bool) {
	for _, row := range rows {
		if column < len(row.Fields) {
			field := row.Fields[column]
			if _, isWord := parseWord(field); isWord || strings.ContainsFunc(field, unicode.IsDigit) {
				return false
			}
			words = words || !table.IsMissing(field)
		}
	}
	return words
}

func (c *csvRows) separate(opts Options) error {
	if opts.Separator != "" {
		sep, err := table.ParseSeparator(opts.Separator)
		c.r.SetSeparator(sep)
		return err
	}
	if opts.Format == TSV || c.r.Separator == 0 && isOneColumn(c.r.Lines()) {
		c.r.SetSeparator(table.Tab)
	}
	// Where semicolons or tabs also do, the commas are decimal.
	if rival := c.r.Detect(table.Detection{Known: opts.knows}); rival != 0 && rival != table.Comma {
		return fmt.Errorf("both %v and %v may separate the columns; pass ‹separator›", c.r.Separator, rival)
	}
	return nil
}

// isOneColumn sees past titles, whose spaces would pass for separators.
func isOneColumn(lines []table.Row) bool {
	first := slices.IndexFunc(lines, func(r table.Row) bool { return table.IsNumber(r.Fields[0]) })
	isSplit := func(r table.Row) bool { return strings.ContainsAny(r.Fields[0], ",;|\t ") }
	return first > 0 && len(lines) >= 2*first && !slices.ContainsFunc(lines[first:], isSplit)
}

// knows recognises a header by the names that are asked for.
func (o Options) knows(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		asked := func(word string) bool { return word != "" && !table.IsNumber(word) && table.SameName(name, word) }
		return table.IsKeyName(name) || asked(o.id) || slices.ContainsFunc(o.Columns, asked)
	})
}

// arrange finds the header and the data.
func (c *csvRows) arrange(sample []table.Row, opts Options) {
	header := table.HeaderAuto
	if opts.Header != nil {
		header = map[bool]table.Header{true: table.HeaderYes, false: table.HeaderNo}[*opts.Header]
	}
	l := &c.layout
	if *l = table.FindLayout(sample, c.r.Preamble, header, opts.knows); l.Header == nil && header != table.HeaderNo {
		findPlainHeader(l, header, opts.Note)
	}
	if l.Width == 0 {
		l.Width, l.Columns = 1, 1
	}
	if len(l.Titles) > 0 {
		c.skip = l.Titles[len(l.Titles)-1].Line
		opts.Note(fmt.Sprintf("skipped the text above line %d", c.skip+1))
	}
	if l.Header != nil {
		c.skip = l.Header.Line
		numeric := func(name string) bool { return strings.IndexAny(name, "0123456789-.") == 0 }
		if header == table.HeaderAuto && slices.ContainsFunc(l.Names, numeric) && !table.IsIndexName(l.Names[0]) && !table.IsKeyName(l.Names[0]) {
			opts.Note(fmt.Sprintf("took line %d as the header; ‹header=false› reads it as a row", c.skip))
		}
	}
}

// refuseDoubts stops where a guess at the separator or the header could change the values.
func (c *csvRows) refuseDoubts(separatorGuessed, headerGuessed bool) error {
	l := &c.layout
	if separatorGuessed && c.r.Separator == table.Comma && splitsDecimals(l) {
		return table.Errorf(l.Data[0].Line, "cannot tell whether %s has decimal commas; pass ‹separator=;› if each line is one number, "+
			"or ‹separator=,› if the commas separate the columns", table.Quote(strings.Join(l.Data[0].Fields, ",")))
	}
	if headerGuessed && l.Columns == 1 && l.Header != nil && table.HoldsNumber(l.Names[0]) {
		return table.Errorf(l.Header.Line, "cannot tell whether %s is a header or a faulty value; correct it, or name the column without a number",
			table.Quote(l.Names[0]))
	}
	return nil
}

// splitsDecimals reports rows whose fields pair up as the halves of numbers such as 1,5, if more speaks for that: half
// as many names right above them, or a second half with a leading zero.
func splitsDecimals(l *table.Layout) bool {
	if l.Header != nil || len(l.Data) == 0 {
		return false
	}
	last := len(l.Titles) - 1
	likely := last >= 0 && !l.Data[0].Gap && 2*len(l.Titles[last].Fields) == l.Width
	for _, row := range l.Data {
		for pair := range slices.Chunk(row.Fields, 2) {
			if _, ok := table.ParseDecimal([]byte(strings.Join(pair, ","))); !ok || row.Quoted {
				return false
			}
			likely = likely || len(pair) == 2 && l.Width == 2 && len(pair[1]) > 1 && pair[1][0] == '0'
		}
	}
	return likely
}

// findPlainHeader adds the cases that only a table of numbers has: one column, bools, and pandas' numbered columns.
func findPlainHeader(l *table.Layout, header table.Header, note func(string)) {
	mayBeValue := func(field string) bool {
		_, isWord := parseWord(field)
		return isWord || table.IsNumber(field) || field != "" && table.IsMissing(field)
	}
	above := slices.IndexFunc(l.Data, func(r table.Row) bool { return slices.ContainsFunc(r.Fields, mayBeValue) })
	switch {
	case above < 0 && len(l.Data) == 1, above == 0 && header == table.HeaderYes:
		above = 1
	case above == 0 && slices.Equal(l.Data[0].Fields, []string{"", "0"}): // a series with its index
		above = 1
	case above == 0 && len(l.Data) > 1 && table.CountsColumns(l.Data[0].Fields):
		// pandas writes every float with a point, so these names cannot be one of its rows.
		if l.Columns <= 1 || hasInteger(l.Data[1]) {
			note(fmt.Sprintf("took line %d as a row; pass ‹header=true› if it numbers the columns", l.Data[0].Line))
			return
		}
		above = 1
	case above == 0 && mayNameColumns(l.Data):
		note(fmt.Sprintf("took line %d as a row; pass ‹header=true› if it names the columns", l.Data[0].Line))
		return
	case above <= 0 || above > maxTitles:
		return
	}
	last := &l.Data[above-1]
	if table.Filled(last.Fields) < l.Columns {
		l.Titles, l.Data = slices.Concat(l.Titles, l.Data[:above]), l.Data[above:]
		return
	}
	l.Titles, l.Header, l.Names, l.Data = slices.Concat(l.Titles, l.Data[:above-1]), last, last.Fields, l.Data[above:]
}

func hasInteger(row table.Row) bool {
	return slices.ContainsFunc(row.Fields, func(field string) bool { return !strings.ContainsAny(field, ".,en") })
}

// mayNameColumns reports a first row of rising integers that are years, or that stand above nothing but fractions.
func mayNameColumns(rows []table.Row) bool {
	years, last := true, int64(-1)
	for _, field := range rows[0].Fields {
		v, ok := table.ParsePlain([]byte(field))
		if !ok || v <= last {
			return false
		}
		years, last = years && v >= 1900 && v <= 2100, v
	}
	return len(rows) > 1 && len(rows[0].Fields) > 1 && (years || !slices.ContainsFunc(rows[1:], hasInteger))
}

func (c *csvRows) next() (*textRow, error) {
	r, row := c.r, &c.row
	for {
		if err := r.Next(); errors.Is(err, io.EOF) {
			return nil, c.finish()
		} else if err != nil {
			return nil, err
		}
		// pandas writes a missing value that is alone in its row as "".
		if r.Line > c.skip && (table.Filled(r.Fields) > 0 || r.Quoted && c.layout.Columns == 1) && !c.repeatsHeader() {
			break
		}
		if r.Line > c.skip && c.hollow == 0 && (len(r.Fields) > 1 || c.layout.Columns == 1 && row.line > 0) && table.Filled(r.Fields) == 0 {
			c.hollow = r.Line
		}
	}
	if c.hollow > 0 && c.choice.id < 0 {
		c.note(fmt.Sprintf("skipped line %d, and any other without values; if it is a row of missing values, write them as nan", c.hollow))
		c.hollow = -1
	}
	if filled := table.Filled(r.Fields); !c.layout.Fits(len(r.Fields), filled) || filled > c.layout.Columns {
		return nil, table.Errorf(r.Line, "the rows are ragged: the table has %d columns, separated by %v, but this row has %d",
			c.layout.Columns, r.Separator, filled)
	}
	// A program that quotes all text also quotes the header, and then the quotes say nothing.
	row.textKey = r.QuotedAlone(max(c.choice.id, 0)) && (c.layout.Header == nil || !c.layout.Header.Quoted)
	first := r.Fields[0]
	if !row.textKey && row.line > 0 && table.IsTotal(first) {
		if c.totals, c.lastTotal = c.totals+1, r.Line; !c.textFirst {
			return nil, table.Errorf(r.Line, "%s seems to start a row of totals; remove it", table.Quote(first))
		}
	}
	c.textFirst = c.textFirst || len(first) == 0 || first[0]-'0' > 9
	row.line, row.cells = r.Line, row.cells[:0]
	for _, i := range c.choice.values {
		row.cells = append(row.cells, r.Fields[i])
	}
	if c.choice.id >= 0 {
		row.key = table.Unguard(r.Fields[c.choice.id])
	}
	return row, nil
}

// finish makes the checks that need the whole file, and returns io.EOF if it passes.
func (c *csvRows) finish() error {
	if c.totals == 1 && c.lastTotal == c.row.line {
		return table.Errorf(c.lastTotal, "the last row seems to be a row of totals; remove it, or move it up if it is data")
	}
	if c.r.Comments > 0 {
		c.note(fmt.Sprintf("skipped line %d as a comment, and any other like it", c.r.FirstComment))
	}
	return io.EOF
}

// repeatsHeader is true where files were joined.
func (c *csvRows) repeatsHeader() bool {
	h := c.layout.Header
	return h != nil && slices.EqualFunc(c.r.Fields, h.Fields, func(a []byte, b string) bool { return string(a) == b }) &&
		slices.ContainsFunc(h.Fields, func(name string) bool { return !table.IsNumber(name) })
}

func (c *csvRows) place(i int) string {
	return table.DescribeColumn(&c.choice.Layout, c.choice.values[i]) + ": "
}

func (c *csvRows) emptyShape() tensor.Shape { return c.row.shape }
