package mutlog

import "encoding/base64"

// A value that JSON has no syntax for is written as an object with just one of these keys.
const (
	bytesKey = "$bytes" // in base64
	floatKey = "$float" // "NaN", "Infinity" or "-Infinity"
	mapKey   = "$map"   // an object that would otherwise be taken for one of the three
)

func (m Map) looksTagged() bool {
	return len(m) == 1 && (m[0].Key == bytesKey || m[0].Key == floatKey || m[0].Key == mapKey)
}

// A tagged is such an object, before it is interpreted. Its meaning depends on whether the object around it is a
// "$map", which is known only once that object has ended.
type tagged struct {
	Item
	start int
}

// untag replaces each tagged in v with what it means, from the outside in.
func (b *valueBuilder) untag(v any) (_ any, err error) {
	switch v := v.(type) {
	case tagged:
		return b.interpret(v)
	case []any:
		for i := 0; err == nil && i < len(v); i++ {
			v[i], err = b.untag(v[i])
		}
	case Map:
		for i := 0; err == nil && i < len(v); i++ {
			v[i].Value, err = b.untag(v[i].Value)
		}
	}
	return v, err
}

func (b *valueBuilder) interpret(t tagged) (any, error) {
	text, isText := t.Value.(string)
	switch t.Key {
	case mapKey:
		switch inner := t.Value.(type) {
		case tagged:
			return b.untag(Map{inner.Item})
		case Map:
			return b.untag(inner)
		}
		return nil, b.errorAt(t.start, "%q must hold an object", mapKey)
	case floatKey:
		if f, ok := nonFinite(text); ok {
			return f, nil
		}
		return nil, b.errorAt(t.start, `%q must hold "NaN", "Infinity" or "-Infinity"`, floatKey)
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	if !isText || err != nil {
		return nil, b.errorAt(t.start, "%q must hold text in base64", bytesKey)
	}
	return data, nil
}
