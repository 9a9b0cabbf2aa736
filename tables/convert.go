package tables

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
)

// convert gives every table its fields.
func (im *importer) convert() error {
	for _, j := range im.jobs {
		if j.old == nil {
			if err := j.describeFeatures(); err != nil {
				return err
			}
		}
		j.fields, j.newCategories = make([]spooled, j.numFields()), make([]extent, len(j.Columns))
		if j.Time != "" {
			j.fields[j.timeField()] = j.time
		}
		if err := j.checkReferences(); err != nil {
			return err
		}
	}
	var tasks []func() error
	for _, j := range im.jobs {
		for k := range j.features {
			tasks = append(tasks, func() error { return j.convert(k) })
		}
		if j.old != nil && len(j.features) > 0 && slices.ContainsFunc(j.Columns, func(c Column) bool { return c.hasCategories() }) {
			if err := j.old.loadCategories(); err != nil { // which the tasks then share
				return err
			}
		}
	}
	return inParallel(tasks)
}

// convert turns feature k of the table from the cells of its files into those that are stored.
func (j *job) convert(k int) (err error) {
	c, raw := &j.Columns[k], j.features[k]
	switch {
	case c.Type == Numerical:
		j.fields[k], err = j.convertNumbers(c, raw)
	case c.Type == Timestamp && c.Name == j.Time:
		j.fields[k], err = j.derive(j.fields[j.timeField()], cellKind{width: 8}, j.timeToMicros)
	case c.Type == Timestamp:
		j.fields[k], err = j.convertTimestamps(c, raw)
	case c.Type == Embedding:
		j.fields[k], err = j.convertEmbeddings(c, raw)
	case c.Type == Text:
		j.fields[k], err = j.convertCells(c, raw, nullBytes, func(in, out *cells, i int, _ int64) error {
			text, _ := in.text(i, &out.scratch)
			out.add(text)
			return checkUTF8(text)
		})
	default:
		j.fields[k], err = j.convertCategories(k, raw)
	}
	return err
}

func checkUTF8(text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("is not valid, since %w", infile.ErrNotUTF8)
	}
	return nil
}

// convertCells calls fn to add each cell that is not null, in a row that is not dropped. Its error continues a sentence
// about the cell.
func (j *job) convertCells(c *Column, raw spooled, null []byte, fn func(in, out *cells, i int, row int64) error) (spooled, error) {
	// Among words, "NA" may be Namibia.
	wordsAreValues := c.Type == Text || c.Type == Categorical && c.Values == "" || c.Separator != ""
	return j.derive(raw, cellKind{width: c.width()}, func(in, out *cells, first int64) error {
		j.im.count("converting", in.n)
		for i := range in.n {
			row := first + int64(i)
			isWord := wordsAreValues && in.width == 0 && !isNull(in.at(i)) && (len(in.at(i)) > 0 || c.Type != Categorical)
			if j.dropped.has(row) || !isWord && in.missing(i) {
				out.add(null)
			} else if err := fn(in, out, i, row); err != nil {
				text, _ := in.text(i, new([]byte))
				return j.fault(row, "in the %s column %s, %s %v%s", c.Type, table.Quote(c.Name), table.Quote(text), err, j.advice(c, err))
			}
		}
		return nil
	})
}

// advice ends a message about a cell that does not fit its column's type.
func (j *job) advice(c *Column, err error) string {
	if j.old != nil || j.schema.Types[c.Name] != "" && !errors.Is(err, infile.ErrNotUTF8) || errors.Is(err, table.ErrGrouped) {
		return ""
	}
	return `; correct it, or give the column another type under "columns" in the schema`
}

// parseNumber reads a decimal, a bool, a NaN or an infinity.
func parseNumber(text []byte) (v float64, d table.Decimal, err error) {
	d, ok := table.ParseDecimal(text)
	if !ok {
		if v, ok = table.ParseWord(text); ok {
			return v, table.Decimal{}, nil
		}
		if table.IsNumber(string(text)) {
			return 0, d, table.ErrGrouped
		}
		return 0, d, errors.New("is not a number")
	}
	if v, ok = table.ParseFloat(text, 64); !ok {
		return 0, d, errors.New("is too large for a float")
	}
	return v, d, nil
}

func (j *job) convertNumbers(c *Column, raw spooled) (spooled, error) {
	kept := float64s
	if c.width() == 4 {
		kept = float32s
	}
	if !slices.ContainsFunc(raw, func(e extent) bool { return e.form != kept }) {
		return raw, nil
	}
	add := func(out *cells, v float64) {
		if out.width == 4 {
			out.data = appendFloat32(out.data, v)
			out.end()
		} else {
			out.addInt(int64(math.Float64bits(v)))
		}
	}
	null := cells{cellKind: cellKind{width: c.width()}}
	add(&null, math.NaN())
	var marks table.Marks
	converted, err := j.convertCells(c, raw, null.data, func(in, out *cells, i int, row int64) error {
		switch in.form {
		case float32s, float64s:
			add(out, in.float(i))
		case int64s:
			add(out, float64(in.int(i)))
		default:
			text, _ := in.text(i, &out.scratch)
			v, d, err := parseNumber(text)
			if d.Mark == ',' || !marks.PointIsDecimal() {
				marks.Add(d, text, row)
			}
			add(out, v)
			return err
		}
		return nil
	})
	if row, fault := marks.Check(); err == nil && fault != nil {
		err = j.fault(row, "in the column %s, %v", table.Quote(c.Name), fault)
	}
	return converted, err
}

func (j *job) convertEmbeddings(c *Column, raw spooled) (spooled, error) {
	var null []byte
	for range c.Dim {
		null = appendFloat32(null, math.NaN())
	}
	var p jsonrec.Parser
	return j.convertCells(c, raw, null, func(in, out *cells, i int, _ int64) (err error) {
		start := len(out.data)
		if in.form == vectors {
			out.data = append(out.data, in.at(i)...)
		} else {
			text, _ := in.text(i, &out.scratch)
			err = listItems(&p, text, func(item []byte, _ bool) (err error) {
				v := math.NaN()
				if string(item) != "null" {
					v, _, err = parseNumber(item)
				}
				out.data = appendFloat32(out.data, v)
				return err
			})
		}
		switch n := (len(out.data) - start) / 4; {
		case err != nil:
			return errors.New("is not a list of numbers")
		case n == 0:
			out.add(null)
		case n != c.Dim:
			return errors.New("has " + strconv.Itoa(n) + " numbers, but the others have " + strconv.Itoa(c.Dim))
		default:
			out.end()
		}
		return nil
	})
}
