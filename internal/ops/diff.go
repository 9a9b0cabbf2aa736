package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// DiffRequest compares two versions or tags. An empty To is the newest, and an empty
// From the kept version before To.
type DiffRequest struct {
	From, To string
	Names    []string // empty for all
	// MaxBytes, if positive, leaves unread each object that is larger on either side, or that has expired.
	MaxBytes int64
}

// DiffReply lists the objects whose content differs. One that has become another kind
// is both removed and added.
type DiffReply struct {
	From    store.Version `json:"from"`
	To      store.Version `json:"to"`
	Added   []Difference  `json:"added"`
	Removed []Difference  `json:"removed"`
	Changed []Difference  `json:"changed"`
}

// A Difference is one object's part in a diff.
type Difference struct {
	Name     string          `json:"name"`
	Kind     store.Kind      `json:"kind"`
	Summary  string          `json:"summary"`
	Replaced bool            `json:"replaced,omitempty"`
	Detail   json.RawMessage `json:"detail,omitempty"`
	// Lines describe the change in full.
	Lines []string `json:"lines,omitempty"`
	// Unread is "large" or "expired" if the content was not compared. It may then be the same.
	Unread string `json:"unread,omitempty"`
}

// Diff compares two versions.
func Diff(ctx context.Context, call *Call, req DiffRequest) (*DiffReply, error) {
	to, err := snapshot(call.DB, req.To)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	from, err := req.openFrom(ctx, call, to)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	for _, name := range req.Names {
		if _, err := from.Stat(name); err != nil {
			if _, err = to.Stat(name); err != nil {
				return nil, err
			}
		}
	}
	all, err := from.Diff(ctx, to)
	if err != nil {
		return nil, err
	}
	reply := &DiffReply{From: from.Version(), To: to.Version(), Added: []Difference{}, Removed: []Difference{}, Changed: []Difference{}}
	all = slices.DeleteFunc(all, func(d store.Difference) bool { return len(req.Names) > 0 && !slices.Contains(req.Names, d.Name) })
	for _, d := range all {
		var unread string
		if unread, err = req.whyUnread(from, to, d); err != nil {
			return nil, err
		}
		switch {
		case unread != "":
			err = reply.addUnread(from, to, d, unread)
		case d.Before == d.After:
			err = reply.addChange(ctx, from, to, d)
		default:
			if reply.Removed, err = appendWhole(reply.Removed, from, d.Name, d.Before); err == nil {
				reply.Added, err = appendWhole(reply.Added, to, d.Name, d.After)
			}
		}
		if errors.Is(err, store.ErrDiscarded) {
			return nil, withComparable(err, from, to, all)
		} else if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// withComparable adds to the error for an expired object the names of those that can still be compared.
func withComparable(expired error, from, to *store.Snapshot, all []store.Difference) error {
	const mostNames = 10
	var names []string
	for _, d := range all {
		if reason, err := (DiffRequest{MaxBytes: math.MaxInt64}).whyUnread(from, to, d); err != nil || reason != "" {
			continue
		}
		if len(names) == mostNames {
			names = append(names, "...")
			break
		}
		names = append(names, strconv.Quote(d.Name))
	}
	if len(names) == 0 {
		return expired
	}
	return fmt.Errorf("%w; to compare the other objects, give their names after the two versions: %s", expired, strings.Join(names, " "))
}

func (req DiffRequest) openFrom(ctx context.Context, call *Call, to *store.Snapshot) (*store.Snapshot, error) {
	if req.From != "" {
		return snapshot(call.DB, req.From)
	}
	commits, err := to.Log(ctx, store.LogOptions{Limit: 2})
	if err != nil {
		return nil, err
	}
	if len(commits) < 2 {
		return call.DB.SnapshotAt(0)
	}
	return call.DB.SnapshotAt(commits[1].Version)
}

// whyUnread returns the reason not to read an object, if MaxBytes gives one.
func (req DiffRequest) whyUnread(from, to *store.Snapshot, d store.Difference) (reason string, err error) {
	for i, kind := range [...]store.Kind{d.Before, d.After} {
		if kind == "" || req.MaxBytes <= 0 {
			continue
		}
		o, err := [...]*store.Snapshot{from, to}[i].Object(d.Name, kind)
		if errors.Is(err, store.ErrDiscarded) {
			return "expired", nil
		} else if err != nil {
			return "", err
		}
		var size int64
		for _, entry := range append([]store.Entry{o.Manifest()}, o.Log()...) {
			size += int64(len(entry.Data))
			for _, chunk := range entry.Chunks {
				size += chunk.Size()
			}
		}
		if d.Before == d.After && size > req.MaxBytes {
			reason = "large"
		}
	}
	return reason, nil
}

// addUnread lists an object without comparing it. A large one is summarized as it is on each side.
func (r *DiffReply) addUnread(from, to *store.Snapshot, d store.Difference, reason string) error {
	if d.Before != d.After {
		if d.Before != "" {
			r.Removed = append(r.Removed, Difference{Name: d.Name, Kind: d.Before, Unread: reason})
		}
		if d.After != "" {
			r.Added = append(r.Added, Difference{Name: d.Name, Kind: d.After, Unread: reason})
		}
		return nil
	}
	change := Difference{Name: d.Name, Kind: d.After, Replaced: d.Replaced, Unread: reason}
	if k, ok := kinds[d.After]; ok && reason == "large" {
		before, beforeErr := k.summarize(from, d.Name)
		after, err := k.summarize(to, d.Name)
		if err = errors.Join(beforeErr, err); err != nil {
			return err
		}
		change.Summary = strings.Join(slices.Compact([]string{before, after}), " -> ")
	}
	r.Changed = append(r.Changed, change)
	return nil
}

func appendWhole(list []Difference, snap *store.Snapshot, name string, kind store.Kind) (_ []Difference, err error) {
	if kind == "" {
		return list, nil
	}
	d := Difference{Name: name, Kind: kind}
	if k, ok := kinds[kind]; ok {
		d.Summary, err = k.summarize(snap, name)
	}
	return append(list, d), err
}

func (r *DiffReply) addChange(ctx context.Context, from, to *store.Snapshot, d store.Difference) (err error) {
	change := Difference{Name: d.Name, Kind: d.After, Replaced: d.Replaced}
	if k, ok := kinds[d.After]; ok {
		detail, err := k.diff(ctx, from, to, d.Name)
		if err == nil && d.After == mutlog.DictKind {
			detail, err = diffCheckpoints(ctx, from, to, d.Name, detail)
		}
		if err != nil || detail == nil {
			return err
		}
		var text bytes.Buffer
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		if enc.Encode(detail) != nil {
			return fmt.Errorf("cannot describe the change of %q", d.Name)
		}
		change.Summary = detail.Summary()
		change.Lines = detail.Lines()
		change.Detail = text.Bytes()
	}
	r.Changed = append(r.Changed, change)
	return nil
}
