package parquet

import (
	"errors"
	"fmt"
	"slices"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/ladle/ladle/internal/engine/mapped"
)

const (
	// batchEntries is small enough that a batch of each of thousands of columns takes little memory.
	batchEntries = 1024
	// batchBytes bounds the texts that a batch rebuilds from prefixes, each of which may be as long as its page.
	batchBytes = 64 << 20
)

var errRows = damaged("the column's rows do not add up")

// A batch is some consecutive entries of a column, from one page. An entry is a value, a null or an empty list.
type batch struct {
	leaf
	index int // of the column

	repetitions, definitions []int16
	complete                 bool     // every entry is a value
	numbers                  []byte   // one for each entry, unless the column is text
	texts                    [][]byte // likewise; they last until the next page is read

	nextGroup int
	chunk     file.ColumnChunkReader
	pages     pager
	rows      int64 // of the row group
	unread    int64 // its entries after this batch
	buffer    any   // a slice of the physical type, for arrow-go to fill
	converted []byte
}

// openChunk moves to the next row group that has rows.
func (b *batch) openChunk() error {
	s := b.pages.source
	for s.footer.RowGroups[b.nextGroup].NumRows == 0 {
		b.nextGroup++
	}
	group := s.footer.RowGroup(b.nextGroup)
	b.nextGroup++
	meta, err := group.ColumnChunk(b.index)
	if err != nil {
		return damaged("%w", err)
	}
	b.rows, b.unread = group.NumRows(), meta.NumValues()
	start := meta.DataPageOffset()
	if meta.DictionaryPageOffset() > 0 {
		start = min(start, meta.DictionaryPageOffset())
	}
	switch {
	case meta.FilePath() != "":
		return errors.New("the column's data is in another file")
	case maxRatio[meta.Compression()] == 0:
		return fmt.Errorf("the compression %v is not supported; write the file with Snappy or zstd", meta.Compression())
	case start < int64(len(Magic)) || start >= s.bytes.Size():
		return damaged("the column's pages lie outside it")
	case b.unread < b.rows || b.Depth == 0 && b.unread != b.rows:
		return errRows
	}
	b.pages.codec = meta.Compression()
	b.pages.next = start
	b.pages.entries = b.unread
	//nolint:staticcheck // It is deprecated, but it is the only way to decode pages that have been checked first.
	b.chunk = file.NewColumnReader(b.stored, &b.pages, arrowmemory.DefaultAllocator, nil)
	return nil
}

// load reads the next batch, which has at least one entry.
func (b *batch) load() (err error) {
	defer catch(&err)
	if b.unread == 0 {
		if err := b.openChunk(); err != nil {
			return err
		}
	}
	if !b.chunk.HasNext() {
		return damaged("%w", b.chunk.Err())
	}
	switch chunk := b.chunk.(type) {
	case *file.BooleanColumnChunkReader:
		err = readNumbers(b, chunk.ReadBatchInPage)
	case *file.Int32ColumnChunkReader:
		err = readNumbers(b, chunk.ReadBatchInPage)
	case *file.Int64ColumnChunkReader:
		err = readNumbers(b, chunk.ReadBatchInPage)
	case *file.Float32ColumnChunkReader:
		err = readNumbers(b, chunk.ReadBatchInPage)
	case *file.Float64ColumnChunkReader:
		err = readNumbers(b, chunk.ReadBatchInPage)
	case *file.Int96ColumnChunkReader:
		err = readArrays(b, chunk.ReadBatchInPage, func(v *parquet.Int96) []byte { return v[:] })
	case *file.ByteArrayColumnChunkReader:
		err = readArrays(b, chunk.ReadBatchInPage, func(v *parquet.ByteArray) []byte { return *v })
	case *file.FixedLenByteArrayColumnChunkReader:
		err = readArrays(b, chunk.ReadBatchInPage, func(v *parquet.FixedLenByteArray) []byte { return *v })
	}
	if err == nil && !b.complete {
		b.insertNulls()
	}
	return err
}

type readFunc[T any] func(n int64, values []T, definitions, repetitions []int16) (int64, int, error)

// readStored sets the levels, and returns the values of those entries that have one.
func readStored[T any](b *batch, read readFunc[T]) ([]T, error) {
	if b.buffer == nil {
		b.buffer = make([]T, batchEntries)
		b.repetitions = make([]int16, batchEntries)
		b.definitions = make([]int16, batchEntries)
	}
	values, n := b.buffer.([]T), batchEntries
	if page := b.pages.Page(); parquet.Encoding(page.Encoding()) == parquet.Encodings.DeltaByteArray {
		n = min(n, 1+batchBytes/len(page.Data()))
	}
	entries, count, err := read(int64(n), values, b.definitions[:n], b.repetitions[:n])
	if err != nil {
		return nil, damaged("%w", err)
	}
	b.repetitions = b.repetitions[:entries]
	b.definitions = b.definitions[:entries]
	b.unread -= entries
	b.complete = int64(count) == entries
	missing := 0
	if !b.complete {
		missing = -count
		for _, level := range b.definitions {
			if level >= b.stored.MaxDefinitionLevel() {
				missing++
			}
		}
	}
	if entries == 0 || missing != 0 {
		return nil, damaged("a page does not hold the values that it declares")
	}
	return values[:count], nil
}

func readNumbers[T mapped.Word](b *batch, read readFunc[T]) error {
	values, err := readStored(b, read)
	b.numbers = mapped.Bytes(values)
	if err != nil || b.convert == nil {
		return err
	}
	b.converted = b.converted[:0]
	for i := 0; i < len(values) && err == nil; i++ {
		b.converted, err = b.convert(b.converted, mapped.Bytes(values[i:i+1]))
	}
	b.numbers = b.converted
	return err
}

func readArrays[T any](b *batch, read readFunc[T], bytesOf func(*T) []byte) error {
	values, err := readStored(b, read)
	b.texts, b.converted = b.texts[:0], b.converted[:0]
	for i := 0; i < len(values) && err == nil; i++ {
		value := bytesOf(&values[i])
		start := len(b.converted)
		switch {
		case b.convert != nil:
			b.converted, err = b.convert(b.converted, value)
			value = b.converted[min(start, len(b.converted)):]
		case !b.Text:
			b.converted = append(b.converted, value...)
		}
		if b.Text {
			b.texts = append(b.texts, value)
		}
	}
	b.numbers = b.converted
	return err
}

// insertNulls spreads out the values, so that every entry has one.
func (b *batch) insertNulls() {
	if b.Text {
		b.texts = spread(b, b.texts, [][]byte{nil})
	} else {
		b.numbers = spread(b, b.numbers, nullOf(b.DType))
	}
}

// spread works in place, from the end. A value takes as many elements as null has.
func spread[T any](b *batch, values, null []T) []T {
	size, end := len(null), len(values)
	values = slices.Grow(values, size*len(b.definitions)-end)[:size*len(b.definitions)]
	for i, level := range slices.Backward(b.definitions) {
		value := null
		if level == b.stored.MaxDefinitionLevel() {
			value = values[end-size : end]
			end -= size
		}
		copy(values[i*size:], value)
	}
	return values
}
