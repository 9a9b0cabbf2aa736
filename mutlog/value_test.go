package mutlog

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/ladle/ladle/store"
)

func nested(depth int, v any) any {
	for range depth {
		v = Map{{mapKey, v}}
	}
	return v
}

// exact spells a value with its types, and floats as their bits.
func exact(v any) string {
	switch v := v.(type) {
	case float64:
		return fmt.Sprintf("float(%x)", math.Float64bits(v))
	case []any:
		text := "["
		for _, item := range v {
			text += exact(item) + ","
		}
		return text + "]"
	case Map:
		text := "{"
		for _, item := range v {
			text += fmt.Sprintf("%q:%s,", item.Key, exact(item.Value))
		}
		return text + "}"
	}
	return fmt.Sprintf("%T(%#v)", v, v)
}

// jsonValues also survive being written as JSON.
func jsonValues() []any {
	return []any{
		nil, true, false, int64(0), int64(math.MinInt64), int64(math.MaxInt64), uint64(math.MaxInt64 + 1), uint64(math.MaxUint64),
		0.0, math.Copysign(0, -1), 1.0, 0.1, 1e16, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
		"", "\x00\x1b\u009b\"\\é😀\ufffd", []byte{}, []byte{0, 255}, []any{}, Map{}, Map{{"z", nil}, {"", "empty"}, {"a", []any{1.5}}},
		Map{{bytesKey, "AA=="}}, Map{{floatKey, "NaN"}}, Map{{mapKey, Map{}}}, Map{{bytesKey, []byte{1}}}, nested(maxDepth, []byte{1}),
		Map{{mapKey, []byte{1}}, {"x", nil}}, Map{{mapKey, Map{{bytesKey, "AA=="}}}, {"x", nil}}, Map{{mapKey, nested(3, "s")}, {"x", nil}},
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	list := append(jsonValues(), uint64(1), math.Float64frombits(0x7ff0000000000001), math.Float64frombits(0xfff8000000abcdef))
	dict := Map{{"", "the empty key"}}
	for i, v := range list {
		dict = append(dict, Item{fmt.Sprint(-i), v})
	}
	db := newPair(t, dict, list)
	update(t, db, func(tx *store.Tx) {
		d, l := createFrom(tx, "d2", Map{}).(*Dict), createFrom(tx, "l2", []any{}).(*List)
		for _, item := range dict {
			check(t, d.Set(item.Key, item.Value))
		}
		for _, v := range list {
			check(t, l.Append(v))
		}
	})
	for _, suffix := range []string{"", "2"} { // in chunks, and in records
		d := must(OpenDict(head(t, db), "d"+suffix))
		same(t, "dict", exact(contentOf(d)), exact(dict))
		same(t, "list", exact(contentOf(must(OpenList(head(t, db), "l"+suffix)))), exact(list))
		for _, item := range dict {
			same(t, item.Key, exact(must(d.Get(item.Key))), exact(item.Value))
		}
	}
}

func TestOtherGoTypesAreConverted(t *testing.T) {
	type label string
	given := []any{int8(-1), uint16(2), float32(0.5), label("a"), new(3), (*int)(nil), [1]bool{true}, map[label][]int{"b": {1}, "a": nil}, &Map{{"k", 1}}}
	want := []any{int64(-1), uint64(2), 0.5, "a", int64(3), nil, []any{true}, Map{{"a", []any{}}, {"b", []any{int64(1)}}}, Map{{"k", int64(1)}}}
	if got := must(decodeValue(must(encodeValue(given)))); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func FuzzDecodeValue(f *testing.F) {
	for _, v := range jsonValues() {
		f.Add(must(encodeValue(v)))
	}
	f.Add([]byte{tagString, 1, 0xff})
	f.Add([]byte{tagMap, 2, 0, tagNull, 0, tagNull})
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := decodeValue(data)
		if err != nil {
			wantError(t, err, errMalformed, "")
			return
		}
		again, err := encodeValue(v)
		check(t, err)
		same(t, "value", exact(must(decodeValue(again))), exact(v))
	})
}

func FuzzDecodeMutation(f *testing.F) {
	for _, m := range sampleMutations() {
		f.Add(m.encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeMutation(bytes.Clone(data))
		if err != nil {
			wantError(t, err, errMalformed, "")
		} else if again := must(decodeMutation(m.encode())); !reflect.DeepEqual(again, m) {
			t.Errorf("%+v became %+v", m, again)
		}
	})
}

func sampleMutations() []mutation {
	value := []byte{tagTrue}
	return []mutation{
		{code: codePut, key: "a", value: value}, {code: codePut, key: "a", value: []byte{0xff}}, {code: codeRemove, key: "a"}, {code: codeRemove, key: "missing"},
		{code: codeSet, index: 1, value: value}, {code: codeInsert, index: 300, value: value}, {code: codeAppend, value: value},
		{code: codeDelete}, {code: codePermute, order: []int{1, 0}},
	}
}
