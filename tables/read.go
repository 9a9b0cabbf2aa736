package tables

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/remote"
)

// A block ends at one of these sizes.
const (
	blockRows  = 1 << 14
	blockBytes = 8 << 20
)

const (
	maxColumns = 1 << 13
	maxDim     = 1 << 16
)

// An input is the rows of one table as its files have them. It knows nothing of what they mean.
type input struct {
	*spool
	name    string
	columns []*rawColumn
	blocks  []block
	rows    int64
	notes   []string
	// sparse says that some file is JSON, whose records may leave out what is null.
	sparse bool
}

type rawColumn struct {
	name string
	spooled
	// skipped says that it is not read. unreadable says that its type is the reason.
	skipped, unreadable bool
	// categorical and uuids say that its file declares it so.
	categorical, uuids bool
}

type block struct {
	file  string
	rows  int
	first int64   // the number of its first row
	line  int64   // that row's line
	lines *extent // of each row, unless they are consecutive
}

// A reading says how to read the files of one table.
type reading struct {
	separator string
	// wanted has the columns that must be there, and ignored those that need not be read.
	wanted, ignored []string
	// known has other names that reveal the header.
	known []string
	// limit, unless zero, is the number of rows after which the reading stops. Columns of unknown types are then skipped.
	limit     int64
	progress  func(graph.Progress)
	blockRows int
}

// partitionsOf adds the expected columns that only a part's path has. A listing leaves out the folders that all the
// parts share, as they do when one day of a table is appended.
func (how reading) partitionsOf(part graph.Part) []infile.Partition {
	partitions := slices.Clone(part.Partitions)
	for _, p := range slices.Backward(infile.PartitionsIn(filepath.Dir(remote.Redact(part.Name)))) {
		listed := slices.ContainsFunc(partitions, func(other infile.Partition) bool { return other.Name == p.Name })
		if !listed && (slices.Contains(how.wanted, p.Name) || slices.Contains(how.known, p.Name)) {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

func (in *input) blockOf(row int64) int {
	return sort.Search(len(in.blocks), func(i int) bool { return in.blocks[i].first > row }) - 1
}

// cellOf reads the block of a column that has a row, and returns the row's place in it.
func (in *input) cellOf(column spooled, row int64) (c *cells, i int, err error) {
	c, b := new(cells), in.blockOf(row)
	return c, int(row - in.blocks[b].first), in.get(c, column[b])
}

// place starts a message about a row.
func (in *input) place(row int64) string {
	b := in.blocks[in.blockOf(row)]
	line := b.line + row - b.first
	if c := new(cells); b.lines != nil && in.get(c, *b.lines) == nil {
		line = c.int(int(row - b.first))
	}
	return fmt.Sprintf("%s:%d: table %q, row %d", b.file, line, in.name, row+1)
}

func (in *input) fault(row int64, format string, args ...any) error {
	return invalid("%s: %s", in.place(row), fmt.Sprintf(format, args...))
}

func (in *input) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(in.notes, note) && len(in.notes) < 100 {
		in.notes = append(in.notes, note)
	}
}

// indexOfName finds a name exactly, or else in another case or spacing. It returns -1 if it is not there.
func indexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return table.SameName(other, name) })
}

func (in *input) names() (names []string) {
	for _, c := range in.columns {
		names = append(names, c.name)
	}
	return names
}

// column returns nil if there is none of that name.
func (in *input) column(name string) *rawColumn {
	if i := indexOfName(in.names(), name); i >= 0 {
		return in.columns[i]
	}
	return nil
}

