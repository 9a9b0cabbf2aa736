package promises

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/tensor"
)

// bytesFromDisk is how much the process has read from disk.
func bytesFromDisk() int64 {
	var usage unix.Rusage
	must(0, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return 512 * usage.Inblock
}

// runCold runs a command with none of its file in memory, and also returns how much it read from disk.
func runCold(t *testing.T, file, line string) (result, int64) {
	f := must(os.Open(file))
	defer f.Close()
	must(0, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
	before := bytesFromDisk()
	got := run(t.Context(), file, line)
	if bytesFromDisk() == before {
		t.Skip("the temporary folder is in memory, or its reads are not counted")
	}
	return got, bytesFromDisk() - before
}

// someOf lists n random numbers below a limit.
func someOf(r *rand.Rand, n, limit int, prefix string) string {
	words := make([]string, n)
	for i := range words {
		words[i] = prefix + strconv.Itoa(r.IntN(limit))
	}
	return strings.Join(words, ",")
}

func TestReadsFromDiskGiveWhatReadsFromMemoryGive(t *testing.T) {
	const nodes = 4000
	file, r := folder(t, nodes/40), rand.New(rand.NewPCG(3, 3))
	events, keyed := []byte("src,dst,weight,time\n"), []byte{}
	for i := range 15 * nodes {
		events = fmt.Appendf(events, "n%d,n%d,%d,%d\n", i%nodes, r.IntN(1+r.IntN(nodes)), 1+r.IntN(9), r.IntN(1000))
	}
	for i := range nodes {
		keyed = fmt.Appendf(keyed, `{"id": "n%d", "v": [%d.5, 1, 2, 3]}`+"\n", i, i)
	}
	write("events.csv", events)
	write("more.csv", events[:strings.LastIndex(string(events[:4000]), "\n")])
	write("keyed.jsonl", keyed)
	write("notes.jsonl", []byte(strings.Repeat(`{"text": "one two three four five six seven eight nine ten", "spans": []}`+"\n", nodes)))
	mustRun(t, file,
		"graph import FILE g events.csv --weight weight --time time",
		"graph import FILE g more.csv --weight weight --time time --append",
		"graph import FILE plain routes.csv --ids index",
		"tensor import FILE x x.npy", "tensor import FILE patched x.npy", "tensor set FILE patched rows.npy --rows 3,7",
		"tensor merge FILE keyed keyed.jsonl",
		"text import FILE notes notes.jsonl --tokenizer examples/tokenizer.json --max-length 16")

	// The buffer's rows are wide, so that most of them lie in chunks.
	const steps, width = 3000, 256
	obs, done := make([]float32, steps*width), make([]bool, steps)
	for i := range obs {
		obs[i] = float32(i / width)
	}
	next := slices.Concat(obs[width:], make([]float32, width))
	for i := range done {
		done[i] = r.IntN(5) == 0
	}
	writeArrays("steps.npz", map[string]tensor.Array{
		"obs": tensor.Of(obs, steps, width), "next_obs": tensor.Of(next, steps, width),
		"reward": tensor.Of(obs[:steps], steps), "done": tensor.Of(done, steps),
	})
	mustRun(t, file,
		"replay create FILE buf --capacity 2500 --field obs:float32:256 --field next_obs:float32:256 --field reward:float32 --field done:bool "+
			"--terminated done --reward reward --next next_obs=obs --derive-next",
		"replay add FILE buf steps.npz")

	sample := "graph sample FILE g --seed 1 --fanout 5,5 --nodes " + someOf(r, 200, nodes, "n")
	for _, line := range []string{
		sample + " --ignore-time --node-features keyed",
		sample + " --ignore-time --subgraph induced",
		sample + " --ignore-time --weighted --replace",
		sample + " --time 700 --window 400",
		sample + " --time 700 --strategy last",
		sample + " --time 700 --weighted",
		"graph sample FILE plain --seed 1 --fanout 15,-1 --threads 2 --node-features x,patched --nodes " + someOf(r, 200, nodes, ""),
		"graph export FILE g OUT.csv",
		"tensor gather FILE patched --rows 3,7," + someOf(r, 500, nodes, ""),
		"tensor gather FILE keyed --ids " + someOf(r, 500, nodes, "n"),
		"replay sample FILE buf --batch-size 64 --seed 1 -o OUT.npz",
		"replay sample FILE buf --batch-size 64 --n-step 3 --seed 1 -o OUT.npz",
		"replay sample FILE buf --batch-size 64 --length 2 --seed 1 -o OUT.npz",
		"text sample FILE notes --batch-size 64 --seed 1",
	} {
		want := run(t.Context(), file, line)
		if got, _ := runCold(t, file, line); got != want || want.code != 0 {
			t.Errorf("%.80s gives %.300v from disk, and %.300v from memory", line, got, want)
		}
	}
}

func TestAColdGatherReadsLittleMoreThanThePagesOfItsRows(t *testing.T) {
	const rows, gathered = 64 << 10, 200
	file := folder(t, 1)
	writeArray("large.npy", tensor.Of(make([]float32, rows*128), rows, 128))
	mustRun(t, file, "tensor import FILE x large.npy")
	line := "tensor gather FILE x -o OUT.npy --rows " + someOf(rand.New(rand.NewPCG(4, 4)), gathered, rows, "")
	mustRun(t, file, line) // which also brings in this program's own code
	if got, read := runCold(t, file, line); got.code != 0 || read > 2*gathered*pageSize {
		t.Errorf("%v, after reading %d pages for %d rows", got, read/pageSize, gathered)
	}
}
