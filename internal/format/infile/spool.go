package infile

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// spoolBytes is the size from which a text goes to a temporary file.
const spoolBytes = 1 << 20

// A Spool has a whole text, for a reader that needs it in one piece. A large one is mapped from a temporary file, so it
// takes no memory that the system cannot take back.
type Spool struct {
	Text   []byte
	mapped bool
}

// SpoolText is [ReadText] into a Spool, whose file is in dir. Close it, unless there is an error or it is too long.
func SpoolText(src io.Reader, limit int, dir string) (s Spool, tooLong bool, err error) {
	src = io.LimitReader(Text(src), int64(limit)+1)
	if s.Text, err = io.ReadAll(io.LimitReader(src, spoolBytes)); err == nil && len(s.Text) == spoolBytes {
		s, err = mapCopy(s.Text, src, dir)
	}
	if err != nil {
		return Spool{}, false, err
	}
	if tooLong = len(s.Text) > limit; !tooLong {
		err = s.checkUTF8()
	}
	if tooLong || err != nil {
		s.Close()
	}
	return s, tooLong, err
}

// mapCopy writes buf and then the rest to a temporary file, and maps that.
func mapCopy(buf []byte, rest io.Reader, dir string) (Spool, error) {
	file, err := wholefile.Scratch(dir)
	if err != nil {
		return Spool{}, err
	}
	defer file.Close()
	var size int
	var readErr error
	for n := len(buf); ; {
		if _, err := file.Write(buf[:n]); err != nil {
			return Spool{}, fmt.Errorf("cannot write temporary data in %q: %w", dir, wholefile.Cause(err))
		}
		size += n
		if readErr != nil {
			break
		}
		for n = 0; n < len(buf) && readErr == nil; {
			var more int
			more, readErr = rest.Read(buf[n:])
			n += more
		}
	}
	if readErr != io.EOF { // a wrapped EOF is a failure
		return Spool{}, readErr
	}
	text, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return Spool{}, fmt.Errorf("cannot map %d bytes of temporary data: %w", size, err)
	}
	return Spool{Text: text, mapped: true}, nil
}

func (s *Spool) checkUTF8() error {
	for rest := s.Text; len(rest) > 0; s.Evict() {
		n := min(len(rest), 4*spoolBytes)
		for more := 1; more < utf8.UTFMax && n < len(rest) && !utf8.RuneStart(rest[n]); more++ {
			n++
		}
		if !utf8.Valid(rest[:n]) || bytes.IndexByte(rest[:n], 0) >= 0 {
			return ErrNotUTF8
		}
		rest = rest[n:]
	}
	return nil
}

// Evict takes the pages that have been read out of the process's resident memory. Text stays valid.
func (s *Spool) Evict() {
	if s.mapped {
		_ = unix.Madvise(s.Text, unix.MADV_DONTNEED) // only a hint
	}
}

// Close frees the text.
func (s *Spool) Close() {
	if s.mapped {
		_ = unix.Munmap(s.Text) // which fails only for memory that is not mapped
	}
	*s = Spool{}
}
