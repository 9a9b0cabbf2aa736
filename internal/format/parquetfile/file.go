// Package parquetfile reads and writes columns of numbers and text, and lists of them, in Parquet files.
//
// It takes the format's definitions and its Thrift codec from parquet-go, but decodes pages itself: that library
// allocates whatever a damaged page declares, which no caller can recover from. Here a column's reader holds one page
// and the dictionary, and expands runs only as they are read.
package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ladle/ladle/internal/engine/memory"
)

// What a file starts and ends with.
const (
	Magic          = "PAR1"
	EncryptedMagic = "PARE"
)

// MaxRowValues limits the values of a column in one row. An empty list counts as one.
const MaxRowValues = 1 << 24

const (
	maxFooterBytes = 64 << 20
	maxHeaderBytes = 16 << 20 // of a page
	maxPageBytes   = 1 << 30
	maxHeldBytes   = 8 << 30 // the pages of all the readers of a file
	maxRowBytes    = 1 << 28 // of text
)

// footer is the part of format.FileMetaData that is used, at a tenth of its size.
type footer struct {
	Schema []format.SchemaElement `thrift:"2,required"`
	Rows   int64                  `thrift:"3,required"`
	Groups []struct {
		Chunks []chunk `thrift:"1,required"`
		Rows   int64   `thrift:"3,required"`
	} `thrift:"4,required"`
	Metadata []struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
}

type chunk struct {
	File string `thrift:"1,optional"`
	Meta struct {
		Codec      format.CompressionCodec `thrift:"4,required"`
		Values     int64                   `thrift:"5,required"`
		Bytes      int64                   `thrift:"7,required"`
		Data       int64                   `thrift:"9,required"`
		Dictionary int64                   `thrift:"11,optional"`
	} `thrift:"3,optional"`
}

// A File is an open Parquet file. It and its readers are for one goroutine.
type File struct {
	Columns  []Column
	Rows     int64
	Metadata map[string]string
	// Range is the index of a pandas frame if that has a name and even steps, and so no column.
	Range *Range

	src    io.ReaderAt
	end    int64 // of the pages
	footer footer
	codecs codecs
	stored []byte // a page or its header, as it is in the file
	held   int64
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet file is damaged: "+format, args...)
}

// Open reads and checks the footer of a file.
func Open(src io.ReaderAt, size int64) (*File, error) {
	f := &File{src: src, Metadata: map[string]string{}}
	tail, err := f.read(max(size-8, 0), min(size, 8))
	switch {
	case err != nil:
		return nil, err
	case size >= 12 && string(tail[4:]) == EncryptedMagic:
		return nil, errors.New("the Parquet file is encrypted, which is not supported")
	case size < 12 || string(tail[4:]) != Magic:
		return nil, errors.New("the Parquet file is truncated: it has no footer")
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if f.end = size - 8 - length; f.end < int64(len(Magic)) {
		return nil, damaged("its footer of %d bytes does not fit in it", length)
	}
	if length > maxFooterBytes {
		return nil, fmt.Errorf("the Parquet footer takes %d bytes; the limit is %d MiB", length, maxFooterBytes>>20)
	}
	data, err := f.read(f.end, length)
	if err != nil {
		return nil, err
	}
	f.stored = nil // the footer's strings keep it
	if _, err := decodeThrift(data, &f.footer); err != nil {
		return nil, damaged("cannot read its footer: %v", err)
	}
	if f.Columns, err = columnsOf(f.footer.Schema); err != nil {
		return nil, err
	}
	for _, pair := range f.footer.Metadata {
		f.Metadata[pair.Key] = pair.Value
	}
	f.annotate()
	return f, f.countRows()
}

func (f *File) countRows() error {
	for i, g := range f.footer.Groups {
		if len(g.Chunks) != len(f.Columns) || g.Rows < 0 || g.Rows > math.MaxInt64-f.Rows {
			return damaged("row group %d has %d rows and %d of the %d columns", i, g.Rows, len(g.Chunks), len(f.Columns))
		}
		f.Rows += g.Rows
	}
	if f.Rows != f.footer.Rows {
		return damaged("it declares %d rows, but its row groups have %d", f.footer.Rows, f.Rows)
	}
	return nil
}

// read returns bytes that last until the next call.
func (f *File) read(offset, n int64) ([]byte, error) {
	if int64(cap(f.stored)) < n {
		if err := memory.Check(n + n/8); err != nil {
			return nil, err
		}
		f.stored = make([]byte, n, n+n/8)
	}
	got, err := f.src.ReadAt(f.stored[:n], offset)
	if int64(got) == n {
		return f.stored[:n], nil
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the Parquet file is truncated")
	}
	return nil, err
}
