package textfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/parquetfile"
	"github.com/ladle/ladle/internal/format/rowfile"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// A leaf is a column that is read. A row is spelled as JSON, with a list of structs as an object of lists.
type leaf struct {
	*parquetfile.Reader
	parquetfile.Column
	outer, inner string   // inner is "" unless it lies in a struct
	names        []string // that its integers stand for
	optional     bool     // a span can do without it
}

func (s source) readParquet(in *infile.File) error {
	whole, err := in.Section()
	if err != nil {
		return err
	}
	f, err := parquetfile.Open(whole, whole.Size())
	if err != nil {
		return err
	}
	var leaves []leaf
	for i, c := range f.Columns {
		outer, inner, _ := strings.Cut(c.Name, ".")
		k := lookUp(s.record, outer)
		wanted := k.role != roleNone && (k.role < roleIDs || s.opts.Tokens) && c.Depth <= 2
		if k.role == roleSpans && strings.HasPrefix(inner, "result.") {
			return errors.New("annotations of Label Studio are read from its JSON, not from Parquet")
		}
		if inner != "" {
			wanted = wanted && (k.role == roleSpans || k.role == roleLabels) && lookUp(s.span, inner).role != roleNone || k.role == roleData
		}
		if wanted && (c.Text || c.DType != 0) {
			l := leaf{f.Reader(i), c, outer, inner, classNames(f.Metadata["huggingface"], outer, inner), inner != "" && lookUp(s.span, inner).role > rolePosition}
			l.Nulls, leaves = true, append(leaves, l)
		}
	}
	if len(leaves) == 0 {
		return errors.New("it has no column of text or words; ‹text_field› or ‹words_field› names one")
	}
	var raw, values []byte
	for row := int64(1); row <= f.Rows; row++ {
		var bad error
		raw = append(raw[:0], '{')
		for i := range leaves {
			l := &leaves[i]
			if values, err = l.Next(values[:0]); err != nil {
				return fmt.Errorf("row %d of %q: %w", row, l.Name, err)
			}
			if raw = l.appendName(raw, leaves[:i]); l.Text && !utf8.Valid(values) {
				bad = errors.New("the text is not UTF-8")
			}
			if raw = l.appendValue(raw, values); l.inner != "" && (i+1 == len(leaves) || leaves[i+1].outer != l.outer) {
				raw = append(raw, '}')
			}
		}
		if err := s.give(text.Record{Raw: append(raw, '}')}, row, bad); err != nil {
			return err
		}
	}
	return nil
}

func (l *leaf) appendName(dst []byte, before []leaf) []byte {
	if len(before) > 0 {
		dst = append(dst, ',')
	}
	if l.inner == "" {
		return append(appendString(dst, l.outer), ':')
	}
	if len(before) == 0 || before[len(before)-1].outer != l.outer {
		dst = append(appendString(dst, l.outer), ":{"...)
	}
	return append(appendString(dst, l.inner), ':')
}

func (l *leaf) appendValue(dst, values []byte) []byte {
	a, n := tensor.Array{DType: l.DType, Shape: tensor.Shape{int64(len(l.Ends))}, Data: values}, len(l.Ends)
	if !l.Text {
		n = len(values) / l.DType.Size()
		a.Shape[0] = int64(n)
	}
	var numbers []int64
	if l.names != nil && l.DType.IsInteger() {
		numbers, _ = tensor.Values[int64](a)
	}
	inner := 1
	for _, size := range l.Shape[min(1, l.Depth):] {
		inner *= int(size)
	}
	// Without its nulls, a list no longer lines up with its neighbours.
	switch holes := l.Depth > 0 && n != int(l.Shape[0])*inner; {
	case holes && !l.optional:
		return append(dst, "[null]"...)
	case holes || n == 0:
		return append(dst, "null"...)
	}
	dst = append(dst, "[["[:l.Depth]...)
	for i, start := 0, 0; i < n; i++ {
		if i > 0 && l.Depth == 2 && i%inner == 0 {
			dst = append(dst, "],["...)
		} else if i > 0 {
			dst = append(dst, ',')
		}
		switch {
		case l.Text:
			dst, start = appendString(dst, values[start:l.Ends[i]]), l.Ends[i]
		case numbers != nil && numbers[i] >= 0 && numbers[i] < int64(len(l.names)):
			dst = appendString(dst, l.names[numbers[i]])
		default:
			dst = rowfile.AppendElement(dst, a, i)
		}
	}
	return append(dst, "]]"[:l.Depth]...)
}

func appendString[T string | []byte](dst []byte, s T) []byte {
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

// classNames finds those of a ClassLabel, in what Hugging Face's datasets has left in the metadata.
func classNames(metadata, outer, inner string) (names []string) {
	var m struct {
		Info struct{ Features map[string]any }
	}
	if json.Unmarshal([]byte(metadata), &m) != nil {
		return nil
	}
	for feature := m.Info.Features[outer]; feature != nil; {
		if list, ok := feature.([]any); ok && len(list) == 1 {
			feature = list[0]
		}
		object, _ := feature.(map[string]any)
		list, _ := object["names"].([]any)
		for _, name := range list {
			names = append(names, fmt.Sprint(name))
		}
		if feature = object["feature"]; feature == nil && inner != "" {
			feature = object[inner]
		}
	}
	return names
}
