package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A checkpoint is a dict with [outline, has arrays] for each of its parts, and these two keys. The arrays of a part are
// in the group CHECKPOINT/PART. python/ladle/_checkpoint.py and _nested.py write it.
const (
	generatorsKey = "global-generators"
	aboutKey      = "about-this-save"
)

// longSequence is the most plain values in a sequence that are listed one by one.
const longSequence = 16

// A savedValue is one leaf of a checkpoint's state.
type savedValue struct {
	part, path string
	text       string
	// exact tells apart two values that have the same text.
	exact   string
	isArray bool
}

// checkpointNames lists the dicts of a version that are checkpoints.
func checkpointNames(ctx context.Context, snap *store.Snapshot) (names []string, err error) {
	infos, err := snap.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, info := range infos {
		if info.Kind != mutlog.DictKind || info.Expired {
			continue
		}
		d, err := openCheckpoint(snap, info.Name)
		if err != nil {
			return nil, err
		}
		if d != nil {
			names = append(names, info.Name)
		}
	}
	return names, nil
}

// openCheckpoint returns nil for a dict that is not a checkpoint.
func openCheckpoint(snap *store.Snapshot, name string) (*mutlog.Dict, error) {
	d, err := mutlog.OpenDict(snap, name)
	if err != nil {
		return nil, err
	}
	if has, err := d.Has(generatorsKey); !has {
		return nil, err
	}
	return d, nil
}

// savedValues decodes the checkpoint d. The user's parts come first. Of the arrays it reads only the scalars.
func savedValues(ctx context.Context, snap *store.Snapshot, name string, d *mutlog.Dict) ([]savedValue, error) {
	parts, err := d.Content(ctx)
	if err != nil {
		return nil, err
	}
	var values, last []savedValue
	for _, part := range parts {
		r := outlineReader{part: part.Key}
		path := pathTo("", part.Key)
		pair, _ := part.Value.([]any)
		about, _ := part.Value.(mutlog.Map)
		switch {
		case part.Key == generatorsKey:
			r.add(path, randomState, part.Value)
		case part.Key == aboutKey && about != nil:
			for _, item := range about {
				if item.Key == "name" || item.Key == "objects" {
					r.addPlain(pathTo(path, item.Key), item.Value)
				}
			}
		case len(pair) == 2:
			if hasArrays, _ := pair[1].(bool); hasArrays {
				r.openArrays(snap, name+"/"+part.Key)
			}
			r.walk(path, pair[0])
		default:
			r.addPlain(path, part.Value)
		}
		if r.err != nil {
			return nil, r.err
		}
		if part.Key == generatorsKey || part.Key == aboutKey {
			last = append(last, r.values...)
		} else {
			values = append(values, r.values...)
		}
	}
	return append(values, last...), nil
}

