package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

const (
	maxPageItems = 1000
	// briefWidth is how many characters of a value a page or a brief record has by default.
	briefWidth = 200
	// scanTime is how long a bounded read goes on. It always reads scanRecords records or items first.
	scanTime    = 250 * time.Millisecond
	scanRecords = 2048
)

// StateItemsRequest reads a page of a dict or a list, or one Key of a dict.
type StateItemsRequest struct {
	Kind         store.Kind `wire:"-"`
	Name, At     string
	First, Limit int // Limit is 50 by default, and at most maxPageItems
	Key          *string
	Width        int  // the most characters of each value
	Encoded      bool // gives a checkpoint's keys, not its saved values
}

// StateItemsReply has the page.
type StateItemsReply struct {
	StateReply
	Total      int         `json:"total"`
	Checkpoint bool        `json:"checkpoint"`
	Base       *StateBase  `json:"base,omitempty"`
	Items      []StateItem `json:"items"`
}

// A StateItem is a value as JSON text, which may have been Cut short.
type StateItem struct {
	Key   *string `json:"key,omitempty"`
	Index int     `json:"index"`
	Text  string  `json:"text"`
	Cut   bool    `json:"cut,omitempty"`
	// Revision is that of the record that wrote the value, and Version that of its commit. Revision is 0 for the first
	// content, and nil if the record was discarded or lies too far back.
	Revision *int64        `json:"revision,omitempty"`
	Version  store.Version `json:"version,omitzero"`
}

func cutText(text string, width int) (_ string, isCut bool) {
	if utf8.RuneCountInString(text) <= width {
		return text, false
	}
	return fmt.Sprintf("%.*s", width, text), true
}

// StateItems reads a page, and finds the record that wrote each of its values. A page of a dict reads the keys before
// it too.
func StateItems(ctx context.Context, call *Call, req StateItemsRequest) (*StateItemsReply, error) {
	const maxWidth = 100_000
	req.Limit, req.Width = cmp.Or(req.Limit, 50), cmp.Or(req.Width, briefWidth)
	if min(req.First, req.Limit, req.Width) < 0 || req.Limit > maxPageItems || req.Width > maxWidth {
		return nil, invalid("first cannot be negative, limit must be from 1 to %d, and width from 1 to %d", maxPageItems, maxWidth)
	}
	if req.Key != nil && req.Kind != mutlog.DictKind {
		return nil, invalid("only a dict has keys")
	}
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	s, err := openState(snap, req.Kind, req.Name, nil)
	if err != nil {
		return nil, err
	}
	total, lenErr := s.Len()
	revision, revisionErr := s.Revision()
	base, baseErr := s.Base()
	info, err := snap.Stat(req.Name)
	if err = errors.Join(lenErr, revisionErr, baseErr, err); err != nil {
		return nil, err
	}
	reply := &StateItemsReply{StateReply: StateReply{snap.Version(), req.Name, revision}, Total: total, Base: (*StateBase)(base), Items: []StateItem{}}
	d, isDict := s.(*mutlog.Dict)
	if isDict {
		if reply.Checkpoint, err = d.Has(generatorsKey); err != nil {
			return nil, err
		}
	}
	if reply.Checkpoint && !req.Encoded && req.Key == nil {
		return reply, req.readSaved(ctx, snap, d, reply)
	}
	if err := req.readPage(ctx, s, reply); err != nil {
		return nil, err
	}
	if revision == 0 {
		for i := range reply.Items {
			reply.Items[i].Version = info.Changed
		}
	}
	return reply, findWriters(ctx, s, revision, reply.Items)
}

func (req StateItemsRequest) item(key *string, index int, text string) StateItem {
	item := StateItem{Key: key, Index: index}
	item.Text, item.Cut = cutText(text, req.Width)
	return item
}

