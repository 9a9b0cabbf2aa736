package cli

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/tensor"
)

// A sampleArray is one array of a sample. It has values or keys.
type sampleArray struct {
	name, typeName string // the type is "" unless the graph has several
	values         []int64
	keys           []string
	rows           int // 0 for one dimension
	times          bool
}

func sampleArrays(r *ops.GraphSampleReply) (arrays []sampleArray) {
	typeName := func(name string) string { return when(!r.Node.Flat, name) }
	addEach := func(name string, each ops.ByType[[]int64]) {
		for t, values := range each.All() {
			arrays = append(arrays, sampleArray{name: name, typeName: typeName(t), values: values, times: name == "edge_time"})
		}
	}
	addEach("node", r.Node)
	for t, keys := range r.Key.All() {
		arrays = append(arrays, sampleArray{name: "key", typeName: typeName(t), keys: keys})
	}
	addEach("batch", r.Batch)
	addEach("row", r.Row)
	addEach("col", r.Col)
	addEach("edge", r.Edge)
	addEach("edge_time", r.EdgeTime)
	addEach("num_sampled_nodes", r.NumSampledNodes)
	addEach("num_sampled_edges", r.NumSampledEdges)
	for _, a := range [...]sampleArray{
		{name: "seed_time", values: r.SeedTime, times: true},
		{name: "edge_label_index", values: slices.Concat(r.EdgeLabelIndex...), rows: len(r.EdgeLabelIndex)},
		{name: "edge_label", values: r.EdgeLabel},
		{name: "src_index", values: r.SrcIndex},
		{name: "dst_pos_index", values: r.DstPosIndex},
		{name: "dst_neg_index", values: slices.Concat(r.DstNegIndex...), rows: len(r.DstNegIndex)},
	} {
		if len(a.values) > 0 {
			arrays = append(arrays, a)
		}
	}
	return arrays
}

// sampleFeatures yields each gathered tensor, under a name such as node_features.x.
func sampleFeatures(r *ops.GraphSampleReply) iter.Seq2[string, ops.Array] {
	return func(yield func(string, ops.Array) bool) {
		for i, features := range []ops.ByType[ops.ByType[ops.Array]]{r.NodeFeatures, r.EdgeFeatures} {
			for t, byName := range features.All() {
				for name, a := range byName.All() {
					if !yield([]string{"node", "edge"}[i]+"_features."+when(!features.Flat, t+".")+name, a) {
						return
					}
				}
			}
		}
	}
}

// notAPath keeps the name of a type from naming a folder when an archive is unzipped.
var notAPath = strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C")

func writeSample(w io.Writer, r *ops.GraphSampleReply) error {
	archive := npy.NewArchive(w)
	version, seed := tensor.Of([]int64{int64(r.Version)}), tensor.Of([]uint64{r.Seed})
	version.Shape, seed.Shape = nil, nil
	err := errors.Join(archive.Add("version", version), archive.Add("seed", seed))
	for _, a := range sampleArrays(r) {
		name := a.name + when(a.typeName != "", "."+notAPath.Replace(a.typeName))
		switch {
		case err != nil:
		case a.keys != nil:
			err = archive.Strings(name, a.keys)
		case a.rows > 0:
			err = archive.Add(name, tensor.Of(a.values, int64(a.rows), int64(len(a.values)/a.rows)))
		default:
			err = archive.Add(name, tensor.Of(a.values))
		}
	}
	for name, a := range sampleFeatures(r) {
		if err == nil {
			err = writeFeature(archive, name, a)
		}
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func writeFeature(archive *npy.Archive, name string, a ops.Array) (err error) {
	if a.DType == tensor.BFloat16 { // NumPy lacks it
		if a.Array, err = a.Cast(tensor.Float32); err != nil {
			return err
		}
	}
	return archive.Add(notAPath.Replace(name), a.Array)
}

// shownValues is how many values of an array are printed as text.
const shownValues = 40

func printSample(e *env, r *ops.GraphSampleReply) {
	var rows [][]any
	long := false
	for _, a := range sampleArrays(r) {
		n := len(a.values) + len(a.keys)
		if n == 0 && a.typeName != "" {
			continue
		}
		var parts []string
		for i := range min(n, shownValues) {
			if a.rows > 0 && i > 0 && i%(n/a.rows) == 0 {
				parts = append(parts, "|")
			}
			parts = append(parts, a.format(i, r.TimeUnit))
		}
		if n > shownValues {
			parts = append(parts, "... and "+grouped(n-shownValues)+" more")
			long = true
		}
		rows = append(rows, []any{a.name + when(a.typeName != "", " "+a.typeName), strings.Join(parts, " ")})
	}
	for name, a := range sampleFeatures(r) {
		rows = append(rows, []any{name, a.DType.String() + " " + a.Shape.String()})
		long = true
	}
	e.table(rows)
	if long {
		e.notef("long arrays are cut short here; --json and -o give them whole")
	}
}

func (a sampleArray) format(i int, unit string) string {
	switch {
	case a.keys != nil:
		return strconv.Quote(a.keys[i])
	case a.times:
		return ops.FormatTime(a.values[i], unit)
	}
	return strconv.FormatInt(a.values[i], 10)
}
