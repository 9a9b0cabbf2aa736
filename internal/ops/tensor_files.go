package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/rowfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// TensorFormats lists the formats of tensors' files.
func TensorFormats() []string {
	return []string{"npy", "npz", "safetensors", "pt", "parquet", "csv", "tsv", "jsonl"}
}

// NamedFormats lists those that hold several arrays, by name.
func NamedFormats() []string { return []string{"npz", "safetensors", "pt"} }

// TensorFormatOf gives the format that a file's name implies, or "".
func TensorFormatOf(name string) string {
	arrays, _ := tensorfile.FormatOf(name)
	return cmp.Or(string(arrays), string(table.FormatOf(name)))
}

func holdsArrays(format string) bool {
	_, ok := tensorfile.FormatOf("." + format)
	return ok
}

// TensorReading says how to read a user's file.
type TensorReading struct {
	Format string // "" to detect it
	// Key chooses among a file's tensors, or is a list of a table's columns.
	Key       string
	DType     string // to convert to
	Header    *bool  // nil to detect it
	Separator string
	TempDir   string `wire:"-"`
}

// A tensorReader reads users' files in one way, and gathers the notes.
type tensorReader struct {
	TensorReading
	// textDType is what text is read as if no dtype is given.
	textDType tensor.DType
	// textRow is the shape that a row of one value is given, since CSV does not say.
	textRow    tensor.Shape
	onlyArrays bool // no table is read
	sameRows   bool // the tensors of a file are the fields of the same rows
	notes      fileNotes
	order      rowfile.Order
}

// A sniffed is an open file.
type sniffed struct {
	*infile.File
	release func()
	arrays  bool // it is for tensorfile
	dtype   tensor.DType
}

func (r *tensorReader) sniff(ctx context.Context, in Input) (s sniffed, err error) {
	if s.dtype, err = parseDType(r.DType); err != nil {
		return s, err
	}
	src, release, err := in.open()
	if err != nil {
		return s, err
	}
	if s.File, err = infile.Open(ctx, src, infile.Options{TempDir: r.TempDir}); err != nil {
		release()
		return s, in.fault(err)
	}
	s.release = func() { s.Close(); release() }
	found, _ := table.Detect(s.File, "") // a fault is reported if it is read as a table
	parquet := found == table.Parquet
	s.arrays = tensorfile.Recognises(s.Head) || !parquet && holdsArrays(TensorFormatOf(in.Name))
	if r.Format != "" {
		s.arrays = holdsArrays(r.Format)
	}
	if !s.arrays && r.onlyArrays {
		s.release()
		return s, invalid("%s is not a .npz, safetensors or .pt file", in.Name)
	}
	if !s.arrays && !parquet {
		s.dtype = cmp.Or(s.dtype, r.textDType)
	}
	return s, nil
}

// fault names the file in an error from reading it.
func (in Input) fault(err error) error {
	var system *fs.PathError
	switch atLine, ok := errors.AsType[*infile.LineError](err); {
	case err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, ErrTooLarge), errors.Is(err, ErrBusy):
		return err
	case errors.As(err, &system), errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("%s: %w", in.Name, err)
	case ok:
		return invalid("%s:%d: %w", in.Name, atLine.Line, atLine.Err)
	}
	return invalid("%s: %w", in.Name, err)
}

type faultReader struct {
	io.Reader
	in Input
}

func (r faultReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = r.in.fault(err)
	}
	return n, err
}

// fit has tables read as rows of t.
func (r *tensorReader) fit(t *tensor.Tensor) {
	r.textDType = t.DType()
	r.order = rowfile.Order{Names: t.Columns(), Stored: t.Columns() != nil}
	if len(t.Shape()) == 2 && t.Shape()[1] == 1 {
		r.textRow = tensor.Shape{1}
	}
}

func (r *tensorReader) note(in Input, note string) { r.notes.add(in.Name, note) }

func (r *tensorReader) tableOptions(in Input, s sniffed) rowfile.Options {
	opts := rowfile.Options{DType: s.dtype, Order: &r.order, Options: table.Options{
		Name: in.Name, Format: table.Format(r.Format), Separator: r.Separator, Partitions: in.Partitions,
		Note: func(note string) { r.note(in, note) },
	}}
	if r.Header != nil {
		opts.Header = map[bool]table.Header{true: table.HeaderYes, false: table.HeaderNo}[*r.Header]
	}
	if r.Key != "" {
		opts.Columns = strings.Split(r.Key, ",")
	}
	return opts
}

// open returns a file's tensors, to be read in order.
func (r *tensorReader) open(ctx context.Context, in Input) (c tensorfile.Content, release func(), err error) {
	files := filesOf(in)
	if len(files) > 1 {
		return r.join(ctx, files)
	}
	if in = files[0]; in.arrays != nil {
		dtype, err := parseDType(r.DType)
		if c = in.arrays.content(r.Key, cmp.Or(dtype, r.textDType)); len(c.Members) == 0 && !c.Grouped {
			err = errs.New(store.ErrNotFound, "%s has no array %q", in.Name, r.Key)
		}
		castMembers(c, dtype)
		return c, func() {}, err
	}
	s, err := r.sniff(ctx, in)
	if err != nil {
		return c, nil, err
	}
	release = s.release
	if s.arrays {
		var f *tensorfile.File
		if f, err = tensorfile.Open(ctx, s.File, r.Key); err == nil {
			c, release = f.Content, func() { f.Close(); s.release() }
			for _, note := range f.Notes {
				r.note(in, note)
			}
			castMembers(c, s.dtype)
		}
	} else {
		var rows tensor.Stream
		rows, err = rowfile.Open(s.File, r.tableOptions(in, s))
		if len(rows.Shape) == 1 {
			rows.Shape = append(rows.Shape, r.textRow...)
		}
		c.Members = []tensor.Member{{Source: rows}}
	}
	if err != nil {
		release()
		return c, nil, in.fault(err)
	}
	for i, m := range c.Members {
		rows := m.Stream()
		rows.Reader = faultReader{rows.Reader, in}
		c.Members[i].Source = rows
	}
	return c, release, nil
}

