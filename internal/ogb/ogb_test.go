package ogb

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ladle/ladle/internal/npy"
)

type files = map[string]string

var (
	plainSet = files{
		"raw/edge.csv.gz": "0,1\n", "raw/num-node-list.csv.gz": "3\n", "raw/num-edge-list.csv.gz": "1\n",
		"raw/edge_year.csv.gz": "2019\n", "raw/edge_weight.csv": "2\n",
	}
	typedSet = files{
		"num-node-dict.csv.gz": "author,paper\n2,3\n", "triplet-type-list.csv": "author,writes,paper\r\npaper,cites,paper\r\n",
		"relations/author___writes___paper/edge.csv.gz": "0,1\n", "relations/author___writes___paper/num-edge-list.csv.gz": "1\n",
		"relations/paper___cites___paper/edge.csv": "0,1\n", "node-feat/paper/node_year.csv.gz": "1\n2\n3\n",
	}
)

// folderOf lays sets of files over each other, and gzips those so named. The text "gone" removes a file.
func folderOf(t testing.TB, layers ...files) fs.FS {
	all, fsys := files{}, fstest.MapFS{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	for name, text := range all {
		if text == "gone" {
			continue
		}
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
		if strings.HasSuffix(name, ".gz") && !strings.HasPrefix(text, "\x1f\x8b") {
			var out bytes.Buffer
			z, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
			if _, err := z.Write([]byte(text)); errors.Join(err, z.Close()) != nil {
				t.Fatal(err)
			}
			fsys[name].Data = out.Bytes()
		}
	}
	return fsys
}

func binarySet(t testing.TB, nodes ...int64) files {
	var out bytes.Buffer
	a := npy.NewArchive(&out)
	one := []int64{1}
	if err := errors.Join(
		a.Int64s("edge_index", []int64{2, 1}, []int64{0, 1}), a.Int64s("num_nodes_list", []int64{int64(len(nodes))}, nodes),
		a.Int64s("num_edges_list", one, one), a.Int64s("edge_year", one, one), a.Int64s("node_year", one, one), a.Close(),
	); err != nil {
		t.Fatal(err)
	}
	return files{"raw/data.npz": out.String()}
}

func TestFind(t *testing.T) {
	for _, c := range []struct {
		files files
		want  Dataset
		years string
	}{
		{plainSet, Dataset{
			map[string]int64{"": 3},
			[]Relation{{Edges: "raw/edge.csv.gz", Count: 1, Dir: "raw"}},
			nil,
			[]string{"the data set has edge_year, which --time edge_year reads", "the data set has edge_weight, which --weight edge_weight reads"},
		}, "raw/edge_year.csv.gz"},
		{typedSet, Dataset{
			map[string]int64{"author": 2, "paper": 3},
			[]Relation{
				{"author", "writes", "paper", "relations/author___writes___paper/edge.csv.gz", 1, "relations/author___writes___paper"},
				{"paper", "cites", "paper", "relations/paper___cites___paper/edge.csv", -1, "relations/paper___cites___paper"},
			},
			nil,
			[]string{"the data set has node_year, which --node-time paper=set/node-feat/paper/node_year.csv.gz reads"},
		}, ""},
		{binarySet(t, 3), Dataset{
			map[string]int64{"": 3},
			[]Relation{{Edges: "raw/data.npz", Count: 1, Dir: "raw"}},
			nil,
			[]string{"the data set has edge_year, which --time edge_year reads", "the data set has node_year, which --node-time set/raw/data.npz reads"},
		}, "raw/data.npz"},
	} {
		fsys := folderOf(t, c.files)
		got, err := Find(fsys, "set")
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Fatalf("got %+v, %v, want %+v", got, err, c.want)
		}
		for name, want := range map[string]string{"edge_year": c.years, "edge_other": "", "../raw/edge_year": ""} {
			if file, ok := SideFile(fsys, got.Relations[0], name); file != want || ok != (want != "") {
				t.Errorf("%s: got %q, %v, want %q", name, file, ok, want)
			}
		}
	}
}

func TestFindErrors(t *testing.T) {
	const nodes, dict, triplets = "raw/num-node-list.csv.gz", "num-node-dict.csv.gz", "triplet-type-list.csv"
	for want, layers := range map[string][]files{
		"set: this folder is not an OGB data set":             {{"edges.txt": "1 2\n"}},
		"set/raw/num-node-list.csv.gz: the OGB data set lack": {plainSet, {nodes: "gone"}},
		"num-node-list.csv.gz: the data set holds many":       {plainSet, {nodes: "3\n4\n"}},
		`num-node-list.csv.gz:1: expected a count, found "-3`: {plainSet, {nodes: "-3\n"}},
		"num-node-list.csv.gz: the file is empty":             {plainSet, {nodes: ""}},
		"num-node-list.csv.gz: the gzip file is truncated":    {plainSet, {nodes: "\x1f\x8b\x08"}},
		"larger than the limit":                               {plainSet, {nodes: "3" + strings.Repeat("\n#", 3<<20)}},
		"num-node-dict.csv.gz: the data set holds many":       {typedSet, {dict: "author,paper\n2,3\n4,5\n"}},
		"found one row": {typedSet, {dict: "author,paper\n"}},
		"num-node-dict.csv.gz:2: expected a row of length 2": {typedSet, {dict: "author,paper\n2\n"}},
		`the node type "a" is repeated`:                      {typedSet, {dict: "a,a\n2,3\n"}},
		`triplet-type-list.csv:1: the node type "venue"`:     {typedSet, {triplets: "paper,in,venue\n"}},
		"triplet-type-list.csv:1: expected a source type":    {typedSet, {triplets: "paper,../x,paper\n"}},
		"is listed twice": {typedSet, {triplets: "paper,cites,paper\npaper,cites,paper\n"}},
		"relations/paper___x___paper/edge.csv.gz: the OGB": {typedSet, {triplets: "paper,x,paper\n"}},
		`array "num_nodes_list": the data set holds many`:  {binarySet(t, 3, 4)},
		"the count -3 is negative":                         {binarySet(t, -3)},
		"binary form of a heterogeneous graph":             {{"raw/edge_index_dict.npz": ""}},
	} {
		if _, err := Find(folderOf(t, layers...), "set"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("author,paper\n2,3\n", "paper,cites,paper\n", binarySet(f, 3)["raw/data.npz"])
	f.Add("3\n", "2\n", "")
	f.Fuzz(func(t *testing.T, dict, triplets, archive string) {
		for _, fsys := range []fs.FS{
			folderOf(t, files{"num-node-dict.csv": dict, "triplet-type-list.csv": triplets, "relations/paper___cites___paper/edge.csv": ""}),
			folderOf(t, files{"data.npz": archive}),
			folderOf(t, files{"num-node-list.csv": dict, "num-edge-list.csv": triplets, "edge.csv": ""}),
		} {
			d, err := Find(fsys, "set")
			if err != nil && (!strings.HasPrefix(err.Error(), "set") || strings.ContainsAny(err.Error(), "\x1b\n")) {
				t.Errorf("the error %q is unnamed or has raw control characters", err)
			}
			for _, r := range d.Relations {
				if _, known := d.Nodes[r.Src]; !known || !isFile(fsys, r.Edges) {
					t.Errorf("got the relation %+v", r)
				}
			}
		}
	})
}
