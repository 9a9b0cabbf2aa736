package ops

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/tensor"
)

// A joiner makes the tensors of several files one, by putting the rows of each file after those of the last.
//
// The dtype and the number of rows are known only once the last file has been read, and a replay buffer reads all
// its fields side by side. So the rows are copied to one temporary file, and only one input is open at a time.
type joiner struct {
	tensorfile.Content
	scratch *os.File
	out     *bufio.Writer
	size    int64 // of all that has been written to out

	first  string             // the first file that is not empty
	pieces map[string][]piece // by the name of the tensor
}

// A piece is the rows that one file has for one tensor.
type piece struct {
	tensor.Stream
	file string
}

// join is open for several files.
func (r *tensorReader) join(ctx context.Context, files []Input) (_ tensorfile.Content, release func(), err error) {
	scratch, err := wholefile.Scratch(r.TempDir)
	if err != nil {
		return tensorfile.Content{}, nil, fmt.Errorf("cannot make a temporary copy: %w", err)
	}
	release = func() { _ = scratch.Close() }
	j := &joiner{scratch: scratch, out: bufio.NewWriterSize(scratch, 1<<20), pieces: map[string][]piece{}}
	for i := 0; err == nil && i < len(files); i++ {
		err = j.add(ctx, r, files[i])
	}
	if err == nil {
		err = j.finish(files[0].Name)
	}
	if err != nil {
		release()
	}
	return j.Content, release, err
}

func (j *joiner) add(ctx context.Context, r *tensorReader, in Input) error {
	c, release, err := r.open(ctx, in)
	if errors.Is(err, infile.ErrEmpty) {
		return nil
	}
	if err != nil {
		return err
	}
	defer release()
	if j.first == "" {
		j.Content, j.first = c, in.Name
	}
	names, want := memberNames(c), memberNames(j.Content)
	slices.Sort(names)
	slices.Sort(want)
	if !slices.Equal(names, want) {
		return invalid("%s has the tensors %.40q, but %s has %.40q", in.Name, names[:min(len(names), 8)], j.first, want[:min(len(want), 8)])
	}
	var rows []int64
	for _, m := range c.Members {
		s := m.Stream()
		if len(s.Shape) == 0 {
			return invalid("%s has a single number, which has no rows to join", in.Name)
		}
		// With uneven files, the totals could agree and the rows still not line up.
		rows = append(rows, s.Shape[0])
		if r.sameRows && s.Shape[0] != rows[0] {
			return invalid("%s has %d rows of %q, but %d of %q", in.Name, s.Shape[0], m.Name, rows[0], c.Members[0].Name)
		}
		size, err := io.Copy(j.out, s.Reader)
		if err != nil {
			return about(in.Name, err)
		}
		s.Reader = io.NewSectionReader(j.scratch, j.size, size)
		j.size += size
		j.pieces[m.Name] = append(j.pieces[m.Name], piece{s, in.Name})
	}
	return nil
}

func (j *joiner) finish(firstFile string) (err error) {
	if j.first == "" {
		return invalid("%s is empty, and so are the other files", firstFile)
	}
	for i, m := range j.Members {
		if j.Members[i].Source, err = joinPieces(j.pieces[m.Name]); err != nil {
			return err
		}
	}
	return j.out.Flush()
}

// textDTypes are those that text is read as. The first of them that any file needs is the one that all of the text,
// in one file, would get.
var textDTypes = []tensor.DType{tensor.Float64, tensor.Uint64, tensor.Int64}

func joinPieces(pieces []piece) (tensor.Stream, error) {
	// A file without rows may not show its dtype or the shape of a row.
	first := pieces[0]
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.Shape[0] == 0 })
	if len(pieces) > 0 {
		first = pieces[0]
	}
	whole := tensor.Stream{DType: first.DType, Shape: append(tensor.Shape{0}, first.Shape[1:]...)}
	for _, p := range pieces {
		own := slices.Index(textDTypes, p.DType)
		others := slices.Index(textDTypes, whole.DType)
		switch {
		case !slices.Equal(p.Shape[1:], first.Shape[1:]):
			return whole, invalid("%s has rows of the shape %v, but %s has %v", p.file, p.Shape[1:], first.file, first.Shape[1:])
		case own >= 0 && others >= 0:
			whole.DType = textDTypes[min(own, others)]
		case p.DType != whole.DType:
			return whole, errs.New(tensor.ErrDType, "%s has rows of %v, but %s has %v", p.file, p.DType, first.file, first.DType)
		}
		whole.Shape[0] += p.Shape[0]
	}
	var readers []io.Reader
	for _, p := range pieces {
		readers = append(readers, faultReader{p.Cast(whole.DType).Reader, Input{Name: p.file}})
	}
	whole.Reader = io.MultiReader(readers...)
	return whole, nil
}