// castMembers converts to a dtype, unless that is zero. As in PyTorch, a float dtype leaves
// the integers and bools of a group alone.
func castMembers(c tensorfile.Content, to tensor.DType) {
	for i, m := range c.Members {
		if s := m.Stream(); to != 0 && to != s.DType && (!c.Grouped || s.DType.IsFloat() || !to.IsFloat()) {
			c.Members[i].Source = s.Cast(to)
		}
	}
}

// openOne expects a single tensor.
func (r *tensorReader) openOne(ctx context.Context, in Input) (tensor.Source, func(), error) {
	c, release, err := r.open(ctx, in)
	if err == nil && len(c.Members) != 1 {
		release()
		err = errWhichMember(in.Name, memberNames(c))
	}
	if err != nil {
		return nil, nil, err
	}
	return c.Members[0].Source, release, nil
}

// openNamed expects a file that names its arrays.
func (r *tensorReader) openNamed(ctx context.Context, in Input) (tensorfile.Content, func(), error) {
	r.onlyArrays = true
	c, release, err := r.open(ctx, in)
	if err == nil && !c.Grouped {
		release()
		err = invalid("%s has one array and no name for it; save each field under its name in a .npz, safetensors or .pt file", in.Name)
	}
	return c, release, err
}

func memberNames(c tensorfile.Content) (names []string) {
	for _, m := range c.Members {
		names = append(names, m.Name)
	}
	return names
}

// shards reads the keyed rows of some files, one file at a time.
func (r *tensorReader) shards(ctx context.Context, inputs []Input, keys []*Input, id string, progress Progress) iter.Seq2[tensor.Shard, error] {
	return func(yield func(tensor.Shard, error) bool) {
		var rows int64
		for i, in := range inputs {
			var listed *Input
			if i < len(keys) {
				listed = keys[i]
			}
			err := r.shardsOf(ctx, in, listed, id, func(shard tensor.Shard) error {
				if len(shard.Rows.Shape) == 1 {
					shard.Rows.Shape = append(shard.Rows.Shape, r.textRow...)
				}
				shard.Name, shard.Keys = cmp.Or(shard.Name, in.Name), asIntegers(shard.Keys)
				shard.Columns = r.order.Names
				if !yield(shard, nil) {
					return errStopped
				}
				rows += int64(shard.Keys.Len())
				progress.report("merging", rows, 0)
				return nil
			})
			if err != nil {
				if !errors.Is(err, errStopped) {
					yield(tensor.Shard{}, err)
				}
				return
			}
		}
	}
}

// asIntegers converts text keys to integers if every one is plain decimal. If other keys are text, a merge turns
// these back into the same text.
func asIntegers(keys tensor.Keys) tensor.Keys {
	for _, text := range keys.Text {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || strconv.FormatInt(n, 10) != text {
			return tensor.Keys{Text: keys.Text}
		}
		keys.Ints = append(keys.Ints, n)
	}
	return tensor.Keys{Ints: keys.Ints}
}

var errStopped = errors.New("the merge has stopped")

func (r *tensorReader) shardsOf(ctx context.Context, in Input, keys *Input, id string, use func(tensor.Shard) error) error {
	if keys != nil {
		return r.listedShard(ctx, in, *keys, use)
	}
	for _, file := range filesOf(in) {
		err := r.shardsOfFile(ctx, file, id, func(shard tensor.Shard) error {
			shard.Name = file.Name
			return use(shard)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *tensorReader) shardsOfFile(ctx context.Context, in Input, id string, use func(tensor.Shard) error) error {
	s, err := r.sniff(ctx, in)
	if errors.Is(err, infile.ErrEmpty) {
		r.note(in, "the file is empty")
		return nil
	}
	if err != nil {
		return err
	}
	defer s.release()
	if !s.arrays {
		return in.fault(rowfile.Shards(s.File, r.tableOptions(in, s), id, use))
	}
	return in.fault(tensorfile.Shards(ctx, s.File, id, r.Key, func(shard tensor.Shard) (err error) {
		if shard.Rows, err = shard.Rows.Cast(cmp.Or(s.dtype, shard.Rows.DType)); err != nil {
			return err
		}
		return use(shard)
	}))
}

// listedShard reads the rows of one tensor, and a list of their keys.
func (r *tensorReader) listedShard(ctx context.Context, rows, keys Input, use func(tensor.Shard) error) error {
	list, release, err := keys.open()
	if err != nil {
		return err
	}
	var shard tensor.Shard
	shard.Keys.Text = slices.Collect(listedKeys(list, keys.Name, &err))
	release()
	if err != nil {
		return err
	}
	values, release, err := r.openOne(ctx, rows)
	if err != nil {
		return err
	}
	defer release()
	if shard.Rows, err = tensor.ReadAll(values); err != nil {
		return about(rows.Name, err)
	}
	return use(shard)
}
