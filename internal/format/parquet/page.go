package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// The keys, in fields, of a PageHeader and of the header that each kind of page has inside it.
const (
	pageKind, pageSize, pageStoredSize, pageChecksum                     = 1, 2, 3, 4
	v1Values, v1Encoding, v1DefinitionEncoding, v1RepetitionEncoding     = 501, 502, 503, 504
	dictionaryValues, dictionaryEncoding                                 = 701, 702
	v2Values, v2Encoding, v2DefinitionBytes, v2RepetitionBytes, v2Packed = 801, 804, 805, 806, 807
)

const (
	decoderBytes = 24 << 10 // about what a column's decoders and its batch take
	sliceBytes   = 24       // what arrow-go keeps for each byte array in a dictionary
)

// maxRatio is the most that each codec can shrink anything. Brotli has no useful bound.
var maxRatio = map[compress.Compression]int{
	compress.Codecs.Uncompressed: 1, compress.Codecs.Snappy: 32, compress.Codecs.Lz4Raw: 256,
	compress.Codecs.Gzip: 1032, compress.Codecs.Zstd: 1 << 15, compress.Codecs.Brotli: maxPageBytes,
}

// A pager hands the pages of a column to arrow-go's decoders. arrow-go's own PageReader does not verify checksums,
// allocates whatever a Snappy or zstd block declares, and keeps a compressed page for each column.
type pager struct {
	file.PageReader // nil; the decoders need only the methods below
	source          *source
	column          *schema.Column

	codec   compress.Compression
	next    int64 // where the next page starts
	entries int64 // that the remaining pages of the row group hold

	page             file.Page
	data, dictionary []byte
	decoded          int64 // the most that arrow-go has taken to decode a page
}

func (p *pager) Page() file.Page { return p.page }
func (p *pager) Err() error      { return nil }

// GetDictionaryPage is called only if no dictionary came before a page that needs one.
func (p *pager) GetDictionaryPage() (*file.DictionaryPage, error) { return nil, nil }

// Next passes over data pages that are empty, which arrow-go would take for the end.
func (p *pager) Next() bool {
	for {
		if err := p.readPage(); err != nil {
			refuse(err)
		}
		if p.page.NumValues() > 0 || p.page.Type() == file.PageTypeDictionaryPage {
			return true
		}
	}
}

// readStored returns the next page as it is in the file.
func (p *pager) readStored() (fields, []byte, error) {
	start := p.next
	rest := io.NewSectionReader(p.source.bytes, start, p.source.bytes.Size()-start)
	r := bufio.NewReaderSize(io.LimitReader(rest, maxHeaderBytes), 256)
	h, err := scan(r, nil)
	read, _ := rest.Seek(0, io.SeekCurrent)
	size, storedSize := h[pageSize], h[pageStoredSize]
	p.next += read - int64(r.Buffered()) + int64(storedSize)
	switch {
	case err != nil:
		return nil, nil, damaged("cannot read the page header at byte %d: %w", start, err)
	case size < 0 || p.next > p.source.bytes.Size() || size > storedSize*maxRatio[p.codec]:
		return nil, nil, damaged("the page at byte %d has an impossible size", start)
	case max(size, storedSize) > maxPageBytes:
		return nil, nil, fmt.Errorf("a page takes %d bytes; the limit is %d GiB", max(size, storedSize), maxPageBytes>>30)
	}
	stored, err := p.source.read(p.next-int64(storedSize), int64(storedSize))
	if err == nil && h[pageChecksum] != 0 && crc32.ChecksumIEEE(stored) != uint32(h[pageChecksum]) {
		err = damaged("the page at byte %d fails its checksum", start)
	}
	return h, stored, err
}