func (req StateItemsRequest) readSaved(ctx context.Context, snap *store.Snapshot, d *mutlog.Dict, reply *StateItemsReply) error {
	values, err := savedValues(ctx, snap, req.Name, d)
	slices.SortStableFunc(values, func(a, b savedValue) int { return a.rank() - b.rank() })
	reply.Total = len(values)
	for i := req.First; i < len(values) && len(reply.Items) < req.Limit; i++ {
		reply.Items = append(reply.Items, req.item(&values[i].path, i, values[i].text))
	}
	return err
}

// rank puts plain values before arrays, and of each those with short paths first, such as progress.step. What Ladle
// itself saves comes last.
func (v savedValue) rank() (rank int) {
	if v.part == generatorsKey || v.part == aboutKey {
		return 4
	}
	if v.isArray {
		rank = 2
	}
	if strings.Count(v.path, ".")+strings.Count(v.path, "[") > 1 {
		rank++
	}
	return rank
}

func (req StateItemsRequest) readPage(ctx context.Context, s state, reply *StateItemsReply) error {
	add := func(key *string, index int, value any, err error) error {
		text, err := asJSON(value, err)
		reply.Items = append(reply.Items, req.item(key, index, string(text)))
		return err
	}
	switch s := s.(type) {
	case *mutlog.List:
		for i := req.First; i < reply.Total && len(reply.Items) < req.Limit; i++ {
			value, err := s.Get(i)
			if err := add(nil, i, value, err); err != nil {
				return err
			}
		}
	case *mutlog.Dict:
		if req.Key != nil {
			value, err := s.Get(*req.Key)
			return add(req.Key, 0, value, err)
		}
		i := 0
		for item, err := range s.All(ctx) {
			if i >= req.First {
				err = add(new(item.Key), i, item.Value, err)
			}
			if err != nil || len(reply.Items) == req.Limit {
				return err
			}
			i++
		}
	}
	return nil
}

// findWriters walks back through the records from a revision, until it has met the one that wrote each item. It follows
// a list's item as it moves, and a rollback to the revision that came back.
func findWriters(ctx context.Context, s state, revision int64, items []StateItem) error {
	pending := make([]*tracedItem, len(items))
	for i := range items {
		pending[i] = &tracedItem{&items[i], items[i].Index}
	}
	for start := time.Now(); len(pending) > 0 && revision > 0; {
		records, err := recordsUpTo(ctx, s, revision)
		if err != nil || len(records) == 0 || records[len(records)-1].Revision != revision {
			return err
		}
		for _, r := range slices.Backward(records) {
			if r.Revision != revision { // a rollback has undone it, or gc has discarded the next one
				continue
			}
			revision--
			if r.Op == mutlog.Rollback {
				revision = r.Target
				continue
			}
			pending = slices.DeleteFunc(pending, func(t *tracedItem) bool { return t.undo(&r) })
		}
		if time.Since(start) > scanTime {
			break
		}
	}
	if revision == 0 {
		for _, t := range pending {
			t.item.Revision = new(int64(0))
		}
	}
	return nil
}

// recordsUpTo returns the last scanRecords records up to a revision, without their values.
func recordsUpTo(ctx context.Context, s state, revision int64) (records []mutlog.Record, err error) {
	for r, err := range s.Records(ctx, revision-scanRecords+1) {
		if err != nil || r.Revision > revision {
			return records, err
		}
		r.Value = nil
		records = append(records, r)
	}
	return records, nil
}

// A tracedItem is an item with the index that it had at the revision that the walk has reached.
type tracedItem struct {
	item  *StateItem
	index int
}

// undo steps back over a record, and reports whether that record wrote the item.
func (t *tracedItem) undo(r *mutlog.Record) (wrote bool) {
	switch {
	case t.item.Key != nil:
		wrote = r.HasValue && r.Key == *t.item.Key
	case r.HasValue && r.Index == t.index:
		wrote = true
	case r.Op == mutlog.Permute && t.index < len(r.Order):
		t.index = r.Order[t.index]
	case r.Op == mutlog.Insert && r.Index < t.index:
		t.index--
	case r.Op == mutlog.Del && r.Index <= t.index:
		t.index++
	}
	if wrote {
		t.item.Revision, t.item.Version = new(r.Revision), r.Version
	}
	return wrote
}
