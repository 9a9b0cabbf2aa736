package mutlog

import "encoding/base64"

// What JSON cannot spell is an object with just one of these keys.
const (
	bytesKey = "$bytes" // in base64
	floatKey = "$float" // "NaN", "Infinity" or "-Infinity"
	mapKey   = "$map"   // an object that would otherwise be taken for one of the three
)

func (m Map) looksTagged() bool {
	return len(m) == 1 && (m[0].Key == bytesKey || m[0].Key == floatKey || m[0].Key == mapKey)
}

// A tagged is such an object as it was read. What it means depends on the objects
// around it, which are known only once they have ended.
type tagged struct {
	Item
	start int
}

// untag replaces each tagged in v with what it means, from the outside in.
func (p *parser) untag(v any) (_ any, err error) {
	switch v := v.(type) {
	case tagged:
		return p.meaning(v)
	case []any:
		for i := 0; err == nil && i < len(v); i++ {
			v[i], err = p.untag(v[i])
		}
	case Map:
		for i := 0; err == nil && i < len(v); i++ {
			v[i].Value, err = p.untag(v[i].Value)
		}
	}
	return v, err
}

func (p *parser) meaning(t tagged) (any, error) {
	text, isText := t.Value.(string)
	switch t.Key {
	case mapKey:
		switch inner := t.Value.(type) {
		case tagged:
			return p.untag(Map{inner.Item})
		case Map:
			return p.untag(inner)
		}
		return nil, p.errorAt(t.start, "%q must hold an object", mapKey)
	case floatKey:
		for _, word := range words[3:] {
			if text == word.Key {
				return word.Value, nil
			}
		}
		return nil, p.errorAt(t.start, `%q must hold "NaN", "Infinity" or "-Infinity"`, floatKey)
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	if !isText || err != nil {
		return nil, p.errorAt(t.start, "%q must hold text in base64", bytesKey)
	}
	return data, nil
}
