package text

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/bilou"
)

// An output is the stored form of some records. docs/internals/text-format.md describes it.
type output struct {
	documents, windows []byte
	// These have where each ends in those, and for a document how many windows there are up to it.
	documentEnds [][2]int
	windowEnds   []int
	counts       Counts
	origins      []origin // of each document
	bad          []*BadRecord
}

// An origin says which record a document is from.
type origin struct {
	id, source string
	line       int64
}

// process adds a record to out, or else only counts it or returns why it is bad.
func (w *worker) process(r *Record, out *output) (err error) {
	if r.Raw != nil && w.opts.Parse != nil {
		err = w.room.with(rawGrowth, len(r.Raw), func() error { return w.opts.Parse(r) })
	}
	if err == nil {
		err = w.room.with(textGrowth, r.size(), func() error { return w.add(r, out) })
	}
	switch {
	case errors.Is(err, ErrRejected):
		out.counts.Rejected++
		return nil
	case errors.Is(err, errBlank) && !w.replaces:
		out.counts.Blank++
		return nil
	}
	return err
}

func (w *worker) add(r *Record, out *output) error {
	if err := w.prepare(r); err != nil {
		return err
	}
	counts, size, windows := out.counts, len(out.windows), len(out.windowEnds)
	if err := w.addWindows(out, &counts); err != nil {
		out.windows, out.windowEnds = out.windows[:size], out.windowEnds[:windows]
		return err
	}
	out.counts = counts
	w.addDocument(out, r)
	return nil
}

func (w *worker) addWindows(out *output, c *Counts) error {
	special, n := len(w.before)+len(w.after), len(w.tokens)
	content, step, err := w.settings.stride(special)
	if err != nil {
		return err
	}
	w.cuts = cutsFor(n, content, step)
	windows := w.cuts.windows
	if windows > 1 && windows > maxWindowed/w.settings.MaxLength {
		return fmt.Errorf("its %d tokens make %d windows, which pass the limit of %d tokens; split the text, or overlap less", n, windows, maxWindowed)
	}
	w.countWindows(c)
	w.skipPieces()
	if err := w.numberClasses(); err != nil {
		return err
	}
	for chunk := range windows {
		// Ask for all that are to come at their smallest, so that they are seldom moved.
		if out.windows, err = memory.Grow(out.windows, min(n, content)*(mostTokenBytes+leastTokenBytes*(windows-1-chunk))); err != nil {
			return err
		}
		first, end := chunk*step, min(chunk*step+content, n)
		if w.label(first, end); w.classes.fixed {
			if err := w.checkCodes(); err != nil {
				return err
			}
		}
		out.windows = w.appendWindow(out.windows, chunk, first)
		out.windowEnds = append(out.windowEnds, len(out.windows))
	}
	return nil
}

// cuts say where a document's tokens are cut into windows.
type cuts struct{ content, step, windows int }

func cutsFor(tokens, content, step int) cuts {
	return cuts{content, step, 1 + (max(tokens-content, 0)+step-1)/step}
}

// together reports whether some window has both of two tokens, the earlier given first.
func (c cuts) together(a, b int) bool { return b < min(a/c.step, c.windows-1)*c.step+c.content }

// countWindows lets the spans claim their tokens, and counts the document but for its classes.
func (w *worker) countWindows(c *Counts) {
	w.claimTokens(c)
	for _, one := range w.claims {
		if !w.cuts.together(one.first, one.end-1) {
			c.Split++
		}
	}
	for chunk := range w.cuts.windows {
		length := min(w.cuts.content, len(w.tokens)-chunk*w.cuts.step) + len(w.before) + len(w.after)
		c.Lengths[(length-1)*len(c.Lengths)/w.settings.MaxLength]++
	}
	c.Documents++
	c.Windows += int64(w.cuts.windows)
	c.Tokens += int64(len(w.tokens))
}

// numberClasses sets w.numbers for the claims. The class of a dropped span gets labels too.
func (w *worker) numberClasses() (err error) {
	w.names = w.names[:0]
	for _, one := range w.claims {
		w.names = append(w.names, one.class)
	}
	for _, s := range w.spans {
		if !w.ignored[s.Class] {
			w.names = append(w.names, s.Class)
		}
	}
	if len(w.names) > 0 {
		w.numbers, err = w.classes.numbers(w.numbers[:0], w.names)
	}
	return err
}

func (w *worker) checkCodes() error {
	for _, c := range w.codes {
		if w.classes.ids[c] == -1 {
			c -= firstCode
			return fmt.Errorf(`it needs the label "%c-%s", which is not among those given`, bilou.Prefixes[c%code(bilou.Places)], w.classes.classes[c/code(bilou.Places)])
		}
	}
	return nil
}

func appendInts[T int | int32](dst []byte, numbers ...T) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendText(dst []byte, text string) []byte { return append(appendInts(dst, len(text)), text...) }

// A token of a window is five varints.
const leastTokenBytes, mostTokenBytes = 5, 5 * binary.MaxVarintLen32

func (w *worker) appendWindow(dst []byte, chunk, first int) []byte {
	dst = appendInts(dst, chunk, first, len(w.before), len(w.codes), len(w.after))
	dst = appendInts(dst, w.before...)
	var end, word int32
	for i, c := range w.codes {
		t := w.tokens[first+i]
		dst = binary.AppendUvarint(dst, uint64(t.ID))
		dst = binary.AppendVarint(dst, int64(t.Start-end))
		dst = binary.AppendVarint(dst, int64(t.End-t.Start))
		dst = binary.AppendVarint(dst, int64(t.Word-word))
		dst = binary.AppendUvarint(dst, uint64(c))
		end, word = t.End, t.Word
	}
	return appendInts(dst, w.after...)
}

func (w *worker) addDocument(out *output, r *Record) {
	dst := appendInts(appendText(appendText(out.documents, r.ID), r.Text), len(w.spans))
	for _, s := range w.spans {
		dst = appendText(appendInts(dst, s.Start, s.End), s.Class)
		out.counts.Classes[s.Class]++
	}
	point := 0
	for _, word := range w.words {
		dst = appendInts(dst, word[0]-point, word[1]-word[0])
		point = word[1]
	}
	out.documents, out.documentEnds = dst, append(out.documentEnds, [2]int{len(dst), len(out.windowEnds)})
	out.origins = append(out.origins, origin{r.ID, r.Source, r.Line})
}
