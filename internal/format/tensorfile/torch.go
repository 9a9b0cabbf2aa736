package tensorfile

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

// Views may repeat the bytes of a file this many times, or up to this size.
const maxExpansion, maxExpandedBytes = 100, 4 << 30

// listPT reads the zip format of PyTorch 1.6 and later, which has a pickle and a member for each storage.
func (f *File) listPT(whole *io.SectionReader, members map[string]*zip.File, folder string) error {
	if members[folder+"constants.pkl"] != nil {
		return errors.New("this is a TorchScript program; load it in PyTorch and save its state_dict")
	}
	pickle, err := openMember(whole, members[folder+"data.pkl"])
	if err != nil {
		return err
	}
	u := newUnpickler(pickle)
	root, err := u.next()
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(pickle, maxPickleBytes)); err != nil { // for the checksum
		return explain("", err)
	}
	var order []byte
	if m := members[folder+"byteorder"]; m != nil {
		r, err := openMember(whole, m)
		if err == nil {
			order, err = io.ReadAll(io.LimitReader(r, 16))
		}
		if err != nil {
			return explain("", err)
		}
	}
	for key, s := range u.storages {
		m := members[folder+"data/"+key]
		if m == nil || m.UncompressedSize64 < uint64(s.size) {
			return fmt.Errorf("%w: storage %s is missing or incomplete", npy.ErrTruncated, table.Quote(key))
		}
		if s.storage, err = storageOf(whole, m); err != nil {
			return err
		}
		s.bigEndian = string(order) == "big"
	}
	return f.listTree(u, root)
}

func storageOf(whole *io.SectionReader, m *zip.File) (storage, error) {
	start, err := m.DataOffset()
	if err != nil {
		return storage{}, npy.Truncated(err)
	}
	s := storage{size: int64(min(m.UncompressedSize64, 1<<62)), open: func() (io.Reader, error) { return m.Open() }}
	if m.Method != zip.Store {
		return s, nil
	}
	if s.size > whole.Size()-start {
		return storage{}, npy.ErrTruncated
	}
	s.data = io.NewSectionReader(whole, start, s.size)
	if m.CRC32 == 0 { // torch.save can be told to leave the checksums out
		s.open = nil
	}
	return s, nil
}

func openMember(whole *io.SectionReader, m *zip.File) (io.Reader, error) {
	s, err := storageOf(whole, m)
	if err != nil || s.open == nil {
		return s.data, err
	}
	return s.open()
}

// listLegacyPT reads the older format: five pickles, of which the fourth is the content and the fifth lists the
// storages that follow, each after its number of elements.
func (f *File) listLegacyPT() error {
	const magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
	head := string(f.in.Head[2:])
	if len(head) > 9 && head[0] == opFrame {
		head = head[9:]
	}
	if n := min(len(head), len(magic)); head[:n] != magic[:n] {
		return errors.New("this is a Python pickle, which is not read; save the data with torch.save or numpy.save")
	}
	whole, err := f.in.Section()
	if err != nil {
		return err
	}
	u := newUnpickler(whole)
	var pickles [5]any
	for i := range pickles {
		if pickles[i], err = u.next(); err != nil {
			return err
		}
	}
	keys, ok := pickles[4].(*object)
	if !ok {
		return errors.New("the file does not list its storages")
	}
	at := u.read
	for _, item := range keys.items {
		key, _ := item.(string)
		s := u.storages[key]
		var count int64
		err := binary.Read(io.NewSectionReader(whole, at, 8), binary.LittleEndian, &count)
		switch {
		case err != nil:
			return npy.Truncated(err)
		case s == nil || count != s.count:
			return fmt.Errorf("storage %s has not the size that its tensors declare", table.Quote(key))
		case s.size > whole.Size()-at-8:
			return npy.ErrTruncated
		}
		s.data = io.NewSectionReader(whole, at+8, s.size)
		at += 8 + s.size
	}
	return f.listTree(u, pickles[3])
}

// listTree lists the tensors of a checkpoint, and notes what else it has.
func (f *File) listTree(u *unpickler, root any) error {
	top, isObject := root.(*object)
	if isObject && isModel(top.state) {
		return fmt.Errorf("this is a whole model of the class %s; save its state_dict instead", table.Quote(string(top.class)))
	}
	t := tree{seen: map[any]bool{}}
	t.walk(root, "", 0)
	isEmpty := isObject && len(top.items)+len(top.pairs)+len(top.args) == 0 && (top.class == "" || top.class == "collections.OrderedDict")
	if t.err != nil || len(t.tensors) == 0 && !isEmpty {
		return cmp.Or(t.err, errors.New("the file holds no tensor"))
	}
	_, isTensor := root.(*array)
	f.arrays, f.Grouped = t.tensors, !isTensor
	if len(t.tensors) > 0 {
		f.others = t.others
	}
	if unnamed := slices.DeleteFunc(u.tensors, func(a *array) bool { return t.seen[a] }); len(unnamed) > 0 {
		f.unnamed = "left out " + plural.Count(len(unnamed), "tensor") + " that no name leads to, such as one of the shape " + unnamed[0].shape.String()
	}

	var stored, expanded int64
	for _, s := range u.storages {
		stored = min(stored+s.size, 1<<50)
	}
	names := map[string]bool{}
	for _, a := range f.arrays {
		size, _ := a.check() // a fault counts only if the tensor is chosen
		expanded += size
		if expanded > max(maxExpansion*stored, maxExpandedBytes) {
			return explain(a.name, fmt.Errorf("the tensors repeat the file's data more than %d times, which is the limit", maxExpansion))
		}
		if names[a.name] {
			return explain(a.name, errors.New("two tensors come to have that name"))
		}
		names[a.name] = true
	}
	return nil
}
