package table

import (
	"bytes"

	"github.com/ladle/ladle/internal/format/infile"
)

// class is the role of a byte outside quotes.
type class uint8

const (
	ordinary class = iota
	padding
	separator
	lineEnd
	nul
)

const (
	bom          = "\ufeff"
	noBreakSpace = "\u00a0"
)

// SetSeparator fixes the separator of the rows still to be read.
func (r *Reader) SetSeparator(s Separator) {
	r.Separator = s
	r.class = [256]class{'\n': lineEnd, '\r': lineEnd, 0: nul}
	if !r.prose {
		r.class[' '], r.class['\t'] = padding, padding
	}
	r.class[s[0]] = separator
	if s == Spaces {
		r.class['\t'] = separator
	}
}

// separatorAt reports whether the whole separator stands at an offset that has its first byte.
func (r *Reader) separatorAt(i int) bool {
	n := len(r.Separator)
	return n == 1 || len(r.Data)-i >= n && Separator(r.Data[i:i+n]) == r.Separator
}

// skipIndent passes leading spaces, and the byte-order mark that joining two files leaves at the start of a line.
func skipIndent(data []byte) int {
	i := 0
	if len(data) >= len(bom) && string(data[:len(bom)]) == bom {
		i = len(bom)
	}
	for i < len(data) && data[i] == ' ' {
		i++
	}
	return i
}

func isComment(line []byte) bool {
	if line[0] != '#' && line[0] != '%' {
		return false
	}
	rest := bytes.TrimLeft(line, "#%-=*")
	return len(rest) == 0 || rest[0] == ' '
}

// peekLine returns the next line, and its size with its line end.
func (r *Reader) peekLine() (line []byte, size int, err error) {
	end := bytes.IndexAny(r.Data, "\r\n")
	if end < 0 {
		end = len(r.Data)
	}
	size, err = r.passLineEnd(end)
	return r.Data[:end], size, err
}

// passLineEnd returns the offset after the LF, CRLF, CR or end of input at offset i.
func (r *Reader) passLineEnd(i int) (int, error) {
	switch rest := r.Data[i:]; {
	case len(rest) > 0 && rest[0] == '\n':
		return i + 1, nil
	case len(rest) > 1 && rest[1] == '\n':
		return i + 2, nil
	case len(rest) > 1:
		return i + 1, nil
	case r.AtEnd():
		return len(r.Data), nil
	default:
		return 0, errShort
	}
}

func countLines(text []byte) int64 {
	return int64(bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n")))
}

// split consumes one row, whose first field starts at offset i. On an error it consumes nothing.
func (r *Reader) split(i int) (err error) {
	data, spaces := r.Data, r.Separator == Spaces
	r.Fields = r.Fields[:0]
	r.unquoted = r.unquoted[:0]
	r.quoted = r.quoted[:0]
	r.Quoted = false
	for {
		for i < len(data) && (r.class[data[i]] == padding || spaces && r.class[data[i]] == separator) {
			i++
		}
		if spaces && (i == len(data) || r.class[data[i]] == lineEnd) {
			break
		}
		var field []byte
		switch {
		case i < len(data) && data[i] == '"':
			if field, i, err = r.quotedField(i); err != nil {
				return err
			}
		case spaces && data[i] == '{' && len(r.Fields) >= 2:
			// NetworkX ends a row with a dictionary of attributes, which has spaces in it.
			start := i
			for i < len(data) && r.class[data[i]] < lineEnd {
				i++
			}
			field = r.trim(data[start:i])
		default:
			start := i
			for i < len(data) && (r.class[data[i]] < separator || r.class[data[i]] == separator && !r.separatorAt(i)) {
				i++
			}
			field = r.trim(data[start:i])
		}
		if len(r.Fields) == MaxFields {
			return &infile.LineError{Line: r.Line, Err: ErrWideRow}
		}
		r.Fields = append(r.Fields, field)
		if i == len(data) || r.class[data[i]] == lineEnd {
			break
		}
		if data[i] == 0 {
			return infile.Errorf(r.Line, "found a NUL byte: this is binary data or a damaged file, not UTF-8 text")
		}
		i += len(r.Separator)
	}
	end, err := r.passLineEnd(i)
	if err != nil {
		return err
	}
	if r.Separator == None {
		r.Fields[0] = trimSeparators(r.Fields[0])
	}
	if r.Quoted {
		r.next += countLines(data[:i])
	}
	r.next++
	r.text, r.Data = data[:i], data[end:]
	return nil
}

// trim removes trailing padding, and no-break spaces at either end.
func (r *Reader) trim(field []byte) []byte {
	if n := len(field); n > 0 && !r.prose && (r.class[field[n-1]] == padding || field[n-1] == noBreakSpace[1] || field[0] == noBreakSpace[0]) {
		return bytes.Trim(field, " \t"+noBreakSpace)
	}
	return field
}

// unquotedField reads a field that only starts with a quote, as in a TSV that no program has quoted, or RDF's "a b"@en.
// What seemed to be its closing quote lies before the offset closed.
func (r *Reader) unquotedField(start, closed int) (field []byte, end int) {
	end = start
	if r.Separator == Spaces {
		end = closed
	}
	for end < len(r.Data) && r.class[r.Data[end]] < separator {
		end++
	}
	return r.trim(r.Data[start:end]), end
}

// quotedField reads the field whose opening quote is at offset i, and returns the offset of what ends it.
func (r *Reader) quotedField(i int) (field []byte, end int, err error) {
	data, start, doubled := r.Data, i+1, false
	for i = start; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 && r.AtEnd() {
			return nil, 0, infile.Errorf(r.Line, "the quote before %s is never closed", Quote(data[start:]))
		}
		if n < 0 {
			return nil, 0, errShort
		}
		i += n + 1
		if i == len(data) || data[i] != '"' {
			break
		}
		doubled = true
	}
	field = data[start : i-1]
	for i < len(data) && r.class[data[i]] == padding {
		i++
	}
	if i < len(data) && (r.class[data[i]] == ordinary || r.class[data[i]] == separator && !r.separatorAt(i)) {
		if r.Separator == Tab || r.Separator == Spaces && !bytes.ContainsAny(field, "\r\n") {
			field, end = r.unquotedField(start-1, i)
			return field, end, nil
		}
		return nil, 0, infile.Errorf(r.Line, "text follows the closing quote of %s; a quote inside quotes must be doubled", Quote(field))
	}
	if doubled {
		from := len(r.unquoted)
		for j := 0; j < len(field); j++ {
			r.unquoted = append(r.unquoted, field[j])
			if field[j] == '"' {
				j++
			}
		}
		field = r.unquoted[from:]
	}
	r.quoted = append(r.quoted, len(r.Fields))
	r.Quoted = true
	return field, i, nil
}

// trimSeparators drops the empty cells that a spreadsheet may save after a lone value.
func trimSeparators(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1]-'0' <= 9 {
		return line
	}
	return bytes.TrimRight(line, ",; \t")
}
