package table

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
)

var (
	pythonToken = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,\[\](){}:'"]+|[^\s,]`)
	inJSON      = map[string]string{"(": "[", ")": "]", "None": "null", "True": "true", "False": "false"}
)

// AppendLiteral appends a list from a field of delimited text as JSON. pandas writes it as Python prints a list, and
// datasets as NumPy prints an array, without commas. What is none of these gives JSON that a parser refuses.
func AppendLiteral(dst, field []byte) []byte {
	if json.Valid(field) {
		return append(dst, field...)
	}
	start := len(dst)
	for _, token := range pythonToken.FindAllString(string(field), -1) {
		if known, ok := inJSON[token]; ok {
			token = known
		}
		if len(dst) > start && !slices.Contains([]string{"]", "}", ":"}, token) && !bytes.ContainsAny(dst[len(dst)-1:], "[{:") {
			dst = append(dst, ',')
		}
		if len(token) < 2 || token[0] != '\'' && token[0] != '"' {
			dst = append(dst, token...)
			continue
		}
		var text []rune
		for rest := token[1 : len(token)-1]; rest != ""; {
			c, _, tail, err := strconv.UnquoteChar(rest, token[0])
			if err != nil {
				return append(dst, token...)
			}
			text, rest = append(text, c), tail
		}
		dst = AppendString(dst, string(text))
	}
	return dst
}
