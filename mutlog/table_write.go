package mutlog

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/store"
)

const (
	// tableChunkBytes is a whole number of the pages that a table is read in.
	tableChunkBytes = 1 << 20
	// sortWords is how many words are sorted in memory at once.
	sortWords = 256 << 10
)

// A tableWriter writes a table of any size in a fixed amount of memory.
type tableWriter struct {
	ctx  context.Context
	tx   *store.Tx
	seed uint64

	table   table
	buf     []byte
	held    int // how many of the first bytes of buf flush leaves there
	entries uint64
	// indexed has each entry's hash and the complement of its offset, so the later of two entries for a key sorts first.
	indexed *spill.Sorter
}

// newTableWriter starts a table whose First is first. An empty tempDir means the file's folder. Close it when done.
func newTableWriter(ctx context.Context, tx *store.Tx, seed, first uint64, tempDir string) *tableWriter {
	tempDir = cmp.Or(tempDir, filepath.Dir(tx.Path()))
	indexed := spill.NewSorter(spill.SortOptions{Dir: tempDir, Width: 2, Ties: 1, RunWords: sortWords})
	return &tableWriter{ctx: ctx, tx: tx, seed: seed, table: table{tableSpec: tableSpec{First: first}}, indexed: indexed}
}

func (w *tableWriter) close() { w.indexed.Close() }

// add takes entries in order of rank.
func (w *tableWriter) add(e entry) error {
	had := len(w.buf)
	for _, n := range [...]uint64{e.rank, uint64(len(e.key)), uint64(len(e.value))} {
		w.buf = binary.AppendUvarint(w.buf, n)
	}
	w.buf = append(append(w.buf, e.key...), e.value...)
	if err := w.indexed.Add([]uint64{hashKey(w.seed, e.key), ^w.table.Bytes}); err != nil {
		return err
	}
	w.entries++
	w.table.Bytes += uint64(len(w.buf) - had)
	if w.table.Bytes > maxTableBytes {
		return invalid("a dict can hold at most %d bytes", int64(maxTableBytes))
	}
	return w.flush(tableChunkBytes)
}

// flush puts chunks while there are that many bytes left.
func (w *tableWriter) flush(least int) error {
	done := w.held
	for len(w.buf)-done >= least {
		n := min(len(w.buf)-done, tableChunkBytes)
		chunk, err := w.tx.Put(w.ctx, w.buf[done:done+n])
		if err != nil {
			return err
		}
		w.table.chunks = append(w.table.chunks, chunk)
		done += n
	}
	if done > w.held {
		w.buf = slices.Delete(w.buf, w.held, done)
	}
	return nil
}

// finish ends the table, and returns the manifest that has it on top of the older ones. An empty table is left out.
func (w *tableWriter) finish(m dictManifest, older []table) (manifest store.Entry, err error) {
	tables := slices.Clip(older)
	if w.entries > 0 {
		if err := w.writeIndex(); err != nil {
			return manifest, err
		}
		w.table.Chunks = int64(len(w.table.chunks))
		tables = append(tables, w.table)
	}
	for _, t := range tables {
		m.Tables = append(m.Tables, t.tableSpec)
		manifest.Chunks = append(manifest.Chunks, t.chunks...)
	}
	manifest.Data, err = pack.Marshal(m)
	return manifest, err
}

// writeIndex writes the slots from first to last, since the order of the hashes is that of their first slots. The last
// few entries may wrap around to the start, so the chunks that have the start are put last.
func (w *tableWriter) writeIndex() error {
	slots := w.entries*3/2 + 1
	w.table.Slots = slots
	start, firstChunk := len(w.buf), len(w.table.chunks)
	w.held = 2 * tableChunkBytes

	// Give each entry the next slot that is free from its first on.
	var next uint64
	skipTo := func(slot uint64) {
		if slot > next {
			w.buf = append(w.buf, make([]byte, (slot-next)*slotBytes)...)
			next = slot
		}
	}
	var wrapped [][slotBytes]byte
	err := w.indexed.Drain(w.ctx, func(records []uint64) error {
		for ; len(records) > 0; records = records[2:] {
			hash, at := records[0], ^records[1]
			slot := slotOf(hash, at)
			if next == slots {
				wrapped = append(wrapped, slot)
				continue
			}
			skipTo(firstSlot(hash, slots))
			w.buf = append(w.buf, slot[:]...)
			next++
		}
		return w.flush(tableChunkBytes)
	})
	if err != nil {
		return err
	}
	skipTo(slots)
	if err := w.flush(1); err != nil {
		return err
	}

	// Place the entries that wrapped around, and put the chunks that were held.
	for index := w.buf[start:]; len(wrapped) > 0; index = index[slotBytes:] {
		if len(index) < slotBytes { // it would take over 100,000 full slots in a row
			return errors.New("the hashes of the keys collide")
		}
		if [slotBytes]byte(index) == [slotBytes]byte{} {
			copy(index, wrapped[0][:])
			wrapped = wrapped[1:]
		}
	}
	later := slices.Clone(w.table.chunks[firstChunk:])
	w.table.chunks = w.table.chunks[:firstChunk]
	w.held = 0
	err = w.flush(1)
	w.table.chunks = append(w.table.chunks, later...)
	return err
}
