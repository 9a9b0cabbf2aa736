package text

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

// A Dataset reads one version of some documents and their windows, until its snapshot or transaction
// ends. Both are numbered from 0 in the order of import. It is safe for concurrent use.
type Dataset struct {
	object *store.Object
	header header
	counts Counts
	labels *labelMap
	chunks [streams][]store.Chunk
	data   [streams]*mapped.Rows

	// order is nil if the documents are just those that are stored.
	order *order
	whole *Dataset // nil unless this is a part of that

	mu        sync.Mutex // guards the rest
	tokenizer *tokenizer.Tokenizer
	parts     map[Split]*Dataset
	scanned   map[int64][]int64 // see scanIDs
}

// Open opens the dataset called name. It reads no text.
func Open(from store.Reader, name string) (*Dataset, error) {
	o, err := from.Object(name, Kind)
	if err != nil {
		return nil, err
	}
	d := &Dataset{object: o}
	for _, e := range slices.Concat([]store.Entry{o.Manifest()}, o.Log()) {
		if err := d.apply(e); err != nil {
			return nil, o.Damaged("%v", err)
		}
	}
	if d.labels, err = newLabelMap(d.header.Labels, d.header.Classes); err == nil {
		err = d.Settings().check()
	}
	if err != nil {
		return nil, o.Damaged("%v", err)
	}
	d.counts = d.header.counts()
	for i, chunks := range d.chunks {
		if i == tokenizerData || i == documentData || i == windowData {
			d.data[i] = mapped.NewRows(chunking.Size(chunks), 1)
		} else {
			d.data[i] = mapped.NewRows(chunking.Size(chunks)/entryBytes, entryBytes)
		}
		if err := o.Map(d.data[i], chunks); err != nil {
			return nil, err
		}
	}
	if err := o.Read(d.applyEdits); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dataset) apply(e store.Entry) error {
	d.header = header{}
	if err := pack.Unmarshal(e.Data, &d.header); err != nil {
		return err
	}
	rest := e.Chunks
	if len(d.header.Keep) != len(d.header.Add) || len(d.header.Keep) > streams {
		return errors.New("a record has other streams")
	}
	for i, chunks := range d.chunks[:len(d.header.Keep)] {
		keep, add := d.header.Keep[i], d.header.Add[i]
		if keep < 0 || keep > int64(len(chunks)) || add < 0 || add > int64(len(rest)) {
			return errors.New("a record names chunks that it lacks")
		}
		d.chunks[i], rest = append(chunks[:keep], rest[:add]...), rest[add:]
	}
	return nil
}

// String names the dataset, for messages.
func (d *Dataset) String() string {
	if d.whole != nil {
		return "a part of " + d.object.String()
	}
	return d.object.String()
}

// Version is the version of the file that the dataset was opened at.
func (d *Dataset) Version() store.Version { return d.object.Version() }

// Len is the number of windows.
func (d *Dataset) Len() int64 { return d.counts.Windows }

// Settings returns what the dataset was made with. Its Labels are the label map.
func (d *Dataset) Settings() Settings { return d.header.settings() }

// Counts are those of its documents, and of the records that all its imports have left out. A part has only those of
// its documents and windows here; see CountAll.
func (d *Dataset) Counts() Counts {
	c := d.counts
	c.Classes = maps.Clone(c.Classes)
	return c
}

// LabelsGiven reports whether the label map was given, so that a record which needs another label is bad.
func (d *Dataset) LabelsGiven() bool { return d.header.FixedLabels }

// IntegerIDs reports whether every document's ID spells an int64.
func (d *Dataset) IntegerIDs() bool { return !d.header.TextIDs }

// Tokenizer returns the one that made the windows, or nil if the records had their tokens.
func (d *Dataset) Tokenizer() (_ *tokenizer.Tokenizer, err error) {
	if d.whole != nil {
		return d.whole.Tokenizer()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tokenizer == nil {
		d.tokenizer, err = d.parseTokenizer()
	}
	return d.tokenizer, err
}

// TokenizerJSON returns the tokenizer's file, which is empty if the records had their tokens.
func (d *Dataset) TokenizerJSON() (data []byte, err error) {
	err = d.object.Read(func() error {
		data = make([]byte, d.data[tokenizerData].Size())
		d.data[tokenizerData].ReadAt(data, 0)
		return nil
	})
	return data, err
}

func (d *Dataset) parseTokenizer() (*tokenizer.Tokenizer, error) {
	data, err := d.TokenizerJSON()
	if err != nil || len(data) == 0 {
		return nil, err
	}
	t, err := tokenizer.Parse(data)
	if errors.Is(err, memory.ErrShort) {
		return nil, fmt.Errorf("the tokenizer of %v: %w", d, err)
	}
	if err != nil {
		return nil, d.object.Damaged("its tokenizer: %v", err)
	}
	return t, nil
}

func (d *Dataset) checkRange(what string, i, n int64) error {
	if i < 0 || i >= n {
		return errs.New(store.ErrNotFound, "%v has no %s %d; it has %d", d, what, i, n)
	}
	return nil
}

// A Document is a record as it was imported.
type Document struct {
	ID, Text string
	// Spans are in code points, and in order. They include those that were ignored or dropped.
	Spans []Span
	// Words is nil unless the record had words.
	Words []string
	// Its windows are those from FirstWindow up to FirstWindow+Windows.
	FirstWindow, Windows int64
}

// Document reads one.
func (d *Dataset) Document(i int64) (doc Document, err error) {
	if err := d.checkRange("document", i, d.counts.Documents); err != nil {
		return doc, err
	}
	err = d.object.Read(func() error {
		doc = d.readDocument(i)
		return nil
	})
	return doc, err
}

// A Window is what a model is given at once. Its attention mask is all ones.
type Window struct {
	// Chunk counts the windows of its Document.
	Document, Chunk int64
	// The special tokens have the offsets 0, 0, the word -1 and the label Masked. Other words are numbered within
	// the document, not within the window.
	InputIDs, Labels, WordIDs []int64
	// Offsets are in code points of the document's text.
	Offsets [][2]int64

	// The document's tokens from first on lie from before up to the last after.
	first, before, after int
	stored               []byte
}

// Window reads one into out, whose memory it reuses.
func (d *Dataset) Window(i int64, out *Window) error {
	if err := d.checkRange("window", i, d.Len()); err != nil {
		return err
	}
	return d.object.Read(func() error {
		d.readWindow(i, out)
		return nil
	})
}

// Check reads every document and window, and verifies that they agree.
func (d *Dataset) Check(ctx context.Context) error {
	if _, err := d.Tokenizer(); err != nil {
		return err
	}
	if err := d.object.Rebuild(d.chunks[idIndex], d.computeIndex); err != nil {
		return err
	}
	return d.object.Read(func() error {
		var w Window
		var windows int64
		for i := range d.counts.Documents {
			doc := d.readDocument(i)
			length := int64(utf8.RuneCountInString(doc.Text))
			for k := range doc.Windows {
				if d.readWindow(doc.FirstWindow+k, &w); w.Document != i || w.Chunk != k || slices.ContainsFunc(w.Offsets, func(o [2]int64) bool { return o[1] > length }) {
					return mapped.Inconsistent(fmt.Sprintf("window %d does not fit document %d", doc.FirstWindow+k, i))
				}
			}
			windows += doc.Windows
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		if windows != d.Len() {
			return mapped.Inconsistent("some windows have no document")
		}
		return d.checkIndex()
	})
}
