package edgefile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/tensor"
)

// arrayFixtures gives the declared size of each edge list that testdata/make.py writes.
var arrayFixtures = map[string][2]int64{
	"2xE.npy": unbounded, "2xE_fortran.npy": unbounded, "Ex2.npy": unbounded, "Ex2_fortran.npy": unbounded, "edge_index.npz": unbounded,
	"coo.npz": {4, 5}, "coords.npz": {4, 5}, "csr.npz": {4, 5}, "csc.npz": {4, 5}, "adj.npz": {4, 5},
}

func TestArrays(t *testing.T) {
	for name, nodes := range arrayFixtures {
		want := "0>1 0>3 2>1 2>2"
		if name == "csc.npz" {
			want = "0>1 2>1 2>2 0>3"
		}
		for way, r := range everyWay(t, fixture(t, name)) {
			dir := t.TempDir()
			got, info, err := read(t, r, Options{TempDir: dir})
			if err != nil || got.String() != want || info.Nodes != nodes {
				t.Errorf("%s as a %s: got %v, %+v, %v", name, way, got, info, err)
			}
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("%s as a %s left %v behind, %v", name, way, left, err)
			}
		}
	}
}

func TestTruncatedFilesAreErrors(t *testing.T) {
	for name, data := range map[string][]byte{
		"2xE": fixture(t, "2xE.npy"), "Ex2": fixture(t, "Ex2.npy"), "npz": fixture(t, "csr.npz"),
		"gzip": gzipped(t, []byte("1 2\n3 4\n")), "gzip of npy": gzipped(t, fixture(t, "2xE.npy")),
	} {
		for n := len(data) - 1; n >= 4; n -= 1 + (len(data)-n)/8 {
			_, _, err := read(t, bytes.NewReader(data[:n]), Options{})
			wantError(t, name, err, "truncated")
			_, _, err = read(t, asFile(t, data[:n]), Options{})
			wantError(t, name, err, "truncated")
		}
	}
}

