package tensorfile

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// An entry is a tensor to write, under the name that the format gives it.
type entry struct {
	name string
	rows tensor.Stream
}

// Write writes tensors whose shapes are known. It may read them in any order. The same content always gives the same
// bytes.
func Write(ctx context.Context, dst io.Writer, format Format, c Content) (err error) {
	members := make([]entry, len(c.Members))
	for i, m := range c.Members {
		members[i] = entry{name: m.Name, rows: m.Stream()}
		if !utf8.ValidString(m.Name) {
			return fmt.Errorf("the name %s is not UTF-8", table.Quote(m.Name))
		}
		if m.Name == "" && !c.Grouped {
			members[i].name = map[Format]string{NPZ: unnamedArray, Safetensors: unnamedTensor}[format]
		}
	}
	w := &output{ctx: ctx, w: bufio.NewWriterSize(dst, 64<<10)}
	switch {
	case format == NPY && len(members) == 1:
		err = writeNPY(w, members[0].rows)
	case format == NPZ:
		err = writeNPZ(w, members)
	case format == Safetensors:
		err = writeSafetensors(w, members, c.Metadata)
	case format == PT:
		err = writePT(w, members, c.Grouped)
	default:
		err = fmt.Errorf("cannot write %d tensors as %.40q", len(members), format)
	}
	if err != nil {
		return err
	}
	return w.w.Flush()
}

// An output counts its bytes and notices cancellation.
type output struct {
	ctx     context.Context
	w       *bufio.Writer
	written int64
	block   []byte
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	o.written += int64(len(p))
	return o.w.Write(p)
}

// copy writes the elements of s to a writer that leads to o.
func (o *output) copy(to io.Writer, s tensor.Stream) error {
	size, err := s.Shape.Bytes(s.DType)
	if err != nil {
		return err
	}
	if o.block == nil {
		o.block = make([]byte, 1<<20)
	}
	_, err = io.CopyBuffer(to, npy.Exactly(s.Reader, size), o.block)
	return err
}
