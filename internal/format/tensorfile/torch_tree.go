package tensorfile

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ladle/ladle/internal/format/table"
)

const (
	maxDepth     = 64 // of dicts and lists, and the dimensions of a tensor
	maxViews     = 1 << 18
	maxPathBytes = 1 << 28 // the names of all values together
)

// A tree flattens the dicts and lists of a checkpoint. A tensor's name is the keys that lead to it, joined by dots.
type tree struct {
	names    []string
	views    []*view
	others   []string // the first few that were left out
	left     int
	visited  int
	nameSize int
}

// walk reports whether there is a tensor below v.
func (t *tree) walk(v any, path string, depth int) (found bool, err error) {
	t.visited, t.nameSize = t.visited+1, t.nameSize+len(path)
	switch {
	case depth > maxDepth:
		return false, fmt.Errorf("dicts and lists nest deeper than the limit of %d, or hold themselves", maxDepth)
	case t.visited > maxPickleSteps || t.nameSize > maxPathBytes || len(t.views) > maxViews:
		return false, fmt.Errorf("it is above the limit of %d tensors, %d values or %d MiB of names", maxViews, maxPickleSteps, maxPathBytes>>20)
	}
	switch v := v.(type) {
	case *view:
		t.names, t.views = append(t.names, path), append(t.views, v)
		return true, nil
	case *ndarray:
		if v.view != nil {
			return t.walk(v.view, path, depth)
		}
	case tuple:
		return t.walkItems(&collection{items: v}, path, depth)
	case *collection:
		return t.walkItems(v, path, depth)
	}
	return false, nil
}

func (t *tree) walkItems(c *collection, path string, depth int) (found bool, err error) {
	if path != "" {
		path += "."
	}
	others, left := len(t.others), t.left
	for i := 0; i < len(c.items); i++ {
		var key any = int64(i)
		if c.dict {
			key, i = c.items[i], i+1
		}
		name, named := spellKey(key)
		below, err := t.walk(c.items[i], path+name, depth+1)
		if err == nil && below && !named {
			err = errors.New("a tensor's key is not text, an integer or a tuple of text")
		}
		if err != nil {
			return false, err
		}
		if found = found || below; !below {
			if t.left++; len(t.others) < 5 {
				t.others = append(t.others, path+name)
			}
		}
	}
	if !found && depth > 0 { // it counts as one
		t.others, t.left = t.others[:others], left
	}
	return found, nil
}

// spellKey writes a tuple as Ladle writes an edge type.
func spellKey(key any) (name string, ok bool) {
	switch key := key.(type) {
	case string:
		return key, true
	case int64:
		return strconv.FormatInt(key, 10), true
	case tuple:
		for _, part := range key {
			text, ok := part.(string)
			if !ok || len(key) > maxDepth || len(text) > 1<<10 {
				return "?", false
			}
			name += ":" + text
		}
		return name[min(1, len(name)):], true
	}
	return "?", false
}

func (t *tree) note() string {
	note := "left out what is not a tensor: " + table.QuoteAll(t.others)
	if t.left > len(t.others) {
		note += fmt.Sprintf(" and %d more", t.left-len(t.others))
	}
	return note
}
