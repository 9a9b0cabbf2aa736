package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
)

var isRange = regexp.MustCompile(`^(\d+)-(\d+)$`)

// choose finds and selects the columns of values and of keys.
func (s *source) choose(opts Options) (err error) {
	for _, word := range opts.Columns {
		if err := s.add(word); err != nil {
			return err
		}
	}
	s.id = -1
	if opts.keyed {
		if s.id, err = s.findKeys(opts); err != nil {
			return err
		}
	}
	if opts.Columns == nil {
		s.takeRest(opts)
	}
	if err := s.follow(opts); err != nil {
		return err
	}
	numeric := func(name string) bool { return strings.IndexAny(name, "0123456789-.") == 0 }
	switch {
	case len(s.values) == 0:
		return errors.New("there is no column of numbers to read")
	case len(s.values) > 1 && slices.ContainsFunc(s.values, s.holdsLists):
		return fmt.Errorf("a column of lists is read alone; choose one of %s with ‹key›", table.QuoteAll(s.namesOf(s.values)))
	case s.Header != nil && s.HeaderGuessed() && slices.ContainsFunc(s.Names, numeric) && !s.Schema[0].Index && !table.IsKeyName(s.Names[0]):
		opts.Note(fmt.Sprintf("took line %d as the header; ‹header=false› reads it as a row", s.Header.Line))
	}
	selected := slices.Clone(s.values)
	if opts.keyed {
		selected = append(selected, s.id)
	}
	return s.Select(selected)
}

func (s *source) holdsLists(column int) bool {
	return s.Schema[column].Depth > 0 || len(s.Data) > 0 && column < len(s.Data[0].Fields) && strings.HasPrefix(s.Data[0].Fields[column], "[")
}

// holdsWords reports a column that has something other than numbers, and nothing that might be one.
func (s *source) holdsWords(column int) (words bool) {
	if c := s.Schema[column]; s.File != nil || c.Text {
		return c.DType == 0 || c.Unit != 0
	}
	for _, row := range s.Data {
		if column >= len(row.Fields) || s.Names == nil {
			continue
		}
		field := row.Fields[column]
		mayBeNumber := strings.ContainsFunc(field, unicode.IsDigit)
		if s.Format == table.JSONL {
			field, _, _ = strings.Cut(strings.TrimLeft(field, "[\" \t\r\n"), ",")
			field = strings.TrimRight(field, "]\" \t\r\n")
			mayBeNumber = table.IsNumber(field)
		}
		if _, isWord := table.ParseWord(field); isWord || mayBeNumber {
			// In JSON the first record decides, so that a remark that happens to be a number does not.
			return words && s.Format == table.JSONL
		}
		words = words || !table.IsMissing(field)
	}
	return words
}

// add takes the columns that one of the user's words stands for. A name stands for all that have it.
func (s *source) add(word string) error {
	first, err := s.Find(word)
	last := first
	if m := isRange.FindStringSubmatch(word); err != nil && m != nil {
		first, _ = strconv.Atoi(m[1])
		last, _ = strconv.Atoi(m[2])
		if first < 1 || last < first || last > len(s.Schema) {
			return fmt.Errorf("there are no columns %s to %s; the columns are numbered from 1 to %d", m[1], m[2], len(s.Schema))
		}
		first--
		last--
		err = nil
	} else if from := slices.Index(s.Names, word); err != nil && from >= 0 && len(slices.Compact(slices.Clone(s.Names[from:]))) == 1 {
		first = from
		last = len(s.Names) - 1
		err = nil
	}
	for i := first; i <= last && err == nil; i++ {
		s.values = append(s.values, i)
		if len(s.values) > len(s.Schema) {
			err = errors.New("more columns are chosen than there are")
		}
	}
	return err
}

