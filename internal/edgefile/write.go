package edgefile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/ladle/ladle/internal/npy"
	"github.com/ladle/ladle/internal/table"
)

// Edges is a graph to export.
type Edges struct {
	Nodes, Count int64
	// Each yields the edges in runs. It may be called more than once, and must give the same order each time.
	Each func(yield func(src, dst []int64) error) error
	// Key appends a node's key to dst. It is nil on an indexed graph.
	Key func(dst []byte, node int64) ([]byte, error)
}

// Write writes e as "csv", "tsv", "text" (SNAP), "mtx" or "npy". The last two always hold indexes. Reading the others
// with [IDsKey] gives every key back, and "text", which has no quotes, refuses a key that would need them. After an
// error the output is incomplete.
func Write(w io.Writer, format string, gzipped bool, e Edges) error {
	if gzipped {
		z := gzip.NewWriter(w)
		if err := Write(z, format, false, e); err != nil {
			return err
		}
		return z.Close()
	}
	switch format {
	case "csv":
		return e.writeTable(w, "src,dst\n", table.Comma, e.row(true))
	case "tsv":
		return e.writeTable(w, "src\tdst\n", table.Tab, e.row(true))
	case "text":
		top := fmt.Sprintf("# Nodes: %d Edges: %d\n# FromNodeId\tToNodeId\n", e.Nodes, e.Count)
		return e.writeTable(w, top, table.Tab, e.row(false))
	case "mtx":
		top := fmt.Sprintf("%%%%MatrixMarket matrix coordinate pattern general\n%d %[1]d %d\n", e.Nodes, e.Count)
		return e.writeTable(w, top, table.Spaces, indexRow(1))
	case "npy":
		return e.writeNPY(w)
	default:
		return fmt.Errorf("cannot write the format %s; choose csv, tsv, text, mtx or npy", table.Quote(format))
	}
}

// each is Each, held to the count that a header has promised.
func (e Edges) each(yield func(src, dst []int64) error) error {
	var n int64
	err := e.Each(func(src, dst []int64) error {
		n += int64(len(src))
		return yield(src, dst)
	})
	if err == nil && n != e.Count {
		return fmt.Errorf("the graph gave %d edges, not the %d it declared", n, e.Count)
	}
	return err
}

// rowFunc adds the fields of one edge.
type rowFunc func(t *table.Writer, src, dst int64) error

func (e Edges) writeTable(w io.Writer, top string, sep table.Separator, row rowFunc) error {
	if _, err := io.WriteString(w, top); err != nil {
		return err
	}
	t := table.NewWriter(w, sep)
	err := e.each(func(src, dst []int64) error {
		for i := range src {
			if err := row(t, src[i], dst[i]); err != nil {
				return err
			}
			if err := t.EndRow(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.Flush()
}

func indexRow(base int64) rowFunc {
	return func(t *table.Writer, src, dst int64) error {
		t.Int(src + base)
		t.Int(dst + base)
		return nil
	}
}

// row writes keys if the graph has them, and otherwise indexes.
func (e Edges) row(canQuote bool) rowFunc {
	if e.Key == nil {
		return indexRow(0)
	}
	var keys [2][]byte
	var rows int
	return func(t *table.Writer, src, dst int64) (err error) {
		for end, node := range [2]int64{src, dst} {
			if keys[end], err = e.Key(keys[end][:0], node); err != nil {
				return err
			}
			key := keys[end]
			if len(key) == 0 || len(key) > MaxKeyBytes || !utf8.Valid(key) {
				return fmt.Errorf("the key %s of node %d is not UTF-8 of 1 to %d bytes; export indexes as npy or mtx", table.Quote(key), node, MaxKeyBytes)
			}
			if !canQuote && (table.NeedsQuotes(key, table.Tab) || bytes.ContainsFunc(key, unicode.IsSpace)) {
				return fmt.Errorf("the key %s needs quotes, which SNAP text lacks; export as csv", table.Quote(key))
			}
			// Quotes tell an edge from a repeat of the header.
			t.Text(key, canQuote && (string(key) == "src" || string(key) == "dst"))
		}
		if rows++; !canQuote && rows == 1 && (Options{}).knownHeader([]string{string(keys[0]), string(keys[1])}) {
			return fmt.Errorf("the first edge, %s to %s, would be taken for a header in SNAP text; export as csv", table.Quote(keys[0]), table.Quote(keys[1]))
		}
		return nil
	}
}

func (e Edges) writeNPY(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if err := npy.WriteHeader(out, npy.Header{DType: npy.Int64, Shape: []int64{2, e.Count}}); err != nil {
		return err
	}
	var buf []byte
	for end := range 2 {
		err := e.each(func(src, dst []int64) error {
			for ids := range slices.Chunk([2][]int64{src, dst}[end], batchLen) {
				buf = npy.AppendInt64s(buf[:0], ids)
				if _, err := out.Write(buf); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
