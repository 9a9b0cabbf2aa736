package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/ops"
)

// reply prints v as JSON if that was asked for, and otherwise calls text.
func (e *env) reply(v any, text func()) error {
	if e.json {
		return e.printJSON(ops.EditNotes(v, e.word))
	}
	text()
	return nil
}

func (e *env) printJSON(v any) error {
	if err := memory.Check(jsonCopies * jsonSize(reflect.ValueOf(v))); err != nil {
		return fmt.Errorf("cannot print the result as JSON: %w", err)
	}
	enc := json.NewEncoder(jsonOutput{e})
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// jsonOutput takes the one write of an encoder, which comes only if all is well.
type jsonOutput struct{ e *env }

func (o jsonOutput) Write(text []byte) (int, error) {
	o.e.replied = true
	return len(text), writeInert(o.e.stdout, text)
}

// writeInert writes JSON, escaping the characters that a terminal obeys and that JSON
// allows as they are.
func writeInert(w io.Writer, text []byte) error {
	for rest := text; len(rest) > 0; {
		i := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && steersTerminal(r) })
		if i < 0 {
			_, err := w.Write(rest)
			return err
		}
		r, size := utf8.DecodeRune(rest[i:])
		if _, err := fmt.Fprintf(w, `%s\u%04x`, rest[:i], r); err != nil {
			return err
		}
		rest = rest[i+size:]
	}
	return nil
}

// inertJSON passes whole JSON values through writeInert.
type inertJSON struct{ w io.Writer }

func (j inertJSON) Write(text []byte) (int, error) {
	var line bytes.Buffer
	_ = writeInert(&line, text) // a bytes.Buffer cannot fail
	if _, err := j.w.Write(line.Bytes()); err != nil {
		return 0, err
	}
	return len(text), nil
}

// inertStream passes JSON through writeInert. The writes may be cut anywhere, even within a character.
type inertStream struct {
	w    io.Writer
	held []byte // the start of a character
}

func (s *inertStream) Write(p []byte) (int, error) {
	text := slices.Concat(s.held, p)
	last := len(text) - 1
	for last > 0 && !utf8.RuneStart(text[last]) {
		last--
	}
	s.held = nil
	if last >= 0 && !utf8.FullRune(text[last:]) {
		text, s.held = text[:last], text[last:]
	}
	_, err := inertJSON{s.w}.Write(text)
	return len(p), err
}

// printData lets fill write an export to standard output. A pipe or a file gets the exact bytes, and a terminal gets
// none that it would obey.
func (e *env) printData(fill func(io.Writer) error) error {
	if !e.screen {
		return fill(e.stdout)
	}
	w := &screenWriter{w: e.stdout}
	if err := fill(w); err != nil {
		return err
	}
	return w.show(len(w.pending))
}

// A screenWriter makes text printable, apart from its tabs and line feeds.
type screenWriter struct {
	w       io.Writer
	pending []byte // may end inside a character
}

func (s *screenWriter) Write(b []byte) (int, error) {
	s.pending = append(s.pending, b...)
	whole := 0
	for whole < len(s.pending) && utf8.FullRune(s.pending[whole:]) {
		_, size := utf8.DecodeRune(s.pending[whole:])
		whole += size
	}
	return len(b), s.show(whole)
}

// show writes the first n pending bytes.
func (s *screenWriter) show(n int) error {
	_, err := io.WriteString(s.w, printableBut("\t\n", string(s.pending[:n])))
	s.pending = append(s.pending[:0], s.pending[n:]...)
	return err
}

// printf prints one line. Nothing in it can steer the terminal.
func (e *env) printf(format string, args ...any) {
	fmt.Fprintln(e.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef tells the user of an assumption, apart from the result.
func (e *env) notef(format string, args ...any) {
	fmt.Fprintln(e.stderr, "ladle: note:", printable(e.word(fmt.Sprintf(format, args...))))
}

func (e *env) notes(notes []string) {
	for _, note := range notes {
		e.notef("%s", note)
	}
}

// table prints rows in aligned columns.
func (e *env) table(rows [][]any) {
	var buf strings.Builder
	w := tabwriter.NewWriter(&buf, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, printable(fmt.Sprint(cell)), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a strings.Builder cannot fail
	for line := range strings.Lines(buf.String()) {
		fmt.Fprintln(e.stdout, strings.TrimRight(line, " \n"))
	}
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out the characters that a terminal would obey, and bytes that
// are not UTF-8.
func printable(s string) string { return printableBut("", s) }

// printableBut leaves the characters of kept as they are.
func printableBut(kept, s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if steersTerminal(r) && !strings.ContainsRune(kept, r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// grouped writes a count with thousands separators.
func grouped[T int | int64](n T) string {
	s := strconv.FormatInt(int64(n), 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// counted writes a count with its noun, as in "1 edge" and "2,000 edges".
func counted[T int | int64](n T, noun string) string {
	return grouped(n) + " " + plural.Noun(n, noun)
}

func byteSize(n int64) string {
	if n < 1024 {
		return fmt.Sprint(n, " B")
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// bar draws n out of largest, and shows something for any n above zero.
func bar(n, largest int64) string {
	const width = 40
	if n == 0 {
		return ""
	}
	eighths := max(1, int(float64(n)/float64(largest)*width*8))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
