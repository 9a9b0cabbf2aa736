package mutlog

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"
)

var errMalformed = errors.New("it is malformed")

// A decoder reads stored values and records. After a fault it returns zeros, and stays failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) fail() { d.rest, d.failed = nil, true }

// finish returns errMalformed after a fault, or if any bytes are unread.
func (d *decoder) finish() error {
	if d.failed || len(d.rest) > 0 {
		return errMalformed
	}
	return nil
}

func (d *decoder) take(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	taken, d.rest = d.rest[:n:n], d.rest[n:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) text() []byte { return d.take(d.uvarint()) }

func (d *decoder) string() string {
	text := d.text()
	if !utf8.Valid(text) {
		d.fail()
	}
	return string(text)
}

// decodeValue returns a value that shares no memory with data.
func decodeValue(data []byte) (any, error) {
	d := decoder{rest: data}
	v := d.value(0)
	return v, d.finish()
}

func (d *decoder) value(depth int) any {
	switch tag := d.byte(); tag {
	case tagNull:
		return nil
	case tagFalse, tagTrue:
		return tag == tagTrue
	case tagInt:
		zigzag := d.uvarint()
		return int64(zigzag>>1) ^ -int64(zigzag&1)
	case tagUint:
		return d.uvarint()
	case tagFloat:
		if b := d.take(8); b != nil {
			return math.Float64frombits(binary.LittleEndian.Uint64(b))
		}
	case tagString:
		return d.string()
	case tagBytes:
		return append([]byte{}, d.text()...)
	case tagArray:
		n := d.count(depth)
		items := make([]any, 0, min(n, 1024))
		for ; n > 0 && !d.failed; n-- {
			items = append(items, d.value(depth+1))
		}
		return items
	case tagMap:
		n := d.count(depth)
		m := make(Map, 0, min(n, 1024))
		for ; n > 0 && !d.failed; n-- {
			m = append(m, Item{d.string(), d.value(depth + 1)})
		}
		if m.repeatedKey() < 0 {
			return m
		}
	}
	d.fail()
	return nil
}

func (d *decoder) count(depth int) uint64 {
	if depth == maxDepth {
		d.fail()
	}
	return d.uvarint()
}
