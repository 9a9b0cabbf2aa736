package parquetfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

// pageHeader is the part of format.PageHeader that is used.
type pageHeader struct {
	Type   format.PageType `thrift:"1,required"`
	Size   int32           `thrift:"2,required"`
	Stored int32           `thrift:"3,required"`
	CRC    int32           `thrift:"4,optional"`
	V1     *struct {
		Values      int32           `thrift:"1,required"`
		Encoding    format.Encoding `thrift:"2,required"`
		Definitions format.Encoding `thrift:"3,required"`
		Repetitions format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary *struct {
		Values int32 `thrift:"1,required"`
	} `thrift:"7,optional"`
	V2 *struct {
		Values      int32           `thrift:"1,required"`
		Encoding    format.Encoding `thrift:"4,required"`
		Definitions int32           `thrift:"5,required"` // bytes
		Repetitions int32           `thrift:"6,required"`
		Compressed  *bool           `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

// nextChunk moves to the column's pages in the next row group that has rows.
func (r *Reader) nextChunk() error {
	groups := r.file.footer.Groups
	for groups[r.group].Rows == 0 {
		r.group++
	}
	c := groups[r.group].Chunks[r.index]
	r.rows, r.unread, r.codec, r.at, r.entries = groups[r.group].Rows, c.Meta.Values, c.Meta.Codec, c.Meta.Data, 0
	r.group++
	if c.Meta.Dictionary > 0 {
		r.at = min(r.at, c.Meta.Dictionary)
	}
	if c.File != "" {
		return errors.New("the column's data is in another file")
	}
	if r.at < int64(len(Magic)) || c.Meta.Bytes <= 0 || c.Meta.Bytes > r.file.end-r.at {
		return damaged("the column's pages lie outside it")
	}
	r.end = r.at + c.Meta.Bytes
	return nil
}

// readPage returns the next page as it is stored.
func (r *Reader) readPage() (h pageHeader, stored []byte, err error) {
	for window := int64(256); ; window *= 16 {
		if stored, err = r.file.read(r.at, min(window, r.end-r.at)); err != nil {
			return h, nil, err
		}
		var size int
		if size, err = decodeThrift(stored, &h); err == nil {
			r.at += int64(size)
			break
		}
		if window >= min(r.end-r.at, maxHeaderBytes) {
			return h, nil, damaged("cannot read the page header at byte %d: %v", r.at, err)
		}
	}
	switch {
	case h.Size < 0 || h.Stored < 0 || int64(h.Stored) > r.end-r.at:
		return h, nil, damaged("the page at byte %d has an impossible size", r.at)
	case max(h.Size, h.Stored) > maxPageBytes:
		return h, nil, fmt.Errorf("a page takes %d bytes; the limit is %d GiB", max(h.Size, h.Stored), maxPageBytes>>30)
	case r.file.held+int64(h.Size) > maxHeldBytes:
		return h, nil, fmt.Errorf("a page of each column takes more than the limit of %d GiB; read fewer columns", maxHeldBytes>>30)
	}
	stored, err = r.file.read(r.at, int64(h.Stored))
	if err == nil && h.CRC != 0 && crc32.ChecksumIEEE(stored) != uint32(h.CRC) {
		err = damaged("the page at byte %d fails its checksum", r.at)
	}
	r.at += int64(h.Stored)
	return h, stored, err
}

// nextPage takes in one page, which need not be one of values.
func (r *Reader) nextPage() error {
	h, stored, err := r.readPage()
	if err != nil {
		return err
	}
	before := cap(r.page) + cap(r.dictionary)
	switch {
	case h.Type == format.DictionaryPage && h.Dictionary != nil:
		err = r.loadDictionary(h, stored)
	case h.Type == format.DataPage && h.V1 != nil:
		err = r.loadV1(h, stored)
	case h.Type == format.DataPageV2 && h.V2 != nil:
		err = r.loadV2(h, stored)
	case h.Type != format.IndexPage:
		err = damaged("a page is of an unknown kind")
	}
	r.file.held += int64(cap(r.page) + cap(r.dictionary) - before)
	if r.unread -= int64(r.left); err == nil && (r.bad || r.left < 0 || r.unread < 0) {
		err = errValues
	}
	return err
}

func (r *Reader) loadDictionary(h pageHeader, stored []byte) (err error) {
	if r.dictionary, err = r.file.codecs.expand(r.dictionary[:0], stored, r.codec, int(h.Size)); err != nil {
		return err
	}
	c := cursor{r.dictionary, &r.bad}
	r.entries, r.starts = int(h.Dictionary.Values), append(r.starts[:0], 0)
	c.require(r.entries*r.column.width <= len(c.data) && r.column.physical != format.Boolean)
	for r.column.Text && len(r.starts) <= r.entries && !r.bad {
		c.take(c.fixed(4))
		r.starts = append(r.starts, uint32(len(r.dictionary)-len(c.data)))
	}
	return nil
}

func (r *Reader) loadV1(h pageHeader, stored []byte) (err error) {
	if r.page, err = r.file.codecs.expand(r.page[:0], stored, r.codec, int(h.Size)); err != nil {
		return err
	}
	c := cursor{r.page, &r.bad}
	var repetitions, definitions cursor
	if r.column.Depth > 0 && h.V1.Repetitions != format.RLE || r.column.defined > 0 && h.V1.Definitions != format.RLE {
		return errors.New("the column's levels are not RLE, the only encoding of them that is supported")
	}
	if r.column.Depth > 0 {
		repetitions = c.part(c.fixed(4))
	}
	if r.column.defined > 0 {
		definitions = c.part(c.fixed(4))
	}
	return r.startPage(h.V1.Values, h.V1.Encoding, repetitions, definitions, c)
}

func (r *Reader) loadV2(h pageHeader, stored []byte) (err error) {
	levels := int(h.V2.Repetitions) + int(h.V2.Definitions)
	if min(h.V2.Repetitions, h.V2.Definitions) < 0 || levels > int(min(h.Size, h.Stored)) {
		return errValues
	}
	codec := r.codec
	if h.V2.Compressed != nil && !*h.V2.Compressed || levels == len(stored) {
		codec = format.Uncompressed
	}
	if r.page, err = r.file.codecs.expand(append(r.page[:0], stored[:levels]...), stored[levels:], codec, int(h.Size)-levels); err != nil {
		return err
	}
	c := cursor{r.page, &r.bad}
	repetitions, definitions := c.part(uint64(h.V2.Repetitions)), c.part(uint64(h.V2.Definitions))
	return r.startPage(h.V2.Values, h.V2.Encoding, repetitions, definitions, c)
}

func (r *Reader) startPage(n int32, encoding format.Encoding, repetitions, definitions, values cursor) (err error) {
	r.left = int(n)
	r.repetitions, r.definitions = levels(repetitions, uint32(r.column.Depth)), levels(definitions, r.column.defined)
	r.decode, err = r.decoderOf(encoding, values)
	return err
}

func levels(c cursor, highest uint32) runs {
	if highest == 0 {
		return zeros
	}
	return runs{cursor: c, width: uint64(bits.Len32(highest))}
}
