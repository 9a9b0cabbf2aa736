package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Squeeze drops the case and the punctuation of a column's name.
func Squeeze(name string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(" _-.:\u00a0", c) {
			return -1
		}
		return c
	}, strings.ToLower(strings.TrimPrefix(name, "# ")))
}

// SameName compares two names of columns, whatever their case and spacing.
func SameName(a, b string) bool {
	return strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// IsIndexName reports what pandas and R call a column of row numbers.
func IsIndexName(name string) bool {
	return name == "" || name == "Unnamed: 0" || name == "...1" || name == "#"
}

// FindColumn returns the index of the column that a user chose, by its number from 1 or by its name.
func FindColumn(l *Layout, choice string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(choice))
	isNumber := err == nil
	if isNumber && number >= 1 && number <= l.Width {
		return number - 1, nil
	}
	matches := func(name string) bool { return SameName(name, choice) }
	i := slices.IndexFunc(l.Names, matches)
	switch {
	case isNumber && (i < 0 || number == 0):
		return 0, fmt.Errorf("there is no column %d; the columns are numbered from 1 to %d", number, l.Width)
	case l.Names == nil:
		return 0, fmt.Errorf("there is no header in which to find %s; give a column number", Quote(choice))
	case i < 0 && !utf8.ValidString(strings.Join(l.Names, " ")):
		return 0, fmt.Errorf("there is no column %s, and the header is not UTF-8; save the file as UTF-8, or give a column number", Quote(choice))
	case i < 0:
		return 0, fmt.Errorf("there is no column %s among %s", Quote(choice), QuoteAll(l.Names))
	case slices.ContainsFunc(l.Names[i+1:], matches):
		return 0, fmt.Errorf("several columns are named %s; give a column number", Quote(choice))
	}
	return i, nil
}

// DescribeColumn names a column in a message.
func DescribeColumn(l *Layout, i int) string {
	if i < len(l.Names) && l.Names[i] != "" {
		return fmt.Sprintf("column %d (%s)", i+1, Quote(l.Names[i]))
	}
	return fmt.Sprintf("column %d", i+1)
}

// IsKeyName reports what a column is called if it has the keys of a tensor's rows.
func IsKeyName(name string) bool {
	return slices.Contains([]string{"id", "ids", "key", "keys", "itemid", "itemids"}, Squeeze(name))
}
