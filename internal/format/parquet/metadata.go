package parquet

// Arrow, pandas and Hugging Face's datasets each describe the columns in the file's metadata. A description that
// cannot be read is ignored.

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func byName(c *table.Columnar) map[string]*table.Column {
	named := map[string]*table.Column{}
	for i := range c.Columns {
		named[c.Columns[i].Name] = &c.Columns[i]
	}
	return named
}

// A rangeIndex is an index of pandas with even steps, which it does not store as a column.
type rangeIndex struct {
	Name        string
	Start, Step int64
}

func (r rangeIndex) reader(rows int64) *rangeReader {
	return &rangeReader{next: r.Start, step: r.Step, rows: rows}
}

// markIndex marks the index of a pandas frame. If that is a range with a name, it adds a column for it.
func markIndex(c *table.Columnar) (numbering rangeIndex) {
	var pandas struct {
		Indexes []json.RawMessage `json:"index_columns"`
	}
	_ = json.Unmarshal([]byte(c.Metadata["pandas"]), &pandas)
	named := byName(c)
	for _, index := range pandas.Indexes {
		var name string
		if json.Unmarshal(index, &name) != nil {
			_ = json.Unmarshal(index, &numbering)
		} else if named[name] != nil {
			named[name].Index = true
		}
	}
	if numbering.Name != "" {
		c.Columns = append(c.Columns, table.Column{Name: numbering.Name, Index: true, DType: tensor.Int64})
	}
	return numbering
}

// markClasses gives the columns that are a ClassLabel the names of their classes.
func markClasses(c *table.Columnar) {
	var m struct {
		Info struct{ Features map[string]any }
	}
	_ = json.Unmarshal([]byte(c.Metadata["huggingface"]), &m)
	named := byName(c)
	var visit func(path []string, feature any)
	visit = func(path []string, feature any) {
		if list, _ := feature.([]any); len(list) == 1 {
			feature = list[0]
		}
		object, _ := feature.(map[string]any)
		switch _, typed := object["_type"].(string); {
		case object["_type"] == "ClassLabel":
			column := named[strings.Join(path, ".")]
			names, _ := object["names"].([]any)
			for i := 0; i < len(names) && column != nil && column.DType.IsInteger(); i++ {
				column.Classes = append(column.Classes, fmt.Sprint(names[i]))
			}
		case typed:
			visit(path, object["feature"]) // the item of a list
		case len(path) < maxSchemaDepth:
			for name, field := range object {
				visit(append(path, name), field)
			}
		}
	}
	visit(nil, m.Info.Features)
}

// markArrowTypes marks the columns that are dictionaries, and gives each fixed_shape_tensor its shape. It reads Arrow's
// schema in place, since arrow-go's decoder of it allocates for whatever counts it finds.
func markArrowTypes(c *table.Columnar) {
	// The numbers of the fields of Arrow's Message, Schema, Field and KeyValue.
	const header, fields, name, dictionary, metadata, key, value = 2, 1, 0, 4, 6, 0, 1
	const maxPairs, maxText = 16, 1024
	defer catch(new(error)) // an offset that is out of range panics
	message, _ := base64.StdEncoding.DecodeString(c.Metadata["ARROW:schema"])
	if len(message) < 8 {
		return
	}
	message = message[8:] // after a marker and the length
	offset := func(t flatbuffers.Table, field flatbuffers.VOffsetT) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(4 + 2*field))
	}
	text := func(t flatbuffers.Table, field flatbuffers.VOffsetT) string {
		if offset(t, field) == 0 {
			return ""
		}
		b := t.ByteVector(t.Pos + offset(t, field))
		return string(b[:min(len(b), maxText)])
	}
	tables := func(t flatbuffers.Table, field flatbuffers.VOffsetT, limit int) (all []flatbuffers.Table) {
		at := offset(t, field)
		for i := 0; at != 0 && i < min(t.VectorLen(at), limit); i++ {
			all = append(all, flatbuffers.Table{Bytes: message, Pos: t.Indirect(t.Vector(at) + flatbuffers.UOffsetT(4*i))})
		}
		return all
	}
	root := flatbuffers.Table{Bytes: message, Pos: flatbuffers.GetUOffsetT(message)}
	root.Union(&root, offset(root, header))
	named := byName(c)
	for _, field := range tables(root, fields, len(c.Columns)) {
		pairs := map[string]string{}
		for _, pair := range tables(field, metadata, maxPairs) {
			pairs[text(pair, key)] = text(pair, value)
		}
		column := named[text(field, name)]
		if column != nil {
			column.Dictionary = offset(field, dictionary) != 0
		}
		if column == nil || column.Depth != 1 || pairs["ARROW:extension:name"] != "arrow.fixed_shape_tensor" {
			continue
		}
		var extension struct {
			Shape       tensor.Shape
			Permutation []int
		}
		if json.Unmarshal([]byte(pairs["ARROW:extension:metadata"]), &extension) == nil {
			column.Tensor, column.Permuted = extension.Shape, !slices.IsSorted(extension.Permutation)
		}
	}
}
