package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// maxDecimalDigits is the precision of Arrow's widest decimal, which takes 32 bytes.
const maxDecimalDigits = 76

// A leaf is a column as it is stored.
type leaf struct {
	table.Column
	stored *schema.Column
	// filled has, for each list, the definition level from which it has an item. One less means that it is empty.
	filled []int16
	// convert appends the value that the bytes of a stored one stand for. It is nil if they are the same.
	convert func(dst, stored []byte) ([]byte, error)
}

func newLeaf(stored *schema.Column, metadata map[string]string) leaf {
	var path []schema.Node
	for n := stored.SchemaNode(); n.Parent() != nil; n = n.Parent() {
		path = append(path, n)
	}
	l := leaf{stored: stored}
	var names []string
	var level int16
	named := true
	for _, n := range slices.Backward(path) {
		if named {
			names = append(names, n.Name())
		}
		if n.RepetitionType() != parquet.Repetitions.Required {
			level++
		}
		repeated := n.RepetitionType() == parquet.Repetitions.Repeated
		if repeated {
			l.filled = append(l.filled, level)
		}
		// A list is a group around a repeated group around the item, and only the first has a name of the user's.
		group, isGroup := n.(*schema.GroupNode)
		middle := repeated && !named && isGroup && group.NumFields() == 1
		named = !middle && n.ConvertedType() != schema.ConvertedTypes.List
	}
	l.Name = strings.Join(names, ".")
	l.Depth = len(l.filled)
	l.setType(metadata)
	return l
}

var (
	plainTypes = map[parquet.Type]tensor.DType{
		parquet.Types.Boolean: tensor.Bool, parquet.Types.Int32: tensor.Int32, parquet.Types.Int64: tensor.Int64,
		parquet.Types.Float: tensor.Float32, parquet.Types.Double: tensor.Float64,
	}
	timeUnits = map[schema.TimeUnitType]time.Duration{
		schema.TimeUnitMillis: time.Millisecond, schema.TimeUnitMicros: time.Microsecond, schema.TimeUnitNanos: time.Nanosecond,
	}
)

// setType says how a column is read. A time of day, an interval, BSON or a geometry gets no type, and the other columns
// can still be read. It relies on arrow-go, which has checked that the logical type suits the physical one.
func (l *leaf) setType(metadata map[string]string) {
	physical := l.stored.PhysicalType()
	switch logical := l.stored.LogicalType().(type) {
	case schema.NoLogicalType:
		l.DType = plainTypes[physical]
		l.Text = physical == parquet.Types.ByteArray || physical == parquet.Types.FixedLenByteArray
		if physical == parquet.Types.Int96 {
			l.DType = tensor.Int64
			l.Unit = time.Nanosecond
			l.convert = l.appendInt96
			// Spark keeps only microseconds, and has dates such as 9999-12-31 that int64 cannot hold in nanoseconds.
			if metadata["org.apache.spark.sql.parquet.row.metadata"] != "" {
				l.Unit = time.Microsecond
			}
		}
	case schema.IntLogicalType:
		name := fmt.Sprintf("uint%d", logical.BitWidth())
		if logical.IsSigned() {
			name = strings.TrimPrefix(name, "u")
		}
		l.DType, _ = tensor.ParseDType(name) // an odd width leaves none
		if logical.BitWidth() < 32 {
			l.convert = l.appendNarrow
		}
	case schema.Float16LogicalType:
		l.DType = tensor.Float16
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		l.Text = true
	case schema.UUIDLogicalType:
		l.Text, l.UUID = true, true
		l.convert = func(dst, stored []byte) ([]byte, error) { return table.AppendUUID(dst, [16]byte(stored)), nil }
	case schema.TimestampLogicalType:
		l.DType = tensor.Int64
		l.Unit = timeUnits[logical.TimeUnit()]
	case schema.DateLogicalType:
		l.DType = tensor.Int64
		l.Unit = 24 * time.Hour
		l.convert = decimal{littleEndian: true}.append
	case schema.DecimalLogicalType:
		if logical.Scale() < 0 || logical.Scale() > maxDecimalDigits {
			return
		}
		l.DType = tensor.Int64
		l.convert = decimal{int(logical.Scale()), plainTypes[physical] != 0}.append
		if logical.Scale() > 0 {
			l.DType = tensor.Float64
		}
	case schema.NullLogicalType:
		l.DType = tensor.Float64
		l.convert = func(_, _ []byte) ([]byte, error) { return nil, damaged("a column of nulls holds a value") }
	}
}

// appendNarrow converts an integer of 8 or 16 bits, which is stored in 32.
func (l *leaf) appendNarrow(dst, stored []byte) ([]byte, error) {
	v, size := binary.LittleEndian.Uint32(stored), l.DType.Size()
	var bias uint32
	if l.DType.IsSigned() {
		bias = 1 << (8*size - 1)
	}
	if (v+bias)>>(8*size) != 0 {
		return nil, damaged("a column of %v holds %d", l.DType, int32(v))
	}
	return append(dst, stored[:size]...), nil
}

// appendInt96 converts a timestamp that is stored as the nanoseconds of the day and the Julian day.
func (l *leaf) appendInt96(dst, stored []byte) ([]byte, error) {
	const julianEpoch = 2440588
	days := int64(int32(binary.LittleEndian.Uint32(stored[8:]))) - julianEpoch
	t := time.Unix(days*24*60*60, int64(binary.LittleEndian.Uint64(stored))).UTC()
	count, back := t.UnixNano(), time.Unix(0, t.UnixNano())
	if l.Unit == time.Microsecond {
		count = t.UnixMicro()
		back = time.UnixMicro(t.UnixMicro())
	}
	if !back.Equal(t) {
		return nil, fmt.Errorf("the time %s does not fit in 64 bits, in units of %v", t.Format(time.RFC3339Nano), l.Unit)
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(count)), nil
}

// A decimal is a signed integer of any width, divided by a power of ten.
type decimal struct {
	scale        int
	littleEndian bool
}

// append gives an int64 if the scale is 0, and otherwise the nearest float64.
func (d decimal) append(dst, stored []byte) ([]byte, error) {
	if len(stored) == 0 || len(stored) > 32 {
		return nil, damaged("a decimal takes %d bytes", len(stored))
	}
	if d.littleEndian {
		slices.Reverse(stored) // it is a copy, made for this batch
	}
	v, fits := int64(int8(stored[0])), true
	for _, b := range stored[1:] {
		fits = fits && v<<8>>8 == v
		v = v<<8 | int64(b)
	}
	switch {
	case fits && d.scale == 0:
		return binary.LittleEndian.AppendUint64(dst, uint64(v)), nil
	case fits && v > -1<<53 && v < 1<<53 && d.scale <= 22:
		// Both operands are exact, so the quotient is rounded once.
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(v)/math.Pow10(d.scale))), nil
	}
	whole := new(big.Int).SetBytes(stored)
	if int8(stored[0]) < 0 {
		whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	if d.scale == 0 {
		return nil, fmt.Errorf("the decimal %d is beyond int64; write the column as text or as floats", whole)
	}
	f, err := strconv.ParseFloat(fmt.Sprintf("%de-%d", whole, d.scale), 64)
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), err
}

// nullOf returns what stands for a null among numbers.
func nullOf(d tensor.DType) []byte {
	switch d {
	case tensor.Float16:
		return mapped.Bytes([]uint16{0x7e00})
	case tensor.Float32:
		return mapped.Bytes([]uint32{0x7fc00000})
	case tensor.Float64:
		return mapped.Bytes([]uint64{0x7ff8 << 48})
	}
	return make([]byte, d.Size())
}
