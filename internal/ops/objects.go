package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// ListRequest asks for the objects at a version.
type ListRequest struct {
	At string
	// Prefix keeps only the names that start with it.
	Prefix string
}

// ListReply has the objects, sorted by name.
type ListReply struct {
	Version store.Version `json:"version"`
	Objects []Object      `json:"objects"`
}

// Object is one line of a listing.
type Object struct {
	Name    string        `json:"name"`
	Kind    store.Kind    `json:"kind"`
	Changed store.Version `json:"changed"`
	Summary string        `json:"summary"`
}

// List lists the objects.
func List(ctx context.Context, call *Call, req ListRequest) (*ListReply, error) {
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	infos, err := snap.List(ctx)
	if err != nil {
		return nil, err
	}
	reply := &ListReply{Version: snap.Version(), Objects: []Object{}}
	for _, info := range infos {
		if !strings.HasPrefix(info.Name, req.Prefix) {
			continue
		}
		o := Object{Name: info.Name, Kind: info.Kind, Changed: info.Changed}
		if k, ok := kinds[info.Kind]; info.Expired {
			o.Summary = "expired"
		} else if ok {
			if o.Summary, err = k.summarize(snap, info.Name); err != nil {
				return nil, err
			}
		}
		reply.Objects = append(reply.Objects, o)
	}
	return reply, nil
}

// StatRequest asks what a name means.
type StatRequest struct {
	Name string
	At   string
}

// StatReply has the object's kind, and outside a transaction the version that last changed it
// and a number that changes only when it is replaced.
type StatReply struct {
	Version store.Version `json:"version"`
	Kind    store.Kind    `json:"kind"`
	Changed store.Version `json:"changed,omitzero"`
	Object  uint64        `json:"object,omitzero"`
}

// Stat identifies an object without opening it.
func Stat(_ context.Context, call *Call, req StatRequest) (*StatReply, error) {
	if t := call.Transaction; t != nil && req.At == "" {
		kind, err := t.tx.Kind(req.Name)
		if err == nil && kind == "" {
			err = errs.New(store.ErrNotFound, "%s has no object %q in this transaction", call.DB.Path(), req.Name)
		}
		return &StatReply{Version: t.tx.Version(), Kind: kind}, err
	}
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	info, err := snap.Stat(req.Name)
	return &StatReply{snap.Version(), info.Kind, info.Changed, info.Object}, err
}

// RemoveRequest names the objects to remove, all or none.
type RemoveRequest struct {
	Names []string
	Write
}

// RemoveReply has the version without them.
type RemoveReply struct {
	Version store.Version `json:"version"`
	Removed []string      `json:"removed"`
}

// Remove takes objects out of the next version.
func Remove(ctx context.Context, call *Call, req RemoveRequest) (*RemoveReply, error) {
	names := slices.Compact(slices.Sorted(slices.Values(req.Names)))
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		for _, name := range names {
			if err := tx.Remove(name); err != nil {
				return err
			}
		}
		return nil
	}, names...)
	if err != nil {
		return nil, err
	}
	return &RemoveReply{Version: version, Removed: orEmpty(names)}, nil
}
