package mutlog

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/jsonrec"
)

// maxJSONDepth leaves room for a dict around a value, and for "$map" at every level.
const maxJSONDepth = 2 * (maxDepth + 2)

// ParseJSON reads one JSON value. It accepts everything that AppendJSON writes, and Python's bare NaN and Infinity.
//
// A number without a point or an exponent is an int64, or a uint64 if it is too large for that. Anything that could
// not be kept exactly is refused: a larger integer, a float that overflows, a repeated key and half a surrogate pair.
// An error starts with the line and the column.
func ParseJSON(text []byte) (any, error) {
	b := newValueBuilder(text)
	if b.in.Offset() == len(b.text) {
		return nil, b.errorAt(0, "there is no JSON: it is empty")
	}
	v := b.value(0)
	err := b.end()
	if err == nil && b.tags > 0 {
		v, err = b.untag(v)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// A valueBuilder makes Go values of what a JSON parser reads. The parser keeps the first error of either.
type valueBuilder struct {
	in    jsonrec.Parser
	text  []byte
	tags  int // how many tagged objects have been read
	meter memory.Meter
}

func newValueBuilder(text []byte) *valueBuilder {
	b := &valueBuilder{text: bytes.TrimPrefix(text, []byte("\ufeff"))}
	b.in.ResetLossless(b.text, maxJSONDepth+1)
	return b
}

// end returns the first error, or one for any text that is left.
func (b *valueBuilder) end() error {
	err := b.in.End()
	if refusal, ok := errors.AsType[*jsonrec.ParseError](err); ok {
		return b.errorAt(refusal.Offset, "%s", refusal.Reason)
	}
	return err
}

func (b *valueBuilder) errorAt(offset int, format string, args ...any) error {
	before := b.text[:offset]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return invalid("line %d, column %d: %s", line, column, fmt.Sprintf(format, args...))
}

func (b *valueBuilder) failAt(offset int, format string, args ...any) {
	b.in.Fail(b.errorAt(offset, format, args...))
}

// charge counts the memory of one item, and stops the parser when memory runs short.
func (b *valueBuilder) charge(bytes int) {
	if err := b.meter.Add(bytes); err != nil {
		b.in.Fail(err)
	}
}

// copyOf returns text as a string, if there is memory for that.
func (b *valueBuilder) copyOf(text []byte) string {
	b.charge(len(text))
	if b.in.Failed() {
		return ""
	}
	return string(text)
}

func (b *valueBuilder) value(depth int) any {
	start := b.in.Offset()
	if depth > maxJSONDepth {
		b.failAt(start, "the value is nested more than %d deep", maxDepth)
		return nil
	}
	switch b.in.Kind() {
	case jsonrec.Text:
		return b.copyOf(b.in.Text())
	case jsonrec.List:
		return b.array(depth)
	case jsonrec.Object:
		m := b.object(depth)
		if !m.looksTagged() {
			return m
		}
		b.tags++
		return tagged{m[0], start}
	}
	return b.word(start)
}

func (b *valueBuilder) array(depth int) []any {
	items := []any{}
	for i := range b.in.Items() {
		if b.refuseLongArray(i) {
			break
		}
		items = append(items, b.value(depth+1))
		b.charge(parsedItemBytes)
	}
	return items
}

// refuseLongArray stops the parser if item i is more than a list or a value can have.
func (b *valueBuilder) refuseLongArray(i int) bool {
	if i == maxValueBytes {
		b.failAt(b.in.Offset(), "the array is too long: a list has at most %d items, and a value %d bytes", maxItems, maxValueBytes)
	}
	return i == maxValueBytes
}

func (b *valueBuilder) object(depth int) Map {
	m := Map{}
	var starts []int // of each item, at the brace or the comma before its key
	next := b.in.Offset()
	for key := range b.in.Fields() {
		starts = append(starts, next)
		m = append(m, Item{b.copyOf(key), b.value(depth + 1)})
		b.charge(parsedKeyBytes)
		next = b.in.Offset()
	}
	if i := m.repeatedKey(); i >= 0 && !b.in.Failed() {
		quote := starts[i] + bytes.IndexByte(b.text[starts[i]:], '"')
		b.failAt(quote, "the key %.100q occurs twice", m[i].Key)
	}
	return m
}

// word reads a number, true, false or null.
func (b *valueBuilder) word(start int) any {
	word := string(b.in.Word())
	switch word {
	case "", "null": // the word is empty after an error
		return nil
	case "true", "false":
		return word == "true"
	}
	if f, ok := nonFinite(word); ok {
		return f
	}
	if strings.ContainsAny(word, ".eE") {
		f, err := strconv.ParseFloat(word, 64)
		if err != nil {
			b.failAt(start, "the number %.40s is too large for a float; write Infinity if that is meant", word)
		}
		return f
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n
	}
	n, err := strconv.ParseUint(word, 10, 64)
	if err != nil {
		b.failAt(start, "the integer %.40s does not fit in 64 bits; write it as text, or with .0 as a float", word)
	}
	return n
}

// nonFinite returns the float that NaN, Infinity or -Infinity names.
func nonFinite(word string) (float64, bool) {
	switch word {
	case "NaN":
		return math.NaN(), true
	case "Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	}
	return 0, false
}
