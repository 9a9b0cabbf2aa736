package promises

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/tensor"
)

// folder makes the test work in a new one that has the inputs, with scale times the usual rows. It returns the path for a file there.
func folder(t *testing.T, scale int) string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	must(0, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../../examples")))
	t.Chdir(dir)
	r := rand.New(rand.NewPCG(1, 1))
	routes, settings, x := []byte("src,dst,weight\n"), map[string]int{}, make([]float32, 40*scale*32)
	for range 400 * scale {
		routes = fmt.Appendf(routes, "%d,%d,%d\n", r.Uint64()%40, r.Uint64()%uint64(40*scale), r.Uint64()%9)
	}
	for i := range 2100 { // enough for a fold
		settings[fmt.Sprint("k", i)] = i
	}
	for i := range x {
		x[i] = float32(r.Uint64() % 1000)
	}
	write("routes.csv", routes)
	write("settings.json", must(json.Marshal(settings)))
	write("keyed.jsonl", []byte(`{"id": "b", "v": [1.5, 2]}`+"\n"+`{"id": "a", "v": [3, 4]}`+"\n"))
	writeArray("x.npy", tensor.Of(x, int64(40*scale), 32))
	writeArray("rows.npy", tensor.Of(x[64:128], 2, 32))
	writeSmallInputs(r)
	return filepath.Join(dir, "run.ladle")
}

func writeSmallInputs(r *rand.Rand) {
	orders := linesOf(string(must(os.ReadFile("examples/orders.csv"))))
	slices.Reverse(orders[1:]) // so that the two relations number their edges differently
	must(0, os.CopyFS(".", fstest.MapFS{
		"reversed.csv":                      {Data: []byte(strings.Join(orders, "\n"))},
		"ages.csv":                          {Data: []byte("age,income\n30,5000\n40,6000\n")},
		"corrected.jsonl":                   {Data: []byte(`{"id": 1, "text": "Go on Friday", "spans": [[6, 12, "DATE"]]}`)},
		"corrections/users.csv":             {Data: []byte("id,joined,country,age\nbo,2024-01-20,FI,29\n")},
		"ogbl_collab/raw/edge.csv":          {Data: []byte("0,1\n1,2\n2,2\n")},
		"ogbl_collab/raw/edge_year.csv":     {Data: []byte("2001\n2005\n2003\n")},
		"ogbl_collab/raw/node-feat.csv":     {Data: []byte("0.5,1\n1.5,2\n2.5,3\n")},
		"ogbl_collab/raw/num-node-list.csv": {Data: []byte("3")},
	}))

	// The frames are noise, which is stored as it is, a flat one, which is compressed, and small changes of those.
	noise, flat := make([]uint8, 32*32), make([]uint8, 32*32)
	for i := range noise {
		noise[i] = uint8(r.Uint64())
	}
	changed := slices.Concat([]uint8{1, 2, 3}, noise[3:])
	writeArrays("screens.npz", map[string]tensor.Array{"obs": tensor.Of(slices.Concat(flat, noise, noise, changed, changed, flat, flat, flat), 4, 2, 32, 32)})
	writeArrays("rollouts.npz", map[string]tensor.Array{
		"prompt": tensor.Of([]uint8("aabbccd")), "prompt.offsets": tensor.Of([]int64{0, 1, 2, 3, 4, 5, 6, 7}),
		"tokens": tensor.Of([]int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), "tokens.offsets": tensor.Of([]int64{0, 1, 3, 3, 6, 7, 9, 10}),
	})
	writeArrays("rewards.npz", map[string]tensor.Array{"ids": tensor.Of([]int64{0, 1, 2, 3, 4}), "reward": tensor.Of([]float32{1, 0, 0.5, 2, 3})})
}

func writeArray(path string, a tensor.Array) {
	var file bytes.Buffer
	must(0, tensorfile.Write(context.Background(), &file, "npy", tensorfile.Content{Members: []tensor.Member{{Source: a}}}))
	write(path, file.Bytes())
}

func writeArrays(path string, arrays map[string]tensor.Array) {
	var content tensorfile.Content
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		content.Members = append(content.Members, tensor.Member{Name: name, Source: arrays[name]})
	}
	var file bytes.Buffer
	must(0, tensorfile.Write(context.Background(), &file, "npz", content))
	write(path, file.Bytes())
}
