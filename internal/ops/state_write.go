package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// updateState commits fn's changes of a dict or a list. It learns the revision only
// afterwards, since asking is a read and could cause a conflict.
func (w Write) updateState(ctx context.Context, call *Call, kind store.Kind, name string, fn func(*store.Tx) error) (*StateReply, error) {
	version, err := w.update(ctx, call, fn, name)
	if err != nil {
		return nil, err
	}
	if call.Transaction != nil {
		return &StateReply{Name: name}, nil
	}
	reply, err := StateRef{Kind: kind, Name: name, At: fmt.Sprint(version)}.read(call, func(state) error { return nil })
	if errors.Is(err, store.ErrDiscarded) { // a gc has discarded it already
		return &StateReply{Version: version, Name: name, Revision: -1}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("version %d was made, but cannot be read back: %w", version, err)
	}
	return &reply, nil
}

// StateEditRequest makes some edits of a dict or a list in one commit, or none of them.
// An edit that adds a value creates one that is missing.
type StateEditRequest struct {
	Kind  store.Kind `wire:"-"`
	Name  string
	Edits []Edit
	Write
}

// JSON is a value as text.
type JSON = wire.JSON

// An Edit is one record to write.
type Edit struct {
	Op       string // "set", "del" or "rollback"; for a list also "insert", "append" or "permute"
	Key      *string
	Index    *int
	Value    JSON
	Order    []int
	Revision *int64
}

// StateEdit makes the edits in one commit.
func StateEdit(ctx context.Context, call *Call, req StateEditRequest) (*StateReply, error) {
	if len(req.Edits) == 0 {
		return nil, invalid("there is nothing to write")
	}
	return req.updateState(ctx, call, req.Kind, req.Name, func(tx *store.Tx) error {
		s, err := openState(tx, req.Kind, req.Name, nil)
		if errors.Is(err, store.ErrNotFound) && req.Edits[0].adds(req.Kind) {
			s, err = createState(ctx, tx, req.Kind, req.Name)
		}
		for i := 0; err == nil && i < len(req.Edits); i++ {
			err = req.Edits[i].apply(s, req.Kind)
		}
		return err
	})
}

func (e Edit) adds(kind store.Kind) bool {
	return e.Op == "set" && kind == mutlog.DictKind || e.Op == "insert" || e.Op == "append"
}

func (e Edit) apply(s state, kind store.Kind) (err error) {
	switch place := e.Op == "set" || e.Op == "del" || e.Op == "insert"; {
	case place && kind == mutlog.DictKind && e.Key == nil:
		return invalid("the edit %q needs a key", e.Op)
	case place && kind == mutlog.ListKind && e.Index == nil:
		return invalid("the edit %q needs an index", e.Op)
	case e.Op == "rollback" && e.Revision == nil:
		return invalid("the edit %q needs a revision", e.Op)
	}
	var value any
	if e.Op == "set" || e.adds(kind) {
		if value, err = mutlog.ParseJSON([]byte(e.Value)); err != nil {
			return fmt.Errorf("the value %.40q is not JSON: %w%s", e.Value, err, quotingAdvice(string(e.Value)))
		}
	}
	d, _ := s.(*mutlog.Dict)
	l, _ := s.(*mutlog.List)
	switch string(kind) + " " + e.Op {
	case "dict rollback", "list rollback":
		return s.Rollback(*e.Revision)
	case "dict set":
		return d.Set(*e.Key, value)
	case "dict del":
		return d.Delete(*e.Key)
	case "list set":
		return l.Set(*e.Index, value)
	case "list del":
		return l.Delete(*e.Index)
	case "list insert":
		return l.Insert(*e.Index, value)
	case "list append":
		return l.Append(value)
	case "list permute":
		return l.Permute(e.Order)
	}
	return invalid("a %s has no edit %q", kind, e.Op)
}

// quotingAdvice returns a hint for a value that is bare text, since a shell may have removed its quotes.
func quotingAdvice(text string) string {
	if text == "" || strings.ContainsAny(text[:1], `[{"'`) {
		return ""
	}
	return `; text needs double quotes, which a shell needs quoted too, as in '"adam"'`
}
