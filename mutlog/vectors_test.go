package mutlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/ladle/ladle/store"
)

// A vector's results come from Paddle's mutable data. Step i makes revision i+1.
type vector struct {
	Kind    store.Kind
	Initial json.RawMessage
	Steps   []vectorStep
}

type vectorStep struct {
	Op, Record       string
	Key, Value, Want json.RawMessage
	Order            []int
	Revision         int64
}

// content is that of a revision. The file spells a dict as pairs.
func (v vector) content(revision int) any {
	text := v.Initial
	if revision > 0 {
		text = v.Steps[revision-1].Want
	}
	items, m := parse(string(text)).([]any), Map{}
	if v.Kind == ListKind {
		return items
	}
	for _, pair := range items {
		m = append(m, Item{pair.([]any)[0].(string), pair.([]any)[1]})
	}
	return m
}

func (s vectorStep) apply(o logged) error {
	switch s.Op {
	case "rollback":
		return o.Rollback(s.Revision)
	case "permute":
		return o.(*List).Permute(s.Order)
	}
	key := parse(string(s.Key))
	if d, ok := o.(*Dict); ok {
		if s.Op == "delete" {
			return d.Delete(key.(string))
		}
		return d.Set(key.(string), parse(string(s.Value)))
	}
	l, index := o.(*List), int(key.(int64))
	switch s.Op {
	case "delete":
		return l.Delete(index)
	case "insert":
		return l.Insert(index, parse(string(s.Value)))
	}
	return l.Set(index, parse(string(s.Value)))
}

func (v vector) verify(t *testing.T, o logged) {
	summary := ""
	for _, step := range v.Steps {
		summary += step.Record
	}
	same(t, "summary", must(o.Summary(t.Context())), summary)
	same(t, "revision", must(o.Revision()), int64(len(v.Steps)))
	for revision := range len(v.Steps) + 1 {
		old := must(reproduced(o, int64(revision)))
		same(t, fmt.Sprint("revision ", revision), asJSON(contentOf(old)), asJSON(v.content(revision)))
		same(t, "changed", must(old.Changed()), revision > 0)
	}
}

func TestVectors(t *testing.T) {
	db, n := newDB(t), 0
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors.jsonl"))) {
		var v vector
		check(t, json.Unmarshal(line, &v))
		n++
		t.Run(fmt.Sprint(n, " a commit a step"), func(t *testing.T) {
			name := fmt.Sprint("apart", n)
			update(t, db, func(tx *store.Tx) { createFrom(tx, name, v.content(0)) })
			for i, step := range v.Steps {
				update(t, db, func(tx *store.Tx) { check(t, step.apply(must(openAs(tx, v.Kind, name)))) })
				same(t, fmt.Sprint("step ", i), asJSON(contentOf(must(openAs(head(t, db), v.Kind, name)))), asJSON(v.content(i+1)))
			}
			v.verify(t, must(openAs(head(t, db), v.Kind, name)))
		})
		t.Run(fmt.Sprint(n, " one transaction"), func(t *testing.T) {
			name := fmt.Sprint("together", n)
			update(t, db, func(tx *store.Tx) {
				o := createFrom(tx, name, v.content(0))
				for i, step := range v.Steps {
					check(t, step.apply(o))
					same(t, fmt.Sprint("step ", i), asJSON(contentOf(o)), asJSON(v.content(i+1)))
				}
				v.verify(t, o)
			})
			v.verify(t, must(openAs(head(t, db), v.Kind, name)))
		})
	}
	same(t, "vectors", n, 30)
}
