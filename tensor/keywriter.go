package tensor

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/spill"
)

// newSorter sorts pairs of words by the first.
func (e *edit) newSorter() *spill.Sorter {
	return spill.NewSorter(spill.SortOptions{Dir: e.opts.TempDir, Width: 2, RunWords: int(e.bufferBytes / 8)})
}

// A keyWriter adds the keys of the rows that follow the old tensor's.
type keyWriter struct {
	edit         *edit
	values, text *runWriter
	entries      *spill.Sorter
	row, textEnd int64
}

func (e *edit) newKeyWriter() *keyWriter {
	t := e.old
	return &keyWriter{
		edit: e, values: e.extend(t.stored.keys, t.keys.values.ReadAt, 8), text: e.extend(t.stored.keyText, t.keys.text.ReadAt, 1),
		entries: e.newSorter(), row: t.Len(), textEnd: t.keys.text.Size(),
	}
}

func (w *keyWriter) addInt(key int64) { w.add(uint64(key), hashInt(key)) }

func (w *keyWriter) addText(key []byte) {
	_, _ = w.text.Write(key) // the edit keeps the error
	w.textEnd += int64(len(key))
	w.add(uint64(w.textEnd), hashText(key))
}

func (w *keyWriter) add(value, hash uint64) {
	w.values.add(value, 8)
	w.addEntry(hash, w.row)
	w.row++
}

func (w *keyWriter) addEntry(hash uint64, row int64) {
	if w.edit.err == nil {
		w.edit.err = w.entries.Add([]uint64{hash, uint64(row)})
	}
}

// finish writes the index of the new keys. It merges the newest runs into it if they are small or many.
func (w *keyWriter) finish() error {
	e, t := w.edit, w.edit.old
	if w.row == t.Len() {
		return e.err
	}
	keep := keepOfIndex(t.keys.index, w.row-t.Len())
	err := t.read(func() {
		for _, index := range t.keys.index[keep:] {
			for i := range index.Len() {
				w.addEntry(keyEntry(index, i))
			}
		}
	})
	if err != nil {
		return err
	}
	e.next.keys = w.values.finish()
	e.next.keyText = w.text.finish()
	index := e.newRun(keyEntryBytes)
	err = w.entries.Drain(e.ctx, func(entries []uint64) error {
		_, err := index.Write(mapped.Bytes(entries))
		return err
	})
	e.next.keyIndex = append(slices.Clone(t.stored.keyIndex[:keep]), index.finish())
	return err
}

// shareKeys gives a new tensor the keys of one that has the same rows.
func (e *edit) shareKeys(from *Tensor) error {
	if !from.Keyed() {
		return nil
	}
	l := &from.stored
	e.next.KeyKind = l.KeyKind
	e.next.keys = l.keys
	e.next.keyText = l.keyText
	e.next.keyIndex = l.keyIndex
	return e.tx.Borrow(from.object)
}
