// Package spill holds, sorts and numbers more data than fits in memory. Temporary
// files have no name, so a crash leaves none behind, and small inputs never touch
// the disk.
package spill

import (
	"fmt"
	"os"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// file is an append-only temporary file, created on first use.
type file struct {
	dir  string
	f    *os.File
	size int64
}

func (f *file) write(b []byte) (err error) {
	if f.f == nil {
		if f.f, err = wholefile.Scratch(f.dir); err != nil {
			return err
		}
	}
	if _, err := f.f.Write(b); err != nil {
		return f.failed("write", err)
	}
	f.size += int64(len(b))
	return nil
}

func (f *file) read(b []byte, at int64) error {
	if _, err := f.f.ReadAt(b, at); err != nil {
		return f.failed("read", err)
	}
	return nil
}

func (f *file) failed(verb string, err error) error {
	return fmt.Errorf("cannot %s temporary data in %q: %w", verb, f.dir, wholefile.Cause(err))
}

// The next three methods are for a file of 64-bit words.

func (f *file) words() int64 { return f.size / 8 }

func (f *file) append(words []uint64) error { return f.write(mapped.Bytes(words)) }

func (f *file) readAt(words []uint64, at int64) error { return f.read(mapped.Bytes(words), 8*at) }

func (f *file) close() {
	if f.f != nil {
		_ = f.f.Close() // its content is no longer wanted
	}
	*f = file{dir: f.dir}
}
