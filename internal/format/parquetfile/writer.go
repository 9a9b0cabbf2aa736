package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ladle/ladle/tensor"
)

const pageBytes = 1 << 20

// A Field is a column to write. Each of its rows has the same shape, of at most MaxRowValues.
type Field struct {
	Name  string
	DType tensor.DType // 0 for text, which takes no Row; not BFloat16
	Row   tensor.Shape
	// Ragged makes each row a list of values of that shape, of the length that Values.Lengths gives.
	Ragged bool
}

// Values are a field's share of a row group: Data as a tensor.Array holds it, or Text.
type Values struct {
	Data    []byte
	Text    []string
	Lengths []int // each at least 1
}

// A Writer writes a file from start to end, in plain pages with Snappy and checksums. It keeps the first error.
type Writer struct {
	w            io.Writer
	fields       []Field
	paths        [][]string
	meta         format.FileMetaData
	offset       int64
	page, packed []byte
	err          error
}

// NewWriter starts a file.
func NewWriter(dst io.Writer, fields []Field, metadata map[string]string) *Writer {
	w := &Writer{w: dst, fields: fields, meta: format.FileMetaData{Version: 1, CreatedBy: "ladle"}}
	w.meta.Schema = append(w.meta.Schema, format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(fields)))})
	for _, f := range fields {
		var path []string
		for _, e := range f.schema() {
			w.meta.Schema, path = append(w.meta.Schema, e), append(path, e.Name)
		}
		w.paths = append(w.paths, path)
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		w.meta.KeyValueMetadata = append(w.meta.KeyValueMetadata, format.KeyValue{Key: key, Value: metadata[key]})
	}
	w.write([]byte(Magic))
	return w
}

// times is the field as it is in a row of some length.
func (f Field) times(length int) Field {
	if f.Ragged {
		f.Row = append(tensor.Shape{int64(length)}, f.Row...)
	}
	return f
}

func (f Field) physical() format.Type {
	if f.DType == 0 {
		return format.ByteArray
	}
	return storage[f.DType].physical
}

// schema makes everything optional, as Arrow does, so that the types equal those of its own tables.
func (f Field) schema() (elements []format.SchemaElement) {
	optional, one := thrift.New(format.Optional), thrift.New[int32](1)
	leaf := format.SchemaElement{Name: f.Name, Type: thrift.New(f.physical()), RepetitionType: optional}
	for range f.times(0).Row {
		elements = append(elements, format.SchemaElement{
			Name: leaf.Name, RepetitionType: optional, NumChildren: one,
			ConvertedType: thrift.New(deprecated.List), LogicalType: format.LogicalType{Value: &format.ListType{}},
		}, format.SchemaElement{Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: one})
		leaf.Name = "element"
	}
	switch {
	case f.DType == 0:
		leaf.ConvertedType, leaf.LogicalType.Value = thrift.New(deprecated.UTF8), &format.StringType{}
	case f.DType == tensor.Float16:
		leaf.TypeLength, leaf.LogicalType.Value = thrift.New[int32](2), &format.Float16Type{}
	case f.DType.IsInteger():
		leaf.ConvertedType = thrift.New(storage[f.DType].converted)
		leaf.LogicalType.Value = &format.IntType{BitWidth: int8(8 * f.DType.Size()), IsSigned: isSigned(f.DType)}
	}
	return append(elements, leaf)
}

// levels returns the runs of repetition levels for one row, its number of entries, and the definition level of each.
func (f Field) levels() (repetitions []byte, entries, definition int) {
	filled := f.Row
	if empty := slices.Index(f.Row, 0); empty >= 0 {
		filled = f.Row[:empty]
	}
	var later []byte // the runs of a list, without its first entry
	entries = 1
	for depth, n := range slices.Backward(filled) {
		if entries == 1 {
			later = appendRun(nil, int(n-1), depth+1)
		} else {
			later = append(later, bytes.Repeat(append(appendRun(nil, 1, depth+1), later...), int(n-1))...)
		}
		entries *= int(n)
	}
	return append(appendRun(nil, 1, 0), later...), entries, 2*len(filled) + 1
}

func appendRun(dst []byte, n, level int) []byte {
	if n == 0 {
		return dst
	}
	return append(binary.AppendUvarint(dst, uint64(n)<<1), byte(level))
}

