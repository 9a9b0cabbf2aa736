package tensorfile

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// Views may repeat the bytes of a file this many times, or up to this size.
const maxExpansion, maxExpandedBytes = 100, 4 << 30

// A record holds the bytes of a storage.
type record struct {
	size   int64
	data   *io.SectionReader // nil while they are deflated
	member *zip.File         // nil once the checksum has passed, or if there is none
}

// listPT reads the zip format of PyTorch 1.6 and later.
func (f *File) listPT(whole *io.SectionReader, z *zip.Reader, folder string) error {
	members := map[string]*zip.File{}
	for _, m := range z.File {
		members[m.Name] = m
	}
	if members[folder+"constants.pkl"] != nil {
		return errors.New("this is a TorchScript program; load it in PyTorch and save its state_dict")
	}
	pickle, err := openMember(whole, members[folder+"data.pkl"])
	if err != nil {
		return truncated(err)
	}
	names := newTorchNames()
	root, _, err := unpickle(bufio.NewReader(pickle), names)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, pickle, maxPickleBytes); !atEnd(err) && err != nil { // for the checksum
		return plainly(err)
	}
	order := make([]byte, 3)
	if m := members[folder+"byteorder"]; m != nil {
		r, err := openMember(whole, m)
		if err == nil {
			_, err = io.ReadFull(r, order)
		}
		if err != nil {
			return truncated(err)
		}
	}
	records, stored := map[string]*record{}, int64(0)
	for key, s := range names.storages {
		if m := members[folder+"data/"+key]; m != nil {
			if records[key], err = recordOf(whole, m); err != nil {
				return err
			}
			stored += min(records[key].size, s.size)
		}
	}
	return f.listViews(root, records, stored, string(order) == "big")
}

func recordOf(whole *io.SectionReader, m *zip.File) (*record, error) {
	start, err := m.DataOffset()
	if err != nil {
		return nil, truncated(err)
	}
	r := &record{size: int64(m.UncompressedSize64), member: m}
	if m.Method != zip.Store {
		return r, nil
	}
	if m.UncompressedSize64 > uint64(max(0, whole.Size()-start)) {
		return nil, npy.ErrTruncated
	}
	if r.data = io.NewSectionReader(whole, start, r.size); m.CRC32 == 0 { // torch.save can be told to leave them out
		r.member = nil
	}
	return r, nil
}

func openMember(whole *io.SectionReader, m *zip.File) (io.Reader, error) {
	r, err := recordOf(whole, m)
	switch {
	case err != nil:
		return nil, err
	case r.member == nil:
		return r.data, nil
	}
	return r.verified()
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
	r, names := bufio.NewReader(whole), newTorchNames()
	var pickles [5]any
	var at, size int64
	for i := range pickles {
		if pickles[i], size, err = unpickle(r, names); err != nil {
			return err
		}
		at += size
	}
	keys, ok := pickles[4].(*collection)
	if !ok {
		return errors.New("the file does not list its storages")
	}
	records := map[string]*record{}
	for _, item := range keys.items {
		key, _ := item.(string)
		s := names.storages[key]
		var count int64
		err := binary.Read(io.NewSectionReader(whole, at, 8), binary.LittleEndian, &count)
		switch {
		case err != nil:
			return truncated(err)
		case s == nil || count != s.size/int64(s.dtype.Size()):
			return fmt.Errorf("storage %s has not the size that its tensors declare", table.Quote(key))
		case s.size > whole.Size()-at-8:
			return npy.ErrTruncated
		}
		records[key], at = &record{size: s.size, data: io.NewSectionReader(whole, at+8, s.size)}, at+8+s.size
	}
	return f.listViews(pickles[3], records, whole.Size(), false)
}

