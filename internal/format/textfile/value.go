package textfile

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
)

// A value is some JSON as it is written. It is nil for a field that is missing.
type value []byte

// kind returns the first byte of a value, or 0.
func (v value) kind() byte {
	if len(v) == 0 {
		return 0
	}
	return v[0]
}

// itemKind returns the first byte of a list's first item, or 0.
func (v value) itemKind() byte {
	if v.kind() != '[' || v.isEmpty() {
		return 0
	}
	return value(bytes.TrimSpace(v[1:])).kind()
}

// isEmpty reports a missing value, null, NaN, and a list or an object without items.
func (v value) isEmpty() bool {
	if v.kind() == '[' || v.kind() == '{' {
		return len(bytes.TrimSpace(v[1:])) <= 1
	}
	return v.kind() == 0 || v.kind() == 'n' || v.kind() == 'N'
}

// A parser takes the values of one record apart. It keeps the first error, which starts with what was being read.
type parser struct {
	*Reader
	err error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *parser) end(in *jsonrec.Parser, what string) {
	if err := in.End(); err != nil && what != "" {
		p.fail("%s: %w", what, err)
	} else if err != nil {
		p.fail("%w", err)
	}
}

// items gives those of a list. An empty value has none.
func (p *parser) items(v value, what string) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		if v.isEmpty() {
			return
		}
		var in jsonrec.Parser
		in.Reset(v)
		for i := range in.Items() {
			if item := in.Skip(); item != nil && !yield(i, item) {
				return
			}
		}
		p.end(&in, what)
	}
}

// members gives the fields of an object, each with what its name means.
func (p *parser) members(v value, keys map[string]key, what string) iter.Seq2[key, value] {
	return func(yield func(key, value) bool) {
		var in jsonrec.Parser
		in.Reset(v)
		for name := range in.Fields() {
			if !yield(lookUp(keys, name), in.Skip()) {
				return
			}
		}
		p.end(&in, what)
	}
}

// word returns a text, or a number with 7.0 spelled as 7.
func (p *parser) word(v value, what string) (word string) {
	if v.isEmpty() {
		return ""
	}
	var in jsonrec.Parser
	in.Reset(v)
	if in.Kind() == jsonrec.Word {
		word = plainWhole(string(in.Word()))
	} else {
		word = string(in.Text())
	}
	p.end(&in, what)
	return word
}

// plainWhole drops the fraction of a whole number such as 7.0, and leaves any other text alone.
func plainWhole(field string) string {
	if strings.ContainsAny(field, ".,") {
		if n, ok := table.ParseWhole([]byte(field)); ok {
			return strconv.FormatInt(n, 10)
		}
	}
	return field
}

// integer takes 7, 7.0 and "7".
func (p *parser) integer(v value, what string) int {
	word := cmp.Or(p.word(v, what), "null")
	n, err := strconv.ParseFloat(word, 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		p.fail("%s: %s is not a whole number within the limit of 2^31", what, table.Quote(word))
	}
	return int(n)
}

func (p *parser) integers(v value, what string) (all []int) {
	for _, item := range p.items(v, what) {
		all = append(all, p.integer(item, what))
	}
	return all
}
