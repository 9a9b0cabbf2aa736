package textfile

import (
	"bytes"
	"errors"

	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/text"
)

// spans appends those of a list, of an object that has a list for each field, or of JSON within text.
func (p *parser) spans(all []text.Span, json []byte, depth int) []text.Span {
	if isNothing(json) {
		return all
	}
	if depth > 3 {
		p.fail("the spans lie too deep in other lists")
		return all
	}
	p.read(json, "the spans", func(in *jsonrec.Parser) {
		switch in.Kind() {
		case jsonrec.Text:
			all = p.spans(all, bytes.TrimSpace(in.Text()), depth+1)
		case jsonrec.Object:
			all = p.columns(all, in)
		default:
			annotated, cancelled := false, false
			for range in.Items() {
				var f fields
				if in.Kind() == jsonrec.List {
					tuple(in, &f)
				} else {
					gather(in, &f, p.span, roleValue)
				}
				switch {
				case f[roleResult].json == nil:
					all = p.addSpan(all, &f, depth > 0)
				case !annotated && string(f[roleCancelled].json) != "true": // Label Studio has one for each annotator
					all, annotated = p.spans(all, f[roleResult].json, depth+1), true
				default:
					cancelled = true
				}
			}
			if cancelled && !annotated {
				p.fail("%w", text.ErrRejected)
			}
		}
	})
	return all
}

// tuple reads a start, an end and a class.
func tuple(in *jsonrec.Parser, f *fields) {
	order := [...]role{roleStart, roleEnd, roleClass, roleNone}
	for i := range in.Items() {
		f.set(key{role: order[min(i, len(order)-1)]}, in.Skip())
	}
}

func (p *parser) columns(all []text.Span, in *jsonrec.Parser) []text.Span {
	var rows []fields
	n := -1
	for name := range in.Fields() {
		k, count := lookUp(p.span, name), 0
		if json := in.Skip(); k.role == roleNone && !isNothing(json) && json[0] == '[' && bytes.Contains(json, []byte("{")) {
			all = p.spans(all, json, 3) // one of spaCy's groups
		} else if k.role != roleNone && !isNothing(json) {
			p.read(json, "the spans", func(in *jsonrec.Parser) {
				for i := range in.Items() {
					if count++; i == len(rows) {
						rows = append(rows, fields{})
					}
					rows[i].set(k, in.Skip())
				}
			})
			if n >= 0 && count != n {
				in.Fail(errors.New("their fields have unequal lengths"))
			}
			n = count
		}
	}
	for i := range rows {
		all = p.addSpan(all, &rows[i], false)
	}
	return all
}

// addSpan passes over Label Studio's relations and choices, which come among its results.
func (p *parser) addSpan(all []text.Span, f *fields, mixed bool) []text.Span {
	if mixed && f.has(roleType) && !f.has(roleStart) && !f.has(rolePosition) || mixed && string(f[roleType].json) == `"textarea"` {
		return all
	}
	if string(f[roleAnswer].json) == `"reject"` {
		return all
	}
	var s text.Span
	if position := p.integers(f[rolePosition].json, "a span's position", false); len(position) == 2 && !f.has(roleStart) {
		s.Start, s.End = position[0], position[1]
	} else if f.has(roleStart) && f.has(roleEnd) {
		p.read(f[roleStart].json, "a span's start", func(in *jsonrec.Parser) { s.Start = integerOf(in, false) })
		p.read(f[roleEnd].json, "a span's end", func(in *jsonrec.Parser) { s.End = integerOf(in, false) })
	} else {
		p.fail("span %d has no start and end; ‹start_field› and ‹end_field› name them", len(all)+1)
	}
	for _, r := range [...]role{roleValue, roleQuote} {
		if json := f[r].json; len(json) > 0 && json[0] == '"' {
			s.Text = p.word(json, "a span's text")
		}
	}
	class := f[roleClass].json
	if isNothing(class) && !mixed {
		class = f[roleType].json
	}
	switch {
	case isNothing(class):
		p.fail("span %d has no class; ‹class_field› names it", len(all)+1)
	case class[0] == '[':
		p.read(class, "a span's classes", func(in *jsonrec.Parser) {
			for range in.Items() {
				s.Class = wordOf(in)
				all = append(all, s)
			}
		})
	default:
		s.Class = p.word(class, "a span's class")
		all = append(all, s)
	}
	return all
}
