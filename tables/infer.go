package tables

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

const (
	// sampleSize and leastRepeats are those of RelBench and PyTorch Frame: integers are categories if each that is in a
	// sample of this size is there so often.
	sampleSize   = 1000
	leastRepeats = 5
	sampleBlocks = 8
	// longestCategory is the mean length up to which repeated texts are categories.
	longestCategory = 100
)

// A sample has some values of a column that are not null, as text.
type sample struct {
	values []string
	forms  map[form]bool
}

// sample takes values from all over a column.
func (in *input) sample(column spooled) (s sample, err error) {
	s.forms = map[form]bool{}
	var c cells
	var buf []byte
	var rows []int
	var total, passed int64
	for _, e := range column {
		total += int64(e.n)
		s.forms[e.form] = true
	}
	for _, e := range column {
		// Each block is due its share by rows, and a block is read once enough is due.
		passed += int64(e.n)
		due := int(sampleSize*passed/total) - len(s.values)
		if due < sampleSize/sampleBlocks && total > blockRows && passed < total || due == 0 {
			continue
		}
		if err := in.get(&c, e); err != nil {
			return s, err
		}
		rows = rows[:0]
		for i := range c.n {
			if !c.missing(i) {
				rows = append(rows, i)
			}
		}
		due = min(due, len(rows))
		for k := range due {
			text, _ := c.text(rows[k*len(rows)/due], &buf)
			s.values = append(s.values, string(text))
		}
	}
	return s, nil
}

// missing reports a null, or a word that stands for one.
func (c *cells) missing(i int) bool {
	switch c.form {
	case float32s, float64s:
		return c.float(i) != c.float(i)
	case int64s, instants:
		return c.int(i) == nullInt
	}
	cell := c.at(i)
	return isNull(cell) || len(cell) == 0 || c.form == bareTexts && isMissingWord(cell)
}

// isMissingWord reports what programs write for no value, such as NA or NULL. An infinity is a value.
func isMissingWord(text []byte) bool {
	if len(text) > 7 || len(text) > 0 && text[len(text)-1]-'0' <= 9 {
		return false
	}
	v, isWord := table.ParseWord(text)
	return table.IsMissing(string(text)) && (!isWord || v != v)
}

// share returns the part of the values that pass a test.
func (s sample) share(test func(string) bool) float64 {
	n := 0
	for _, v := range s.values {
		if test(v) {
			n++
		}
	}
	return float64(n) / float64(max(len(s.values), 1))
}

func (s sample) all(test func(string) bool) bool { return s.share(test) == 1 }

// most allows for faulty values, which the import then reports. They would otherwise change the type unseen.
func (s sample) most(test func(string) bool) bool { return s.share(test) > 0.5 }

// counts returns how often each distinct value occurs.
func (s sample) counts() []int {
	counts := map[string]int{}
	for _, v := range s.values {
		counts[v]++
	}
	return slices.Collect(maps.Values(counts))
}

