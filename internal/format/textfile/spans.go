package textfile

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ladle/ladle/text"
)

// spans reads a record's spans. They may come from several annotators, as in Label Studio and the old doccano.
func (p *parser) spans(v value) []text.Span {
	var all []annotation
	cancelled := false
	for f := range p.spanFields(v) {
		by := p.annotator(f[roleAnnotator].value)
		switch {
		case string(f[roleCancelled].value) == "true":
			cancelled = true
		case f[roleResult].value != nil:
			all = append(all, annotation{by, p.regions(f[roleResult].value), string(f[roleTruth].value) == "true"})
		default:
			i := slices.IndexFunc(all[:min(len(all), maxAnnotators)], func(a annotation) bool { return a.by == by })
			if i < 0 {
				i = len(all)
				all = append(all, annotation{by: by})
			}
			all[i].spans = p.addSpan(all[i].spans, f)
		}
	}
	if all == nil && !cancelled {
		return nil
	}
	return p.choose(all)
}

// spanFields gives the fields of each item of a list. The list may be written within a text, or by column, as an
// object that has a list for each field. What it gives lasts until the next item.
func (p *parser) spanFields(v value) iter.Seq[*fields] {
	const what = "the spans"
	if v.kind() == '"' {
		v = bytes.TrimSpace([]byte(p.word(v, what)))
	}
	return func(yield func(*fields) bool) {
		lists := []value{v}
		var columns [roles][]value
		var f fields
		rows := 0
		if v.kind() == '{' {
			lists, rows = p.columns(v, &columns)
		}
		for i := range rows {
			f = fields{}
			for role, column := range columns {
				if column != nil {
					f[role].value = column[i]
				}
			}
			if !yield(&f) {
				return
			}
		}
		for _, list := range lists {
			for _, item := range p.items(list, what) {
				p.readSpanFields(&f, item)
				if !yield(&f) {
					return
				}
			}
		}
	}
}

// columns splits an object of lists by role. It also returns any other lists of objects, which are spaCy's groups.
func (p *parser) columns(v value, columns *[roles][]value) (groups []value, rows int) {
	var f fields
	for k, list := range p.members(v, p.span, "the spans") {
		if k.role != roleNone {
			f.set(k, list)
		} else if list.itemKind() == '{' {
			groups = append(groups, list)
		}
	}
	for role := range f {
		for _, item := range p.items(f[role].value, "the spans") {
			columns[role] = append(columns[role], item)
		}
		if n := len(columns[role]); n > 0 && rows > 0 && n != rows {
			p.fail("the spans: their fields have unequal lengths")
			return nil, 0
		}
		rows = max(rows, len(columns[role]))
	}
	return groups, rows
}

// readSpanFields reads an object, or a list of a start, an end and a class.
func (p *parser) readSpanFields(f *fields, item value) {
	*f = fields{}
	if item.kind() == '[' {
		for i, v := range p.items(item, "the spans") {
			f[[...]role{roleStart, roleEnd, roleClass, roleNone}[min(i, 3)]].value = v
		}
		return
	}
	p.gather(f, item, p.span, "the spans")
	if inner := f[roleValue].value; inner.kind() == '{' {
		p.gather(f, inner, p.span, "the spans")
	}
}

// addSpan appends a span for each of the classes that it has.
func (p *parser) addSpan(all []text.Span, f *fields) []text.Span {
	if string(f[roleAnswer].value) == `"reject"` {
		return all
	}
	var s text.Span
	if !f[roleStart].isEmpty() && !f[roleEnd].isEmpty() {
		s.Start = p.integer(f[roleStart].value, "a span's start")
		s.End = p.integer(f[roleEnd].value, "a span's end")
	} else if position := p.integers(f[rolePosition].value, "a span's position"); len(position) == 2 {
		s.Start, s.End = position[0], position[1]
	} else {
		p.fail("span %d has no start and end; ‹start_field› and ‹end_field› name them", len(all)+1)
	}
	for _, role := range [...]role{roleValue, roleQuote} {
		if f[role].kind() == '"' {
			s.Text = p.word(f[role].value, "a span's text")
		}
	}
	f.set(key{role: roleClass, rank: len(p.span)}, f[roleType].value)
	classes := f[roleClass].value
	if classes.isEmpty() {
		p.fail("span %d has no class; ‹class_field› names it", len(all)+1)
	}
	if classes.kind() != '[' {
		s.Class = p.word(classes, "a span's class")
		return append(all, s)
	}
	for _, class := range p.items(classes, "a span's classes") {
		s.Class = p.word(class, "a span's classes")
		all = append(all, s)
	}
	return all
}
