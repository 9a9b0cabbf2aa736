package ops

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ladle/ladle/mutlog"
)

func TestAStreamedExportIsTheWholeValueIndented(t *testing.T) {
	values := []any{int64(1), "a\n", []any{}, mutlog.Map{{Key: "k", Value: []any{1.5, nil}}}, []byte{1}}
	for length := range 90 { // the results pass the length of one line a byte at a time
		for _, n := range []int{0, 2, 3, 7} {
			dict, list := mutlog.Map{}, []any{}
			for i := range n {
				list = append(list, values[i%len(values)])
				if i == 0 {
					list[0] = strings.Repeat("x", length)
				}
				dict = append(dict, mutlog.Item{Key: strings.Repeat("é", i), Value: list[i]})
			}
			for brackets, whole := range map[string]any{"{}": dict, "[]": list} {
				var got bytes.Buffer
				err := writeItems(&got, brackets, func(yield func(mutlog.Item, error) bool) {
					for _, item := range dict {
						yield(item, nil)
					}
				})
				text, _ := mutlog.AppendJSON(nil, whole)
				if want := Indented(text); err != nil || !bytes.Equal(got.Bytes(), want) {
					t.Fatalf("got %s, not %s; %v", got.Bytes(), want, err)
				}
			}
		}
	}
}