func (s *source) findKeys(opts Options) (int, error) {
	if opts.id != "" {
		return s.Find(opts.id)
	}
	var found []int
	for i, c := range s.Schema {
		if table.IsKeyName(c.Name) && !s.holdsLists(i) && !slices.Contains(s.values, i) {
			found = append(found, i)
		}
	}
	index := slices.IndexFunc(s.Schema, func(c table.Column) bool { return c.Index })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("any of %s may have the keys; ‹id› names one", table.QuoteAll(s.namesOf(found)))
	case s.Format == table.JSONL && s.Names == nil && len(s.Data) > 0:
		return 0, errors.New(`the records must be objects, such as {"id": 7, "value": [1, 2]}`)
	case s.Columns < 2 && len(s.Data) > 0 || s.holdsLists(max(index, 0)):
		return 0, errors.New("there is no column of keys beside the values")
	case index >= 0:
		opts.Note("took the keys from the index, " + s.Describe(index) + "; ‹id› names another column")
		return index, nil
	case s.Format != table.Vectors:
		opts.Note("took the keys from " + s.Describe(0) + "; ‹id› names another")
	}
	return 0, nil
}

// takeRest takes every column of the file that may be values.
func (s *source) takeRest(opts Options) {
	var left []int
	hint := ""
	for i, c := range s.Schema {
		isKey := !opts.keyed && !s.holdsLists(i) && (table.IsKeyName(c.Name) || s.Format == table.Vectors && i == 0)
		switch {
		case i == s.id, i >= s.Columns && i < s.Width:
		case i >= s.Width, s.Columns > 1 && (c.Index || isKey || s.holdsWords(i)):
			left = append(left, i)
			if isKey {
				hint = "; the rows keep the file's order, while tensor merge orders them by key"
			}
		default:
			s.values = append(s.values, i)
		}
	}
	if len(left) == 1 {
		opts.Note("left out " + s.Describe(left[0]) + hint)
	} else if left != nil {
		opts.Note("left out the columns " + table.QuoteAll(s.namesOf(left)) + hint)
	}
	// A JSON field that is left out only because of the first records must have no numbers later.
	s.OnStray(func(column int, value []byte) error {
		value = bytes.TrimLeft(value, "[ \t\r\n")
		if len(value) == 0 || value[0] != '-' && value[0]-'0' > 9 || column >= 0 && (s.Schema[column].Index || table.IsKeyName(s.Schema[column].Name)) {
			return nil
		}
		return errors.New("the record has a number there, but the first has none; correct that, or choose the fields with ‹key›")
	})
}

// follow puts the values in an order, if they have the same names and the user has chosen none. Shards and appended
// rows may have other names, but none of the order's in another place.
func (s *source) follow(opts Options) error {
	order := opts.Order
	if order == nil || s.Names == nil {
		return nil
	}
	names := s.namesOf(s.values)
	if order.Names == nil {
		order.Names = names
	}
	if opts.Columns != nil || len(names) != len(order.Names) || slices.Equal(names, order.Names) {
		return nil
	}
	places := map[string]int{}
	for i, name := range order.Names {
		places[table.Squeeze(name)] = i
	}
	ordered, moved := slices.Repeat([]int{-1}, len(s.values)), false
	for k, name := range names {
		if i, ok := places[table.Squeeze(name)]; ok {
			ordered[i] = s.values[k]
			moved = moved || table.Squeeze(order.Names[k]) != table.Squeeze(name)
		}
	}
	owner := "the first part"
	if order.Stored {
		owner = "the tensor"
	}
	switch {
	case !slices.Contains(ordered, -1):
		s.values = ordered
	case moved || !opts.keyed && !order.Stored:
		return fmt.Errorf("it has the columns %s, but %s has %s; ‹key› chooses them by number", table.QuoteAll(names), owner, table.QuoteAll(order.Names))
	default:
		opts.Note(fmt.Sprintf("took the columns %s as %s's %s, in that order", table.QuoteAll(names), owner, table.QuoteAll(order.Names)))
	}
	return nil
}

func (s *source) namesOf(columns []int) (names []string) {
	for _, i := range columns {
		names = append(names, s.Schema[i].Name)
	}
	return names
}