func array(t testing.TB, d npy.DType, values any, shape ...int64) []byte {
	var out bytes.Buffer
	if err := errors.Join(npy.WriteHeader(&out, npy.Header{DType: d, Shape: shape}), binary.Write(&out, binary.LittleEndian, values)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func archive(t *testing.T, vectors map[string][]int64) []byte {
	var out bytes.Buffer
	a := npy.NewArchive(&out)
	for name, v := range vectors {
		if err := a.Add(name, tensor.Of(v)); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func zipOf(t *testing.T, name string) []byte {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	if _, err := z.Create(name); errors.Join(err, z.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestSquareEdgeIndex(t *testing.T) {
	got, info, err := read(t, bytes.NewReader(array(t, npy.Int64, []int64{1, 2, 3, 4}, 2, 2)), Options{})
	if err != nil || got.String() != "1>3 2>4" || len(info.Notes) != 1 {
		t.Errorf("got %v, %+v, %v", got, info, err)
	}
}

func TestArrayErrors(t *testing.T) {
	csr := func(indptr ...int64) []byte {
		return archive(t, map[string][]int64{"shape": {3, 3}, "indptr": indptr, "indices": {0, 1}})
	}
	flipped := archive(t, map[string][]int64{"shape": {99, 99}, "row": {77}, "col": {1}})
	flipped[bytes.Index(flipped, []byte("\n\x4d\x00\x00"))+1]--
	for want, data := range map[string][]byte{
		"in: edge 1: the id -4 is negative":    array(t, npy.Int64, []int64{1, 2, 3, 0, -4, 5}, 2, 3),
		"edge 2: the id 100 is too large":      array(t, npy.Int64, []int64{1, 2, 3, 4, 5, 100}, 3, 2),
		"edge 2: the id 0.5 is not a whole":    array(t, npy.DType{Kind: npy.Float, Size: 8}, []float64{1, 2, 3, 4, 0.5, 6}, 3, 2),
		"the shape [3 1]":                      array(t, npy.Int64, []int64{1, 2, 3}, 3, 1),
		"dtype bool":                           array(t, npy.DType{Kind: npy.Bool, Size: 1}, []byte{1, 0}, 2, 1),
		"more bytes follow":                    array(t, npy.Int64, []int64{1, 2, 3}, 2, 1),
		"truncated":                            array(t, npy.Int64, []int64{1, 2}, 2, 1<<50),
		"element 0 is 1":                       csr(1, 1, 2, 2),
		"element 2 is 0":                       csr(0, 1, 0, 2),
		"element 2 is 1":                       csr(0, 2, 1, 2),
		"element 3 is 1":                       csr(0, 1, 1, 1),
		"element 1 is 3":                       csr(0, 3, 3, 3),
		"one more than the 3 rows":             csr(0, 2),
		"edge 0: the column index 3 is not":    archive(t, map[string][]int64{"shape": {9, 3}, "row": {5}, "col": {3}}),
		"different lengths":                    archive(t, map[string][]int64{"shape": {3, 3}, "row": {1}, "col": {}}),
		`array "col": there is no such array`:  archive(t, map[string][]int64{"shape": {3, 3}, "row": {1}}),
		`among the arrays "x"`:                 archive(t, map[string][]int64{"x": {1}}),
		`array "row": zip: checksum error`:     flipped,
		`the sparse format "dia"`:              fixture(t, "dia.npz"),
		"xlsx":                                 zipOf(t, "xl/workbook.xml"),
		`a zip archive of "edges.csv", not a `: zipOf(t, "edges.csv"),
	} {
		for way, r := range everyWay(t, data) {
			_, _, err := read(t, r, indexed)
			wantError(t, way, err, want)
		}
	}
	_, _, err := read(t, bytes.NewReader(fixture(t, "2xE.npy")), Options{Src: "2"})
	wantError(t, "‹src›", err, "are for tables")
}

const coordinate = "%%MatrixMarket matrix coordinate "

func TestMatrixMarket(t *testing.T) {
	for _, c := range []struct {
		text, want string
		nodes      [2]int64
		symmetric  bool
	}{
		{coordinate + "pattern general\n%comment\n\n2 5 3\n1 5\n2 1\r\n 2  2", "0>4 1>0 1>1", [2]int64{2, 5}, false},
		{coordinate + "Real Symmetric\n3 3 2\n2 1 0\n3 3 -1e3\n", "1>0 2>2", [2]int64{3, 3}, true},
		{coordinate + "complex hermitian\n3 3 1\n2 1 0.5 1\n", "1>0", [2]int64{3, 3}, true},
		{"\ufeff" + coordinate[1:] + "integer skew-symmetric\n4 4 0\n", "", [2]int64{4, 4}, true},
	} {
		got, info, err := read(t, strings.NewReader(c.text), Options{})
		if err != nil || got.String() != c.want || info.Nodes != c.nodes || info.Symmetric != c.symmetric {
			t.Errorf("%q: got %v, %+v, %v", c.text, got, info, err)
		}
	}
}

func TestMatrixMarketErrors(t *testing.T) {
	for want, text := range map[string]string{
		`in:1: expected a sparse matrix, as in "%`: "%%MatrixMarket matrix array real general\n1 1\n5\n",
		`coordinate real odd"`:                     coordinate + "real odd\n",
		"no size line":                             coordinate + "real general\n",
		"in:2: expected the numbers of rows":       coordinate + "real general\n3 3\n",
		"must be square":                           coordinate + "real symmetric\n3 4 0\n",
		"after entry 1 of the 2":                   coordinate + "pattern general\n3 3 2\n1 2\n",
		"in:4: there are more entries":             coordinate + "pattern general\n3 3 1\n1 2\n2 3\n",
		`in:3: the row "0" is not`:                 coordinate + "pattern general\n3 3 1\n0 2\n",
		`in:3: the column "3" is not`:              coordinate + "pattern general\n3 2 1\n1 3\n",
		"in:3: expected an entry of 3 fields":      coordinate + "real general\n3 3 1\n1 2\n",
		"in:3: the column 101 is too large: the file counts from 1, so columns go up to 100": coordinate + "pattern general\n200 200 1\n1 101\n",
	} {
		_, _, err := read(t, strings.NewReader(text), indexed)
		wantError(t, text, err, want)
	}
}
