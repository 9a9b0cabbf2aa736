// Package tensorfile reads and writes files of arrays as streams: .npy, .npz, safetensors and PyTorch's .pt.
//
// Opening a file checks every shape against the file's size and reads no element. Errors do not name the file; callers
// add that.
//
// A pipe or a compressed file is first copied to a temporary file, unless it is a .npy in C order. Rearranging a large
// view may need another.
package tensorfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A Format is a kind of file.
type Format string

// The formats.
const (
	NPY         Format = "npy"
	NPZ         Format = "npz"
	Safetensors Format = "safetensors"
	PT          Format = "pt"
)

// What a tensor without a name is called in a format that needs one.
const (
	unnamedArray  = "arr_0"
	unnamedTensor = "tensor"
)

// FormatOf gives the format that a file's name implies.
func FormatOf(name string) (Format, bool) {
	switch format := Format(strings.TrimPrefix(table.Extension(name), ".")); format {
	case NPY, NPZ, Safetensors, PT:
		return format, true
	case "pth", "ckpt":
		return PT, true
	}
	return "", false
}

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isSafetensors(head []byte) bool {
	return len(head) > 8 && string(head[4:9]) == "\x00\x00\x00\x00{"
}

func isPickle(head []byte) bool { return len(head) > 1 && head[0] == opProto && head[1] <= maxProtocol }

// Recognises reports whether a file that starts with head is in one of the formats.
func Recognises(head []byte) bool {
	return bytes.HasPrefix(head, []byte(npy.Magic)) || isZip(head) || isSafetensors(head) || isPickle(head)
}

// Content is what a file holds.
type Content struct {
	// Grouped says that the tensors have names. If not, there is one tensor.
	Grouped  bool
	Members  []tensor.Member
	Metadata map[string]string
}

// A File is an open file, whose members can each be read once.
type File struct {
	Content
	Notes []string

	ctx         context.Context
	in          *infile.File
	arrays      []*array
	others      []string // the names of what is not a tensor
	unnamed     string   // a note on the tensors that have no name
	rearrangers []*strided.Reader
}

// Open lists the tensors of a file, whose format it tells from the content. A key chooses one tensor, or those whose
// names start with the key and a dot.
func Open(ctx context.Context, in *infile.File, key string) (*File, error) {
	f, err := list(ctx, in)
	if err == nil && key != "" {
		err = f.choose(key)
	}
	if err != nil {
		return nil, err
	}
	if len(f.arrays) == 1 && len(f.Metadata) == 0 && slices.Contains([]string{unnamedArray, unnamedTensor}, f.arrays[0].name) {
		f.Grouped = false
	}
	widened := map[string]int{}
	for _, a := range f.arrays {
		s, err := f.stream(a)
		if err != nil && a.fault != nil && len(f.arrays) > 1 {
			return nil, fmt.Errorf("%w; ‹key› chooses another", err)
		} else if err != nil {
			return nil, err
		}
		f.Members = append(f.Members, tensor.Member{Name: a.name, Source: s})
		if a.element.decode != nil {
			widened[a.element.name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(widened)) {
		f.Notes = append(f.Notes, fmt.Sprintf("widened %s of %s to %v, which keeps every value", plural.Count(widened[name], "tensor"), name, float8s[name].dtype))
	}
	if len(f.others) > 16 { // the note names only so many, so the outermost come first
		slices.SortStableFunc(f.others, func(a, b string) int { return strings.Count(a, ".") - strings.Count(b, ".") })
	}
	if len(f.others) > 0 {
		f.Notes = append(f.Notes, "left out what is not a tensor: "+table.QuoteAll(f.others))
	}
	if f.unnamed != "" {
		f.Notes = append(f.Notes, f.unnamed)
	}
	return f, nil
}

func list(ctx context.Context, in *infile.File) (f *File, err error) {
	f = &File{ctx: ctx, in: in}
	switch {
	case bytes.HasPrefix(in.Head, []byte(npy.Magic)):
		err = f.listNPY()
	case isZip(in.Head):
		err = f.listZip()
	case isSafetensors(in.Head):
		err = f.listSafetensors()
	case isPickle(in.Head):
		err = f.listLegacyPT()
	case bytes.HasPrefix(in.Head, []byte("version https://git-lfs")):
		err = errors.New("this is a Git LFS pointer, not the file itself; run git lfs pull")
	case len(in.Head) <= 8:
		err = npy.ErrTruncated
	default:
		err = errors.New("this is not a .npy, .npz, safetensors or .pt file; if it is a table, pass ‹format›")
	}
	return f, err
}

func (f *File) listZip() error {
	whole, err := f.in.Section()
	if err != nil {
		return err
	}
	z, err := npy.OpenZip(whole, whole.Size())
	if err != nil {
		return err
	}
	for _, member := range z.Others {
		if folder, name, _ := strings.Cut(member, "/"); name == "data.pkl" {
			return f.listPT(whole, z.Members, folder+"/")
		}
	}
	return f.listNPZ(z)
}

func (f *File) names() (names []string) {
	for _, a := range f.arrays {
		names = append(names, a.name)
	}
	return names
}

func (f *File) choose(key string) error {
	if !f.Grouped {
		return fmt.Errorf("it holds one tensor, without a name, so the key %s does not apply", table.Quote(key))
	}
	names := f.names()
	f.others = slices.DeleteFunc(f.others, func(name string) bool { return !strings.HasPrefix(name, key+".") })
	if i := slices.Index(names, key); i >= 0 {
		f.arrays = f.arrays[i : i+1]
		f.Grouped = false
		f.Metadata = nil
		return nil
	}
	f.arrays = slices.DeleteFunc(f.arrays, func(a *array) bool { return !strings.HasPrefix(a.name, key+".") })
	if len(f.arrays) == 0 {
		return errs.New(store.ErrNotFound, "there is no tensor %s among %s", table.Quote(key), table.QuoteAll(names))
	}
	for _, a := range f.arrays {
		a.name = a.name[len(key)+1:]
	}
	return nil
}

// Close frees what was not read to its end.
func (f *File) Close() {
	for _, r := range f.rearrangers {
		r.Close()
	}
}