func (p *pager) readPage() error {
	h, stored, err := p.readStored()
	if err != nil {
		return err
	}
	kind, buffer := file.PageType(h[pageKind]), &p.data
	if kind == file.PageTypeDictionaryPage {
		buffer = &p.dictionary
	}
	if err := p.source.resize(buffer, h[pageSize]); err != nil {
		return err
	}
	// The levels in a page of version 2 are never compressed, and its values need not be.
	data := *buffer
	levels := h[v2RepetitionBytes] + h[v2DefinitionBytes]
	codec := p.codec
	if h[v2Packed] < 0 || levels == len(stored) {
		codec = compress.Codecs.Uncompressed
	}
	copy(data[:levels], stored)
	if err := decompress(codec, data[levels:], stored[levels:]); err != nil {
		return damaged("cannot decompress a page: %w", err)
	}
	number := func(key int) int32 { return int32(h[key]) }
	encoding := func(key int) parquet.Encoding { return parquet.Encoding(h[key]) }
	body := arrowmemory.NewBufferBytes(data)
	switch kind {
	case file.PageTypeDictionaryPage:
		p.page = file.NewDictionaryPage(body, number(dictionaryValues), encoding(dictionaryEncoding))
		if p.column.PhysicalType() == parquet.Types.ByteArray || p.column.TypeLength() > 0 {
			return p.reserve(int64(min(h[dictionaryValues], len(data))) * sliceBytes)
		}
		return p.reserve(int64(len(data)))
	case file.PageTypeDataPage:
		p.page = file.NewDataPageV1(body, number(v1Values), encoding(v1Encoding), encoding(v1DefinitionEncoding), encoding(v1RepetitionEncoding), number(pageSize))
	case file.PageTypeDataPageV2:
		p.page = file.NewDataPageV2(body, number(v2Values), 0, 0, encoding(v2Encoding), number(v2DefinitionBytes), number(v2RepetitionBytes), number(pageSize), false)
	default:
		return damaged("a page is of an unknown kind")
	}
	p.entries -= int64(p.page.NumValues())
	if p.page.NumValues() < 0 || p.entries < 0 {
		return errRows
	}
	return p.checkDeltas(h)
}

// reserve accounts for what arrow-go is about to allocate for a page.
func (p *pager) reserve(n int64) error {
	if n > maxPageBytes {
		return fmt.Errorf("a page takes %d bytes to decode; the limit is %d GiB", n, maxPageBytes>>30)
	}
	more := max(n+decoderBytes-p.decoded, 0)
	p.decoded += more
	return p.source.hold(more)
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) // the option is valid
	return d
})

// decompress fills dst, and allocates no more for a block that declares more.
func decompress(kind compress.Compression, dst, src []byte) error {
	codec, err := compress.GetCodec(kind)
	if err != nil {
		return err
	}
	var out []byte
	switch declared, _ := s2.DecodedLen(src); {
	case kind == compress.Codecs.Zstd:
		out, err = zstdDecoder().DecodeAll(src, dst[:0:len(dst)])
	case kind != compress.Codecs.Snappy || declared == len(dst):
		out, err = compress.Decode(codec, dst, src)
	}
	if err == nil && len(out) != len(dst) {
		err = errors.New("it has not the size that it declares")
	}
	return err
}

// checkDeltas bounds what arrow-go allocates for the delta encodings: a block, and for text the lengths of the whole
// page. Slicing beyond the page panics, which is reported as damage.
func (p *pager) checkDeltas(h fields) error {
	const maxBlock = 1 << 16
	var streams, lengthBytes int64
	switch parquet.Encoding(p.page.Encoding()) {
	case parquet.Encodings.DeltaBinaryPacked:
		streams = 1
	case parquet.Encodings.DeltaLengthByteArray:
		streams, lengthBytes = 1, 4*int64(p.page.NumValues())
	case parquet.Encodings.DeltaByteArray:
		streams, lengthBytes = 2, 8*int64(p.page.NumValues())
	}
	if err := p.reserve(lengthBytes); err != nil || streams == 0 || p.page.NumValues() == 0 {
		return err
	}
	data := p.data
	if p.page.Type() == file.PageTypeDataPageV2 {
		data = data[h[v2RepetitionBytes]+h[v2DefinitionBytes]:]
	} else {
		encodings := []int{h[v1RepetitionEncoding], h[v1DefinitionEncoding]}
		for i, highest := range []int16{p.column.MaxRepetitionLevel(), p.column.MaxDefinitionLevel()} {
			if highest == 0 {
				continue
			}
			if parquet.Encoding(encodings[i]) != parquet.Encodings.RLE {
				return damaged("a page of deltas has levels that are not RLE")
			}
			data = data[4+int(binary.LittleEndian.Uint32(data)):]
		}
	}
	varint := func() int {
		v, n := binary.Uvarint(data)
		data = data[n:]
		return int(min(v, 1<<32))
	}
	for ; streams > 0; streams-- {
		block, parts, left := varint(), varint(), varint()-1
		if block > maxBlock || parts == 0 || parts > block {
			return damaged("a page of deltas has blocks of %d values in %d parts", block, parts)
		}
		varint() // the first value
		// The blocks of one stream are walked to reach the header of the next.
		for streams > 1 && left > 0 {
			varint() // the least delta
			widths := data[:parts]
			data = data[parts:]
			for i := 0; i < parts && left > 0; i++ {
				data = data[block/parts*int(widths[i])/8:]
				left -= block / parts
			}
		}
	}
	return nil
}
