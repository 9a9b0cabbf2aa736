package tensor

import (
	"fmt"
	"os"
	"slices"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/memory"
)

// gather sorts words that hold a row's number above its place in the output.
const (
	spoolPlaceBits = 20
	maxSpoolGather = 1 << spoolPlaceBits
	maxSpoolRows   = 1 << (63 - spoolPlaceBits)
)

// A spool keeps rows to be read in another order: in memory up to a limit, and then in a
// temporary file.
type spool struct {
	dir   string
	limit int64
	held  []byte // the rows that are not in the file
	file  *os.File
}

func (s *spool) add(rows []byte) (err error) {
	if int64(len(s.held)+len(rows)) <= s.limit {
		if s.held, err = memory.Grow(s.held, len(rows)); err == nil {
			s.held = append(s.held, rows...)
		}
		return err
	}
	if s.file == nil {
		if s.file, err = wholefile.Scratch(s.dir); err != nil {
			return err
		}
	}
	return s.write(rows)
}

// write moves what is held to the file, and then rows.
func (s *spool) write(rows []byte) error {
	for _, data := range [...][]byte{s.held, rows} {
		if _, err := s.file.Write(data); err != nil {
			return fmt.Errorf("cannot write a temporary file: %w", wholefile.Cause(err))
		}
	}
	s.held = s.held[:0]
	return nil
}

// gather fills dst with some rows. It reads the file from start to end, and reads rows that lie close together in
// one call.
func (s *spool) gather(dst []byte, rows []int64, stride int64) error {
	if s.file == nil {
		for i, row := range rows {
			copy(dst[int64(i)*stride:], s.held[row*stride:][:stride])
		}
		return nil
	}
	if err := s.write(nil); err != nil {
		return err
	}
	const maxGap, maxSpan = 8 << 10, 1 << 20
	buf := make([]byte, max(maxSpan, stride))
	for some := range slices.Chunk(rows, maxSpoolGather) {
		order := make([]int64, len(some))
		for place, row := range some {
			order[place] = row<<spoolPlaceBits | int64(place)
		}
		slices.Sort(order)
		for start := func(i int) int64 { return order[i] >> spoolPlaceBits * stride }; len(order) > 0; {
			n := 1
			for n < len(order) && start(n)-start(n-1) <= stride+maxGap && start(n)+stride-start(0) <= maxSpan {
				n++
			}
			if _, err := s.file.ReadAt(buf[:start(n-1)+stride-start(0)], start(0)); err != nil {
				return fmt.Errorf("cannot read a temporary file: %w", wholefile.Cause(err))
			}
			for i := range n {
				copy(dst[order[i]%maxSpoolGather*stride:], buf[start(i)-start(0):][:stride])
			}
			order = order[n:]
		}
		dst = dst[int64(len(some))*stride:]
	}
	return nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // it has no name, and nothing in it is wanted
	}
}