func (f *File) listViews(root any, records map[string]*record, stored int64, bigEndian bool) error {
	var t tree
	found, err := t.walk(root, "", 0)
	if c, ok := root.(*collection); err == nil && !found && (!ok || len(c.items) > 0) {
		err = errors.New("the file holds no tensor")
	}
	if err != nil {
		return err
	}
	if t.left > 0 {
		f.Notes = append(f.Notes, t.note())
	}
	_, isView := root.(*view)
	_, isArray := root.(*ndarray)
	f.Grouped = !isView && !isArray
	budget, seen := max(maxExpansion*min(stored, 1<<50), maxExpandedBytes), map[string]bool{}
	for i, v := range t.views {
		e, r := entry{name: t.names[i]}, records[v.storage.key]
		swap := bigEndian
		if s := v.storage; s.inline != nil {
			r, swap = &record{size: s.size, data: io.NewSectionReader(s.inline, 0, s.size)}, s.bigEndian
		}
		size, err := v.check(r)
		if budget -= size; budget < 0 {
			err = fmt.Errorf("the tensors repeat the file's data more than %d times, which is the limit", maxExpansion)
		}
		if seen[e.name] {
			err = errors.New("two tensors come to have that name")
		}
		if seen[e.name] = true; err != nil {
			return e.explain(err)
		}
		e.rows = tensor.Stream{DType: v.dtype, Shape: v.shape, Reader: later(func() (io.Reader, error) {
			data, err := f.openView(v, r, size)
			if swap {
				data = swapped(data, v.dtype.Size())
			}
			return data, err
		})}
		f.entries = append(f.entries, e)
	}
	return nil
}

// check returns the size of a view whose elements all lie within its record.
func (v *view) check(r *record) (int64, error) {
	size, err := v.shape.Bytes(v.dtype)
	switch {
	case err != nil:
		return 0, err
	case r == nil || r.size < v.storage.size:
		return 0, fmt.Errorf("%w: storage %s is missing or incomplete", npy.ErrTruncated, table.Quote(v.storage.key))
	case size == 0:
		return 0, nil
	}
	have, last := uint64(v.storage.size)/uint64(v.dtype.Size()), uint64(v.offset)
	for i, n := range v.shape {
		high, reach := bits.Mul64(uint64(n-1), uint64(v.strides[i]))
		if last += min(reach, have); high != 0 || last >= have {
			last = have
		}
	}
	if last >= have {
		return 0, fmt.Errorf("the shape %v with strides %v and offset %d reaches past the %d elements of its storage",
			v.shape, tensor.Shape(v.strides), v.offset, have)
	}
	return size, nil
}

func (f *File) openView(v *view, r *record, size int64) (_ io.Reader, err error) {
	if size == 0 {
		return io.MultiReader(), nil
	}
	contiguous := slices.Equal(v.strides, strided.RowMajor(v.shape))
	if r.member != nil {
		all, err := r.verified()
		switch {
		case err != nil:
		case contiguous && size == r.size:
			return exactly(all, size), nil
		case r.data == nil:
			r.data, err = f.in.Spool(all)
		default:
			_, err = io.Copy(io.Discard, all)
		}
		if r.member = nil; err != nil {
			return nil, err
		}
	}
	start := v.offset * int64(v.dtype.Size())
	if contiguous {
		return exactly(io.NewSectionReader(r.data, start, size), size), nil
	}
	return f.rearranged(io.NewSectionReader(r.data, start, r.size-start), strided.View{Size: v.dtype.Size(), Shape: v.shape, Strides: v.strides}), nil
}

// verified reads a whole record, and fails at its end if the checksum does.
func (r *record) verified() (io.Reader, error) {
	if r.data == nil {
		return r.member.Open()
	}
	sum, want := crc32.NewIEEE(), r.member.CRC32
	data := io.TeeReader(io.NewSectionReader(r.data, 0, r.size), sum)
	return readerFunc(func(p []byte) (int, error) {
		n, err := data.Read(p)
		if atEnd(err) && sum.Sum32() != want {
			err = errChecksum
		}
		return n, err
	}), nil
}
