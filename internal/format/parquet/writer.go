package parquet

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/tableout"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/tensor"
)

// A Field is a column to write. Each of its rows has the same shape, of at most MaxRowValues.
type Field struct {
	Name  string
	DType tensor.DType // 0 for text; not BFloat16
	Row   tensor.Shape
	// Timestamp makes Int64 values times, in nanoseconds since 1970. They are in UTC if Zoned, and else have no zone.
	Timestamp, Zoned bool
	// UUID stores texts as the UUIDs that they spell.
	UUID bool
	// Ragged makes each row a list of values of that shape, of the length that Values.Lengths gives.
	Ragged bool
	// Members makes each value a struct of those fields, which have only a Name and a DType.
	Members []Field
}

// Values are a field's share of a row group: Data as a tensor.Array holds it, or Text.
type Values struct {
	Data    []byte
	Text    []string
	Lengths []int
	// Null, unless nil, says of each value whether it is missing. Data and Text have only the others.
	Null []bool
	// Members has the values of each member of a struct. They share the struct's Lengths.
	Members []Values
}

// A Writer writes a file from start to end, in plain pages with Snappy and without checksums. It keeps the first error.
type Writer struct {
	file   *file.Writer
	fields []Field
	err    error
}

// NewWriter starts a file.
func NewWriter(dst io.Writer, fields []Field, metadata map[string]string) *Writer {
	var nodes schema.FieldList
	for _, f := range fields {
		nodes = append(nodes, f.node(f.Name, len(f.shape(1))))
	}
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1))
	properties := parquet.NewWriterProperties(parquet.WithCreatedBy("ladle"), parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	w := &Writer{fields: fields}
	// arrow-go would close dst if it could see that method.
	w.file, w.err = file.NewParquetWriterWithError(struct{ io.Writer }{dst}, root, file.WithWriterProps(properties))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if w.err == nil {
			w.err = w.file.AppendKeyValueMetadata(key, metadata[key])
		}
	}
	return w
}

// shape is that of a row of some length.
func (f Field) shape(length int) tensor.Shape {
	if f.Ragged {
		return append(tensor.Shape{int64(length)}, f.Row...)
	}
	return f.Row
}

// node makes everything optional, as Arrow does, so that the types equal those of its own tables.
func (f Field) node(name string, depth int) schema.Node {
	optional := parquet.Repetitions.Optional
	if depth > 0 {
		return schema.Must(schema.ListOfWithName(name, f.node("element", depth-1), optional, -1))
	}
	if f.Members != nil {
		var members schema.FieldList
		for _, member := range f.Members {
			members = append(members, member.node(member.Name, 0))
		}
		return schema.MustGroup(schema.NewGroupNode(name, optional, members, -1))
	}
	var logical schema.LogicalType
	physical, length := parquet.Types.Int32, -1
	for t, d := range plainTypes {
		if d == f.DType || d == tensor.Int64 && f.DType == tensor.Uint64 {
			physical = t
		}
	}
	switch {
	case f.UUID:
		logical = schema.UUIDLogicalType{}
		physical = parquet.Types.FixedLenByteArray
		length = 16
	case f.DType == 0:
		logical = schema.StringLogicalType{}
		physical = parquet.Types.ByteArray
	case f.DType == tensor.Float16:
		logical = schema.Float16LogicalType{}
		physical = parquet.Types.FixedLenByteArray
		length = 2
	case f.Timestamp:
		logical = schema.NewTimestampLogicalType(f.Zoned, schema.TimeUnitNanos)
	case f.DType.IsInteger():
		logical = schema.NewIntLogicalType(int8(8*f.DType.Size()), f.DType.IsSigned())
	}
	return schema.Must(schema.NewPrimitiveNodeLogical(name, optional, logical, physical, length, -1))
}

// WriteGroup writes a row group of at least one row, given the values of each field.
func (w *Writer) WriteGroup(rows int, values []Values) error {
	if w.err == nil {
		w.err = w.writeGroup(rows, values)
	}
	return w.err
}

func (w *Writer) writeGroup(rows int, values []Values) error {
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i, f := range w.fields {
		if err := f.writeField(group, rows, values[i]); err != nil {
			return err
		}
	}
	return group.Close()
}

// writeField writes the column of a field, or one for each member of a struct.
func (f Field) writeField(group file.SerialRowGroupWriter, rows int, v Values) error {
	if f.Members == nil {
		return f.writeChunk(group, rows, v, 0)
	}
	for i, member := range f.Members {
		member.Row = f.Row
		member.Ragged = f.Ragged
		own := v.Members[i]
		own.Lengths = v.Lengths
		if err := member.writeChunk(group, rows, own, 1); err != nil {
			return err
		}
	}
	return nil
}

// emptyRow is the definition level of a row whose list has no items.
const emptyRow = 1

