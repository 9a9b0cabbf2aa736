package parquetfile

import (
	"encoding/binary"
	"math"
)

// A cursor reads part of a page. Past its end it gives nothing, and sets the flag that it shares with the page's
// other cursors.
type cursor struct {
	data []byte
	bad  *bool
}

func (c *cursor) require(ok bool) bool {
	if !ok {
		*c.bad = true
	}
	return ok
}

func (c *cursor) take(n uint64) (b []byte) {
	if c.require(n <= uint64(len(c.data))) {
		b, c.data = c.data[:n], c.data[n:]
	}
	return b
}

func (c *cursor) part(n uint64) cursor { return cursor{c.take(n), c.bad} }

// fixed reads an integer of n bytes.
func (c *cursor) fixed(n uint64) uint64 { return bitsAt(c.take(n), 0, 8*n) }

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.data)
	if c.require(n > 0) {
		c.data = c.data[n:]
	}
	return v
}

func (c *cursor) zigzag() uint64 {
	v := c.uvarint()
	return v>>1 ^ -(v & 1)
}

// bitsAt returns up to 64 bits from a position, lowest first. Those past the end are zero.
func bitsAt(data []byte, at, width uint64) uint64 {
	data = data[min(at/8, uint64(len(data))):]
	if len(data) < 9 {
		var padded [9]byte
		copy(padded[:], data)
		data = padded[:]
	}
	return (binary.LittleEndian.Uint64(data)>>(at%8) | uint64(data[8])<<(64-at%8)) & (1<<width - 1)
}

// runs decodes the mix of repeats and packed bits that holds levels and dictionary indexes.
type runs struct {
	cursor
	width  uint64
	left   int    // in the current run
	value  uint32 // of a repeat
	packed []byte // nil in a repeat
	at     uint64
}

// zeros stands for levels that are not stored.
var zeros = runs{left: math.MaxInt}

// peek returns the next value, and a number of times, at least 1, that it comes in a row.
func (r *runs) peek() (value uint32, n int) {
	for r.left == 0 {
		header := r.uvarint()
		count := min(header>>1, math.MaxInt32)
		if r.packed, r.at = nil, 0; header&1 == 0 || r.width == 0 {
			r.left, r.value = int(count<<(3*(header&1))), uint32(r.fixed((r.width+7)/8))
		} else { // some writers leave out the padding of the last group
			r.packed = r.take(min(count*r.width, uint64(len(r.data))))
			r.left = 8 * len(r.packed) / int(r.width)
		}
		if *r.bad {
			r.left, r.value, r.packed = math.MaxInt, 0, nil
		}
	}
	if r.packed != nil {
		return uint32(bitsAt(r.packed, r.at, r.width)), 1
	}
	return r.value, r.left
}

func (r *runs) skip(n int) { r.left, r.at = r.left-n, r.at+r.width }

func (r *runs) next() uint32 {
	value, _ := r.peek()
	r.skip(1)
	return value
}

// deltas decodes DELTA_BINARY_PACKED.
type deltas struct {
	cursor
	perBlock, perMini uint64 // miniblocks and values
	left              uint64
	value, least      uint64
	widths, packed    []byte
	width, used       uint64 // of the miniblock
}

func newDeltas(c cursor) *deltas {
	const maxBlock = 1 << 20
	d := &deltas{cursor: c}
	block := d.uvarint()
	d.perBlock, d.left, d.value = d.uvarint(), d.uvarint(), d.zigzag()
	if d.require(d.perBlock > 0 && d.perBlock <= block && block <= maxBlock && block%(8*d.perBlock) == 0) {
		d.perMini = block / d.perBlock
	}
	d.used = d.perMini
	return d
}

func (d *deltas) next() uint64 {
	value := d.value
	if !d.require(d.left > 0) || *d.bad {
		return 0
	}
	if d.left--; d.left > 0 {
		if d.used == d.perMini {
			d.nextMini()
		}
		d.value += d.least + bitsAt(d.packed, d.used*d.width, d.width)
		d.used++
	}
	return value
}

func (d *deltas) nextMini() {
	if len(d.widths) == 0 {
		d.least, d.widths = d.zigzag(), d.take(d.perBlock)
	}
	if len(d.widths) > 0 && d.require(d.widths[0] <= 64) {
		d.width, d.widths, d.used = uint64(d.widths[0]), d.widths[1:], 0
		d.packed = d.take(d.perMini * d.width / 8)
	}
}

// after returns what follows the values, none of which has been read.
func (d deltas) after() cursor {
	for passed := uint64(1); passed < d.left && !*d.bad; passed += d.perMini {
		d.nextMini()
	}
	return d.cursor
}
