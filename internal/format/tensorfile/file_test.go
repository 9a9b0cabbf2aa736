package tensorfile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/rowfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// readAll passes over tensors above 1 MiB.
func readAll(t testing.TB, src io.Reader, key string) (c Content, err error) {
	in, err := infile.Open(t.Context(), src, infile.Options{})
	if err != nil {
		return c, err
	}
	defer in.Close()
	if bytes.HasPrefix(in.Head, []byte("PAR1")) {
		s, err := rowfile.Open(in, rowfile.Options{Columns: []string{key}, Options: table.Options{Note: func(string) {}}})
		if err != nil {
			return c, err
		}
		a, err := tensor.ReadAll(s)
		return Content{Members: []tensor.Member{{Source: a}}}, err
	}
	f, err := Open(t.Context(), in, key)
	if err != nil {
		return c, err
	}
	defer f.Close()
	c = Content{Grouped: f.Grouped, Metadata: f.Metadata}
	for _, m := range f.Members {
		if size, _ := m.Stream().Shape.Bytes(m.Stream().DType); size <= 1<<20 {
			if m.Source, err = tensor.ReadAll(m.Source); err != nil {
				return c, err
			}
			c.Members = append(c.Members, m)
		}
	}
	return c, nil
}

func sameArrays(a, b Content) bool {
	return slices.EqualFunc(a.Members, b.Members, func(a, b tensor.Member) bool {
		x, y := a.Source.(tensor.Array), b.Source.(tensor.Array)
		return x.DType == y.DType && slices.Equal(x.Shape, y.Shape) && bytes.Equal(x.Data, y.Data)
	})
}