// writeChunk writes the next column, whose values lie within so many structs.
func (f Field) writeChunk(group file.SerialRowGroupWriter, rows int, v Values, structs int) error {
	chunk, err := group.NextColumn()
	if err != nil {
		return err
	}
	// Lists end at the first that is empty. An entry then stands for that list, and has no value.
	filled, size := f.shape(1), f.DType.Size()
	if empty := slices.Index(filled, 0); empty >= 0 {
		filled, size, structs = filled[:empty], 0, 0
		v.Null = nil
	}
	definitions := slices.Repeat([]int16{int16(2*len(filled) + structs + 1)}, batchEntries)
	item := repetitionsOf(filled)
	var pending []int16
	for row := range rows {
		isEmpty := f.Ragged && v.Lengths[row] == 0
		if !isEmpty {
			pending = append(pending, item...)
		}
		for i := 1; f.Ragged && i < v.Lengths[row]; i++ {
			pending = append(append(pending, 1), item[1:]...)
		}
		if len(pending) < 16*batchEntries && row < rows-1 && !isEmpty {
			continue
		}
		for repetitions := range slices.Chunk(pending, batchEntries) {
			levels, n := v.takeLevels(definitions[:len(repetitions)])
			texts := min(n, len(v.Text))
			if err := f.writeBatch(chunk, Values{Data: v.Data[:n*size], Text: v.Text[:texts]}, levels, repetitions); err != nil {
				return err
			}
			v.Data, v.Text = v.Data[n*size:], v.Text[texts:]
		}
		pending = pending[:0]
		if isEmpty {
			if err := f.writeBatch(chunk, Values{}, []int16{emptyRow}, []int16{0}); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeLevels returns the definition levels of the next values, given those that they have if none is missing. It also
// returns how many are not missing.
func (v *Values) takeLevels(full []int16) (levels []int16, present int) {
	if v.Null == nil {
		return full, len(full)
	}
	levels = slices.Clone(full)
	for i, null := range v.Null[:len(full)] {
		if null {
			levels[i]--
		} else {
			present++
		}
	}
	v.Null = v.Null[len(full):]
	return levels, present
}

// repetitionsOf returns the repetition levels of a row: for each value, the depth of the list that it continues.
func repetitionsOf(shape tensor.Shape) []int16 {
	levels := []int16{0}
	for depth, n := range slices.Backward(shape) {
		levels[0] = int16(depth + 1)
		levels = slices.Repeat(levels, int(n))
	}
	levels[0] = 0
	return levels
}

func (f Field) writeBatch(chunk file.ColumnChunkWriter, v Values, definitions, repetitions []int16) (err error) {
	// An unsigned integer of full width is stored as the signed one with the same bits.
	d := f.DType
	switch d {
	case tensor.Uint32:
		d = tensor.Int32
	case tensor.Uint64:
		d = tensor.Int64
	}
	switch chunk := chunk.(type) {
	case *file.BooleanColumnChunkWriter:
		err = writeNumbers(chunk.WriteBatch, d, v.Data, definitions, repetitions)
	case *file.Int32ColumnChunkWriter:
		err = writeNumbers(chunk.WriteBatch, d, v.Data, definitions, repetitions)
	case *file.Int64ColumnChunkWriter:
		err = writeNumbers(chunk.WriteBatch, d, v.Data, definitions, repetitions)
	case *file.Float32ColumnChunkWriter:
		err = writeNumbers(chunk.WriteBatch, d, v.Data, definitions, repetitions)
	case *file.Float64ColumnChunkWriter:
		err = writeNumbers(chunk.WriteBatch, d, v.Data, definitions, repetitions)
	case *file.FixedLenByteArrayColumnChunkWriter:
		values := make([]parquet.FixedLenByteArray, 0, len(v.Data)/2+len(v.Text))
		for half := range slices.Chunk(v.Data, 2) {
			values = append(values, half)
		}
		for _, text := range v.Text {
			id, ok := table.ParseUUID([]byte(text))
			if !ok {
				return fmt.Errorf("the column %.100q is written as UUIDs, but has %.100q", f.Name, text)
			}
			values = append(values, id[:])
		}
		_, err = chunk.WriteBatch(values, definitions, repetitions)
	case *file.ByteArrayColumnChunkWriter:
		texts := make([]parquet.ByteArray, len(v.Text))
		for i, text := range v.Text {
			texts[i] = []byte(text)
		}
		_, err = chunk.WriteBatch(texts, definitions, repetitions)
	}
	return err
}

func writeNumbers[T tensor.Element](write func([]T, []int16, []int16) (int64, error), d tensor.DType, data []byte, definitions, repetitions []int16) error {
	values, err := tensor.Values[T](tensor.Array{DType: d, Shape: tensor.Shape{int64(len(data) / d.Size())}, Data: data})
	if err == nil {
		_, err = write(values, definitions, repetitions)
	}
	return err
}

// Close writes the footer.
func (w *Writer) Close() error {
	if w.err == nil {
		w.err = w.file.Close()
	}
	return w.err
}

func init() { tableout.RegisterParquet(newTableWriter) }

// A tableWriter is a Writer as package tableout takes it.
type tableWriter struct{ *Writer }

func newTableWriter(dst io.Writer, columns []tableout.Column) tableout.Writer {
	fields := make([]Field, len(columns))
	for i, c := range columns {
		fields[i] = Field{Name: c.Name, DType: c.DType, Row: c.Row, Timestamp: c.Unit != timestamp.Plain, Zoned: c.Zoned, UUID: c.UUID}
	}
	return tableWriter{NewWriter(dst, fields, nil)}
}

func (w tableWriter) Write(rows int, values []tableout.Values) error {
	group := make([]Values, len(values))
	for i, v := range values {
		group[i] = Values{Data: v.Data, Text: v.Text, Null: v.Null}
	}
	return w.WriteGroup(rows, group)
}
