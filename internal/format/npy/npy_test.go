package npy

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/tensor"
)

// The files in testdata were written by NumPy.
func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func withDict(version byte, dict string) []byte {
	out := binary.LittleEndian.AppendUint16([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', version, 0}, uint16(len(dict)))
	if version > 1 {
		out = append(out, 0, 0)
	}
	return append(out, dict...)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestHeadersMatchNumPy(t *testing.T) {
	float32s := DType{Kind: Float, Size: 4}
	for name, want := range map[string]Header{
		"big_endian.npy": {DType{Kind: Float, Size: 4, BigEndian: true}, false, []int64{4, 6}},
		"bool.npy":       {DType{Kind: Bool, Size: 1}, false, []int64{4, 6}},
		"empty.npy":      {float32s, false, []int64{0, 3}},
		"float16.npy":    {DType{Kind: Float, Size: 2}, false, []int64{5}},
		"float32.npy":    {float32s, false, []int64{4, 6}},
		"fortran.npy":    {float32s, true, []int64{4, 6}},
		"int64.npy":      {Int64, false, []int64{2}},
		"scalar.npy":     {DType{Kind: Float, Size: 8}, false, nil},
	} {
		data := fixture(t, name)
		r := bytes.NewReader(data)
		got, err := ReadHeader(r)
		if err != nil || !reflect.DeepEqual(got, want) || got.DataBytes() != int64(r.Len()) {
			t.Errorf("%s: got %+v, %v with %d bytes left, want %+v", name, got, err, r.Len(), want)
		}
		var out bytes.Buffer
		if err := WriteHeader(&out, want); err != nil || !bytes.Equal(out.Bytes(), data[:len(data)-r.Len()]) {
			t.Errorf("%s: wrote the header %q, %v", name, out.Bytes(), err)
		}
	}
}

func TestHeaderSpellings(t *testing.T) {
	want := Header{DType{Kind: Datetime, Size: 8, Unit: "ns"}, true, []int64{2, 3}}
	for version := byte(1); version <= 3; version++ {
		got, err := ReadHeader(bytes.NewReader(withDict(version, `{"shape":(2L,3L),"fortran_order":True,"descr":"<M8[ns]"}`)))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("version %d: got %+v, %v", version, got, err)
		}
	}
}

func TestBadHeaders(t *testing.T) {
	dict := func(descr, shape string) []byte {
		return withDict(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+"}")
	}
	for want, data := range map[string][]byte{
		"object":       dict("'|O'", "(1,)"),
		"structured":   dict("[('a', '<i4')]", "(1,)"),
		`dtype "<i3"`:  dict("'<i3'", "(1,)"),
		"too large":    dict("'<i8'", "(0, 4294967296, 4294967296)"),
		"negative":     dict("'<i8'", "(-1,)"),
		"limit is 64":  dict("'<i8'", "("+strings.Repeat("1,", 65)+")"),
		"malformed":    withDict(1, "{'descr': '<i8'}"),
		"version 4.0":  withDict(4, "{}"),
		"limit is 655": []byte(Magic + "\x02\x00\xff\xff\xff\xff"),
		"truncated":    dict("'<i8'", "(1,)")[:20],
		"not a .npy":   []byte("1,2\n"),
	} {
		_, err := ReadHeader(bytes.NewReader(data))
		wantError(t, err, want)
	}
}

func readInts(descr string, values any, n int) ([]int64, error) {
	d, err := ParseDType(descr)
	if err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if d.BigEndian {
		order = binary.BigEndian
	}
	raw, err := binary.Append(nil, order, values)
	if err != nil {
		return nil, err
	}
	a := Array{Header: Header{DType: d}, Reader: bytes.NewReader(raw)}
	got := make([]int64, n)
	return got, cmp.Or(a.Ints(got[:n/2]), a.Ints(got[n/2:]))
}

func TestInts(t *testing.T) {
	for _, c := range []struct {
		descr  string
		values any
		want   []int64
	}{
		{"i1", []int8{-128, 127}, []int64{-128, 127}},
		{"u1", []uint8{255}, []int64{255}},
		{"i2", []int16{-2, 258}, []int64{-2, 258}},
		{"u2", []uint16{65534}, []int64{65534}},
		{"i4", []int32{math.MinInt32, 5}, []int64{math.MinInt32, 5}},
		{"u4", []uint32{1<<32 - 2}, []int64{1<<32 - 2}},
		{"i8", []int64{1, 2, 3, -4, math.MinInt64}, []int64{1, 2, 3, -4, math.MinInt64}},
		{"u8", []uint64{math.MaxInt64}, []int64{math.MaxInt64}},
		{"f2", []uint16{0, 0x3c00, 0xc000, 0x67ff}, []int64{0, 1, -2, 2047}},
		{"f4", []float32{1<<24 - 1, -3}, []int64{1<<24 - 1, -3}},
		{"f8", []float64{1<<53 - 1}, []int64{1<<53 - 1}},
	} {
		for _, order := range []string{"<", ">"} {
			if got, err := readInts(order+c.descr, c.values, len(c.want)); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s%s: got %v, %v, want %v", order, c.descr, got, err, c.want)
			}
		}
	}
}

func TestIntsRefuse(t *testing.T) {
	late := make([]float64, 8194)
	late[8193] = 1.5
	for _, c := range []struct {
		descr  string
		values any
		n      int
		want   string
	}{
		{"<f8", late, len(late), "element 8193 is 1.5, which is not a whole number"},
		{"<f8", []float64{math.NaN()}, 1, "NaN"},
		{"<f2", []uint16{0x7c00}, 1, "+Inf"},
		{"<f4", []float32{1 << 24}, 1, "too large for float32"},
		{"<u8", []uint64{1 << 63}, 1, "does not fit"},
		{"|b1", []uint8{1}, 1, "dtype bool"},
		{"<i8", []int64{1}, 2, "truncated"},
	} {
		_, err := readInts(c.descr, c.values, c.n)
		wantError(t, err, c.want)
	}
}

func TestNPZFromNumPy(t *testing.T) {
	data := fixture(t, "pair.npz")
	z, err := OpenZip(bytes.NewReader(data), int64(len(data)))
	if err != nil || !slices.Equal(z.Arrays, []string{"x", "y"}) {
		t.Fatalf("got %v, %v", z, err)
	}
	a, err := z.Open("y")
	if err != nil {
		t.Fatal(err)
	}
	got := make([]int64, a.Len())
	if err := a.Ints(got); err != nil || !slices.Equal(got[:4], []int64{-3, -2, -2, -1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func scalar[T tensor.Element](v T) tensor.Array {
	a := tensor.Of([]T{v})
	a.Shape = nil
	return a
}

func sampleArchive(t testing.TB) []byte {
	var out bytes.Buffer
	a := NewArchive(&out)
	if err := errors.Join(a.Add("matrix", tensor.Of([]int64{1, -2, 3, 1 << 40}, 2, 2)), a.Add("scalar", scalar[int64](7)),
		a.Add("seed", scalar[uint64](math.MaxUint64)), a.Strings("key", []string{"é😀", "", "abc"}), a.Strings("one", []string{"csr"}), a.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// testdata/archive.npz is the output of sampleArchive, and numpy.load reads those values from it.
func TestArchiveBytesAreFixed(t *testing.T) {
	if !bytes.Equal(sampleArchive(t), fixture(t, "archive.npz")) {
		t.Error("the archive differs from testdata/archive.npz")
	}
}

func TestArchiveRefuses(t *testing.T) {
	a := NewArchive(io.Discard)
	wantError(t, a.Add("x", tensor.Of([]int64{1}, 3)), "takes 24 bytes")
	wantError(t, a.Strings("x", []string{"a\x00"}), "cannot hold")
	wantError(t, errors.Join(a.Add("x", scalar[uint64](1)), a.Add("x", scalar[uint64](2))), "already")
}

func TestNPZChecksum(t *testing.T) {
	data := sampleArchive(t)
	text := func() ([]string, error) {
		z, err := OpenZip(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		a, err := z.Open("one")
		if err != nil {
			t.Fatal(err)
		}
		return a.Texts(1)
	}
	if got, err := text(); !slices.Equal(got, []string{"csr"}) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	data[bytes.Index(data, []byte("s\x00\x00\x00r"))] = 'x'
	_, err := text()
	wantError(t, err, "checksum")
}

func TestDirectoryLimit(t *testing.T) {
	var out bytes.Buffer
	a := NewArchive(&out)
	for i := range 600 {
		if err := a.Add(strings.Repeat("x", 60000+i), scalar[uint64](0)); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	_, err := OpenZip(bytes.NewReader(out.Bytes()), int64(out.Len()))
	wantError(t, err, "limit of 32 MiB")
}

func FuzzHeader(f *testing.F) {
	for _, name := range []string{"float16.npy", "fortran.npy", "int64.npy", "scalar.npy"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data))
		if err != nil {
			return
		}
		var out bytes.Buffer
		if err := WriteHeader(&out, h); err != nil {
			t.Fatal(err)
		}
		if again, err := ReadHeader(&out); err != nil || !reflect.DeepEqual(again, h) || h.DataBytes() < 0 {
			t.Errorf("%+v came back as %+v, %v", h, again, err)
		}
	})
}

func FuzzNPZ(f *testing.F) {
	f.Add(fixture(f, "pair.npz"))
	f.Add(sampleArchive(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		z, err := OpenZip(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		for _, name := range z.Arrays {
			if a, err := z.Open(name); err == nil {
				if text, _ := a.Texts(1); len(strings.Join(text, "")) > a.DType.Size || a.DataBytes() < 0 {
					t.Errorf("%q: %+v gave %q", name, a.Header, text)
				}
			}
		}
	})
}
