package parquet

// arrow-go does not verify checksums, and it believes some of the counts in a file. Go cannot recover from an
// allocation that fails, so those counts are checked here before arrow-go uses them.

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/ladle/ladle/internal/engine/memory"
)

// An allocator gives arrow-go its buffers for pages, within the limits.
type allocator struct {
	arrowmemory.GoAllocator
	held int64
}

func (a *allocator) Allocate(size int) []byte {
	a.held += int64(size)
	if a.held > maxHeldBytes {
		panic(refusal{fmt.Errorf("a page of each column takes more than the limit of %d GiB; read fewer columns", maxHeldBytes>>30)})
	}
	if err := memory.Check(int64(size)); err != nil {
		panic(refusal{err})
	}
	return a.GoAllocator.Allocate(size)
}

func (a *allocator) Reallocate(size int, old []byte) []byte {
	a.Free(old)
	b := a.Allocate(size)
	copy(b, old)
	return b
}

func (a *allocator) Free(b []byte) { a.held -= int64(len(b)) }

// A boundedCodec decodes no more than the page's header declares. arrow-go's own Snappy and zstd allocate whatever
// the compressed bytes declare.
type boundedCodec struct {
	compress.Codec
	decode func(dst, src []byte) ([]byte, error)
}

func (c boundedCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, nil // a page of version 2 that has only nulls
	}
	return c.decode(dst[:len(dst):len(dst)], src)
}

func init() {
	snappyCodec, _ := compress.GetCodec(compress.Codecs.Snappy)
	compress.RegisterCodec(compress.Codecs.Snappy, boundedCodec{snappyCodec, func(dst, src []byte) ([]byte, error) {
		if n, _ := s2.DecodedLen(src); n != len(dst) {
			return nil, s2.ErrCorrupt
		}
		return s2.Decode(dst, src)
	}})
	zstdCodec, _ := compress.GetCodec(compress.Codecs.Zstd)
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(1)) // the options are valid
	compress.RegisterCodec(compress.Codecs.Zstd, boundedCodec{zstdCodec, func(dst, src []byte) ([]byte, error) {
		return decoder.DecodeAll(src, dst[:0])
	}})
}

// A scanner reads a few fields of Thrift structs. It keeps the first error.
type scanner struct {
	*thrift.TCompactProtocol
	err error
}

func newScanner(r *bufio.Reader) *scanner {
	return &scanner{TCompactProtocol: thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: r}, nil)}
}

// fields calls read for each field of a struct, and skips the field if that returns false.
func (s *scanner) fields(read func(id int16, kind thrift.TType) bool) {
	ctx := context.Background()
	_, _ = s.ReadStructBegin(ctx) // it reads nothing
	for s.err == nil {
		_, kind, id, err := s.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			s.err = err
			break
		}
		if !read(id, kind) {
			s.err = s.Skip(ctx, kind)
		}
	}
	_ = s.ReadStructEnd(ctx)
}

// checkSchema bounds the tree of fields, which arrow-go builds by recursion, with a copy of the path in each leaf.
func checkSchema(footer *io.SectionReader) error {
	const schemaField, nameField, childrenField = 2, 4, 5
	const decodedRatio = 8 // what a footer takes in memory, for each of its bytes
	if err := memory.Check(decodedRatio * footer.Size()); err != nil {
		return err
	}
	type group struct{ children, pathBytes int }
	var open []group
	var elements, children, leaves, pathBytes, depth int
	s := newScanner(bufio.NewReader(footer))
	s.fields(func(id int16, kind thrift.TType) bool {
		if id != schemaField || kind != thrift.LIST {
			return false
		}
		_, elements, s.err = s.ReadListBegin(context.Background())
		for i := 0; i < elements && s.err == nil && depth <= maxSchemaDepth; i++ {
			var name string
			var n int32
			s.fields(func(id int16, kind thrift.TType) bool {
				switch {
				case id == nameField && kind == thrift.STRING:
					name, s.err = s.ReadString(context.Background())
				case id == childrenField && kind == thrift.I32:
					n, s.err = s.ReadI32(context.Background())
				default:
					return false
				}
				return true
			})
			for len(open) > 0 && open[len(open)-1].children == 0 {
				open = open[:len(open)-1]
			}
			path := len(name)
			if len(open) > 0 {
				open[len(open)-1].children--
				path += open[len(open)-1].pathBytes
			}
			depth = max(depth, len(open))
			pathBytes += path
			children += int(uint32(n))
			open = append(open, group{int(n), path})
			if n == 0 {
				leaves++
			}
		}
		return true
	})
	switch {
	case depth > maxSchemaDepth || leaves > maxColumns || pathBytes > maxFooterBytes:
		return fmt.Errorf("the Parquet schema is above the limit of %d columns, %d levels or %d MiB of names", maxColumns, maxSchemaDepth, maxFooterBytes>>20)
	case s.err != nil:
		return damaged("cannot read its footer: %w", s.err)
	case children != elements-1:
		return damaged("its schema has %d fields, but declares %d", elements-1, children)
	}
	return nil
}

// checkedPages are the pages of a column in a row group. Each is checked before its values are decoded.
type checkedPages struct {
	file.PageReader
	column *schema.Column
	codec  compress.Compression
	bytes  *io.SectionReader // the whole file
	next   int64             // where the next page starts
	values int64             // that the later pages must hold
}

