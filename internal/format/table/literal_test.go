package table

import (
	"encoding/json"
	"strconv"
	"testing"
	"unicode/utf8"
)

func FuzzLiteral(f *testing.F) {
	f.Add(`[('a', "b\x41") {'c': None}]`)
	f.Fuzz(func(t *testing.T, field string) {
		AppendLiteral(nil, []byte(field))
		// A tuple is no JSON, so its string is converted.
		var got []string
		err := json.Unmarshal(AppendLiteral(nil, []byte("("+strconv.QuoteToASCII(field)+",)")), &got)
		if utf8.ValidString(field) && (err != nil || len(got) != 1 || got[0] != field) {
			t.Errorf("%q came back as %q, %v", field, got, err)
		}
	})
}
