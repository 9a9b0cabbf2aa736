package table

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
)

// Writer writes rows that a [Reader] gives back unchanged, once [Unguard] is applied to the text fields. Lines end
// with LF. The first error is kept, and returned by EndRow and Flush.
type Writer struct {
	w   *bufio.Writer
	sep Separator
	row []byte
}

// NewWriter returns a Writer that puts sep, which is one byte, between fields.
func NewWriter(w io.Writer, sep Separator) *Writer {
	return &Writer{w: bufio.NewWriterSize(w, 64<<10), sep: sep}
}

// Int adds an integer to the row.
func (w *Writer) Int(v int64) {
	w.row = append(strconv.AppendInt(w.row, v, 10), w.sep[0])
}

// Value adds a number or a date to the row, as it is spelled.
func (w *Writer) Value(field []byte) {
	w.row = append(append(w.row, field...), w.sep[0])
}

// Text adds a field to the row, in quotes if it needs them or if quote is set. Text that a spreadsheet would run as
// a formula gets an apostrophe in front.
func (w *Writer) Text(field []byte, quote bool) {
	quote = quote || NeedsQuotes(field, w.sep)
	if quote {
		w.row = append(w.row, '"')
	}
	if isFormula(field) {
		w.row = append(w.row, '\'')
	}
	for _, c := range field {
		if c == '"' {
			w.row = append(w.row, '"')
		}
		w.row = append(w.row, c)
	}
	if quote {
		w.row = append(w.row, '"')
	}
	w.row = append(w.row, w.sep[0])
}

// EndRow writes the row.
func (w *Writer) EndRow() error {
	_, err := w.w.Write(append(w.row[:max(len(w.row)-1, 0)], '\n'))
	w.row = w.row[:0]
	return err
}

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.w.Flush() }

// NeedsQuotes reports whether a field would be misread without quotes. Every common separator counts, since a
// spreadsheet in another locale would split there and could find a formula behind it.
func NeedsQuotes(field []byte, sep Separator) bool {
	if len(field) == 0 {
		return false
	}
	for _, c := range field {
		if c < ' ' || c == 0x7f || c == '"' || c == ',' || c == ';' || c == '|' || c == sep[0] {
			return true
		}
	}
	return field[0] == '#' || field[0] == '%' || bytes.HasPrefix(field, []byte(bom)) || len(bytes.TrimSpace(field)) < len(field)
}

// isFormula reports text that needs a guard. That includes text which already looks guarded, so that removing one
// apostrophe is always right.
func isFormula(field []byte) bool {
	for _, c := range field {
		if c != '\'' {
			return strings.IndexByte("=+-@\t\r", c) >= 0
		}
	}
	return false
}

// Unguard removes the apostrophe that [Writer.Text] puts before a formula.
func Unguard(field []byte) []byte {
	if len(field) > 1 && field[0] == '\'' && isFormula(field) {
		return field[1:]
	}
	return field
}
