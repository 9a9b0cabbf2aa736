package tokenizer

import (
	"bytes"
)

// A splitter passes the parts of a piece to e.split for the next stage.
type splitter func(e *encoder, stage int, p piece)

// byClass makes a part of each run of characters that agree in mask. Those with a class of dropped
// are left out, and those with one of alone are a part each.
func byClass(mask, dropped, alone class) splitter {
	return func(e *encoder, stage int, p piece) {
		for i := 0; i < len(p.text); {
			c, size := classAt(p.text, i)
			start := i
			i += size
			if c&dropped != 0 {
				continue
			}
			if c&alone == 0 {
				i = skip(p.text, i, mask, c&mask)
			}
			e.split(stage+1, p.slice(start, i))
		}
	}
}

// metaspace writes each space as mark, and may start a part there. scheme says before which pieces
// it puts one more.
func metaspace(mark, scheme string, splits bool) splitter {
	marker, markAll := []byte(mark), replaceSpaces(mark)
	return func(e *encoder, stage int, p piece) {
		out := &e.scratch[stage]
		out.clear()
		if p.text[0] != ' ' && !bytes.HasPrefix(p.text, marker) && (scheme == "always" || scheme == "first" && p.from[0] == 0) {
			out.addText(mark, p.from[0])
		}
		if !markAll(e, out, p) {
			out.addPiece(p)
		}
		done, marked := 0, *out
		for i := 1; splits && i < len(marked.text); i++ {
			if marked.text[i] == marker[0] && bytes.HasPrefix(marked.text[i:], marker) {
				e.split(stage+1, marked.slice(done, i))
				done = i
			}
		}
		e.split(stage+1, marked.slice(done, len(marked.text)))
	}
}

// A behavior says what becomes of the delimiters that a pattern finds.
type behavior struct {
	// joins says whether a stretch stays with the one before, by whether each is a delimiter.
	joins   func(before, this bool) bool
	removes bool
}

var behaviors = map[string]behavior{
	"Isolated":           {joins: func(_, _ bool) bool { return false }},
	"Removed":            {joins: func(_, _ bool) bool { return false }, removes: true},
	"Contiguous":         {joins: func(before, this bool) bool { return before == this }},
	"MergedWithPrevious": {joins: func(before, this bool) bool { return !before && this }},
	"MergedWithNext":     {joins: func(before, this bool) bool { return before && !this }},
}

// byPattern splits at delimiters. Those are the matches, or with invert the stretches between them.
func byPattern(find finder, b behavior, invert bool) splitter {
	return func(e *encoder, stage int, p piece) {
		// The part from start up to end is still open. Its last stretch is a delimiter or not.
		start, end, delimiter := 0, 0, false
		flush := func() {
			if start < end && (!delimiter || !b.removes) {
				e.split(stage+1, p.slice(start, end))
			}
			start = end
		}
		extend := func(to int, this bool) {
			if !b.joins(delimiter, this) {
				flush()
			}
			end, delimiter = to, this
		}
		e.matches[stage] = find(e, e.matches[stage][:0], p.text)
		for _, m := range e.matches[stage] {
			if end < int(m.start) {
				extend(int(m.start), invert)
			}
			extend(int(m.end), !invert)
		}
		if end < len(p.text) {
			extend(len(p.text), invert)
		}
		flush()
	}
}

// byWords makes a part of each match of a pattern that leaves nothing between its matches.
func byWords(wordEnd wordPattern) splitter {
	return func(e *encoder, stage int, p piece) {
		for i := 0; i < len(p.text); {
			end := wordEnd(p.text, i)
			e.split(stage+1, p.slice(i, end))
			i = end
		}
	}
}