func TestFilesThatTheLibrariesWrote(t *testing.T) {
	cases := 0
	for line := range bytes.Lines(fixture(t, "files.jsonl")) {
		var v struct {
			File, Key string
			DType     tensor.DType
			Shape     tensor.Shape
			Hex       string `json:"little_endian_hex"`
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		data, _ := hex.DecodeString(v.Hex)
		want := Content{Members: []tensor.Member{{Source: tensor.Array{DType: v.DType, Shape: v.Shape, Data: data}}}}
		file, err := os.Open(filepath.Join("testdata", v.File))
		if err != nil {
			t.Fatal(err)
		}
		for _, src := range []io.Reader{file, bytes.NewReader(fixture(t, v.File))} {
			if got, err := readAll(t, src, v.Key); err != nil || !sameArrays(got, want) {
				t.Errorf("%s %s from %T: got %v, %v", v.File, v.Key, src, got, err)
			}
		}
		file.Close()
		cases++
	}
	if cases != 23 {
		t.Errorf("%d cases", cases)
	}
}

func TestNoTruncationOrFlipGoesUnnoticed(t *testing.T) {
	for name, summed := range map[string]bool{
		"fortran.npy": false, "big_endian.npy": false, "mixed.safetensors": false, "legacy.pt": false,
		"pair.npz": true, "state_dict.pt": true, "sliced.pt": true,
	} {
		data := fixture(t, name)
		want, err := readAll(t, bytes.NewReader(data), "")
		if err != nil {
			t.Fatal(name, err)
		}
		for at := range data {
			if _, err := readAll(t, bytes.NewReader(data[:at]), ""); err == nil {
				t.Errorf("%s is read when cut to %d bytes", name, at)
			}
			data[at] ^= 0x10
			// A flip in a zip's directory can rename a member, which is then left out with a note.
			if got, err := readAll(t, bytes.NewReader(data), ""); summed && err == nil && len(got.Members) == len(want.Members) && !sameArrays(got, want) {
				t.Errorf("%s gives other values with byte %d changed", name, at)
			}
			data[at] ^= 0x10
		}
	}
}

func TestForeignObjectsAreLeftOutWithANote(t *testing.T) {
	in, err := infile.Open(t.Context(), bytes.NewReader(fixture(t, "path-in-hparams.ckpt")), infile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	f, err := Open(t.Context(), in, "")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got, want := fmt.Sprint(f.names(), f.Notes), `[state_dict.w] [left out what is not a tensor: "hyper_parameters"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFloat8IsWidenedExactly(t *testing.T) {
	for dtype, want := range map[string]string{
		"F8_E4M3":     "[0 0.001953125 448 NaN -0 -1]",
		"F8_E4M3FNUZ": "[0 0.0009765625 224 240 NaN -0.5]",
		"F8_E5M2":     "[0 1.52587890625e-05 NaN NaN -0 -0.5]",
		"F8_E5M2FNUZ": "[0 7.62939453125e-06 49152 57344 NaN -0.25]",
		"F8_E8M0":     "[5.877471754111438e-39 1.1754943508222875e-38 0.5 1 2 1.4411518807585587e+17]",
	} {
		file := safetensorsFile(`{"a":{"dtype":"`+dtype+`","shape":[6],"data_offsets":[0,6]}}`, 0) + "\x00\x01\x7e\x7f\x80\xb8"
		c, err := readAll(t, strings.NewReader(file), "a")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := tensor.Values[float64](c.Members[0].Source.(tensor.Array)); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v, want %s", dtype, got, err, want)
		}
	}
}

func safetensorsFile(header string, size int) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", size)
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	npyFile := func(descr, shape string) string {
		dict := "{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + "}\n"
		return "\x93NUMPY\x01\x00" + string([]byte{byte(len(dict)), 0}) + dict + "12345678"
	}
	legacy := func(content string) string {
		return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N." + content + ".]."
	}
	stored := string(fixture(t, "legacy.pt"))
	for cause, content := range map[string]string{
		"too large":                npyFile("<f8", "(4611686018427387904, 4)"),
		"truncated":                npyFile("<f8", "(2,)"),
		"more bytes follow":        npyFile("<f4", "(1,)"),
		"complex64":                npyFile("<c8", "(1,)"),
		`"F4"`:                     safetensorsFile(`{"a":{"dtype":"F4","shape":[1],"data_offsets":[0,1]}}`, 1),
		"takes 8 bytes":            safetensorsFile(`{"a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}`, 4),
		"the limit is 2 TiB":       safetensorsFile(`{"a":{"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`, 0),
		"starts at byte 0":         safetensorsFile(`{"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}`, 1),
		`"a" twice`:                safetensorsFile(`{"a":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},"a":{}}`, 0),
		"holds no tensor":          legacy("cos\nsystem\nU\x02ls\x85R"),
		"hold themselves":          legacy("]q\x00h\x00a"),
		"do not fit together":      legacy("(t0t"),
		"Python pickle":            "\x80\x04\x95\x02\x00\x00\x00\x00\x00\x00\x00K\x01.",
		"Git LFS":                  "version https://git-lfs.github.com/spec/v1\n",
		"reaches past the 6 eleme": strings.Replace(stored, "K\x01K\x03\x86", "K\x01K\x04\x86", 1),
	} {
		if _, err := readAll(t, strings.NewReader(content), ""); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// Whatever is read can be written in each format, and comes back the same.
func fuzzFiles(f *testing.F, pattern string) {
	names, _ := filepath.Glob(filepath.Join("testdata", pattern))
	for _, name := range names {
		f.Add(fixture(f, filepath.Base(name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := readAll(t, bytes.NewReader(data), "")
		if err != nil {
			return
		}
		for _, format := range []Format{NPZ, Safetensors, PT} {
			var out bytes.Buffer
			if Write(t.Context(), &out, format, c) != nil || len(c.Members) == 0 {
				continue
			}
			if again, err := readAll(t, &out, ""); err != nil || !sameArrays(c, again) {
				t.Errorf("%v came back from %s as %v, %v", c, format, again, err)
			}
		}
	})
}

func FuzzNumPy(f *testing.F)       { fuzzFiles(f, "*.np?") }
func FuzzSafetensors(f *testing.F) { fuzzFiles(f, "*.safetensors") }
func FuzzTorch(f *testing.F)       { fuzzFiles(f, "*.pt") }

func FuzzPickle(f *testing.F) {
	legacy := fixture(f, "legacy.pt")
	f.Add(legacy[bytes.Index(legacy, []byte("u."))+2:])
	f.Add([]byte(pickler{}.tensor("0", tensor.Stream{DType: tensor.Uint16, Shape: tensor.Shape{2}}, 4)))
	f.Fuzz(func(t *testing.T, data []byte) {
		u := newUnpickler(bytes.NewReader(data))
		root, err := u.next()
		if err != nil {
			return
		}
		var f File
		if err := f.listTree(u, root); data[u.read-1] != opStop || err == nil && !f.Grouped && len(f.arrays) != 1 {
			t.Errorf("it stopped at byte %d, with %d tensors", u.read, len(f.arrays))
		}
	})
}
