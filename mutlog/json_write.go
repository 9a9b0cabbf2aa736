package mutlog

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
)

// AppendJSON appends a value as strict JSON, which ParseJSON reads back. Bytes are
// {"$bytes": BASE64}, and NaN and the infinities {"$float": "NaN"} and the like. A
// float always has a point or an exponent. JSON does not tell a small uint64 from an
// int64, or one NaN from another, although the stored values do.
func AppendJSON(dst []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case Map: // as a whole dict, it may pass the limits of one value
		if err := v.checkKeys(); err != nil {
			return nil, errNotWritable(err)
		}
		return appendObject(dst, v, appendOne)
	case []any:
		return appendItems(dst, v, appendOne)
	}
	return appendOne(dst, v)
}

// MarshalJSON implements json.Marshaler with AppendJSON.
func (m Map) MarshalJSON() ([]byte, error) { return AppendJSON(nil, m) }

func errNotWritable(cause error) error { return invalid("cannot write the value as JSON: %v", cause) }

func appendOne(dst []byte, v any) ([]byte, error) {
	data, err := encodeValue(v)
	if err == nil {
		v, err = decodeValue(data)
	}
	if err != nil {
		return nil, errNotWritable(err)
	}
	return appendPlain(dst, v)
}

// appendPlain takes only what decodeValue gives.
func appendPlain(dst []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case float64:
		return appendFloat(dst, v), nil
	case string:
		return appendString(dst, v), nil
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"`+bytesKey+`":"`...), v), `"}`...), nil
	case []any:
		return appendItems(dst, v, appendPlain)
	case Map:
		return appendObject(dst, v, appendPlain)
	}
	return fmt.Append(dst, v), nil
}

type jsonWriter func(dst []byte, v any) ([]byte, error)

func appendItems(dst []byte, items []any, write jsonWriter) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = write(dst, item); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendObject(dst []byte, m Map, write jsonWriter) (_ []byte, err error) {
	open, end := "{", "}"
	if m.looksTagged() {
		open, end = `{"`+mapKey+`":{`, "}}"
	}
	dst = append(dst, open...)
	for i, item := range m {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = write(append(appendString(dst, item.Key), ':'), item.Value); err != nil {
			return nil, err
		}
	}
	return append(dst, end...), nil
}

func appendFloat(dst []byte, f float64) []byte {
	size, format := math.Abs(f), byte('f')
	switch {
	case math.IsNaN(f):
		return append(dst, `{"`+floatKey+`":"NaN"}`...)
	case math.IsInf(f, 1):
		return append(dst, `{"`+floatKey+`":"Infinity"}`...)
	case math.IsInf(f, -1):
		return append(dst, `{"`+floatKey+`":"-Infinity"}`...)
	case size != 0 && size < 1e-4 || size >= 1e16: // as Python does
		format = 'e'
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, format, -1, 64)
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ' || r >= 0x7f && r < 0xa0:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, string(r)...)
		}
	}
	return append(dst, '"')
}