// WriteGroup writes a row group of at least one row, given the values of each field.
func (w *Writer) WriteGroup(rows int, values []Values) error {
	group := format.RowGroup{NumRows: int64(rows), Ordinal: int16(len(w.meta.RowGroups))}
	for i, f := range w.fields {
		meta := w.writeChunk(f, rows, values[i])
		meta.PathInSchema = w.paths[i]
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		group.TotalByteSize += meta.TotalUncompressedSize
	}
	w.meta.RowGroups = append(w.meta.RowGroups, group)
	w.meta.NumRows += group.NumRows
	return w.err
}

func (w *Writer) writeChunk(f Field, rows int, v Values) format.ColumnMetaData {
	repetitions, entries, definition := f.levels()
	meta := format.ColumnMetaData{
		Type: f.physical(), Encoding: []format.Encoding{format.Plain, format.RLE}, Codec: format.Snappy,
		NumValues: int64(rows * entries), DataPageOffset: w.offset,
	}
	if f.Ragged {
		return w.writeRagged(meta, f, v)
	}
	rowBytes, step := len(v.Data)/rows, max(pageBytes/(entries*storage[f.DType].width+len(repetitions)), 1)
	for first, n := 0, 0; first < rows && w.err == nil; first += n {
		if n = min(step, rows-first); f.DType == 0 {
			n = textsInPage(v.Text[first:])
		}
		page := w.page[:0]
		if len(f.Row) > 0 {
			page = appendSized(page, bytes.Repeat(repetitions, n))
		}
		page = appendSized(page, appendRun(nil, n*entries, definition))
		if f.DType == 0 {
			for _, text := range v.Text[first:][:n] {
				page = appendSized(page, text)
			}
		}
		w.page = appendPlain(page, v.Data[first*rowBytes:][:n*rowBytes], f.DType)
		meta.TotalUncompressedSize += w.writePage(n * entries)
	}
	meta.TotalCompressedSize = w.offset - meta.DataPageOffset
	return meta
}

func (w *Writer) writeRagged(meta format.ColumnMetaData, f Field, v Values) format.ColumnMetaData {
	meta.NumValues = 0
	for lengths, data := v.Lengths, v.Data; len(lengths) > 0 && w.err == nil; {
		var repetitions []byte
		var entries, definition int
		for ; len(lengths) > 0 && entries*storage[f.DType].width < pageBytes; lengths = lengths[1:] {
			row, n, level := f.times(lengths[0]).levels()
			repetitions, entries, definition = append(repetitions, row...), entries+n, level
		}
		size := entries * f.DType.Size()
		page := appendSized(appendSized(w.page[:0], repetitions), appendRun(nil, entries, definition))
		w.page, data = appendPlain(page, data[:size], f.DType), data[size:]
		meta.TotalUncompressedSize += w.writePage(entries)
		meta.NumValues += int64(entries)
	}
	meta.TotalCompressedSize = w.offset - meta.DataPageOffset
	return meta
}

func textsInPage(texts []string) (n int) {
	for size := 0; n < len(texts) && size < pageBytes; n++ {
		size += 4 + len(texts[n])
	}
	return n
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(data))), data...)
}

func appendPlain(dst, data []byte, d tensor.DType) []byte {
	switch size := d.Size(); {
	case d == tensor.Bool:
		for i, b := range data {
			if i%8 == 0 {
				dst = append(dst, 0)
			}
			dst[len(dst)-1] |= min(b, 1) << (i % 8)
		}
	case size < storage[d].width:
		for element := range slices.Chunk(data, size) {
			high := uint32(element[0])<<(32-8*size) | uint32(element[size-1])<<24
			v := bits.RotateLeft32(high, 8*size)
			if isSigned(d) {
				v = uint32(int32(high) >> (32 - 8*size))
			}
			dst = binary.LittleEndian.AppendUint32(dst, v)
		}
	default:
		dst = append(dst, data...)
	}
	return dst
}

// writePage returns the size that the page and its header would have without compression.
func (w *Writer) writePage(entries int) int64 {
	w.packed = s2.EncodeSnappy(w.packed[:cap(w.packed)], w.page)
	header := w.writeThrift(&format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(w.page)), CompressedPageSize: int32(len(w.packed)),
		CRC: int32(crc32.ChecksumIEEE(w.packed)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(entries), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		}),
	})
	w.write(w.packed)
	return int64(header + len(w.page))
}

// Close writes the footer.
func (w *Writer) Close() error {
	size := w.writeThrift(&w.meta)
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), Magic...))
	return w.err
}

func (w *Writer) writeThrift(v any) int {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	if w.err == nil {
		w.err = err
	}
	w.write(data)
	return len(data)
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.w.Write(data)
		w.offset += int64(len(data))
	}
}
