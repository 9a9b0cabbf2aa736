package ops

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/ladle/ladle/text"
)

// maxDiffed is how many documents a TextDiff lists, and how many spans for each.
const maxDiffed = 100

// A TextDiff counts the documents that differ, matched by id, and lists the first of them.
type TextDiff struct {
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
	// Changed documents have another text, other spans or other windows.
	Changed       int64          `json:"changed"`
	OtherSettings bool           `json:"other_settings"`
	Documents     []DocumentDiff `json:"documents"`
}

// A DocumentDiff is a document that was added or removed, or whose text or spans have changed.
type DocumentDiff struct {
	ID           string     `json:"id"`
	Change       string     `json:"change"` // added, removed, text or spans
	AddedSpans   []TextSpan `json:"added_spans"`
	RemovedSpans []TextSpan `json:"removed_spans"`
}

func diffTexts(ctx context.Context, before, after *text.Dataset) (Detail, error) {
	d := &TextDiff{OtherSettings: !reflect.DeepEqual(before.Settings(), after.Settings()), Documents: []DocumentDiff{}}
	earlier := map[string][]int64{} // documents with one id are matched in their order
	for i := range before.Counts().Documents {
		id, err := before.ID(i)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		earlier[id] = append(earlier[id], i)
	}
	var windows [2]text.Window
	for i := range after.Counts().Documents {
		now, err := after.Document(i)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		numbers := earlier[now.ID]
		if len(numbers) == 0 {
			d.Added++
			d.list(now.ID, "added", nil, now.Spans)
			continue
		}
		earlier[now.ID] = numbers[1:]
		was, err := before.Document(numbers[0])
		if err != nil {
			return nil, err
		}
		same := was.Windows == now.Windows
		if was.Text != now.Text {
			same = false
			d.list(now.ID, "text", was.Spans, now.Spans)
		} else if !slices.Equal(was.Spans, now.Spans) {
			same = false
			d.list(now.ID, "spans", was.Spans, now.Spans)
		}
		for k := int64(0); same && k < now.Windows; k++ {
			v, w := &windows[0], &windows[1]
			if err := cmp.Or(before.Window(was.FirstWindow+k, v), after.Window(now.FirstWindow+k, w)); err != nil {
				return nil, err
			}
			same = slices.Equal(v.InputIDs, w.InputIDs) && slices.Equal(v.Labels, w.Labels) && slices.Equal(v.Offsets, w.Offsets)
		}
		if !same {
			d.Changed++
		}
	}
	if err := d.listRemoved(before, earlier); err != nil || d.Added+d.Removed+d.Changed == 0 && !d.OtherSettings {
		return nil, err
	}
	return d, nil
}

func (d *TextDiff) listRemoved(before *text.Dataset, unmatched map[string][]int64) error {
	var removed []int64
	for _, numbers := range unmatched {
		removed = append(removed, numbers...)
	}
	slices.Sort(removed)
	d.Removed = int64(len(removed))
	for _, i := range removed[:min(len(removed), maxDiffed)] {
		was, err := before.Document(i)
		if err != nil {
			return err
		}
		d.list(was.ID, "removed", was.Spans, nil)
	}
	return nil
}

func (d *TextDiff) list(id, change string, was, now []text.Span) {
	if len(d.Documents) < maxDiffed {
		d.Documents = append(d.Documents, DocumentDiff{id, change, spansOf(spansBeyond(now, was)), spansOf(spansBeyond(was, now))})
	}
}

// spansBeyond returns the first of some spans that are not among the others.
func spansBeyond(spans, others []text.Span) (rest []text.Span) {
	left := map[text.Span]int{}
	for _, s := range others {
		left[s]++
	}
	for _, s := range spans {
		left[s]--
		if left[s] < 0 && len(rest) < maxDiffed {
			rest = append(rest, s)
		}
	}
	return rest
}

// Summary implements Detail.
func (d *TextDiff) Summary() string {
	summary := fmt.Sprintf("documents +%d -%d, %d changed", d.Added, d.Removed, d.Changed)
	if d.OtherSettings {
		summary += "; other settings or labels"
	}
	return summary
}

// Lines implements Detail. It leaves out the documents that were added.
func (d *TextDiff) Lines() (lines []string) {
	for _, doc := range d.Documents {
		switch doc.Change {
		case "added":
			continue
		case "removed":
			lines = append(lines, fmt.Sprintf("- %.40q", doc.ID))
			continue
		case "text":
			lines = append(lines, fmt.Sprintf("~ %.40q has another text", doc.ID))
		}
		for i, spans := range [][]TextSpan{doc.RemovedSpans, doc.AddedSpans} {
			for _, s := range spans {
				lines = append(lines, fmt.Sprintf("%c %.40q %d-%d %s %.60q", "-+"[i], doc.ID, s.Start, s.End, s.Class, s.Text))
			}
		}
	}
	return lines
}
