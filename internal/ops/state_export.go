package ops

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/mutlog"
)

// StateExportRequest writes a whole dict or list.
type StateExportRequest struct {
	StateRef
	Output io.Writer
}

// oneLineBytes is the length up to which an export is not spread over lines.
const oneLineBytes = 80

// StateExport streams a dict or a list to the output as JSON.
func StateExport(ctx context.Context, call *Call, req StateExportRequest) (*StateReply, error) {
	reply, err := req.read(call, func(s state) error {
		d, isDict := s.(*mutlog.Dict)
		if !isDict {
			return writeItems(req.Output, "[]", func(yield func(mutlog.Item, error) bool) {
				for value, err := range s.(*mutlog.List).All(ctx) {
					if !yield(mutlog.Item{Value: value}, err) {
						return
					}
				}
			})
		}
		n, err := d.Len()
		if err != nil {
			return err
		}
		if n != 1 {
			return writeItems(req.Output, "{}", d.All(ctx))
		}
		text, err := dictAsJSON(ctx, d) // a lone key may need escaping
		if err == nil {
			_, err = req.Output.Write(Indented(text))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &reply, nil
}

// writeItems writes an object or an array, as its brackets say, just as Indented would. It holds one item at a time.
func writeItems(to io.Writer, brackets string, items iter.Seq2[mutlog.Item, error]) error {
	w := bufio.NewWriterSize(to, 64<<10)
	_ = w.WriteByte(brackets[0]) // Flush returns any error
	var compact, key, value []byte
	var spread bytes.Buffer
	separator := ""
	for item, err := range items {
		if err == nil && brackets == "{}" {
			key, err = mutlog.AppendJSON(key[:0], item.Key)
			key = append(key, ':')
		}
		if err == nil {
			value, err = mutlog.AppendJSON(value[:0], item.Value)
		}
		if err != nil {
			return err
		}
		spread.WriteString(separator + "\n  ")
		if len(key) > 0 {
			spread.Write(key)
			spread.WriteByte(' ')
		}
		if err := json.Indent(&spread, value, "  ", "  "); err != nil {
			return err
		}

		// Keep both forms until it is known that the whole is too long for one line.
		if len(compact)+len(brackets) <= oneLineBytes {
			compact = append(append(append(compact, separator...), key...), value...)
		}
		if len(compact)+len(brackets) > oneLineBytes {
			if _, err := spread.WriteTo(w); err != nil {
				return err
			}
		}
		separator = ","
	}
	if len(compact)+len(brackets) > oneLineBytes {
		compact = []byte("\n")
	}
	_, _ = w.Write(append(compact, brackets[1], '\n'))
	return w.Flush()
}

// Indented puts a short value on one line, and spreads a long one out if there is memory for that.
func Indented(value json.RawMessage) []byte {
	var out bytes.Buffer
	if len(value) <= oneLineBytes || memory.Check(4*int64(len(value))) != nil || json.Indent(&out, value, "", "  ") != nil {
		return append(value, '\n')
	}
	return append(out.Bytes(), '\n')
}