// read spools some files.
func (in *input) read(parts []graph.Part, how reading) error {
	for _, part := range parts {
		if how.limit > 0 && in.rows >= how.limit {
			break
		}
		r, release, err := part.Reader()
		if err != nil {
			return err
		}
		part.Name = remote.Redact(part.Name)
		p := &partReader{input: in, reading: how, file: part.Name}
		err = p.read(r, how.partitionsOf(part))
		release()
		placed, isPlaced := errors.AsType[*infile.LineError](err)
		switch {
		case errors.Is(err, infile.ErrEmpty), errors.Is(err, table.ErrNoRows):
			in.notef("%s has no rows", part.Name)
		case err == nil:
		case in.ctx.Err() != nil || p.spoolErr != nil:
			return cmp.Or(in.ctx.Err(), p.spoolErr)
		case isPlaced:
			return invalid("%s:%d: table %q: %w", part.Name, placed.Line, in.name, placed.Err)
		default:
			return invalid("%s: table %q: %w", part.Name, in.name, err)
		}
	}
	return nil
}

// A partReader adds one file to an input.
type partReader struct {
	*input
	reading
	file string
	t    *table.Table
	// places has the file's column for each of the input's. It is -1 if the column is not read, or the file lacks it.
	places   []int
	cells    []cells
	lines    cells
	spoolErr error
}

func (p *partReader) read(r io.Reader, partitions []infile.Partition) error {
	file, err := infile.Open(p.ctx, r, infile.Options{TempDir: p.dir, Progress: func(done, total int64) {
		p.progress(graph.Progress{Phase: "reading " + p.name, Done: done, Total: total})
	}})
	if err != nil {
		return err
	}
	defer file.Close()
	opts := table.Options{
		Name: p.file, Header: table.HeaderYes, Holds: table.Records, Partitions: partitions, Wanted: slices.Concat(p.wanted, p.known),
		Note: func(note string) { p.notef("%s: %s", p.file, note) },
	}
	if found, _ := table.Detect(file, p.file); found == "" { // Open reports any error
		opts.Format, opts.Separator = table.FormatOf(p.file), p.separator
	}
	if p.t, err = table.Open(file, opts); err != nil {
		return err
	}
	if p.t.Format == table.JSONL && len(p.t.Data) == 0 {
		return table.ErrNoRows
	}
	if err := p.matchColumns(); err != nil {
		return err
	}
	p.sparse = p.sparse || p.t.Format == table.JSONL
	p.cells = make([]cells, len(p.columns))
	if p.t.File != nil {
		err = p.readColumnar()
	} else {
		err = p.readRows()
	}
	file.Finish()
	return err
}

// matchColumns finds the input's columns in the file. The first file decides what they are.
func (p *partReader) matchColumns() error {
	if p.t.Names == nil {
		return errors.New("it has no names for its columns; add a header")
	}
	if len(p.t.Schema) > maxColumns {
		return fmt.Errorf("it has %d columns, and the limit is %d", len(p.t.Schema), maxColumns)
	}
	first, names := p.columns == nil, p.t.AllNames()
	places := map[*rawColumn]int{}
	for i, name := range names {
		ignored := indexOfName(p.ignored, name) >= 0
		var c *rawColumn
		switch {
		case !utf8.ValidString(name):
			return infile.ErrNotUTF8
		case (table.IsIndexName(name) || strings.HasPrefix(name, "__index_level_")) && !slices.Contains(p.wanted, name):
			if name == "" && i > 0 && slices.ContainsFunc(p.t.Data, func(r table.Row) bool { return i < len(r.Fields) && r.Fields[i] != "" }) {
				return fmt.Errorf("column %d has values but no name", i+1)
			}
			continue
		case slices.Index(names, name) < i:
			return fmt.Errorf("it has two columns named %s", table.Quote(name))
		case !first:
			c = p.column(name)
		}
		if c == nil {
			if !first && !ignored && p.t.Format != table.JSONL {
				return fmt.Errorf("it has the column %s, which the files before it lack", table.Quote(name))
			}
			c = &rawColumn{name: name, skipped: ignored, categorical: p.t.Schema[i].Dictionary || p.t.Schema[i].Classes != nil && p.t.Schema[i].Depth == 0}
			c.uuids = p.t.Schema[i].UUID && p.t.Schema[i].Depth == 0
			if err := p.addColumn(c); err != nil {
				return err
			}
		}
		if i < p.t.Width && p.t.File != nil && !p.t.Schema[i].Readable() && !c.skipped {
			if p.limit == 0 {
				return fmt.Errorf("the column %s has a type that is not read; give it the type ignore in the schema", table.Quote(name))
			}
			c.skipped, c.unreadable = true, true
		}
		places[c] = i
	}
	for _, c := range p.columns {
		place, ok := places[c]
		if !ok && !c.skipped && p.t.Format != table.JSONL {
			return fmt.Errorf("it lacks the column %s, which the files before it have", table.Quote(c.name))
		}
		if !ok || c.skipped {
			place = -1
		}
		p.places = append(p.places, place)
	}
	return nil
}