func isBool(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// parseInteger reads a whole number that may have been written as a float, as 7.0 or 1e+05.
func parseInteger(text []byte) (int64, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	v, ok := table.ParsePlain(digits)
	if !ok && bytes.ContainsAny(digits, ".,+") { // a code such as 12e3 has none of these
		v, ok = table.ParseWhole(digits)
	}
	if negative {
		return -v, ok && v != 0
	}
	return v, ok
}

func isInteger(text string) bool {
	_, ok := parseInteger([]byte(text))
	return ok
}

// plainInteger respells a whole number in buf, and leaves any other text as it is.
func plainInteger(text []byte, buf *[]byte) []byte {
	if _, rest := table.CutDigits(text); len(rest) == 0 {
		return text
	}
	if v, ok := parseInteger(text); ok {
		*buf = strconv.AppendInt((*buf)[:0], v, 10)
		return *buf
	}
	return text
}

func isNumber(text string) bool {
	_, isDecimal := table.ParseDecimal([]byte(text))
	_, isWord := table.ParseWord(text)
	return isDecimal || isWord && !isBool(text) || table.IsNumber(text)
}

// isQuantity also reports what a spreadsheet shows for a number, such as $9.50 or 12%.
func isQuantity(text string) bool {
	return isNumber(strings.TrimFunc(norm.NFKC.String(text), func(c rune) bool { return c == '%' || c == ' ' || unicode.Is(unicode.Sc, c) }))
}

// isCode reports digits that a number would not keep, such as a postcode's or a 64-bit id's.
func isCode(text string) bool {
	digits, rest := table.CutDigits([]byte(strings.TrimPrefix(text, "-")))
	return len(rest) == 0 && (len(digits) > 1 && digits[0] == '0' || len(digits) > 15)
}

// numpyFloat matches a float as NumPy prints it, with nothing after its point.
var numpyFloat = regexp.MustCompile(`(\d)\.([\s\]e])`)

// listItems passes the items of a list in JSON, or as Python or NumPy prints one, to fn. An item is marked if it is in
// quotes. Lists inside the list are flattened.
func listItems(p *jsonrec.Parser, text []byte, fn func(item []byte, marked bool) error) error {
	if len(text) == 0 || text[0] != '[' {
		return errors.New("is not a list")
	}
	var visit func()
	visit = func() {
		for range p.Items() {
			var err error
			switch p.Kind() {
			case jsonrec.List:
				visit()
			case jsonrec.Text:
				err = fn(p.Text(), true)
			case jsonrec.Word:
				err = fn(p.Word(), false)
			default:
				err = errors.New("has an item that is an object")
			}
			if err != nil {
				p.Fail(err)
			}
		}
	}
	p.Reset(text)
	if p.Skip(); p.End() != nil {
		text = table.AppendLiteral(nil, numpyFloat.ReplaceAll(text, []byte("${1}.0${2}")))
		p.Reset(text)
		if p.Skip(); p.End() != nil {
			return errors.New("is not a whole list")
		}
	}
	p.Reset(text)
	visit()
	return p.End()
}

// items returns the items of all the values as a sample, and the lengths of the lists that are not empty. It reports
// false unless most values are lists.
func (s sample) items() (items sample, lengths []int, ok bool) {
	var p jsonrec.Parser
	items.forms = map[form]bool{}
	ok = s.most(func(v string) bool {
		n := len(items.values)
		err := listItems(&p, []byte(v), func(item []byte, marked bool) error {
			if marked {
				items.forms[markedTexts] = true
			}
			if marked || string(item) != "null" {
				items.values = append(items.values, string(item))
			} else {
				n--
			}
			return nil
		})
		if n = len(items.values) - n; err == nil && n > 0 {
			lengths = append(lengths, n)
		}
		items.values = items.values[:min(len(items.values), 16*sampleSize)]
		return err == nil
	})
	slices.Sort(lengths)
	return items, lengths, ok
}

// split returns the pieces of all the values as a sample.
func (s sample) split(separator string) (pieces sample) {
	for _, v := range s.values {
		for piece := range strings.SplitSeq(v, separator) {
			pieces.values = append(pieces.values, strings.TrimSpace(piece))
		}
	}
	return pieces
}

// inferType chooses the type of a column.
func (s sample) inferType(column *rawColumn) Type {
	items, lengths, areLists := s.items()
	switch bare := !s.forms[markedTexts]; {
	case column.categorical:
		return Categorical
	case s.forms[instants]:
		return Timestamp
	case len(s.values) == 0 && (s.forms[float32s] || s.forms[float64s] || s.forms[int64s]):
		return Numerical
	case len(s.values) == 0:
		return Text // which takes whatever a later day brings
	case areLists && !s.forms[vectors] && (items.forms[markedTexts] || len(items.values) == 0 || items.all(isPlainInteger)):
		return Multicategorical
	case areLists && len(lengths) > 0 && lengths[0] == lengths[len(lengths)-1] && items.all(isNumber):
		return Embedding
	case areLists:
		return Text
	case s.all(isBool):
		return Categorical
	case bare && s.most(isQuantity) && s.share(isCode) == 0:
		if s.all(isInteger) && !s.hasFloats() && slices.Min(s.counts()) >= leastRepeats {
			return Categorical
		}
		return Numerical
	case s.forms[float32s] || s.forms[float64s]:
		return Numerical
	case s.most(func(v string) bool { return !isNumber(v) && timestamp.IsDate(v) }):
		return Timestamp
	case s.share(func(v string) bool { return strings.Contains(v, "|") }) >= 0.1 && s.split("|").repeats():
		return Multicategorical
	case s.repeats():
		return Categorical
	}
	return Text
}

func isPlainInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

// hasFloats reports numbers that are stored or spelled as floats.
func (s sample) hasFloats() bool {
	return s.forms[float32s] || s.forms[float64s] || !s.all(isPlainInteger)
}

// repeats reports short values that occur often enough to be categories. In a small table any repeat will do.
func (s sample) repeats() bool {
	size := 0
	for _, v := range s.values {
		size += len(v)
	}
	n, distinct := len(s.values), len(s.counts())
	return size <= longestCategory*n && (2*distinct <= n || distinct < n && n < 50)
}

// describe works out how a column of some type is to be read.
func (s sample) describe(name string, kind Type) (Column, error) {
	c := Column{Name: name, Type: kind}
	items, lengths, areLists := s.items()
	switch kind {
	case Numerical:
		if len(s.forms) == 1 && s.forms[float32s] {
			c.Values = float32Values
		}
	case Embedding:
		if len(lengths) == 0 {
			return c, errors.New("has no list of numbers from which to learn the length of an embedding")
		}
		if c.Dim = lengths[len(lengths)/2]; c.Dim > maxDim {
			return c, errors.New("has embeddings of more than " + strconv.Itoa(maxDim) + " numbers, which is the limit")
		}
	case Multicategorical:
		if !areLists {
			c.Separator = "|"
			for _, separator := range []string{",", ";", "|"} {
				if s.share(func(v string) bool { return strings.Contains(v, separator) }) > 0 {
					c.Separator = separator
				}
			}
			items = s.split(c.Separator)
		}
		s = items
		fallthrough
	case Categorical:
		switch {
		case s.all(isBool):
			c.Values = boolValues
		case s.integers():
			c.Values = integerValues
		}
	}
	return c, nil
}

// integers reports whole numbers that are not marked as text.
func (s sample) integers() bool { return !s.forms[markedTexts] && s.all(isInteger) }
