package table

import (
	"bytes"
	"strings"
	"time"

	"github.com/ladle/ladle/tensor"
)

// AppendRecord appends the current row as JSON. A record of a JSON file is as it is written, whatever was selected.
// Otherwise it is an object of the selected columns, where a list of structs is an object of lists. Their values are
// appended by field. Partitions are further fields.
func (t *Table) AppendRecord(dst []byte, field func(dst []byte, column int) []byte) []byte {
	if s, ok := t.source.(*records); ok {
		if len(t.opts.Partitions) == 0 || s.current[0] != '{' {
			return append(dst, s.current...)
		}
		rest := bytes.TrimSpace(s.current[1:])
		dst = t.appendPartitions(append(dst, '{'))
		if bytes.HasPrefix(rest, []byte("}")) {
			dst = dst[:len(dst)-1]
		}
		return append(dst, rest...)
	}
	dst = t.appendPartitions(append(dst, '{'))
	open := "" // the struct whose fields are being written
	for _, i := range t.selected {
		outer, name := "", t.Schema[i].Name
		if before, after, found := strings.Cut(name, "."); found && t.File != nil {
			outer, name = before, after
		}
		if outer != open && open != "" {
			dst = append(dst[:len(dst)-1], "},"...)
		}
		if outer != open && outer != "" {
			dst = append(AppendString(dst, outer), ":{"...)
		}
		open = outer
		dst = append(field(append(AppendString(dst, name), ':'), i), ',')
	}
	dst = bytes.TrimSuffix(dst, []byte(","))
	if open != "" {
		dst = append(dst, '}')
	}
	return append(dst, '}')
}

func (t *Table) appendPartitions(dst []byte) []byte {
	for _, p := range t.opts.Partitions {
		if !p.Null {
			dst = append(AppendString(append(AppendString(dst, p.Name), ':'), p.Value), ',')
		}
	}
	return dst
}

// AppendField appends a selected field of delimited text or Parquet as JSON. A value that has a null inside it is [null].
func (t *Table) AppendField(dst []byte, i int) []byte {
	switch v := t.Value(i); {
	case v == nil:
		return AppendString(dst, t.fields[i])
	case v.Null:
		return append(dst, "null"...)
	case v.Holes > 0:
		return append(dst, "[null]"...)
	default:
		dst, _ = appendJSONValue(dst, &t.Schema[i], v, v.Shape, 0)
		return dst
	}
}

// appendJSONValue formats the part of a value that has the given shape, from element i on. It returns the next i.
// JSON has no NaN or infinity, so those are strings.
func appendJSONValue(dst []byte, c *Column, v *Value, shape tensor.Shape, i int) ([]byte, int) {
	if len(shape) > 0 {
		dst = append(dst, '[')
		for item := range shape[0] {
			if item > 0 {
				dst = append(dst, ',')
			}
			dst, i = appendJSONValue(dst, c, v, shape[1:], i)
		}
		return append(dst, ']'), i
	}
	switch {
	case c.Text && i == 0:
		return AppendString(dst, v.Data[:v.Ends[0]]), 1
	case c.Text:
		return AppendString(dst, v.Data[v.Ends[i-1]:v.Ends[i]]), i + 1
	case c.Unit != 0:
		return AppendString(dst, c.Time(v, i).Format(time.RFC3339Nano)), i + 1
	}
	start := len(dst)
	dst = AppendElement(dst, tensor.Array{DType: c.DType, Data: v.Data}, i)
	switch text := dst[start:]; string(text) {
	case "nan":
		dst = append(dst[:start], `"NaN"`...)
	case "inf":
		dst = append(dst[:start], `"Infinity"`...)
	case "-inf":
		dst = append(dst[:start], `"-Infinity"`...)
	default:
		if class, ok := ParsePlain(text); ok && class < int64(len(c.Classes)) {
			dst = AppendString(dst[:start], c.Classes[class])
		}
	}
	return dst, i + 1
}

// AppendJSON formats an array as nested lists.
func AppendJSON(dst []byte, a tensor.Array) []byte {
	dst, _ = appendJSONValue(dst, &Column{DType: a.DType}, &Value{Data: a.Data}, a.Shape, 0)
	return dst
}

// AppendString formats text as JSON. It leaves bytes that are not UTF-8 as they are, so that the record's parser refuses them.
func AppendString[T string | []byte](dst []byte, s T) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		if b := s[i]; b < ' ' || b == '"' || b == '\\' {
			dst = append(dst, '\\', 'u', '0', '0', "0123456789abcdef"[b>>4], "0123456789abcdef"[b&15])
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
