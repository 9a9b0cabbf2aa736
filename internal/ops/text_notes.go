package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text"
)

// describe completes the reply with some counts, the dataset's settings, and notes.
func (r *TextImportReply) describe(tx *store.Tx, counts text.Counts, ignore []string) error {
	d, err := text.Open(tx, r.Name)
	if err != nil {
		return err
	}
	r.TextCounts, r.TextSettings = TextCounts(counts), settingsOf(d)
	r.remark(ignore)
	return nil
}

// noteClashes notes the other datasets that give a class other ids.
func (r *TextImportReply) noteClashes(ctx context.Context, tx *store.Tx) error {
	d, err := text.Open(tx, r.Name)
	if err != nil {
		return err
	}
	clashes, err := d.Clashes(ctx, tx, r.Name)
	for _, c := range clashes[:min(len(clashes), 3)] {
		r.Notes = append(r.Notes, fmt.Sprintf("the class %q has other ids in %q, so one model cannot serve both; ‹labels_from› gives a data set another's", c.Class, c.Dataset))
	}
	return err
}

// noteMoved notes the first label that has not kept the id that the input gives it.
func (r *TextImportReply) noteMoved(suggested []string) {
	ids := map[string]int{}
	for id, label := range r.Labels {
		ids[label] = id
	}
	for was, label := range suggested {
		if id, found := ids[label]; found && id != was {
			r.Notes = append(r.Notes, fmt.Sprintf("the file has other ids than the input, and keeps them: %q is %d, not %d; ‹labels› chooses the ids", label, id, was))
			return
		}
	}
}

// remark notes the spans that have no label, and what may be a mistake in naming a field or a class.
func (r *TextImportReply) remark(ignore []string) {
	if r.Repeated > 0 {
		r.Notes = append(r.Notes, plural.Count(r.Repeated, "record")+" repeated an earlier id; such documents stay on one side of a split, but cannot be "+
			"updated, deleted or given predictions; ‹id_field› names a field that tells them apart")
	}
	if r.Dropped > 0 {
		r.Notes = append(r.Notes, "dropped "+plural.Count(r.Dropped, "span")+" with no token of its own, as when one lies within another; ‹ignore› leaves out a class that hides others")
	}
	for _, class := range ignore {
		if r.Classes[class] == 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("no span has the ignored class %q", class))
		}
	}
	byPlainName := map[string]string{}
	for _, class := range slices.Sorted(maps.Keys(r.Classes)) {
		plain := strings.ToLower(strings.TrimSpace(class))
		if other, ok := byPlainName[plain]; ok {
			r.Notes = append(r.Notes, fmt.Sprintf("%q and %q are taken as two classes", other, class))
		}
		byPlainName[plain] = class
	}
}
