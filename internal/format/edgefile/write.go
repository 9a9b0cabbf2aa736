package edgefile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// Run is consecutive edges. Time and Weight are needed only if the graph has them.
type Run struct {
	Src, Dst, Time []int64
	Weight         []float32
}

// Edges is a graph to export.
type Edges struct {
	Nodes           [2]int64 // of the sources' type and the destinations'
	Count           int64
	Timed, Weighted bool
	Unit            timestamp.Unit // how times are spelled
	// Each yields the edges in runs. It may be called more than once, and must give the same order each time.
	Each func(yield func(Run) error) error
	// Key appends the key of a source or of a destination to dst. It is nil for an end that has indexes.
	Key [2]func(dst []byte, node int64) ([]byte, error)
}

// Write writes e as "csv", "tsv", "text" (SNAP), "mtx" or "npy". The last two always hold indexes. Reading the others
// with [IDsKey] gives every key back, and "text", which has no quotes, refuses a key that would need them. The
// tables hold times and weights, "mtx" only weights, and "npy" neither. After an error the output is incomplete.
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
		return e.writeTable(w, format, e.header(",", "src", "dst"), table.Comma)
	case "tsv":
		return e.writeTable(w, format, e.header("\t", "src", "dst"), table.Tab)
	case "text":
		top := fmt.Sprintf("# Nodes: %d Edges: %d\n# ", max(e.Nodes[0], e.Nodes[1]), e.Count)
		return e.writeTable(w, format, top+e.header("\t", "FromNodeId", "ToNodeId"), table.Tab)
	case "mtx":
		field := "pattern"
		if e.Weighted {
			field = "real"
		}
		e.Timed = false
		clear(e.Key[:])
		top := fmt.Sprintf("%%%%MatrixMarket matrix coordinate %s general\n%d %d %d\n", field, e.Nodes[0], e.Nodes[1], e.Count)
		return e.writeTable(w, format, top, table.Spaces)
	case "npy":
		return e.writeNPY(w)
	default:
		return fmt.Errorf("cannot write the format %s; choose csv, tsv, text, mtx or npy", table.Quote(format))
	}
}

// measures returns the names of the columns that follow the ids.
func (e Edges) measures() (names []string) {
	if e.Timed {
		names = append(names, measureNames[times])
	}
	if e.Weighted {
		names = append(names, measureNames[weights])
	}
	return names
}

func (e Edges) header(sep string, ends ...string) string {
	return strings.Join(append(ends, e.measures()...), sep) + "\n"
}

// looksLikeHeader reports a first row that would be taken for the header when it is read back.
func (e Edges) looksLikeHeader(keys ...string) bool {
	return Options{}.knownHeader(keys) || len(named(keys, e.measures())) > 0
}

// each is Each, held to the count that a header has promised.
func (e Edges) each(yield func(Run) error) error {
	var n int64
	err := e.Each(func(run Run) error {
		n += int64(len(run.Src))
		return yield(run)
	})
	if err == nil && n != e.Count {
		return fmt.Errorf("the graph gave %d edges, not the %d it declared", n, e.Count)
	}
	return err
}

func (e Edges) writeTable(w io.Writer, format, top string, sep table.Separator) error {
	if _, err := io.WriteString(w, top); err != nil {
		return err
	}
	t := table.NewWriter(w, sep)
	firstIndex, canQuote, atTop := map[string]int64{"mtx": 1}[format], format != "text", true
	var keys [2][]byte
	var text []byte
	err := e.each(func(run Run) (err error) {
		for i := range run.Src {
			for end, node := range [2]int64{run.Src[i], run.Dst[i]} {
				if e.Key[end] == nil {
					t.Int(firstIndex + node)
					continue
				}
				if keys[end], err = e.appendKey(keys[end][:0], end, node, canQuote); err != nil {
					return err
				}
				// Quotes tell an edge from a repeat of the header.
				t.Text(keys[end], canQuote && (string(keys[end]) == "src" || string(keys[end]) == "dst"))
			}
			if atTop && !canQuote && e.looksLikeHeader(string(keys[0]), string(keys[1])) {
				return fmt.Errorf("the first edge, %s to %s, would be taken for a header in SNAP text; export as csv", table.Quote(keys[0]), table.Quote(keys[1]))
			}
			atTop = false
			if e.Timed {
				text = timestamp.Append(text[:0], run.Time[i], e.Unit)
				t.Value(text)
			}
			if e.Weighted {
				text = appendWeight(text[:0], run.Weight[i])
				t.Value(text)
			}
			if err := t.EndRow(); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, t.Flush())
}

// appendWeight adds the shortest digits that give w back, with an exponent only if w is very large or small.
func appendWeight(dst []byte, w float32) []byte {
	format := byte('g')
	if w >= 1 && w < 1e15 {
		format = 'f'
	}
	return strconv.AppendFloat(dst, float64(w), format, -1, 32)
}

// appendKey refuses a key that would not be read back.
func (e Edges) appendKey(dst []byte, end int, node int64, canQuote bool) ([]byte, error) {
	switch key, err := e.Key[end](dst, node); {
	case err != nil:
		return nil, err
	case len(key) == 0 || len(key) > MaxKeyBytes || !utf8.Valid(key):
		return nil, fmt.Errorf("the key %s of node %d is not UTF-8 of 1 to %d bytes; export indexes as npy or mtx", table.Quote(key), node, MaxKeyBytes)
	case !canQuote && (table.NeedsQuotes(key, table.Tab) || bytes.ContainsFunc(key, unicode.IsSpace)):
		return nil, fmt.Errorf("the key %s needs quotes, which SNAP text lacks; export as csv", table.Quote(key))
	default:
		return key, nil
	}
}

func (e Edges) writeNPY(w io.Writer) error {
	err := npy.WriteHeader(w, npy.Header{DType: npy.Int64, Shape: []int64{2, e.Count}})
	for end := 0; end < 2 && err == nil; end++ {
		err = e.each(func(run Run) error {
			_, err := w.Write(mapped.Bytes([2][]int64{run.Src, run.Dst}[end]))
			return err
		})
	}
	return err
}
