package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/ladle/ladle/tensor"
)

const fixedShapeTensor = "arrow.fixed_shape_tensor"

// A Range numbers the rows.
type Range struct {
	Name        string
	Start, Step int64
}

// annotate adds to the columns what pandas and Arrow have left in the metadata. What cannot be read is ignored.
func (f *File) annotate() {
	named := map[string]*Column{}
	for i := range f.Columns {
		named[f.Columns[i].Name] = &f.Columns[i]
	}
	var pandas struct {
		Indexes []json.RawMessage `json:"index_columns"`
	}
	if json.Unmarshal([]byte(f.Metadata["pandas"]), &pandas) == nil {
		for _, index := range pandas.Indexes {
			var name string
			if r := new(Range); json.Unmarshal(index, r) == nil && r.Name != "" {
				f.Range = r
			} else if json.Unmarshal(index, &name) == nil && named[name] != nil {
				named[name].Index = true
			}
		}
	}
	schema, err := base64.StdEncoding.DecodeString(f.Metadata["ARROW:schema"])
	if err != nil || len(schema) < 8 || !bytes.Contains(schema, []byte(fixedShapeTensor)) {
		return
	}
	// The numbers of the fields of Arrow's Message, Schema, Field and KeyValue.
	const header, fields, name, metadata, key, value = 2, 1, 0, 6, 0, 1
	const maxPairs, maxText = 16, 1024
	b := flatbuffer(schema[8:])
	for _, field := range b.tables(b.field(b.field(b.uint32(0), header), fields), len(f.Columns)) {
		c, pairs := named[b.text(b.field(field, name), maxNameBytes)], map[string]string{}
		for _, pair := range b.tables(b.field(field, metadata), maxPairs) {
			pairs[b.text(b.field(pair, key), maxText)] = b.text(b.field(pair, value), maxText)
		}
		var extension struct {
			Shape       tensor.Shape
			Permutation []int
		}
		if c != nil && c.Depth == 1 && pairs["ARROW:extension:name"] == fixedShapeTensor &&
			json.Unmarshal([]byte(pairs["ARROW:extension:metadata"]), &extension) == nil {
			c.Tensor, c.Permuted = extension.Shape, !slices.IsSorted(extension.Permutation)
		}
	}
}

// A flatbuffer is read by position. What is absent or out of range is at -1, and is empty.
type flatbuffer []byte

func (b flatbuffer) uint32(at int) int {
	if at < 0 || at > len(b)-4 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(b[at:]))
}

// field returns where a field of a table points.
func (b flatbuffer) field(table, number int) int {
	layout := table - int(int32(b.uint32(table)))
	slot := 4 + 2*number
	offset := b.uint32(layout+slot) & 0xffff
	if table < 0 || slot >= b.uint32(layout)&0xffff || offset == 0 {
		return -1
	}
	return table + offset + b.uint32(table+offset)
}

func (b flatbuffer) tables(vector, limit int) (tables []int) {
	for i := range min(b.uint32(vector), limit) {
		at := vector + 4 + 4*i
		tables = append(tables, at+b.uint32(at))
	}
	return tables
}

func (b flatbuffer) text(at, limit int) string {
	n := b.uint32(at)
	if n == 0 || n > limit || at+4+n > len(b) {
		return ""
	}
	return string(b[at+4:][:n])
}
