package infile

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func readLines(text string, limit int) (lengths []int, err error) {
	for lines := NewLines(strings.NewReader(text), limit); ; {
		line, err := lines.Next()
		if err != nil {
			return lengths, err
		}
		lengths = append(lengths, len(line))
	}
}

func TestLineEndsAcrossTheEndOfTheWindow(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n", "\r\r\n"} {
		for n := 1<<20 - 3; n < 1<<20+3; n++ {
			got, err := readLines(strings.Repeat("x", n)+end+"ab"+end+"c", 4<<20)
			if !errors.Is(err, io.EOF) || !slices.Equal(got, []int{n, 2, 1}) {
				t.Errorf("%d bytes before %q: got %v, %v", n, end, got, err)
			}
		}
	}
}

func TestALongLineIsRefusedWithItsNumber(t *testing.T) {
	_, err := readLines("a\n"+strings.Repeat("x", 2<<20+1), 2<<20)
	if want := "line 2: the line is longer than the limit of 2 MiB"; !errors.Is(err, ErrLong) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
