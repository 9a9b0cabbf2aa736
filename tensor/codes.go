package tensor

import (
	"context"
	"math"
	"math/bits"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Limits of a tensor of IDs.
const (
	maxCodes  = 1 << 12 // in a row
	maxIDRows = math.MaxUint32
	// idEntryBytes is the size of an entry of its index, which is a row's number.
	idEntryBytes = 4
)

// signFlip returns the bit to flip so that d's values, as load gives them, sort as unsigned words.
func (d DType) signFlip() uint64 {
	if d.IsSigned() {
		return 1 << 63
	}
	return 0
}

// widen returns integer elements as load gives them. It may reuse buf, or share data.
func (d DType) widen(buf []uint64, data []byte) []uint64 {
	if words, aligned := mapped.Words[uint64](data); aligned && d.Size() == 8 {
		return words
	}
	buf = buf[:0]
	for i := range len(data) / d.Size() {
		buf = append(buf, d.load(data, i))
	}
	return buf
}

// appendNarrowed undoes widen.
func (d DType) appendNarrowed(dst []byte, words []uint64) []byte {
	start := len(dst)
	dst = append(dst, mapped.Bytes(words)[:len(words)*d.Size()]...)
	if d.Size() < 8 {
		for i, word := range words {
			d.store(dst[start:], i, word)
		}
	}
	return dst
}

// compareCodes orders two rows, or a row and a prefix, by as many values as both have.
func compareCodes(a, b []uint64, flip uint64) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			if a[i]^flip < b[i]^flip {
				return -1
			}
			return 1
		}
	}
	return 0
}

// A codeReader reads the rows of an integer tensor as 64-bit words. A result is valid until the next call.
type codeReader struct {
	t     *Tensor
	width int
	bytes []byte
	words []uint64
}

func (t *Tensor) codeReader() *codeReader {
	return &codeReader{t: t, width: int(t.shape.row().elements())}
}

func (r *codeReader) buffer(rows int64) []byte {
	if n := rows * r.t.stride; n > int64(cap(r.bytes)) {
		r.bytes = mapped.Bytes(make([]uint64, (n+7)/8))
		r.words = make([]uint64, 0, rows*int64(r.width))
	}
	return r.bytes[:rows*r.t.stride]
}

// row reads one row of a tensor of IDs, which has no overlay. It must run within a read.
func (r *codeReader) row(row int64) []uint64 {
	buf := r.buffer(1)
	r.t.data.Read(buf, row)
	return r.t.dtype.widen(r.words, buf)
}

// gather must run within a read.
func (r *codeReader) gather(rows []int64) []uint64 {
	buf := r.buffer(int64(len(rows)))
	r.t.gather(context.Background(), buf, rows)
	return r.t.dtype.widen(r.words, buf)
}

// blockRows is how many rows are read together, so that they stay in the cache.
func (r *codeReader) blockRows() int64 { return int64(max(1, 1<<13/r.width)) }

// block returns the rows of the block that starts at first.
func (r *codeReader) block(ctx context.Context, first int64) ([]uint64, error) {
	buf := r.buffer(min(r.blockRows(), r.t.Len()-first))
	if _, err := r.t.ReadAt(buf, first*r.t.stride); err != nil {
		return nil, err
	}
	return r.t.dtype.widen(r.words, buf), ctx.Err()
}

func (r *codeReader) each(ctx context.Context, fn func(first int64, codes []uint64) error) error {
	for first := int64(0); first < r.t.Len(); first += r.blockRows() {
		codes, err := r.block(ctx, first)
		if err == nil {
			err = fn(first, codes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A packing puts the first columns of a row into one word, so that sorting the words sorts the rows by those
// columns.
type packing []packedColumn

type packedColumn struct {
	least uint64
	bits  uint
}

// packing finds the range of each column, and packs as many columns as fit in a word.
func (r *codeReader) packing(ctx context.Context) (p packing, err error) {
	flip, ranges := r.t.dtype.signFlip(), make([][2]uint64, r.width)
	for c := range ranges {
		ranges[c][0] = math.MaxUint64
	}
	err = r.each(ctx, func(_ int64, codes []uint64) error {
		for c := range ranges {
			low, high := ranges[c][0], ranges[c][1]
			for i := c; i < len(codes); i += len(ranges) {
				low = min(low, codes[i]^flip)
				high = max(high, codes[i]^flip)
			}
			ranges[c] = [2]uint64{low, high}
		}
		return nil
	})
	used := 0
	for _, span := range ranges {
		n := bits.Len64(span[1] - span[0])
		used += n
		if used > 64 {
			break
		}
		p = append(p, packedColumn{least: span[0] ^ flip, bits: uint(n)})
	}
	return p, err
}

func (p packing) bits() (n uint) {
	for _, column := range p {
		n += column.bits
	}
	return n
}

// appendRecords appends a sort record for each row: its packed word and its number. The number goes in the word's
// low rowBits bits, or in a second word if rowBits is 0.
func (p packing) appendRecords(records, codes []uint64, width int, row uint64, rowBits uint) []uint64 {
	for ; len(codes) > 0; row, codes = row+1, codes[width:] {
		var word uint64
		for c, code := range codes[:len(p)] {
			// Masking the shift is safe: a column of 64 bits can only follow columns of 0 bits.
			word = word<<(p[c].bits&63) | (code - p[c].least)
		}
		if rowBits > 0 {
			records = append(records, word<<(rowBits&63)|row)
		} else {
			records = append(records, word, row)
		}
	}
	return records
}