func (p *checkedPages) Next() bool {
	for {
		if err := p.checkStored(); err != nil {
			panic(refusal{err})
		}
		if !p.PageReader.Next() {
			return false
		}
		page, isData := p.Page().(file.DataPage)
		if isData && page.NumValues() == 0 {
			continue // arrow-go would take it for the end
		}
		if isData {
			if err := p.checkValues(page); err != nil {
				panic(refusal{err})
			}
		}
		return true
	}
}

// GetDictionaryPage is called only if no dictionary came before a page that needs one.
func (p *checkedPages) GetDictionaryPage() (*file.DictionaryPage, error) { return nil, nil }

// maxRatio is the most that a codec can shrink anything. Brotli has no useful bound.
var maxRatio = map[compress.Compression]int64{
	compress.Codecs.Uncompressed: 1, compress.Codecs.Snappy: 32, compress.Codecs.Lz4Raw: 256,
	compress.Codecs.Gzip: 1032, compress.Codecs.Zstd: 1 << 15, compress.Codecs.Brotli: maxPageBytes,
}

// checkStored checks the sizes and the checksum of the next page.
func (p *checkedPages) checkStored() error {
	const kindField, sizeField, storedField, checksumField = 1, 2, 3, 4
	start := p.next
	rest := io.NewSectionReader(p.bytes, start, p.bytes.Size()-start)
	r := bufio.NewReaderSize(rest, 256)
	header := map[int16]int32{}
	s := newScanner(r)
	s.fields(func(id int16, kind thrift.TType) bool {
		if kind == thrift.I32 {
			header[id], s.err = s.ReadI32(context.Background())
		}
		return kind == thrift.I32
	})
	read, _ := rest.Seek(0, io.SeekCurrent)
	size, stored := int64(header[sizeField]), int64(header[storedField])
	p.next += read - int64(r.Buffered()) + stored
	switch kind := file.PageType(header[kindField]); {
	case s.err != nil:
		return damaged("cannot read the page header at byte %d: %w", start, s.err)
	case kind != file.PageTypeDataPage && kind != file.PageTypeDataPageV2 && kind != file.PageTypeDictionaryPage:
		return damaged("the page at byte %d is of an unknown kind", start)
	case size < 0 || p.next > p.bytes.Size() || size > stored*maxRatio[p.codec]:
		return damaged("the page at byte %d has an impossible size", start)
	case max(size, stored) > maxPageBytes:
		return fmt.Errorf("a page takes %d bytes; the limit is %d GiB", max(size, stored), maxPageBytes>>30)
	}
	if want := header[checksumField]; want != 0 {
		sum := crc32.NewIEEE()
		if _, err := io.CopyN(sum, r, stored); err != nil {
			return err
		}
		if sum.Sum32() != uint32(want) {
			return damaged("the page at byte %d fails its checksum", start)
		}
	}
	return nil
}

// checkValues bounds what the delta encodings allocate: a miniblock, and for text the lengths of a whole page.
func (p *checkedPages) checkValues(page file.DataPage) error {
	const maxBlock = 1 << 16 // writers use from 128 to 2,048
	p.values -= int64(page.NumValues())
	if p.values < 0 {
		return errRows
	}
	encoding := parquet.Encoding(page.Encoding())
	streams := map[parquet.Encoding]int{
		parquet.Encodings.DeltaBinaryPacked: 1, parquet.Encodings.DeltaLengthByteArray: 1, parquet.Encodings.DeltaByteArray: 2,
	}[encoding]
	if streams == 0 {
		return nil
	}
	if encoding != parquet.Encodings.DeltaBinaryPacked {
		lengthBytes := 4 * int64(streams) * int64(page.NumValues())
		if lengthBytes > maxPageBytes {
			return fmt.Errorf("the lengths in a page take %d bytes; the limit is %d GiB", lengthBytes, maxPageBytes>>30)
		}
		if err := memory.Check(lengthBytes); err != nil {
			return err
		}
	}
	// Slicing beyond the page panics, which the caller reports as damage.
	data := page.Data()
	switch page := page.(type) {
	case *file.DataPageV2:
		data = data[page.RepetitionLevelByteLen()+page.DefinitionLevelByteLen():]
	case *file.DataPageV1:
		encodings := []parquet.Encoding{page.RepetitionLevelEncoding(), page.DefinitionLevelEncoding()}
		for i, highest := range []int16{p.column.MaxRepetitionLevel(), p.column.MaxDefinitionLevel()} {
			if highest > 0 && encodings[i] != parquet.Encodings.RLE {
				return damaged("a page of deltas has levels that are not RLE")
			}
			if highest > 0 {
				data = data[4+int(binary.LittleEndian.Uint32(data)):]
			}
		}
	}
	varint := func() int {
		v, n := binary.Uvarint(data)
		data = data[n:]
		return int(min(v, 1<<32))
	}
	for ; streams > 0; streams-- {
		block, miniblocks, left := varint(), varint(), varint()-1
		if block > maxBlock || miniblocks == 0 || miniblocks > block {
			return damaged("a page of deltas has blocks of %d values in %d parts", block, miniblocks)
		}
		varint() // the first value
		for streams > 1 && left > 0 {
			varint() // the least delta
			widths := data[:miniblocks]
			data = data[miniblocks:]
			for i := 0; i < miniblocks && left > 0; i++ {
				data = data[block/miniblocks*int(widths[i])/8:]
				left -= block / miniblocks
			}
		}
	}
	return nil
}
