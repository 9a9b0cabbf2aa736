package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// A state is a dict or a list.
type state interface {
	Len() (int, error)
	Revision() (int64, error)
	Base() (*mutlog.Base, error)
	Rollback(revision int64) error
	Records(ctx context.Context, from int64) iter.Seq2[mutlog.Record, error]
}

// StateRef names a dict or a list, at a version or tag and at a revision up to that.
type StateRef struct {
	Kind     store.Kind `wire:"-"`
	Name     string
	At       string // empty for the newest
	Revision *int64 // nil for the version's own
}

func openState(from store.Reader, kind store.Kind, name string, revision *int64) (state, error) {
	switch kind {
	case mutlog.DictKind:
		d, err := mutlog.OpenDict(from, name)
		if err == nil && revision != nil {
			return d.Reproduce(*revision)
		}
		return d, err
	case mutlog.ListKind:
		l, err := mutlog.OpenList(from, name)
		if err == nil && revision != nil {
			return l.Reproduce(*revision)
		}
		return l, err
	}
	return nil, invalid("the kind must be dict or list, not %q", kind)
}

// read describes the state, and lets fn read it.
func (ref StateRef) read(call *Call, fn func(state) error) (StateReply, error) {
	snap, err := openView(call, ref.At)
	if err != nil {
		return StateReply{}, err
	}
	defer snap.Close()
	s, err := openState(snap, ref.Kind, ref.Name, ref.Revision)
	if err != nil {
		return StateReply{}, err
	}
	reply := StateReply{Version: snap.Version(), Name: ref.Name}
	if reply.Revision, err = s.Revision(); err != nil {
		return StateReply{}, err
	}
	return reply, fn(s)
}

// StateReply says which state was read or made.
type StateReply struct {
	Version  store.Version `json:"version"`
	Name     string        `json:"name"`
	Revision int64         `json:"revision"`
}

func summarizeState(s state, noun string) (string, error) {
	n, lenErr := s.Len()
	revision, err := s.Revision()
	base, baseErr := s.Base()
	summary := fmt.Sprintf("%s, revision %d", plural.Count(n, noun), revision)
	if base != nil {
		summary += fmt.Sprintf(", from %s at version %d", base.Name, base.Version)
	}
	return summary, errors.Join(lenErr, err, baseErr)
}

func asJSON(value any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return mutlog.AppendJSON(nil, value)
}

// Abridged shortens a value to fit on one line.
func Abridged(value json.RawMessage) string {
	const shown = 60
	if utf8.RuneCount(value) <= shown {
		return string(value)
	}
	return fmt.Sprintf("%.*s...", shown-3, string(value))
}
