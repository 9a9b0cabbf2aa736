// Package spill holds and sorts more records than fit in memory. A record is a
// fixed number of 64-bit words. Temporary files have no name, so a crash leaves
// none behind, and small inputs never touch the disk.
package spill

import (
	"fmt"
	"os"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// file is an append-only temporary file of words, created on first use.
type file struct {
	dir   string
	f     *os.File
	words int64
}

func (f *file) append(words []uint64) (err error) {
	if f.f == nil {
		if f.f, err = wholefile.Scratch(f.dir); err != nil {
			return err
		}
	}
	if _, err := f.f.Write(mapped.Bytes(words)); err != nil {
		return fmt.Errorf("cannot write temporary data in %q: %w", f.dir, wholefile.Cause(err))
	}
	f.words += int64(len(words))
	return nil
}

func (f *file) readAt(words []uint64, at int64) error {
	if _, err := f.f.ReadAt(mapped.Bytes(words), 8*at); err != nil {
		return fmt.Errorf("cannot read temporary data in %q: %w", f.dir, wholefile.Cause(err))
	}
	return nil
}

func (f *file) close() {
	if f.f != nil {
		_ = f.f.Close() // its content is no longer wanted
	}
	*f = file{dir: f.dir}
}