// pathTo extends a path by a key. A key that could be taken for several steps is quoted.
func pathTo(path, key string) string {
	switch {
	case key == "" || strings.ContainsAny(key, ".["):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// An outlineReader collects the values of one part, and keeps its first error.
type outlineReader struct {
	part   string
	arrays *tensor.Group // nil if the part has none, or if they are gone
	values []savedValue
	err    error
}

func (r *outlineReader) keep(err error) {
	if r.err == nil {
		r.err = err
	}
}

// openArrays opens the part's group. One that was removed, replaced or discarded is no error.
func (r *outlineReader) openArrays(snap *store.Snapshot, name string) {
	group, err := tensor.OpenGroup(snap, name)
	if err == nil {
		r.arrays = group
	} else if errors.Is(err, store.ErrDamaged) {
		r.keep(err)
	}
}

func (r *outlineReader) json(value any) string {
	text, err := mutlog.AppendJSON(nil, value)
	r.keep(err)
	return string(text)
}

func (r *outlineReader) add(path, text string, exact any) {
	r.values = append(r.values, savedValue{part: r.part, path: path, text: text, exact: r.json(exact)})
}

func (r *outlineReader) addPlain(path string, value any) {
	text := r.json(value)
	if _, isFloat := value.(float64); isFloat {
		text = strings.TrimSuffix(strings.TrimPrefix(text, `{"$float":"`), `"}`)
	}
	r.add(path, text, value)
}

// split returns the sort of an outline and its content. The sort of a plain value is empty.
func splitOutline(outline any) (sort string, content any) {
	if list, _ := outline.([]any); len(list) >= 2 {
		sort, _ = list[0].(string)
		return sort, list[1]
	}
	return "", outline
}

func (r *outlineReader) walk(path string, outline any) {
	sort, content := splitOutline(outline)
	items, _ := content.([]any)
	word, _ := content.(string)
	switch sort {
	case "torch", "numpy", "number":
		text := r.describeArray(word)
		r.add(path, text, text)
		r.values[len(r.values)-1].isArray = sort != "number"
	case "int":
		if n, ok := new(big.Int).SetString(word, 0); ok {
			word = n.String()
		}
		r.add(path, word, outline)
	case "list", "tuple", "set", "deque":
		r.walkSequence(path, items)
	case "dict", "counter", "ordered", "module":
		r.walkMapping(path, items)
	default:
		r.addPlain(path, outline)
	}
}

func (r *outlineReader) walkSequence(path string, items []any) {
	isPlain := !slices.ContainsFunc(items, func(item any) bool { sort, _ := splitOutline(item); return sort != "" })
	switch {
	case isGeneratorState(items):
		r.add(path, randomState, items)
	case len(items) == 0:
		r.addPlain(path, []any{})
	case isPlain && len(items) > longSequence:
		text := fmt.Sprintf("%s, the last %s", plural.Count(len(items), "item"), r.json(items[len(items)-1]))
		r.add(path, text, items)
	default:
		for i, item := range items {
			r.walk(fmt.Sprintf("%s[%d]", path, i), item)
		}
	}
}

func (r *outlineReader) walkMapping(path string, pairs []any) {
	if len(pairs) == 0 {
		r.addPlain(path, mutlog.Map{})
	}
	if len(pairs) > 0 && startsWith(pairs[0], "bit_generator") { // a NumPy Generator's state
		r.add(path, randomState, pairs)
		return
	}
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			r.addPlain(path, item)
		} else if key, isText := pair[0].(string); isText {
			r.walk(pathTo(path, key), pair[1])
		} else {
			_, content := splitOutline(pair[0])
			r.walk(path+"["+r.json(content)+"]", pair[1])
		}
	}
}

const randomState = "random state"

func startsWith(list any, word string) bool {
	items, _ := list.([]any)
	return len(items) > 0 && items[0] == any(word)
}

// isGeneratorState recognises the state of Python's random.Random and of NumPy's RandomState.
func isGeneratorState(items []any) bool {
	const mersenneWords = 625
	if len(items) == 3 {
		_, content := splitOutline(items[1])
		words, _ := content.([]any)
		return items[0] == any(int64(3)) && len(words) == mersenneWords
	}
	return len(items) == 5 && startsWith(items, "MT19937")
}

// describeArray gives a scalar's value, and any other array's dtype and shape.
func (r *outlineReader) describeArray(name string) string {
	var t *tensor.Tensor
	if r.arrays != nil {
		t, _ = r.arrays.Tensor(name)
	}
	if t == nil {
		return "an array that is not in this version"
	}
	if len(t.Shape()) > 0 {
		return fmt.Sprintf("%s %s", t.DType(), t.Shape())
	}
	scalar, err := tensor.ReadAll(t.Stream())
	r.keep(err)
	if err != nil {
		return ""
	}
	text, err := json.Marshal(Array{scalar})
	r.keep(err)
	return strings.Trim(string(text), `"`) // NaN and the infinities are text
}
