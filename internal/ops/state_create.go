package ops

import (
	"context"
	"fmt"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// StateCreateRequest makes a dict or a list. Its revision 0 is the JSON in Content, or
// what From has, or else empty.
type StateCreateRequest struct {
	Kind    store.Kind `wire:"-"`
	Name    string
	Content *Input
	From    *StateRef
	// Append sets each key, or appends each item, in one that exists.
	Append, Overwrite bool
	Write
}

// maxJSONBytes keeps what one input becomes within a few GiB of memory.
const maxJSONBytes = 256 << 20

// StateCreate creates a dict or a list, or appends to one, in one commit.
func StateCreate(ctx context.Context, call *Call, req StateCreateRequest) (*StateReply, error) {
	if req.From != nil && (req.Content != nil || req.Append) || req.Append && req.Overwrite {
		return nil, invalid("a %s takes its content from one place, and is either appended to or overwritten", req.Kind)
	}
	var content any
	if req.Content != nil {
		var err error
		if content, err = readJSON(*req.Content, req.Kind); err != nil {
			return nil, err
		}
	}
	return req.updateState(ctx, call, req.Kind, req.Name, func(tx *store.Tx) error {
		exists, err := tx.Exists(req.Name)
		if err == nil && exists && req.Overwrite {
			err = tx.Remove(req.Name)
		}
		switch {
		case err != nil:
			return err
		case req.From != nil:
			return req.derive(ctx, call, tx)
		case exists && req.Append:
			err = appendContent(tx, req.Kind, req.Name, content)
		default:
			_, err = createState(ctx, tx, req.Kind, req.Name, content)
		}
		if CodeOf(err) == CodeInvalid && req.Content != nil {
			return fmt.Errorf("%s: %w", req.Content.Name, err)
		}
		return err
	})
}

func (req StateCreateRequest) derive(ctx context.Context, call *Call, tx *store.Tx) error {
	from := *req.From
	from.Kind = req.Kind
	_, err := from.read(call, func(base state) (err error) {
		if d, ok := base.(*mutlog.Dict); ok {
			_, err = mutlog.DeriveDict(ctx, tx, req.Name, d)
		} else {
			_, err = mutlog.DeriveList(ctx, tx, req.Name, base.(*mutlog.List))
		}
		return err
	})
	return err
}

func createState(ctx context.Context, tx *store.Tx, kind store.Kind, name string, content any) (state, error) {
	m, _ := content.(mutlog.Map)
	items, _ := content.([]any)
	switch kind {
	case mutlog.DictKind:
		return mutlog.CreateDict(ctx, tx, name, m)
	case mutlog.ListKind:
		return mutlog.CreateList(ctx, tx, name, items)
	}
	return nil, invalid("the kind must be dict or list, not %q", kind)
}

func appendContent(tx *store.Tx, kind store.Kind, name string, content any) error {
	s, err := openState(tx, kind, name, nil)
	m, _ := content.(mutlog.Map)
	for i := 0; err == nil && i < len(m); i++ {
		err = s.(*mutlog.Dict).Set(m[i].Key, m[i].Value)
	}
	items, _ := content.([]any)
	for i := 0; err == nil && i < len(items); i++ {
		err = s.(*mutlog.List).Append(items[i])
	}
	return err
}

// readJSON reads an object for a dict, or an array for a list.
func readJSON(in Input, kind store.Kind) (any, error) {
	r, release, err := in.open()
	if err != nil {
		return nil, err
	}
	defer release()
	text, tooLong, err := infile.ReadText(memory.Metered(r), maxJSONBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", in.Name, wholefile.Cause(err))
	}
	if tooLong {
		return nil, invalid("%s has more than %d bytes, which is the limit for JSON", in.Name, maxJSONBytes)
	}
	v, err := mutlog.ParseJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	if _, ok := v.(mutlog.Map); !ok && kind == mutlog.DictKind {
		return nil, invalid("%s does not hold a JSON object, {...}, which a dict needs", in.Name)
	}
	if _, ok := v.([]any); !ok && kind == mutlog.ListKind {
		return nil, invalid("%s does not hold a JSON array, [...], which a list needs", in.Name)
	}
	return v, nil
}
