package tables

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A Source is the files of one table, whose rows follow each other.
type Source struct {
	Name  string
	Parts []graph.Part
}

// Dir lists the tables of a folder, in which each file or folder of parts is one. It also reads the folder's
// manifest.yaml, schema.json or schema.yaml. The schema is nil if there is none.
func Dir(path string) (sources []Source, schema *Schema, err error) {
	found, schemaPath, err := infile.ListTables(path)
	for i := 0; err == nil && i < len(found); i++ {
		var parts []infile.Part
		parts, err = infile.List([]string{found[i].Path})
		source := Source{Name: found[i].Name}
		for _, part := range parts {
			source.Parts = append(source.Parts, graph.Part{Name: part.Path, Partitions: part.Partitions})
		}
		sources = append(sources, source)
	}
	if err == nil && schemaPath != "" {
		schema, err = ReadSchema(graph.Part{Name: schemaPath})
	}
	return sources, schema, err
}

// ReadSchema is ParseSchema for a file.
func ReadSchema(file graph.Part) (*Schema, error) {
	r, release, err := file.Reader()
	if err != nil {
		return nil, err
	}
	defer release()
	text, err := io.ReadAll(io.LimitReader(r, MaxSchemaBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file.Name, err)
	}
	schema, err := ParseSchema(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return schema, nil
}

// A block ends at one of these sizes.
const (
	blockRows  = 1 << 16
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
	limit    int64
	progress func(graph.Progress)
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
		p := &partReader{input: in, reading: how, file: part.Name}
		err = p.read(r, part.Partitions)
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
			c = &rawColumn{name: name, skipped: ignored}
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
	for size := 0; !p.enough(); {
		err := t.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err == nil {
			p.lines.addInt(t.Line)
			for k := range p.places {
				size += p.addField(k)
			}
		}
		if n := p.lines.n; n == blockRows || size >= blockBytes || err != nil && n > 0 {
			if err := p.flush(n, p.lines.int(0), &p.lines); err != nil {
				return err
			}
			p.lines.reset(p.lines.cellKind)
			size = 0
		}
		if err != nil {
			break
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
		c.form, field = markedTexts, p.t.Field(i)
	case len(p.t.Field(i)) > 0:
		field = p.t.Key(i)
		if isNull(field) {
			field = []byte{0xff, 0xff} // which is refused later, since it is not UTF-8
		}
	}
	c.add(field)
	return len(field) + 4
}

// readColumnar reads Parquet, a block of one column at a time.
func (p *partReader) readColumnar() error {
	t := p.t
	readers := make([]table.ColumnReader, len(p.places))
	for k, i := range p.places {
		if i >= 0 && i < t.Width {
			readers[k] = t.File.Open(i)
		}
	}
	if err := t.Select(nil); err != nil {
		return err
	}
	// The size of a row is not known until some have been read.
	for done, n := int64(0), 64; done < t.File.Rows && !p.enough(); {
		n = int(min(int64(n), t.File.Rows-done))
		size := 1
		for k, r := range readers {
			c := &p.cells[k]
			if r == nil { // a partition
				for range n {
					p.addField(k)
				}
			} else if err := readValues(c, &t.Schema[p.places[k]], r, n); err != nil {
				return infile.Errorf(done+int64(c.n)+1, "%s: %w", t.Describe(p.places[k]), err)
			}
			size += len(c.data) + 4*len(c.ends)
		}
		if err := p.flush(n, done+1, nil); err != nil {
			return err
		}
		done += int64(n)
		n = max(1, min(blockRows, 16*n, blockBytes*n/size))
	}
	return nil
}

// kindOf chooses the form for a column of a Parquet file.
func kindOf(column *table.Column) cellKind {
	switch d := column.DType; {
	case column.Depth > 0 && d.IsFloat():
		return cellKind{form: vectors}
	case column.Depth > 0 || d == tensor.Bool || d == tensor.Uint64:
		return cellKind{form: bareTexts}
	case column.Text:
		return cellKind{form: markedTexts}
	case column.Unit != 0:
		return cellKind{width: 8, form: instants, unit: column.Unit}
	case d == tensor.Float64:
		return cellKind{width: 8, form: float64s}
	case d.IsFloat():
		return cellKind{width: 4, form: float32s}
	}
	return cellKind{width: 8, form: int64s}
}

var formTypes = map[form]tensor.DType{
	float32s: tensor.Float32, vectors: tensor.Float32, float64s: tensor.Float64, int64s: tensor.Int64, instants: tensor.Int64,
}

// readValues fills c with the next n rows of a column.
func readValues(c *cells, column *table.Column, r table.ColumnReader, n int) error {
	c.reset(kindOf(column))
	dtype := formTypes[c.form]
	addNumbers := func(data []byte) error {
		if dtype == column.DType {
			c.data = append(c.data, data...)
			return nil
		}
		cast, err := tensor.Array{DType: column.DType, Shape: tensor.Shape{int64(len(data) / column.DType.Size())}, Data: data}.Cast(dtype)
		c.data = append(c.data, cast.Data...)
		return err
	}
	for c.n < n {
		if c.width > 0 {
			data, err := r.PeekNumbers()
			if rows := min(len(data)/column.DType.Size(), n-c.n); err != nil || rows > 0 {
				if err = cmp.Or(err, addNumbers(data[:rows*column.DType.Size()])); err != nil {
					return err
				}
				r.Skip(rows)
				c.n += rows
				continue
			}
		}
		v, err := r.Next()
		switch {
		case err != nil:
		case v.Null && c.width == 0:
			c.add(nullBytes)
		case v.Null && dtype == tensor.Int64:
			c.addInt(nullInt)
		case dtype != 0:
			err = addNumbers(v.Data)
			c.end()
		case column.Text && isNull(v.Data):
			err = infile.ErrNotUTF8
		default:
			c.data = column.AppendValue(c.data, v)
			c.end()
		}
		if err == nil && len(c.data) > math.MaxInt32 {
			err = errors.New("some neighbouring rows have more than 2 GiB in it, which is the limit")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
