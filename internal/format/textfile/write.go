package textfile

import (
	"cmp"
	"encoding/json"
	"io"
	"strconv"

	"github.com/ladle/ladle/internal/format/parquet"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// A group is some windows, by column.
type group struct {
	ids     []string
	chunks  []int64
	lengths []int
	// These are in the order of listNames.
	lists [5][]int64
}

var listNames = [...]string{"input_ids", "attention_mask", "labels", "offsets", "word_ids"}

const offsetsList = 3

func (g *group) add(id string, w *text.Window) {
	g.ids = append(g.ids, id)
	g.chunks = append(g.chunks, w.Chunk)
	g.lengths = append(g.lengths, len(w.InputIDs))
	g.lists[0], g.lists[2], g.lists[4] = append(g.lists[0], w.InputIDs...), append(g.lists[2], w.Labels...), append(g.lists[4], w.WordIDs...)
	for _, pair := range w.Offsets {
		g.lists[1], g.lists[offsetsList] = append(g.lists[1], 1), append(g.lists[offsetsList], pair[0], pair[1])
	}
}

// groupBytes is about how much is gathered before it is written.
const groupBytes = 16 << 20

// WriteWindows writes a dataset's windows as "jsonl" or "parquet". It calls step with how many it has written, and stops
// if that fails.
func WriteWindows(dst io.Writer, format string, d *text.Dataset, step func(done int64) error) error {
	write := func(g *group) error { return writeLines(dst, g, d.IntegerIDs()) }
	finish := func() error { return nil }
	if format == "parquet" {
		write, finish = parquetWriter(dst, d)
	}
	var g group
	var w text.Window
	var doc text.Document
	for i, size := int64(0), 0; i < d.Len(); i++ {
		err := d.Window(i, &w)
		if err == nil && w.Chunk == 0 {
			doc, err = d.Document(w.Document)
		}
		if err != nil {
			return err
		}
		g.add(doc.ID, &w)
		if size < groupBytes && i+1 < d.Len() {
			size += len(doc.ID) + 48*len(w.InputIDs)
			continue
		}
		if err := cmp.Or(write(&g), step(i+1)); err != nil {
			return err
		}
		size = 0
		g.ids = g.ids[:0]
		g.chunks = g.chunks[:0]
		g.lengths = g.lengths[:0]
		for k := range g.lists {
			g.lists[k] = g.lists[k][:0]
		}
	}
	return finish()
}

func writeLines(dst io.Writer, g *group, integers bool) error {
	var out []byte
	lists := g.lists
	for row, id := range g.ids {
		out = append(out, `{"id":`...)
		out = appendID(out, id, integers)
		out = strconv.AppendInt(append(out, `,"chunk_id":`...), g.chunks[row], 10)
		for k, name := range listNames {
			out = append(table.AppendString(append(out, ','), name), ":["...)
			for range g.lengths[row] {
				if k == offsetsList {
					out = strconv.AppendInt(append(out, '['), lists[k][0], 10)
					out = append(strconv.AppendInt(append(out, ','), lists[k][1], 10), "],"...)
					lists[k] = lists[k][2:]
				} else {
					out = append(strconv.AppendInt(out, lists[k][0], 10), ',')
					lists[k] = lists[k][1:]
				}
			}
			out[len(out)-1] = ']'
		}
		out = append(out, "}\n"...)
	}
	_, err := dst.Write(out)
	return err
}

func appendID(dst []byte, id string, integers bool) []byte {
	if integers {
		return append(dst, id...)
	}
	return table.AppendString(dst, id)
}

// idField is the column of ids, which has integers if all the dataset's ids are.
func idField(d *text.Dataset) parquet.Field {
	if d.IntegerIDs() {
		return parquet.Field{Name: "id", DType: tensor.Int64}
	}
	return parquet.Field{Name: "id"}
}

func idValues(d *text.Dataset, ids []string) parquet.Values {
	if !d.IntegerIDs() {
		return parquet.Values{Text: ids}
	}
	numbers := make([]int64, len(ids))
	for i, id := range ids {
		numbers[i], _ = strconv.ParseInt(id, 10, 64)
	}
	return parquet.Values{Data: tensor.Of(numbers).Data}
}

func parquetWriter(dst io.Writer, d *text.Dataset) (write func(*group) error, finish func() error) {
	fields := []parquet.Field{idField(d), {Name: "chunk_id", DType: tensor.Int64}}
	for _, name := range listNames {
		fields = append(fields, parquet.Field{Name: name, DType: tensor.Int64, Ragged: true})
	}
	fields[2+offsetsList].Row = tensor.Shape{2}
	labels, _ := json.Marshal(d.Settings().Labels) // strings cannot fail
	w := parquet.NewWriter(dst, fields, map[string]string{"ladle.labels": string(labels)})
	return func(g *group) error {
		values := []parquet.Values{idValues(d, g.ids), {Data: tensor.Of(g.chunks).Data}}
		for _, list := range g.lists {
			values = append(values, parquet.Values{Data: tensor.Of(list).Data, Lengths: g.lengths})
		}
		return w.WriteGroup(len(g.ids), values)
	}, w.Close
}
