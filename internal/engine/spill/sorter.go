package spill

import (
	"context"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// SortOptions describe the records of a Sorter, each a fixed number of 64-bit words.
type SortOptions struct {
	Dir string // for the temporary file
	// Width is the number of words in a record.
	Width int
	// Shift is how many low bits of the first word are not part of the key.
	Shift uint
	// Ties is how many of the following words, 0 to 2, order equal keys.
	Ties int
	// RunWords is how many words are sorted in memory at once. Three buffers
	// of that size are held. Zero means 32 MiB each.
	RunWords int
}

// A Sorter sorts records by key, and keeps those that still tie in the order
// they were added. It sorts one run in the background while the next is filled,
// then merges the runs.
type Sorter struct {
	SortOptions
	filling  []uint64
	spare    []uint64 // the buffer that the background sort is using
	scratch  []uint64
	ties     []tie
	inFlight chan error // nil unless a run is being sorted
	file     file
	ends     []int64 // where each run in the file ends
}

// NewSorter returns an empty sorter. Close it when done.
func NewSorter(opts SortOptions) *Sorter {
	if opts.RunWords == 0 {
		opts.RunWords = 4 << 20
	}
	opts.RunWords = max(1, opts.RunWords/opts.Width) * opts.Width
	return &Sorter{SortOptions: opts, file: file{dir: opts.Dir}}
}

// Reserve allocates room for the given number of records in advance. It does nothing once records have been added,
// or if memory is short.
func (s *Sorter) Reserve(records int64) {
	if s.filling == nil {
		buf, _ := atLeast(nil, int(min(records*int64(s.Width), int64(s.RunWords)))) // Add reports a lack of memory
		s.filling = buf[:0]
	}
}

// atLeast returns buf, or a new buffer if that has fewer words.
func atLeast(buf []uint64, words int) ([]uint64, error) {
	if words <= cap(buf) {
		return buf, nil
	}
	if err := memory.Check(8 * int64(words)); err != nil {
		return buf, err
	}
	return mapped.Large(words), nil
}

// Add copies whole records.
func (s *Sorter) Add(records []uint64) error {
	for len(records) > 0 {
		if len(s.filling) == s.RunWords {
			if err := s.startRun(); err != nil {
				return err
			}
		}
		n := min(len(records), s.RunWords-len(s.filling))
		if need := len(s.filling) + n; need > cap(s.filling) {
			words := min(4*need, s.RunWords)
			if err := memory.Check(8 * int64(words)); err != nil {
				return err
			}
			s.filling = append(make([]uint64, 0, words), s.filling...)
		}
		s.filling = append(s.filling, records[:n]...)
		records = records[n:]
	}
	return nil
}

// startRun sorts and writes the filled run in the background.
func (s *Sorter) startRun() error {
	err := s.wait()
	if err == nil {
		s.scratch, err = atLeast(s.scratch, s.RunWords)
	}
	if err == nil {
		s.spare, err = atLeast(s.spare, s.RunWords)
	}
	if err != nil {
		return err
	}
	run, flight := s.filling, make(chan error, 1)
	s.filling = s.spare[:0]
	s.spare = run
	s.inFlight = flight
	go func() {
		err := s.file.append(s.sort(run))
		s.ends = append(s.ends, s.file.words())
		flight <- err
	}()
	return nil
}

func (s *Sorter) wait() (err error) {
	if s.inFlight != nil {
		err, s.inFlight = <-s.inFlight, nil
	}
	return err
}

// Drain passes every record to fn, in order and in blocks. Call it once.
func (s *Sorter) Drain(ctx context.Context, fn func(records []uint64) error) (err error) {
	if s.spare == nil { // everything is in memory
		if s.scratch, err = atLeast(s.scratch, len(s.filling)); err != nil {
			return err
		}
		return s.emit(ctx, s.sort(s.filling), fn)
	}
	if err := s.startRun(); err != nil {
		return err
	}
	if err := s.wait(); err != nil {
		return err
	}
	s.filling = nil
	s.spare = nil
	s.scratch = nil
	s.ties = nil
	return s.merge(ctx, fn)
}

// Close frees the disk space.
func (s *Sorter) Close() {
	_ = s.wait() // its records are no longer wanted
	s.file.close()
}
