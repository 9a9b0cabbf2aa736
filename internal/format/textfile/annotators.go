package textfile

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
)

// This file has the rules for tasks, which several people may have annotated, or nobody. Label Studio's JSON has a
// record for each task, with its text under "data". Its JSON-MIN and CSV are flat: they have a record for each
// annotation, with the task's id.

// maxAnnotators limits the search for the spans that one annotator has given a record.
const maxAnnotators = 100

// An annotation is the spans that one person has given to a text.
type annotation struct {
	by    [2]string // the annotator's id and address, either of which may be unknown
	spans []text.Span
	truth bool // it is marked as the ground truth
}

func (p *parser) annotator(v value) (by [2]string) {
	if v.kind() != '{' {
		return [2]string{p.word(v, "the annotator")}
	}
	for k, member := range p.members(v, annotatorKeys, "the annotator") {
		if k.role != roleNone {
			by[k.rank] = p.word(member, "the annotator")
		}
	}
	return by
}

// choose returns the spans that count. It rejects a task that has no annotation, and refuses to pick among several that
// differ. Unless the user has chosen an annotator, an annotation that is marked as the ground truth wins. A task that
// only others than the chosen one have annotated is rejected too.
func (p *parser) choose(all []annotation) []text.Span {
	switch choice := p.opts.Annotator; choice {
	case "":
		if slices.ContainsFunc(all, func(a annotation) bool { return a.truth }) {
			all = slices.DeleteFunc(all, func(a annotation) bool { return !a.truth })
		}
	case "first":
		all = all[:min(len(all), 1)]
	case "all":
		for ; len(all) > 1; all = all[1:] {
			all[1].spans = append(all[0].spans, all[1].spans...)
		}
		if len(all) > 0 {
			return distinct(all[0].spans)
		}
	default:
		all = slices.DeleteFunc(all, func(a annotation) bool { return !slices.Contains(a.by[:], choice) })
	}
	if len(all) == 0 {
		p.unannotated.Add(1)
		p.fail("%w", text.ErrRejected)
		return nil
	}
	for _, other := range all[1:] {
		if slices.CompareFunc(distinct(all[0].spans), distinct(other.spans), compareSpans) != 0 {
			p.fail("the annotators %s and %s disagree; pass ‹annotator› with one of them, ‹annotator=first› for the first that each text has, "+
				"or ‹annotator=all› for the spans of all", table.Quote(cmp.Or(all[0].by[0], "?")), table.Quote(cmp.Or(other.by[0], "?")))
			break
		}
	}
	return all[0].spans
}

func compareSpans(a, b text.Span) int {
	return cmp.Or(a.Start-b.Start, a.End-b.End, strings.Compare(a.Class, b.Class))
}

func distinct(spans []text.Span) []text.Span {
	sorted := slices.SortedFunc(slices.Values(spans), compareSpans)
	return slices.CompactFunc(sorted, func(a, b text.Span) bool { return compareSpans(a, b) == 0 })
}

// Unannotated counts the records that Parse has rejected for lack of an annotation.
func (r *Reader) Unannotated() int64 { return r.unannotated.Load() }

// openData adds the fields of the object "data" to those of its record. In a task, the object is what was uploaded,
// so any spans in it are not the annotators'.
func (p *parser) openData(f *fields) {
	outer := *f
	p.gather(f, outer[roleData].value, p.record, "")
	data := outer[roleData].value
	if f[roleText].value == nil && p.opts.Text == "" {
		var only []value
		for _, v := range p.members(data, nil, "") {
			only = append(only, v)
		}
		if len(only) == 1 && only[0].kind() == '"' { // a project may give its text any name
			f[roleText].value = only[0]
		}
	}
	spans := outer[roleSpans]
	isTask := slices.Contains([]string{"annotations", "completions", "predictions"}, spans.name)
	if isTask || outer[rolePredictions].value != nil && p.opts.Spans == "" {
		f[roleSpans] = spans
		if spans.isEmpty() {
			p.choose(nil)
		}
	}
}

// regions reads the results of one annotation. It passes over relations, and over answers that are not labels.
func (p *parser) regions(results value) (spans []text.Span) {
	answers := []string{"choices", "textarea", "rating", "number", "datetime"}
	for f := range p.spanFields(results) {
		kind := p.word(f[roleType].value, "a result's type")
		if slices.Contains(answers, kind) || kind != "" && f[roleStart].isEmpty() && f[roleEnd].isEmpty() && f[rolePosition].isEmpty() {
			continue
		}
		f[roleType] = field{} // it is not the class
		spans = p.addSpan(spans, f)
	}
	return spans
}

// readFlatTask reads a list of the flat records that one task has.
func (p *parser) readFlatTask(r *text.Record, rows value) {
	var all []annotation
	for _, row := range p.items(rows, "") {
		var f fields
		p.gather(&f, row, p.record, "")
		p.readText(r, &f)
		if p.word(f[roleAnnotationID].value, "annotation_id") == "" {
			continue
		}
		a := annotation{by: p.annotator(f[roleAnnotator].value)}
		// A project may give its spans any name, so they are told by their fields.
		for k, v := range p.members(row, p.record, "") {
			if p.opts.Spans == "" && holdsSpans(v) && mentionsRegions(v) || p.opts.Spans != "" && k.role == roleSpans {
				a.spans = append(a.spans, p.regions(v)...)
			}
		}
		all = append(all, a)
	}
	r.Spans = p.choose(all)
}

// mentionsRegions looks for the names that Label Studio gives to a span's fields, which may lie within a text.
func mentionsRegions(v value) bool {
	return bytes.Contains(v, []byte(`"labels`)) && bytes.Contains(v, []byte(`"start`))
}

// flatTaskOf returns the id and the text of a flat record, or "" for any other record.
func (r *Reader) flatTaskOf(raw value) string {
	if raw.kind() != '{' || !bytes.Contains(raw, []byte(`"annotation_id"`)) {
		return ""
	}
	p := parser{Reader: r}
	var f fields
	p.gather(&f, raw, r.record, "")
	if p.err != nil || f[roleAnnotationID].value == nil || f[roleAnnotator].value == nil {
		return ""
	}
	if f[roleLeadTime].value == nil && !f[roleAnnotationID].isEmpty() && !mentionsRegions(raw) { // another tool's
		return ""
	}
	return string(f[roleID].value) + " " + string(f[roleText].value)
}

// JoinTasks puts the flat records of each task, which follow each other, into one record for Parse.
func (r *Reader) JoinTasks(records iter.Seq2[text.Record, error]) iter.Seq2[text.Record, error] {
	return func(yield func(text.Record, error) bool) {
		var held text.Record
		var heldTask string
		release := func() bool {
			held.Raw = append(held.Raw, ']')
			return yield(held, nil)
		}
		for record, err := range records {
			task := r.flatTaskOf(record.Raw)
			if task != "" && task == heldTask && len(held.Raw) < jsonrec.MaxRecordBytes {
				held.Raw = append(append(held.Raw, ','), record.Raw...)
				continue
			}
			if heldTask != "" && !release() {
				return
			}
			heldTask = task
			if task != "" {
				held = record
				held.Raw = append([]byte("["), record.Raw...)
			} else if !yield(record, err) {
				return
			}
		}
		if heldTask != "" {
			release()
		}
	}
}
