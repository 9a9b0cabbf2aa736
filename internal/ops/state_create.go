package ops

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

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
	TempDir string `wire:"-"`
}

// StateCreate creates a dict or a list, or appends to one, in one commit.
func StateCreate(ctx context.Context, call *Call, req StateCreateRequest) (*StateReply, error) {
	if req.From != nil && (req.Content != nil || req.Append) || req.Append && req.Overwrite {
		return nil, invalid("a %s takes its content from one place, and is either appended to or overwritten", req.Kind)
	}
	var content *mutlog.Import
	if req.Content != nil {
		var err error
		if content, err = req.readContent(ctx, call); err != nil {
			return nil, err
		}
		defer content.Close()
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
		case content == nil && exists && req.Append:
			_, err = openState(tx, req.Kind, req.Name, nil)
		case content == nil:
			_, err = createState(ctx, tx, req.Kind, req.Name)
		case exists && req.Append:
			err = content.Append(ctx, tx, req.Name)
		default:
			err = content.Create(ctx, tx, req.Name)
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

// createState creates an empty dict or list.
func createState(ctx context.Context, tx *store.Tx, kind store.Kind, name string) (state, error) {
	switch kind {
	case mutlog.DictKind:
		return mutlog.CreateDict(ctx, tx, name, nil)
	case mutlog.ListKind:
		return mutlog.CreateList(ctx, tx, name, nil)
	}
	return nil, invalid("the kind must be dict or list, not %q", kind)
}

func (req StateCreateRequest) readContent(ctx context.Context, call *Call) (*mutlog.Import, error) {
	r, release, err := req.Content.open()
	if err != nil {
		return nil, err
	}
	defer release()
	opts := mutlog.ImportOptions{Source: req.Content.Name, TempDir: cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))}
	return mutlog.ReadImport(ctx, req.Kind, r, opts)
}
