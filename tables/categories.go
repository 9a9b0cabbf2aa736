package tables

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// The limits on the categories of one column.
const (
	maxCategories    = 1 << 22
	maxCategoryBytes = 256 << 20
)

// nullCode is the int32 -1.
var nullCode = []byte{0xff, 0xff, 0xff, 0xff}

// A coder gives codes to the categories of one column. The old ones keep theirs. The new ones are numbered as they
// appear, and then again by falling count, as in PyTorch Frame.
type coder struct {
	column     *Column
	categories intern.Table
	counts     []int64 // of the new ones
	lastRow    []int64 // one more than the row in which each was last seen, so that a list has it once
	old        int64
	buf        []byte
}

// spell gives an integer or a bool the one spelling that its column stores. Any other text stays as it is.
func (c *coder) spell(text []byte) []byte {
	if c.column.Values == "" {
		return text
	}
	text = plainInteger(text, &c.buf)
	isAny := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(string(text), word) })
	}
	switch bools := c.column.Values == boolValues; {
	case bools && isAny("true", "1", "t", "yes", "y"):
		return append(c.buf[:0], "true"...)
	case bools && isAny("false", "0", "f", "no", "n"):
		return append(c.buf[:0], "false"...)
	case len(text) < len("true"):
	case isAny("true"):
		return append(c.buf[:0], '1')
	case isAny("false"):
		return append(c.buf[:0], '0')
	}
	return text
}

// add appends the code of a category to the open cell.
func (c *coder) add(out *cells, text []byte, row int64) error {
	text = c.spell(text)
	known := c.categories.Len()
	code, err := c.categories.Add(text)
	switch {
	case err != nil:
		return err
	case code < known:
	case len(text) > edgefile.MaxKeyBytes:
		return fmt.Errorf("is longer than %d bytes, which is the limit of a category", edgefile.MaxKeyBytes)
	case code >= maxCategories || c.categories.Size() > maxCategoryBytes:
		return fmt.Errorf("is past the limit of %d categories or %d MiB of them", maxCategories, maxCategoryBytes>>20)
	default:
		c.counts, c.lastRow = append(c.counts, 0), append(c.lastRow, 0)
		err = checkUTF8(text)
	}
	if c.lastRow[code] != row+1 {
		c.lastRow[code] = row + 1
		out.data = binary.LittleEndian.AppendUint32(out.data, uint32(code))
		if code >= c.old {
			c.counts[code-c.old]++
		}
	}
	return err
}

// addList appends the codes of a list, or of a text with separators.
func (c *coder) addList(p *jsonrec.Parser, out *cells, text []byte, row int64) error {
	if len(text) > 0 && text[0] == '[' {
		return listItems(p, text, func(item []byte, marked bool) error {
			if !marked && string(item) == "null" {
				return nil
			}
			return c.add(out, item, row)
		})
	}
	for item := range bytes.SplitSeq(text, []byte(cmp.Or(c.column.Separator, "|"))) {
		if item = bytes.TrimSpace(item); len(item) > 0 {
			if err := c.add(out, item, row); err != nil {
				return err
			}
		}
	}
	return nil
}

// convertCategories also leaves the new categories of feature k in j.newCategories.
func (j *job) convertCategories(k int, raw spooled) (_ spooled, err error) {
	c := &coder{column: &j.Columns[k], buf: make([]byte, 0, 32)}
	if j.old != nil {
		err = j.old.eachCategory(k, func(text []byte) error {
			_, err := c.categories.Add(text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	c.old = c.categories.Len()
	c.lastRow = make([]int64, c.old)
	var p jsonrec.Parser
	coded, err := j.convertCells(c.column, raw, nullCode, func(in, out *cells, i int, row int64) error {
		defer out.end()
		text, _ := in.text(i, &out.scratch)
		if c.column.Type == Categorical {
			return c.add(out, text, row)
		}
		return c.addList(&p, out, text, row)
	})
	if err != nil || len(c.counts) == 0 {
		return coded, err
	}

	// Number the new categories by falling count.
	order := make([]int32, len(c.counts))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(c.counts[b], c.counts[a]) })
	final := make([]int32, len(order))
	records := cells{cellKind: cellKind{width: 1}}
	for rank, i := range order {
		final[i] = int32(c.old) + int32(rank)
		text := c.categories.At(c.old + int64(i))
		records.data = append(binary.AppendUvarint(binary.AppendUvarint(records.data, uint64(k)), uint64(len(text))), text...)
	}
	if j.newCategories[k], err = j.put(&records); err != nil {
		return nil, err
	}
	return j.derive(coded, cellKind{width: c.column.width()}, func(in, out *cells, _ int64) error {
		for cell := range slices.Chunk(in.data, 4) {
			if code := int64(int32(binary.LittleEndian.Uint32(cell))); code >= c.old {
				binary.LittleEndian.PutUint32(cell, uint32(final[code-c.old]))
			}
		}
		*in, *out = *out, *in
		return nil
	})
}

// loadCategories reads the categories of all the table's columns, once.
func (s *stored) loadCategories() error {
	if s.categories != nil {
		return nil
	}
	t, err := s.tensor(categoriesTensor)
	if err != nil {
		return err
	}
	all, err := tensor.ReadAll(t)
	if err == nil {
		s.categories = append([]byte{}, all.Data...)
	}
	return err
}

// eachCategory passes the categories of feature k to fn, in order of code.
func (s *stored) eachCategory(k int, fn func(text []byte) error) error {
	if err := s.loadCategories(); err != nil {
		return err
	}
	for rest := s.categories; len(rest) > 0; {
		column, a := binary.Uvarint(rest)
		size, b := binary.Uvarint(rest[max(a, 0):])
		if a <= 0 || b <= 0 || size > uint64(len(rest)-a-b) {
			return s.misfit(categoriesTensor)
		}
		text := rest[a+b:][:size]
		rest = rest[a+b+len(text):]
		if column != uint64(k) {
			continue
		}
		if err := fn(text); err != nil {
			return err
		}
	}
	return nil
}

// categoryValues returns the categories of feature k: all as int64, all as bool, or else all as text.
func (s *stored) categoryValues(k int) ([]any, error) {
	texts, values := []any{}, []any{}
	err := s.eachCategory(k, func(category []byte) error {
		text := string(category)
		texts = append(texts, text)
		if v, ok := parseInteger(category); ok && s.Columns[k].Values == integerValues {
			values = append(values, v)
		} else if isBool(text) && s.Columns[k].Values == boolValues {
			values = append(values, text == "true")
		}
		return nil
	})
	if len(values) == len(texts) {
		return values, err
	}
	return texts, err
}

// Categories returns every category of a column, in order of code. They are all int64, all bool or all string.
func (ts *Tables) Categories(table, column string) ([]any, error) {
	s, err := ts.open(table)
	if err != nil {
		return nil, err
	}
	k := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == column && c.hasCategories() })
	if k < 0 {
		return nil, errs.New(store.ErrNotFound, "table %q has no column of categories called %.100q", table, column)
	}
	return s.categoryValues(k)
}