// addColumn gives the input a column, which is null in the rows so far.
func (p *partReader) addColumn(c *rawColumn) error {
	if len(p.columns) == maxColumns {
		return fmt.Errorf("there are more than %d columns, which is the limit", maxColumns)
	}
	p.columns = append(p.columns, c)
	if !c.skipped {
		p.spoolErr = p.fillNulls(c)
	}
	return p.spoolErr
}

// fillNulls makes a column null in every block.
func (in *input) fillNulls(c *rawColumn) error {
	for _, b := range in.blocks {
		var nulls cells
		for range b.rows {
			nulls.add(nullBytes)
		}
		e, err := in.put(&nulls)
		if err != nil {
			return err
		}
		c.spooled = append(c.spooled, e)
	}
	return nil
}

// flush spools the block, whose rows have the given lines.
func (p *partReader) flush(n int, line int64, lines *cells) error {
	b := block{file: p.file, rows: n, first: p.rows, line: line}
	if lines != nil && lines.int(n-1) != line+int64(n-1) {
		b.lines = new(extent)
		*b.lines, p.spoolErr = p.put(lines)
	}
	for k := 0; k < len(p.columns) && p.spoolErr == nil; k++ {
		if c := p.columns[k]; !c.skipped {
			var e extent
			e, p.spoolErr = p.put(&p.cells[k])
			c.spooled = append(c.spooled, e)
		}
		p.cells[k].reset(cellKind{})
	}
	p.blocks = append(p.blocks, b)
	p.rows += int64(n)
	return p.spoolErr
}

func (p *partReader) enough() bool { return p.limit > 0 && p.rows >= p.limit }

// readRows reads delimited text or JSON.
func (p *partReader) readRows() error {
	t := p.t
	t.OnStray(func(column int, value []byte) error {
		if column < 0 && string(value) != "null" {
			return errors.New("the first records lack this field; give it to the first one, as null if need be")
		}
		return nil
	})
	if err := t.Select(slices.DeleteFunc(slices.Clone(p.places), func(i int) bool { return i < 0 })); err != nil {
		return err
	}
	p.lines.reset(cellKind{width: 8})
	for size, ended := 0, false; !ended && !p.enough(); {
		switch err := t.Next(); {
		case errors.Is(err, io.EOF):
			ended = true
		case err != nil:
			return err
		default:
			p.lines.addInt(t.Line)
			for k := range p.places {
				size += p.addField(k)
			}
		}
		if n := p.lines.n; n == p.blockRows || size >= blockBytes || ended && n > 0 {
			if err := p.flush(n, p.lines.int(0), &p.lines); err != nil {
				return err
			}
			p.lines.reset(p.lines.cellKind)
			size = 0
		}
	}
	return nil
}

// addField adds a field of the current row to the input's column k, and returns the bytes that it takes.
func (p *partReader) addField(k int) int {
	c, i, field := &p.cells[k], p.places[k], nullBytes
	switch {
	case p.columns[k].skipped:
		return 0
	case i < 0:
	case p.t.Format == table.JSONL && p.t.Kind(i) == table.String:
		// Only the marks of numbers matter, so "n/a" may stand among bare ones.
		field = p.t.Field(i)
		if _, isNumber := table.ParseDecimal(field); isNumber {
			c.form = markedTexts
		}
	case len(p.t.Field(i)) > 0:
		field = p.t.Key(i)
		if isNull(field) {
			field = []byte{0xff, 0xff} // which is refused later, since it is not UTF-8
		}
	}
	c.add(field)
	return len(field) + 4
}
