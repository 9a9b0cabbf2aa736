package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/ladle/ladle/internal/engine/memory"
)

var errEncrypted = errors.New("the Parquet file is encrypted, which is not supported")

func (s *source) readFooter() (*metadata.FileMetaData, error) {
	const decodedRatio = 8 // what a footer takes in memory, for each of its bytes
	end := s.bytes.Size() - 8
	tail, err := s.read(max(end, 0), min(s.bytes.Size(), 8))
	switch {
	case err != nil:
		return nil, err
	case bytes.HasSuffix(tail, []byte(EncryptedMagic)):
		return nil, errEncrypted
	case end < int64(len(Magic)) || !bytes.HasSuffix(tail, []byte(Magic)):
		return nil, errors.New("the Parquet file is truncated: it has no footer")
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if length > end-int64(len(Magic)) {
		return nil, damaged("its footer of %d bytes does not fit in it", length)
	}
	if length > maxFooterBytes {
		return nil, fmt.Errorf("the Parquet footer takes %d bytes; the limit is %d MiB", length, maxFooterBytes>>20)
	}
	if err := memory.Check(decodedRatio * length); err != nil {
		return nil, err
	}
	data, err := s.read(end-length, length)
	if err != nil {
		return nil, err
	}
	if err := checkSchema(data); err != nil {
		return nil, err
	}
	footer, err := metadata.NewFileMetaData(data, nil)
	if err != nil {
		return nil, damaged("cannot read its footer: %w", err)
	}
	if footer.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	return footer, nil
}

// checkSchema bounds the tree of fields. arrow-go allocates for the children that a group declares, recurses without
// a limit, and copies the names of the groups into each column.
func checkSchema(footer []byte) error {
	const name, children = 204, 205 // of a SchemaElement
	type group struct{ children, pathBytes int }
	open := []group{{children: 1}}
	missing, columns, pathBytes := 1, 0, 0
	_, err := scan(bytes.NewReader(footer), func(element fields) {
		for len(open) > 1 && open[len(open)-1].children == 0 {
			open = open[:len(open)-1]
		}
		parent := &open[len(open)-1]
		parent.children--
		g := group{int(uint32(element[children])), parent.pathBytes + element[name]}
		open = append(open, g)
		missing += g.children - 1
		pathBytes += g.pathBytes
		if g.children == 0 {
			columns++
		}
		if len(open)-2 > maxSchemaDepth || columns > maxColumns || pathBytes > maxFooterBytes {
			refuse(fmt.Errorf("the Parquet schema is above the limit of %d columns, %d levels or %d MiB of names", maxColumns, maxSchemaDepth, maxFooterBytes>>20))
		}
	})
	if err != nil {
		return damaged("cannot read its footer: %w", err)
	}
	if missing != 0 {
		return damaged("its schema does not have the fields that it declares")
	}
	return nil
}

// fields holds the 32-bit integers, the bools (1 or -1) and the lengths of the strings in a Thrift struct and in the
// structs directly inside it. Field 2 of the struct in field 5 has the key 502.
type fields map[int]int

// scan reads a struct. If its field 2 is a list, as the schema is in a footer, it calls each for every element.
func scan(r io.Reader, each func(fields)) (fields, error) {
	ctx := context.Background()
	p := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: r}, nil)
	var read func(f fields, outer int) error
	read = func(f fields, outer int) error {
		_, _ = p.ReadStructBegin(ctx) // this and ReadStructEnd read nothing
		defer p.ReadStructEnd(ctx)    //nolint:errcheck // see above
		for {
			_, kind, id, err := p.ReadFieldBegin(ctx)
			if err != nil || kind == thrift.STOP {
				return err
			}
			key := 100*outer + int(id)
			switch {
			case id < 1 || id > 99:
				err = p.Skip(ctx, kind)
			case kind == thrift.I32:
				var n int32
				n, err = p.ReadI32(ctx)
				f[key] = int(n)
			case kind == thrift.BOOL:
				f[key] = -1
				if yes, _ := p.ReadBool(ctx); yes { // the value was in the field's header
					f[key] = 1
				}
			case kind == thrift.STRING:
				var text string
				text, err = p.ReadString(ctx)
				f[key] = len(text)
			case kind == thrift.STRUCT && outer == 0:
				err = read(f, key)
			case kind == thrift.LIST && key == 2 && each != nil:
				var n int
				_, n, err = p.ReadListBegin(ctx)
				for ; n > 0 && err == nil; n-- {
					clear(f)
					err = read(f, key)
					each(f)
				}
			default:
				err = p.Skip(ctx, kind)
			}
			if err != nil {
				return err
			}
		}
	}
	f := fields{}
	return f, read(f, 0)
}
