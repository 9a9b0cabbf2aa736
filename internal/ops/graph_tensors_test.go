package ops

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzNaNFiller(f *testing.F) {
	for _, text := range []string{"1,,3\n,,\n\n4,5,", "1\r\n\"\"\r\n\r\n\"2\"", ",\r\n1,\"\"\n", "\"", strings.Repeat("1,,", 30000)} {
		f.Add(text)
	}
	line := regexp.MustCompile(`[^\r\n]+`)
	f.Fuzz(func(t *testing.T, text string) {
		want := line.ReplaceAllStringFunc(text, func(line string) string {
			fields := strings.Split(line, ",")
			for i, field := range fields {
				if rest, quoted := strings.CutPrefix(field, `""`); quoted || field == "" {
					fields[i] = "nan" + rest
				}
			}
			return strings.Join(fields, ",")
		})
		got, err := io.ReadAll(&nanFiller{text: bufio.NewReader(iotest.OneByteReader(strings.NewReader(text)))})
		if err != nil || string(got) != want {
			t.Errorf("%.100q became %.100q, %v, want %.100q", text, got, err, want)
		}
	})
}
