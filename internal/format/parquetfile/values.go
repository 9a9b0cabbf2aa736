package parquetfile

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// A decoder appends the next n values of a page as they are stored plainly, but a bool as a byte and a text without
// its length. Text is asked for one value at a time.
type decoder func(dst []byte, n int) []byte

// each makes a decoder from one for single values.
func each(one func(dst []byte) []byte) decoder {
	return func(dst []byte, n int) []byte {
		for range n {
			dst = one(dst)
		}
		return dst
	}
}

func (r *Reader) decoderOf(encoding format.Encoding, c cursor) (decoder, error) {
	width, text, boolean := r.column.width, r.column.Text, r.column.physical == format.Boolean
	switch {
	case encoding == format.RLEDictionary, encoding == format.PlainDictionary: //nolint:staticcheck // old files have it
		return r.lookUp(c), nil
	case encoding == format.Plain && text:
		return func(dst []byte, _ int) []byte { return append(dst, c.take(c.fixed(4))...) }, nil
	case encoding == format.Plain && boolean:
		var at uint64
		return each(func(dst []byte) []byte {
			at++
			c.require(at <= 8*uint64(len(c.data)))
			return append(dst, byte(bitsAt(c.data, at-1, 1)))
		}), nil
	case encoding == format.Plain:
		return func(dst []byte, n int) []byte { return append(dst, c.take(uint64(n*width))...) }, nil
	case encoding == format.RLE && boolean:
		bits := runs{cursor: c.part(c.fixed(4)), width: 1}
		return each(func(dst []byte) []byte { return append(dst, byte(bits.next()&1)) }), nil
	case encoding == format.DeltaBinaryPacked && r.column.DType.IsInteger():
		d := newDeltas(c)
		return each(func(dst []byte) []byte { return binary.LittleEndian.AppendUint64(dst, d.next())[:len(dst)+width] }), nil
	case encoding == format.DeltaLengthByteArray && text:
		return lengthsFirst(c), nil
	case encoding == format.DeltaByteArray && !boolean:
		return sharedPrefixes(c, width), nil
	case encoding == format.ByteStreamSplit && !text && !boolean:
		return interleave(c, width), nil
	}
	return nil, fmt.Errorf("the encoding %v is not supported for %v", encoding, r.column.physical)
}

func (r *Reader) lookUp(c cursor) decoder {
	indexes := runs{cursor: c}
	if len(c.data) > 0 { // a page of nulls may have nothing
		indexes.width = indexes.fixed(1)
		c.require(indexes.width <= 32)
	}
	width := r.column.width
	return func(dst []byte, n int) []byte {
		for range n {
			i := int(indexes.next())
			switch {
			case !c.require(i < r.entries):
				return dst
			case width == 0:
				dst = append(dst, r.dictionary[r.starts[i]+4:r.starts[i+1]]...)
			default:
				dst = append(dst, r.dictionary[i*width:][:width]...)
			}
		}
		return dst
	}
}

func lengthsFirst(c cursor) decoder {
	lengths := newDeltas(c)
	c = lengths.after()
	return func(dst []byte, _ int) []byte { return append(dst, c.take(uint64(uint32(lengths.next())))...) }
}

func sharedPrefixes(c cursor, width int) decoder {
	prefixes := newDeltas(c)
	suffix := lengthsFirst(prefixes.after())
	var value []byte
	return each(func(dst []byte) []byte {
		if shared := int(uint32(prefixes.next())); c.require(shared <= len(value)) {
			value = suffix(value[:shared], 1)
		}
		if !c.require(width == 0 || len(value) == width) {
			return dst
		}
		return append(dst, value...)
	})
}

func interleave(c cursor, width int) decoder {
	count, i := len(c.data)/width, 0
	c.require(len(c.data)%width == 0)
	return each(func(dst []byte) []byte {
		if c.require(i < count) {
			for at := i; at < len(c.data); at += count {
				dst = append(dst, c.data[at])
			}
		}
		i++
		return dst
	})
}
