package table

import (
	"slices"
	"strings"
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

// SameName reports whether column a has the name b, whatever their case and spacing, and with or without RecBole's type.
func SameName(a, b string) bool {
	a, b = strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " ")
	return strings.EqualFold(a, b) || strings.EqualFold(a, b+":token") || strings.EqualFold(a, b+":float")
}

// IsIndexName reports what pandas and R call a column of row numbers.
func IsIndexName(name string) bool {
	return name == "" || name == "__index_level_0__" || name == "Unnamed: 0" || name == "...1" || name == "#"
}

// IsKeyName reports what a column is called if it has the keys of a tensor's rows.
func IsKeyName(name string) bool {
	return slices.Contains([]string{"id", "ids", "key", "keys", "itemid", "itemids"}, Squeeze(name))
}
