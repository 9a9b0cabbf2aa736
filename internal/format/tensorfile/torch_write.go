package tensorfile

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/tensor"
)

// writePT writes a tensor, or a dict of them, in PyTorch's zip format.
func writePT(w *output, members []entry, grouped bool) error {
	p := pickler{opProto, 2}
	if grouped {
		p = append(p, opDict0, opMark)
	}
	for i, m := range members {
		if grouped {
			p = p.text(m.name)
		}
		size, err := m.rows.Shape.Bytes(m.rows.DType)
		if err != nil {
			return err
		}
		p = p.tensor(strconv.Itoa(i), m.rows, size)
	}
	if grouped {
		p = append(p, opSetItems)
	}
	z := alignedZip{Writer: zip.NewWriter(w), out: w}
	for _, r := range [][2]string{{"data.pkl", string(append(p, opStop))}, {"byteorder", "little"}, {"version", "3\n"}} {
		to, err := z.create(r[0])
		if err == nil {
			_, err = io.WriteString(to, r[1])
		}
		if err != nil {
			return err
		}
	}
	for i, m := range members {
		to, err := z.create("data/" + strconv.Itoa(i))
		if err == nil {
			err = w.copy(to, m.rows)
		}
		if err != nil {
			return err
		}
	}
	return z.Close()
}

// An alignedZip starts the data of each member at a multiple of 64 bytes, so that torch.load can map it.
type alignedZip struct {
	*zip.Writer
	out   *output
	start int64 // of the last member's data
}

func (z *alignedZip) create(name string) (io.Writer, error) {
	const headerBytes, paddingHeaderBytes = 30, 4
	if err := z.Flush(); err != nil {
		return nil, err
	}
	name = "archive/" + name
	at := z.out.written + headerBytes + int64(len(name)) + paddingHeaderBytes
	if z.start > 0 { // the last member's checksum and sizes are still to come
		at += 16
		if z.out.written-z.start >= math.MaxUint32 {
			at += 8
		}
	}
	padding := -at & 63
	z.start = at + padding
	extra := append([]byte{'F', 'B', byte(padding), 0}, make([]byte, padding)...)
	return z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Extra: extra})
}

// A pickler uses only instructions and names that torch.load allows with weights_only.
type pickler []byte

func (p pickler) text(s string) pickler {
	return append(binary.LittleEndian.AppendUint32(append(p, opText4), uint32(len(s))), s...)
}

func (p pickler) int(n int64) pickler {
	if n <= math.MaxInt32 {
		return binary.LittleEndian.AppendUint32(append(p, opInt4), uint32(n))
	}
	return binary.LittleEndian.AppendUint64(append(p, opLong1, 8), uint64(n))
}

func (p pickler) ints(values []int64) pickler {
	p = append(p, opMark)
	for _, n := range values {
		p = p.int(n)
	}
	return append(p, opTuple)
}

func (p pickler) global(module, name string) pickler {
	return fmt.Appendf(append(p, opGlobal), "%s\n%s\n", module, name)
}

func (p pickler) tensor(key string, s tensor.Stream, size int64) pickler {
	rebuild, module, class, count := "_rebuild_tensor_v2", "torch", storageTypes[s.DType], size/int64(s.DType.Size())
	untyped := class == ""
	if untyped {
		rebuild = "_rebuild_tensor_v3"
		module = "torch.storage"
		class = "UntypedStorage"
		count = size
	}
	p = append(p.global("torch._utils", rebuild), opMark, opMark)
	p = append(p.text("storage").global(module, class).text(key).text("cpu").int(count), opTuple, opPersistentID)
	p = append(p.int(0).ints(s.Shape).ints(strided.RowMajor(s.Shape)), opFalse)
	p = append(p.global("collections", "OrderedDict"), opTuple0, opReduce)
	if untyped {
		p = p.global("torch", s.DType.String())
	}
	return append(p, opTuple, opReduce)
}
