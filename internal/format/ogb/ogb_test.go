package ogb

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/remote"
	"github.com/ladle/ladle/tensor"
)

type files = map[string]string

var (
	plainSet = files{
		"raw/edge.csv.gz": "0,1\n", "raw/num-node-list.csv.gz": "3\n", "raw/num-edge-list.csv.gz": "1\n",
		"raw/edge_year.csv.gz": "2019\n", "raw/edge_weight.csv": "2\n",
	}
	typedSet = files{
		"num-node-dict.csv.gz": "author,paper,venue\n2,3,4\n", "triplet-type-list.csv": "paper,cites,paper\r\nauthor,writes,paper\r\n",
		"relations/author___writes___paper/edge.csv.gz": "0,1\n", "relations/author___writes___paper/num-edge-list.csv.gz": "1\n",
		"relations/paper___cites___paper/edge.csv": "0,1\n", "relations/paper___cites___paper/edge_reltype.csv": "1\n",
		"node-feat/paper/node_year.csv.gz": "1\n2\n3\n", "node-label/paper/node-label.csv": "1\n2\n3\n", "nodetype-has-label.csv": "",
		"split/time/paper/train.csv": "0\n", "split/time/nodetype-has-split.csv": "",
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

// archive returns a .npz in which each array holds one number.
func archive(t testing.TB, value int64, names ...string) string {
	var out bytes.Buffer
	a := npy.NewArchive(&out)
	for _, name := range names {
		if err := a.Add(name, tensor.Of([]int64{value})); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func binarySet(t testing.TB, nodes ...int64) files {
	var out bytes.Buffer
	a := npy.NewArchive(&out)
	one := tensor.Of([]int64{1})
	if err := errors.Join(
		a.Add("edge_index", tensor.Of([]int64{0, 1}, 2, 1)), a.Add("num_nodes_list", tensor.Of(nodes)),
		a.Add("num_edges_list", one), a.Add("edge_year", one), a.Add("node_feat", one),
		a.Add("node_year", one), a.Close(),
	); err != nil {
		t.Fatal(err)
	}
	return files{"raw/data.npz": out.String(), "raw/node-label.npz": archive(t, 0, "node_label")}
}

func typedBinarySet(t testing.TB) files {
	return files{
		"raw/num_nodes_dict.npz": archive(t, 3, "a", "b"), "raw/num_edges_dict.npz": archive(t, 1, "a___r___b"),
		"raw/edge_index_dict.npz": archive(t, 0, "a___r___b"), "raw/edge_feat_dict.npz": archive(t, 0, "a___r___b"),
		"raw/node_feat_dict.npz": archive(t, 0, "a", "c"), "raw/node-label.npz": archive(t, 0, "b"),
	}
}

func planOf(fsys fs.FS, name string, opts Options) (*Plan, error) {
	f, err := find(fsys, "set")
	if err != nil {
		return nil, err
	}
	return f.plan([]string{name}, opts)
}

// describe spells a plan with a line for each of its parts.
func describe(p *Plan) string {
	var lines []string
	file := func(what string, f *File) string {
		if f == nil {
			return ""
		}
		return " " + what + " " + f.Name()
	}
	for _, name := range slices.Sorted(maps.Keys(p.Nodes)) {
		n := p.Nodes[name]
		lines = append(lines, fmt.Sprintf("%d nodes %q%s%s", n.Count, name, map[bool]string{true: " isolated"}[n.Isolated], file("times", n.Times)))
	}
	for _, r := range p.Relations {
		lines = append(lines, fmt.Sprintf("edges %q %s%s%s", r.Type, r.Edges.Name(), file("times", r.TimeFile), file("weights", r.WeightFile)))
	}
	for _, t := range p.Tensors {
		shape := fmt.Sprint(t.Rows) + map[bool]string{true: "xN"}[t.Matrix]
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s by %s %s %s %s", t.Attribute, t.By, shape, t.Input.Name(), t.Role)))
	}
	for _, name := range p.Superseded {
		lines = append(lines, "no "+name)
	}
	return "\n" + strings.Join(append(lines, p.Notes...), "\n")
}

func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		layers []files
		opts   Options
		want   string
	}{
		"every side is a tensor": {[]files{plainSet, {
			"raw/species.csv.gz": "", "raw/node-feat.csv": "", "raw/edge-feat.csv": "", "split/time/test.pt": "", "split/time/train.csv": "",
			"raw/extra.csv": "", "split/time/more/train.csv": "", "raw/.hidden": "", "mapping/names.csv": "",
		}}, Options{}, `
3 nodes ""
edges "" set/raw/edge.csv.gz
x by node 3xN set/raw/node-feat.csv
node_species by node 3xN set/raw/species.csv.gz
edge_attr by edge 1xN set/raw/edge-feat.csv
edge_weight by edge 1xN set/raw/edge_weight.csv
edge_year by edge 1xN set/raw/edge_year.csv.gz
split/time/train by graph -1 set/split/time/train.csv split
split/time/test by graph -1 set/split/time/test.pt split
set: left out what is no part of an OGB graph: raw/extra.csv, split/time/more`},
		"times and weights are not tensors too": {[]files{plainSet}, Options{Time: "edge_year", Weight: "edge_weight.csv"}, `
3 nodes ""
edges "" set/raw/edge.csv.gz times set/raw/edge_year.csv.gz weights set/raw/edge_weight.csv
no edge_weight
no edge_year`},
		"no features": {[]files{plainSet}, Options{Time: "edge_year", NoFeatures: true, Type: "a:r:a"}, `
3 nodes ""
edges "a:r:a" set/raw/edge.csv.gz times set/raw/edge_year.csv.gz`},
		"typed": {[]files{typedSet}, Options{NodeTimes: map[string]string{"": "node_year", "venue": "mine.csv"}}, `
2 nodes "author"
3 nodes "paper" times set/node-feat/paper/node_year.csv.gz
4 nodes "venue" isolated times mine.csv
edges "author:writes:paper" set/relations/author___writes___paper/edge.csv.gz
edges "paper:cites:paper" set/relations/paper___cites___paper/edge.csv
paper/y by node 3xN set/node-label/paper/node-label.csv labels
paper:cites:paper/edge_reltype by edge -1xN set/relations/paper___cites___paper/edge_reltype.csv
split/time/paper/train by graph -1 set/split/time/paper/train.csv split
no paper/node_year`},
		"binary": {[]files{binarySet(t, 3)}, Options{Time: "edge_year"}, `
3 nodes ""
edges "" set/raw/data.npz/edge_index.npy times set/raw/data.npz/edge_year.npy
x by node 3 set/raw/data.npz/node_feat.npy
node_year by node 3 set/raw/data.npz/node_year.npy
y by node 3 set/raw/node-label.npz/node_label.npy labels
no edge_year`},
		"typed and binary": {[]files{typedBinarySet(t)}, Options{}, `
3 nodes "a"
3 nodes "b"
edges "a:r:b" set/raw/edge_index_dict.npz/a___r___b.npy
a:r:b/edge_attr by edge 1 set/raw/edge_feat_dict.npz/a___r___b.npy
b/y by node 3 set/raw/node-label.npz/b.npy labels
a/x by node 3 set/raw/node_feat_dict.npz/a.npy
set: left out what is no part of an OGB graph: raw/node_feat_dict.npz/c`},
	} {
		plan, err := planOf(folderOf(t, c.layers...), "ogbl_collab", c.opts)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := describe(plan); got != c.want {
			t.Errorf("%s: got%s\nwant%s", name, got, c.want)
		}
	}
}

func TestDirection(t *testing.T) {
	bare := files{"raw/edge.csv": "0,1\n", "raw/num-node-list.csv": "3\n"}
	for _, c := range []struct {
		name  string
		files files
		opts  Options
		want  string // the outcome, and the start of any note or error
	}{
		{"ogbn_products", nil, Options{}, "undirected"},
		{"ogbn-proteins_pyg", nil, Options{}, "undirected"},
		{"OGBL_ppa", nil, Options{}, "undirected"},
		{"ogbl_ddi_dgl", nil, Options{}, "undirected"},
		{"ogbl_collab", files{"split/time/train.pt": "", "raw/node_year.csv": ""}, Options{}, "undirected"},
		{"ogbn_arxiv", nil, Options{}, "directed"},
		{"ogbl_citation2", nil, Options{}, "directed"},
		{"ogbl_wikikg2", nil, Options{}, "directed"},
		{"x", files{"RELEASE_v1.txt": "# Release note for ogbl-ddi\nUnlike ogbn-arxiv"}, Options{}, "undirected"},
		{"ppassoc", nil, Options{}, "undirected set: took it for ogbl-ppa by its name"},
		{"wikikg-v2", nil, Options{}, "directed set: took it for a directed set such as ogbl-wikikg2 by its name"},
		{"x", files{"split/sales_ranking/train.csv": ""}, Options{}, "undirected set: took it for ogbn-products by its split sales_ranking,"},
		{"x", files{"split/time/train.pt": "", "raw/edge_year.csv": ""}, Options{}, "undirected set: took it for ogbl-collab by its split time and its edge_year"},
		{"x", files{"split/time/train.pt": "", "raw/node_year.csv": ""}, Options{}, "directed set: took it for a directed set"},
		{"x", files{"split/time/train.pt": ""}, Options{}, "set: cannot tell which OGB data set this is"},
		{"ogbn_arxiv", files{"RELEASE_v1.txt": "ogbn_products"}, Options{}, "set: this is ogbn-products by its release note, but ogbn-arxiv by its name"},
		{"arxiv", files{"split/target/train.pt": ""}, Options{}, "set: this is ogbl-ddi by its split target, but ogbn-arxiv by its name"},
		{"x", nil, Options{Undirected: new(true)}, "undirected"},
		{"ogbn_arxiv", nil, Options{Undirected: new(true)}, "undirected"},
		{"ogbn_products", nil, Options{Undirected: new(false)}, "directed"},
		{"ogbn_products", nil, Options{Reverse: true}, "directed"},
	} {
		var got string
		if plan, err := planOf(folderOf(t, bare, c.files), c.name, c.opts); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(append([]string{map[bool]string{true: "undirected", false: "directed"}[plan.Interleave]}, plan.Notes...), " ")
		}
		if !strings.HasPrefix(got, c.want) || !strings.Contains(c.want, " ") && got != c.want {
			t.Errorf("%s with %v: got %q, want %q", c.name, c.files, got, c.want)
		}
	}
}

func TestEveryPathToAFolderFindsItsNameAndItsSplits(t *testing.T) {
	top := t.TempDir()
	set := filepath.Join(top, "ogbl_ddi")
	if err := errors.Join(
		os.CopyFS(set, folderOf(t, files{"raw/edge.csv": "0,1\n", "raw/num-node-list.csv": "3\n", "split/mine/train.csv": "0\n"})),
		os.Symlink(set, filepath.Join(top, "link")), os.Symlink(filepath.Join(set, "raw"), filepath.Join(top, "inner")),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"ogbl_ddi", "."}, {"ogbl_ddi", "raw/"}, {"ogbl_ddi/raw", "."}, {"ogbl_ddi/raw", ".."}, {"link", "."},
		{".", "link"}, {".", "inner"}, {".", "inner/.."}, {"inner", "."},
	} {
		t.Chdir(filepath.Join(top, c[0]))
		plan, err := NewPlan(remote.NewFiles(t.Context()), c[1], Options{})
		if err != nil || !plan.Interleave || len(plan.Tensors) != 1 || !sameFile(plan.Tensors[0].Input.Path, set+"/split/mine/train.csv") {
			t.Errorf("%s in %s: got %+v, %v", c[1], c[0], plan, err)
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
		`triplet-type-list.csv:1: the node type "topic"`:     {typedSet, {triplets: "paper,in,topic\n"}},
		"triplet-type-list.csv:1: expected a source type":    {typedSet, {triplets: "paper,../x,paper\n"}},
		"is listed twice": {typedSet, {triplets: "paper,cites,paper\npaper,cites,paper\n"}},
		"relations/paper___x___paper/edge.csv.gz: the OGB":          {typedSet, {triplets: "paper,x,paper\n"}},
		`array "num_nodes_list": the data set holds many`:           {binarySet(t, 3, 4)},
		"the count -3 is negative":                                  {binarySet(t, -3)},
		"raw/num_edges_dict.npz: the OGB data set lacks":            {typedBinarySet(t), {"raw/num_edges_dict.npz": "gone"}},
		`["a___r___b"], but num_edges_dict.npz lists ["a___s___b"]`: {typedBinarySet(t), {"raw/num_edges_dict.npz": archive(t, 1, "a___s___b")}},
		`num_edges_dict.npz lists ["a___r___b", "a___s___b"]`:       {typedBinarySet(t), {"raw/num_edges_dict.npz": archive(t, 1, "a___r___b", "a___s___b")}},
		`num_edges_dict.npz: the node type "b" has no count`:        {typedBinarySet(t), {"raw/num_nodes_dict.npz": archive(t, 3, "a")}},
		"raw/node_year.npz: the zip file is truncated":              {typedBinarySet(t), {"raw/node_year.npz": "PK"}},
		"raw/node-label.npz: the zip file is truncated":             {binarySet(t, 3), {"raw/node-label.npz": "PK"}},
	} {
		if _, err := find(folderOf(t, layers...), "set"); !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add("author,paper\n2,3\n", "paper,cites,paper\n", binarySet(f, 3)["raw/data.npz"])
	f.Add("3\n", "2\n", "ogbn-products")
	f.Add(archive(f, 3, "a"), archive(f, 1, "a___r___a"), archive(f, 1, "a___r___a", "a"))
	f.Fuzz(func(t *testing.T, nodes, edges, other string) {
		for _, fsys := range []fs.FS{
			folderOf(t, files{"num-node-dict.csv": nodes, "triplet-type-list.csv": edges, "relations/paper___cites___paper/edge.csv": ""}),
			folderOf(t, files{"data.npz": other, "node-label.npz": other}),
			folderOf(t, files{"num-node-list.csv": nodes, "num-edge-list.csv": edges, "edge.csv": "", "RELEASE_v1.txt": other}),
			folderOf(t, files{"num_nodes_dict.npz": nodes, "num_edges_dict.npz": edges, "edge_index_dict.npz": edges, "edge_year.npz": other}),
		} {
			plan, err := planOf(fsys, "x", Options{})
			if err != nil {
				if !strings.HasPrefix(err.Error(), "set") || strings.ContainsAny(err.Error(), "\x1b\n") {
					t.Errorf("the error %q is unnamed or has raw control characters", err)
				}
				continue
			}
			for _, r := range plan.Relations {
				if !isFile(fsys, strings.TrimPrefix(r.Edges.Path, "set/")) || len(plan.Nodes) == 0 {
					t.Errorf("got the relation %+v", r)
				}
			}
		}
	})
}
