package parquetfile

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	maxThriftDepth = 16
	maxListItems   = 1 << 20
	maxThriftItems = 1 << 25 // in all lists
)

// decodeThrift decodes the struct that data starts with, and returns its size. Strings in it share data.
func decodeThrift(data []byte, into any) (int, error) {
	var protocol thrift.CompactProtocol
	// The decoder believes the sizes of lists, and recurses without a limit.
	w := walker{Reader: protocol.NewReaderFromBytes(data)}
	if err := w.value(thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	d := thrift.NewDecoder(protocol.NewReaderFromBytes(data))
	d.SetStrict(true)
	return w.BytesRead(), d.Decode(into)
}

// A walker passes over values to see that they are all there.
type walker struct {
	thrift.Reader
	items int
}

func (w *walker) value(t thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return errors.New("it nests too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = w.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = w.ReadInt64()
	case thrift.DOUBLE:
		_, err = w.ReadFloat64()
	case thrift.BINARY:
		_, err = w.ReadBytes()
	case thrift.LIST:
		err = w.list(depth)
	case thrift.STRUCT:
		err = w.fields(depth)
	default:
		err = fmt.Errorf("it has a value of the unknown type %d", t)
	}
	return err
}

func (w *walker) list(depth int) error {
	l, err := w.ReadList()
	if w.items += int(l.Size); l.Size > maxListItems || w.items > maxThriftItems {
		return errors.New("it has too many entries")
	}
	for i := int32(0); i < l.Size && err == nil; i++ {
		err = w.value(l.Type, depth+1)
	}
	return err
}

func (w *walker) fields(depth int) error {
	for {
		f, err := w.ReadField()
		if err != nil || f.Type == thrift.STOP {
			return err
		}
		if f.Type == thrift.TRUE || f.Type == thrift.FALSE {
			continue // the type is the value
		}
		if err := w.value(f.Type, depth+1); err != nil {
			return err
		}
	}
}
