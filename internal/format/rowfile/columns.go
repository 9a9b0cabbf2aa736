package rowfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// A column is what is known of one before its rows are read.
type column struct {
	name  string
	list  bool
	other bool // it is known to hold no numbers
	index bool // pandas or R added it
}

// A choice is the columns that are read, by position.
type choice struct {
	table.Layout
	id     int // -1 if keys are not wanted
	values []int
}

// choose takes named to say that the columns have names.
func choose(columns []column, named bool, opts Options) (c choice, err error) {
	c = choice{Layout: table.Layout{Width: len(columns)}}
	for i := 0; named && i < len(columns); i++ {
		c.Names = append(c.Names, columns[i].name)
	}
	for _, word := range opts.Columns {
		if err := c.add(word); err != nil {
			return c, err
		}
	}
	if c.id = -1; opts.keyed {
		if c.id, err = c.findKeys(columns, opts); err != nil {
			return c, err
		}
	}
	if opts.Columns == nil {
		c.takeRest(columns, opts)
		c.follow(opts.Order, opts.Note)
	}
	switch {
	case len(c.values) == 0:
		return c, errors.New("there is no column of numbers to read")
	case len(c.values) > 1 && slices.ContainsFunc(c.values, func(i int) bool { return columns[i].list }):
		return c, fmt.Errorf("a column of lists is read alone; choose one of %s with ‹key›", table.QuoteAll(c.namesOf(c.values)))
	}
	return c, nil
}

func (c *choice) add(word string) error {
	first, err := table.FindColumn(&c.Layout, word)
	last := first
	if from, to, ok := strings.Cut(word, "-"); err != nil && ok {
		a, errA := strconv.Atoi(from)
		b, errB := strconv.Atoi(to)
		if errA == nil && errB == nil {
			if first, last, err = a-1, b-1, nil; a < 1 || b < a || b > c.Width {
				err = fmt.Errorf("there are no columns %d to %d; the columns are numbered from 1 to %d", a, b, c.Width)
			}
		}
	}
	for i := first; i <= last && err == nil; i++ {
		if c.values = append(c.values, i); len(c.values) > c.Width {
			err = errors.New("more columns are chosen than there are")
		}
	}
	return err
}

func (c *choice) findKeys(columns []column, opts Options) (int, error) {
	if opts.id != "" {
		return table.FindColumn(&c.Layout, opts.id)
	}
	var found []int
	for i, name := range c.Names {
		if table.IsKeyName(name) && !columns[i].list && !slices.Contains(c.values, i) {
			found = append(found, i)
		}
	}
	index := slices.IndexFunc(columns, func(c column) bool { return c.index })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("any of %s may have the keys; ‹id› names one", table.QuoteAll(c.namesOf(found)))
	case len(columns) < 2 || columns[max(index, 0)].list:
		return 0, errors.New("there is no column of keys beside the values")
	case index >= 0:
		opts.Note("took the keys from the index, " + table.DescribeColumn(&c.Layout, index) + "; ‹id› names another column")
		return index, nil
	}
	opts.Note("took the keys from " + table.DescribeColumn(&c.Layout, 0) + "; ‹id› names another")
	return 0, nil
}

// takeRest takes every column that may be values.
func (c *choice) takeRest(columns []column, opts Options) {
	var left []int
	hint := ""
	for i, col := range columns {
		isKey := !opts.keyed && !col.list && table.IsKeyName(col.name)
		switch {
		case i == c.id:
		case len(columns) > 1 && (col.other || col.index || isKey):
			if left = append(left, i); isKey {
				hint = "; the rows keep the file's order, while tensor merge orders them by key"
			}
		default:
			c.values = append(c.values, i)
		}
	}
	if len(left) == 1 {
		opts.Note("left out " + table.DescribeColumn(&c.Layout, left[0]) + hint)
	} else if left != nil {
		opts.Note("left out the columns " + table.QuoteAll(c.namesOf(left)) + hint)
	}
}

// follow puts the values in an order, if they have the same names.
func (c *choice) follow(order *[]string, note func(string)) {
	if order == nil || c.Names == nil {
		return
	}
	if *order == nil {
		*order = c.namesOf(c.values)
	}
	places := map[string]int{}
	for i, name := range *order {
		places[table.Squeeze(name)] = i
	}
	ordered := slices.Repeat([]int{-1}, len(c.values))
	for _, column := range c.values {
		if i, ok := places[table.Squeeze(c.Names[column])]; ok && i < len(ordered) {
			ordered[i] = column
		}
	}
	if !slices.Contains(ordered, -1) {
		c.values = ordered
	} else if names := c.namesOf(c.values); len(names) == len(*order) && !slices.Equal(names, *order) {
		note(fmt.Sprintf("took the columns %s as the first file's %s, in that order", table.QuoteAll(names), table.QuoteAll(*order)))
	}
}

func (c *choice) namesOf(columns []int) (names []string) {
	for _, i := range columns {
		if i < len(c.Names) {
			names = append(names, c.Names[i])
		}
	}
	return names
}
