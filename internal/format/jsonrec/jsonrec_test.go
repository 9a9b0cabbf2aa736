package jsonrec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

func records(text string, lists bool) (got string) {
	r := NewReader(strings.NewReader(text), lists)
	var err error
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			got += fmt.Sprintf("%d:%.20s ", r.Line, bytes.Join(bytes.Fields(record), nil))
		}
	}
	if errors.Is(err, io.EOF) {
		return got
	}
	return got + err.Error()
}

func TestRecordsAreFoundInEachArrangement(t *testing.T) {
	long := `"` + strings.Repeat("x", 3<<20) + `"`
	for _, c := range []struct {
		text  string
		lists bool
		want  string
	}{
		{"\ufeff{\"a\":1}\r\n\r\n{\"a\":\r\n{}", false, `1:{"a":1} 3:{"a": 4:{} `},
		{"1\r2\r", false, "1:1 2:2 "},
		{"[\n {\"a\": \"]\\\"\"},\n {\n}\n]\n", true, `2:{"a":"]\""} 3:{} `},
		{"{\n\"a\": [1]\n}\n{\n}", false, `1:{"a":[1]} 4:{} `},
		{"[1,[2], 3]", false, "1:1 1:[2] 1:3 "},
		{"[1]\n[2]", true, "1:[1] 2:[2] "},
		{"[1]\n[2]", false, "1:1 line 2: more follows the end of the array"},
		{"[{}\n{}]", false, `1:{} line 2: expected a comma after a record, found "{}]"`},
		{"[{},\n{", false, "1:{} line 2: the file is truncated, or a bracket or a quote is not closed"},
		{"[{}", false, "1:{} line 1: the file is truncated, or a bracket or a quote is not closed"},
		{long + "\n1", false, `1:"xxxxxxxxxxxxxxxxxxx 2:1 `},
		{"[" + long + ",\n1]", false, `1:"xxxxxxxxxxxxxxxxxxx 2:1 `},
		{"1\n" + strings.Repeat("1", MaxRecordBytes+2), false, "1:1 line 2: the record is longer than the limit of 64 MiB"},
	} {
		if got := records(c.text, c.lists); got != c.want {
			t.Errorf("%.40q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func FuzzAgainstTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5e+3,true,null,{}]}`, `"\ud83d\ude00\ud800x\u00e9\n\/"`, `[1,]`, `[01]`, `[[], "a", 2]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Parser
		p.Reset(data)
		p.Skip()
		err, cut := p.End(), records(string(data), false)
		if !utf8.Valid(data) || bytes.ContainsAny(data, "NI\x00") || len(data) > MaxDepth {
			return
		}
		if json.Valid(data) != (err == nil) {
			t.Fatalf("%q: %v", data, err)
		}
		var text string
		if p.Reset(data); p.Kind() == Text && json.Unmarshal(data, &text) == nil && string(p.Text()) != text {
			t.Errorf("%q is not read as %q", data, text)
		}
		var items []json.RawMessage
		if json.Unmarshal(data, &items) == nil && len(items) > 0 && !strings.HasSuffix(cut, " ") {
			t.Errorf("%q is cut as %q", data, cut)
		}
	})
}
