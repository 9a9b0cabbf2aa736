package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

// StateGetRequest reads one Key of a dict or one Index of a list, or its Length, or else the whole.
type StateGetRequest struct {
	StateRef
	Key    *string
	Index  *int
	Length bool
}

// StateGetReply has the value, as mutlog.AppendJSON writes it.
type StateGetReply struct {
	StateReply
	Value json.RawMessage `json:"value"`
}

// StateGet reads from a dict or a list.
func StateGet(ctx context.Context, call *Call, req StateGetRequest) (*StateGetReply, error) {
	var value json.RawMessage
	reply, err := req.read(call, func(s state) (err error) {
		switch d, isDict := s.(*mutlog.Dict); {
		case isDict && req.Index != nil || !isDict && req.Key != nil:
			err = invalid("a dict has keys, and a list has indexes")
		case req.Length && (req.Key != nil || req.Index != nil):
			err = invalid("the length is that of the whole, so it goes with no key or index")
		case req.Length:
			n, failed := s.Len()
			value, err = asJSON(int64(n), failed)
		case req.Key != nil:
			value, err = asJSON(d.Get(*req.Key))
		case isDict:
			value, err = dictAsJSON(ctx, d)
		case req.Index != nil:
			value, err = asJSON(s.(*mutlog.List).Get(*req.Index))
		default:
			value, err = joinJSON('[', s.(*mutlog.List).All(ctx), mutlog.AppendJSON, ']')
		}
		return err
	})
	if err = cmp.Or(err, call.reserve(float64(len(value)))); err != nil {
		return nil, err
	}
	return &StateGetReply{reply, value}, nil
}

func dictAsJSON(ctx context.Context, d *mutlog.Dict) (json.RawMessage, error) {
	if n, err := d.Len(); err != nil || n == 1 { // a lone key may need escaping as "$map"
		return asJSON(d.Content(ctx))
	}
	return joinJSON('{', d.All(ctx), func(dst []byte, item mutlog.Item) ([]byte, error) {
		dst, err := mutlog.AppendJSON(dst, item.Key)
		if err != nil {
			return nil, err
		}
		return mutlog.AppendJSON(append(dst, ':'), item.Value)
	}, '}')
}

// joinJSON encodes items as they come, so that only their text is held in memory.
func joinJSON[T any](open byte, items iter.Seq2[T, error], encode func([]byte, T) ([]byte, error), end byte) (json.RawMessage, error) {
	var meter memory.Meter
	text := []byte{open}
	for item, err := range items {
		had := len(text)
		if had > 1 {
			text = append(text, ',')
		}
		if err == nil {
			text, err = encode(text, item)
		}
		if err == nil {
			err = meter.Add(len(text) - had)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(text, end), nil
}

// StateHistoryRequest lists the records of a dict or a list, or of one Key.
type StateHistoryRequest struct {
	StateRef
	Key   *string
	Limit int   // keeps this many of the last; 0 for all
	Since int64 // leaves out the records up to this revision, without reading them
	Brief bool  // gives the start of each value or order as text
}

// StateHistoryReply has the records, oldest first.
type StateHistoryReply struct {
	StateReply
	// Discarded counts the records that gc has taken from Records. It is 0 for one key.
	Discarded int64      `json:"discarded"`
	Changed   bool       `json:"changed"`
	Base      *StateBase `json:"base,omitempty"`
	Summary   string     `json:"summary"` // a letter for each of Records
	Records   []Record   `json:"records"`
}

// A StateBase says what a dict or list was derived from.
type StateBase struct {
	Name     string        `json:"name"`
	Version  store.Version `json:"version"`
	Revision int64         `json:"revision"`
}

// A Record is one change. It has the fields that its Op needs.
type Record struct {
	Revision int64           `json:"revision"`
	Version  store.Version   `json:"version"`
	Op       mutlog.Op       `json:"op"`
	Key      *string         `json:"key,omitempty"`
	Index    *int            `json:"index,omitempty"`
	Value    json.RawMessage `json:"value,omitempty"`
	Order    []int           `json:"order,omitzero"`
	Target   *int64          `json:"target,omitempty"`
	// In a brief record Text takes the place of Value or Order, and may have been Cut short.
	Text string `json:"text,omitempty"`
	Cut  bool   `json:"cut,omitempty"`
}

func (r *Record) abridge() {
	text := string(r.Value)
	if r.Op == mutlog.Permute {
		text = strings.ReplaceAll(fmt.Sprint(r.Order[:min(len(r.Order), briefWidth)]), " ", ",")
	}
	r.Text, r.Cut = cutText(text, briefWidth)
	r.Value, r.Order = nil, nil
}

// StateHistory lists records.
func StateHistory(ctx context.Context, call *Call, req StateHistoryRequest) (_ *StateHistoryReply, err error) {
	if req.Limit < 0 || req.Key != nil && req.Kind != mutlog.DictKind {
		return nil, invalid("the limit cannot be negative, and only a dict has keys")
	}
	if req.Since < 0 {
		return nil, invalid("since is %d; it cannot be negative", req.Since)
	}
	reply := &StateHistoryReply{Records: []Record{}}
	reply.StateReply, err = req.read(call, func(s state) error {
		base, err := s.Base()
		reply.Base = (*StateBase)(base)
		if err != nil {
			return err
		}
		return req.collect(ctx, s, reply)
	})
	if err != nil {
		return nil, err
	}
	letters := make([]byte, len(reply.Records))
	for i, r := range reply.Records {
		letters[i] = r.Op[0]
	}
	if req.Key == nil {
		reply.Discarded = min(max(reply.Revision-req.Since, 0), cmp.Or(int64(req.Limit), reply.Revision)) - int64(len(reply.Records))
	}
	reply.Changed = reply.Revision > 0
	reply.Summary = string(letters)
	return reply, nil
}

func (req StateHistoryRequest) collect(ctx context.Context, s state, reply *StateHistoryReply) error {
	last, err := s.Revision()
	if err != nil {
		return err
	}
	records := s.Records(ctx, req.Since+1)
	if req.Key != nil {
		records = s.(*mutlog.Dict).HistoryFrom(ctx, *req.Key, req.Since+1)
	} else if req.Limit > 0 {
		records = s.Records(ctx, max(last-int64(req.Limit), req.Since)+1)
	}
	for r, err := range records {
		out := Record{Revision: r.Revision, Version: r.Version, Op: r.Op, Key: req.Key}
		switch {
		case r.Op == mutlog.Rollback:
			out.Target = new(r.Target)
		case r.Op == mutlog.Permute:
			out.Order = orEmpty(r.Order)
		case req.Kind == mutlog.DictKind:
			out.Key = new(r.Key)
		default:
			out.Index = new(r.Index)
		}
		if r.HasValue {
			out.Value, err = asJSON(r.Value, err)
		}
		if err != nil {
			return err
		}
		if req.Brief {
			out.abridge()
		}
		reply.Records = append(reply.Records, out)
		if req.Limit > 0 && len(reply.Records) > req.Limit {
			reply.Records = reply.Records[1:]
		}
	}
	return nil
}
