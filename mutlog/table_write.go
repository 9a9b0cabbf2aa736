package mutlog

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/ladle/ladle/store"
)

// tableChunkBytes is a whole number of the pages that a table is read in.
const tableChunkBytes = 4 << 20

type tableWriter struct {
	ctx  context.Context
	tx   *store.Tx
	seed uint64

	table   table
	buf     []byte
	indexed []indexEntry
}

type indexEntry struct{ hash, at uint64 }

// add takes entries in order of rank.
func (w *tableWriter) add(e entry) error {
	had := len(w.buf)
	for _, n := range [...]uint64{e.rank, uint64(len(e.key)), uint64(len(e.value))} {
		w.buf = binary.AppendUvarint(w.buf, n)
	}
	w.buf = append(append(w.buf, e.key...), e.value...)
	w.indexed = append(w.indexed, indexEntry{hashKey(w.seed, e.key), w.table.Bytes})
	w.table.Bytes += uint64(len(w.buf) - had)
	if w.table.Bytes > maxTableBytes {
		return invalid("a dict can hold at most %d bytes", int64(maxTableBytes))
	}
	return w.flush(tableChunkBytes)
}

// flush puts chunks while there are that many bytes left.
func (w *tableWriter) flush(least int) error {
	done := 0
	for len(w.buf)-done >= least {
		n := min(len(w.buf)-done, tableChunkBytes)
		chunk, err := w.tx.Put(w.ctx, w.buf[done:done+n])
		if err != nil {
			return err
		}
		w.table.chunks = append(w.table.chunks, chunk)
		done += n
	}
	w.buf = slices.Delete(w.buf, 0, done)
	return nil
}

// finish adds the index. The later of two entries for a key is probed first.
func (w *tableWriter) finish() (table, error) {
	slots := uint64(len(w.indexed))*3/2 + 1
	start := len(w.buf)
	w.buf = append(w.buf, make([]byte, slots*slotBytes)...)
	index := w.buf[start:]
	for _, e := range slices.Backward(w.indexed) {
		slot := firstSlot(e.hash, slots)
		for [slotBytes]byte(index[slot*slotBytes:]) != [slotBytes]byte{} {
			slot++
			if slot == slots {
				slot = 0
			}
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], (e.at+1)<<8|e.hash&0xff)
		copy(index[slot*slotBytes:], word[:slotBytes])
	}
	err := w.flush(1)
	w.table.Slots = slots
	w.table.Chunks = int64(len(w.table.chunks))
	return w.table, err
}
