// Package plural formats counts for messages.
package plural

import (
	"fmt"
	"strings"
)

// Noun is the form of a regular noun that follows n.
func Noun[T int | int64](n T, noun string) string {
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "ch"):
		return noun + "es"
	}
	return noun + "s"
}

// Count is n with its noun, as in "1 row" and "2 rows".
func Count[T int | int64](n T, noun string) string { return fmt.Sprint(n, " ", Noun(n, noun)) }
