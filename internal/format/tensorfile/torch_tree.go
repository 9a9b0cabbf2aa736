package tensorfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxDepth     = 256 // of dicts, lists and objects
	maxTensors   = 1 << 18
	maxOthers    = 1 << 16 // that a note counts
	maxPathBytes = 1 << 28 // the names of all values together
)

// A tree flattens a checkpoint. A tensor's name is the keys, indexes and attributes that lead to it, joined by dots.
// Tied weights are stored once for each name, but an object that occurs twice is read only under its first name. A
// model within the checkpoint gives the names of its state_dict. A tensor that no name leads to, such as an attribute
// of a parameter, is left out and counted in a note.
type tree struct {
	tensors []*array
	others  []string // the names of the values that hold no tensor
	// seen has the arrays that have a name, and the objects of foreign classes that have been entered.
	seen            map[any]bool
	values, pathSum int
	err             error
}

// walk adds the tensors below v. If there are none, it adds v to the others.
func (t *tree) walk(v any, path string, depth int) {
	t.values++
	t.pathSum += len(path)
	switch {
	case t.err != nil:
		return
	case depth > maxDepth:
		t.err = fmt.Errorf("dicts and lists nest deeper than the limit of %d, or hold themselves", maxDepth)
	case t.values > maxPickleSteps || t.pathSum > maxPathBytes || len(t.tensors) > maxTensors:
		t.err = fmt.Errorf("it is above the limit of %d tensors, %d values or %d MiB of names", maxTensors, maxPickleSteps, maxPathBytes>>20)
	}
	tensors, others := len(t.tensors), len(t.others)
	switch v := v.(type) {
	case *array:
		if v.storage != nil || v.fault != nil {
			named := *v // tied weights have several names
			named.name = path
			t.tensors = append(t.tensors, &named)
			t.seen[v] = true
		}
	case tuple:
		t.walkObject(&object{items: v}, path, depth)
	case *object:
		// Objects often refer to their parents, as OmegaConf's do, so each is entered once.
		if !t.seen[v] {
			t.seen[v] = v.class != "" && !strings.HasPrefix(string(v.class), "collections.")
			t.walkObject(v, path, depth)
		}
	}
	if len(t.tensors) == tensors && others < maxOthers {
		t.others = append(t.others[:others], path)
	}
}

func (t *tree) walkObject(o *object, path string, depth int) {
	prefix := ""
	if path != "" {
		prefix = path + "."
	}
	for i, item := range o.items {
		t.walk(item, prefix+strconv.Itoa(i), depth+1)
	}
	for i, pair := range slices.Collect(slices.Chunk(o.pairs, 2)) {
		name, ok := keyName(pair[0], i)
		tensors := len(t.tensors)
		t.walk(pair[1], prefix+name, depth+1)
		if !ok && len(t.tensors) > tensors && t.err == nil {
			t.err = errors.New("a tensor's key is not text, an integer or a tuple of text")
		}
	}
	// What else a dict has is a state_dict's _metadata, or repeats its items.
	if len(o.pairs) > 0 {
		return
	}
	others := len(t.others)
	var args any = o.args
	if len(o.args) == 1 && isDict(o.args[0]) { // as a Counter has
		args = o.args[0]
	}
	if len(o.args) > 0 {
		t.walk(args, path, depth+1)
	}
	if o.state != nil {
		t.others = t.others[:others] // the arguments only made the object empty
		t.walk(attributes(o.state), path, depth+1)
	}
}

func isDict(v any) bool {
	o, ok := v.(*object)
	return ok && len(o.pairs) > 0
}

// attributes returns the state of an object as one dict, if it has a usual form. A model's are its parameters, its
// buffers and its parts, so that they get the names of its state_dict.
func attributes(state any) any {
	if slots, ok := state.(tuple); ok && len(slots) == 2 && slots[0] == nil {
		return slots[1]
	}
	if !isModel(state) {
		return state
	}
	flat := new(object)
	for pair := range slices.Chunk(state.(*object).pairs, 2) { //nolint:forcetypeassert // isModel has checked it
		if inner, ok := pair[1].(*object); ok && (pair[0] == "_parameters" || pair[0] == "_buffers" || pair[0] == "_modules") {
			flat.pairs = append(flat.pairs, inner.pairs...)
		} else if _, ok := pair[1].(*array); ok {
			flat.pairs = append(flat.pairs, pair...)
		}
	}
	return flat
}

func isModel(state any) bool {
	dict, ok := state.(*object)
	return ok && slices.ContainsFunc(dict.pairs, func(key any) bool { return key == "_modules" })
}

// keyName spells the key of a dict's i-th item. It writes a tuple as Ladle writes an edge type.
func keyName(key any, i int) (name string, ok bool) {
	if o, ok := key.(*object); ok && len(o.args) == 1 { // a member of an enum, or a path
		key = o.args[0]
	}
	switch key := key.(type) {
	case string:
		return key, true
	case global:
		return string(key), true
	case int64:
		return strconv.FormatInt(key, 10), true
	case *array, *object: // an optimizer keeps its state by parameter
		return strconv.Itoa(i), true
	case tuple:
		for _, part := range key {
			text, ok := part.(string)
			if !ok || len(key) > 64 || len(text) > 1<<10 {
				return "?", false
			}
			name += ":" + text
		}
		return strings.TrimPrefix(name, ":"), true
	}
	return "?", false
}
