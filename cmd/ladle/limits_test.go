package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var costlyLimits = flag.Bool("costly-limits", false, "also try the limits that take long to reach, under a cap of 16 GiB and of 1 GiB")

// A limitCase is a command on the file f. Its input is the word that starts with "in.".
type limitCase struct {
	name, args string
	input      input
	want       string // a pattern for the refusal
}

const (
	importText   = "text import f new in.jsonl --tokenizer tokenizer.json "
	importTables = "graph import-tables f new in.tables"
	createBuffer = "replay create f new --capacity 9 --field a:int8 "
	noMemory     = `not enough memory.*ulimit -d`
)

func letters(n int) string { return strings.Repeat("x", n) }
func nested(n int) string  { return strings.Repeat("[", n) + "1" + strings.Repeat("]", n) }

// cheapLimits are at their limits if past is 0, and just past them if it is 1.
func cheapLimits(past int) []limitCase {
	n := func(limit int) string { return fmt.Sprint(limit + past) }
	return []limitCase{
		{"name", "dict create f " + letters(255+past), nil, "255"},
		{"tag", "tag f " + letters(255+past), nil, "255"},
		{"message", "dict set f d k 1 -m " + letters(65536+past), nil, "65536"},

		{"edge id", "graph import f new in.csv --no-header", repeated("a,b\nc,", "x", 4096+past, "\n"), "4096"},
		{"edge row", "graph import f new in.csv", repeated("src,dst,note\nc,d,", "x", 1<<20-5+2*past, "\n"), "1 MiB"},
		{"edge fields", "graph import f new in.csv", literal("src,dst,", series(65534+past, "c%d", ","), "\n0,1", strings.Repeat(",x", 65534+past), "\n"), "65536"},
		{"plain time", "graph import f new in.csv --time 3", literal("0,1,1\n0,1,922337203685477580", n(7), "\n"), "64 bits"},
		{"date", "graph import f new in.csv --time 3", literal("0,1,2020-01-01\n0,1,2262-04-", n(11), "\n"), "2262-04-11"},
		{"type name", "graph import f new in.csv --type a:r:" + letters(255+past), literal("0,1\n"), "255"},
		{"hops", "graph sample f g --nodes 0 --fanout 1" + strings.Repeat(",1", 1023+past), nil, "1024"},
		{"threads", "graph bench f g --fanout 1 --batches 1 --threads " + n(1024), nil, "1024"},

		{"dimensions", "tensor import f new in.npy", zeros("|u1", strings.Repeat("1,", 64+past), 1), "64"},
		{"member name", "tensor import f new in.safetensors", tinyTensors(2, letters(65535+past)+"%d"), "65536"},
		{"csv row", "tensor import f new in.csv", repeated("1\n0.", "1", 1<<20-3+2*past, "\n"), "1 MiB"},
		{"csv fields", "tensor import f new in.csv", repeated("", "1,", 65535+past, "1\n"), "65536"},
		{"csv row, written", "tensor export f row" + n(32768) + " out.csv", nil, "limit for csv"},
		{"text key", "tensor merge f new in.jsonl", repeated(`{"id":"`, "x", 65536+past, `","v":[1]}`), "65536"},
		{"codes", "tensor dedup f row" + n(4096) + " new", nil, "4096"},

		{"capacity", "replay create f new --field a:int8 --capacity " + n(1<<30-1), nil, "1073741823"},
		{"fields", createBuffer + series(1023+past, "--field f%d:int8", " "), nil, "1024"},
		{"replay row", createBuffer + "--field b:uint8:" + n(64<<20-1), nil, "64 MiB"},
		{"alpha", createBuffer + "--alpha 10." + n(0), nil, "0 to 10,"},
		{"beta", "replay sample f b --batch-size 1 --beta 10." + n(0), nil, "0 to 10,"},
		{"priority", "replay update f b --ids 0 --priorities 1e" + n(290), nil, `1e\+290`},

		{"text levels", importText, literal(`{"text":"a","spans":[],"b":`, nested(127+past), "}"), "128"},
		{"window", importText + "--max-length " + n(1<<20), literal(`{"text":"the depot","spans":[]}`), "1048576"},
		{"class name", importText, repeated(`{"text":"the","spans":[{"start":0,"end":3,"label":"`, "x", 255+past, `"}]}`), "255"},
		{"classes", importText, literal(series(16384+past, `{"text":"the","spans":[{"start":0,"end":3,"label":"C%d"}]}`, "\n")), "16384"},

		{"table key", importTables, oneTable("{key: id}", "id\n", letters(4096+past)), "4096"},
		{"category", importTables, oneTable("{columns: {c: categorical}}", "n,c\n1,", letters(4096+past)), "4096"},
		{"table columns", importTables, oneTable("{}", series(8192+past, "c%d", ","), "\n1", strings.Repeat(",1", 8191+past)), "8192"},
		{"embedding", importTables, oneTable("{columns: {v: embedding}}", "n,v\n1,\"[", strings.Repeat("0.5,", 65535+past), "1]\""), "65536"},

		{"key", "dict set f d " + letters(4096+past) + " 1", nil, "4096"},
		{"value levels", "dict set f d k " + nested(100+past), nil, "100"},
	}
}

// largeLimits is cheapLimits for those that are costly to reach, but are refused at once.
func largeLimits(past int) []limitCase {
	n := func(limit int) string { return fmt.Sprint(limit + past) }
	return []limitCase{
		{"index", "graph import f new in.csv --ids index", literal("0,", n(1<<26-1), "\n"), "number of nodes"},
		{"sample", "graph sample f g --nodes 0 --replace --fanout " + n(1<<28), nil, "268435456"},
		{"negatives", "graph sample f g --link-src 0 --link-dst 1 --fanout 1 --negatives " + n(1<<24), nil, "16777216"},
		{"filled rows", "tensor merge f new in.jsonl --fill 0", literal(`{"id":`, n(1<<29), `,"v":[1]}`), "4 GiB"},
		{"json record, written", "tensor export f row" + n(1<<21) + " out.jsonl", nil, "limit for jsonl"},
		{"printed result", "tensor gather f row2097152 --json --rows 0" + strings.Repeat(",0", 31+past), nil, "67108864"},
		{"batch rows", "replay sample f narrow --batch-size " + n(1<<24), nil, "16777216"},
		{"record tokens", importText + "--max-length 16384 --overlap 16381", repeated(`{"text":"`, "the ", 16381+4096+past, `","spans":[]}`), "67108864"},
		{"padding", "text sample f t --batch-size 1 --pad-to-multiple " + n(1<<20), nil, "1048576"},
		{"value", "dict import f new in.json", repeated(`{"k":"`, "x", 32<<20-5+past, `"}`), "33554432"},
		{"batch tokens", "text sample f t --pad-to-multiple 1048576 --windows 0" + strings.Repeat(",0", 63+past), nil, "67108864"},
	}
}

// slowLimits is cheapLimits for those that are costly on either side.
func slowLimits(past int) []limitCase {
	return []limitCase{
		{"group", "tensor import f new in.safetensors", tinyTensors(1<<18+past, "t%d"), "262144"},
		{"json record", "tensor import f new in.jsonl", repeated(`{"a":[`, "1,", 32<<20-5+past, "11]}"), "64 MiB"},
		{"text record", importText, repeated(`{"spans":[],"text":"`, "the ", 16<<20-6+past, `th"}`), "64 MiB"},
		{"categories", importTables, func(f *os.File) error {
			return oneTable("{columns: {c: categorical}}", "n,c\n", series(1<<22+past, "1,c%d", "\n"))(f)
		}, "4194304"},
		{"items", "list import f new in.json", repeated("[", "0,", 10_000_000-1+past, "0]"), "10000000"},
		{"json input", "list import f new in.json", repeated("[", `"`+letters(61)+`",`, 4<<20-1, `"`+letters(60+past)+`"]`), "268435456"},
	}
}

// excesses only announce their size, or are far past a limit.
func excesses() []limitCase {
	spaces := strings.Repeat(" ", 1<<16)
	return []limitCase{
		{"edge row, 4 GiB", "graph import f new in.csv.gz", bomb("src,dst\n", "x", 4096, ""), "1 MiB"},
		{"edge row, open quote", "graph import f new in.csv.gz", bomb("src,dst\nc,\"", "x\n", 4096, ""), "1 MiB"},
		{"edge npy header", "graph import f new in.npy", sparse("\x93NUMPY\x02\x00"+le32(1<<32-1), 8<<30), "65535"},
		{"edge npz directory", "graph import f new in.npz", hugeDirectory, "32 MiB"},
		{"zstd window", "graph import f new in.csv.zst", literal("\x28\xb5\x2f\xfd\x00\x90\x09\x00\x00x"), "window"},
		{"nodes", "graph import f new in.csv --num-nodes 4294967296", literal("0,1\n"), "4294967295"},
		{"nodes, declared", "graph import f new in.mtx", literal("%%MatrixMarket matrix coordinate pattern general\n4294967296 4294967296 1\n1 1\n"), "4294967295"},
		{"edges, declared", "graph import f new in.npy", literal(npyHead("<i8", "2, 1099511627777")), "truncated"},
		{"OGB node types", "graph import f new in.ogb", ogbFolder(4097, 1), "4096"},
		{"OGB relations", "graph import f new in.ogb", ogbFolder(1, 4097), "4096"},

		{"tensor", "tensor import f new in.npy", literal(npyHead("|u1", "2199023255553,")), "2 TiB|truncated"},
		{"tensor, overflow", "tensor import f new in.npy", zeros("<f8", "4294967296, 4294967296", 8), "too large"},
		{"npy header", "tensor import f new in.npy", sparse("\x93NUMPY\x02\x00"+le32(65536), 1<<20), "65535"},
		{"npz directory", "tensor import f new in.npz", hugeDirectory, "32 MiB"},
		{"safetensors header", "tensor import f new in.safetensors", sparse(le64(100_000_001)+"{", 1<<30), "100 MB"},
		{"pickle", "tensor import f new in.pt", pickled("\x8e"+le64(1<<30+1), "", 0, ""), "1 GiB"},
		{"pickle levels", "tensor import f new in.pt", pickled(strings.Repeat("]", 258), "a", 257, "."), "256"},
		{"json record, 4 GiB", "tensor import f new in.jsonl", sparse(`{"a":"`+spaces, 4<<30), "64 MiB"},
		{"json levels", "tensor import f new in.jsonl", literal(`{"a":`, nested(128), "}"), "128"},
		{"parquet footer", "tensor import f new in.parquet", func(f *os.File) error {
			_, _ = f.WriteString("PAR1") // the next write would fail too
			_, err := f.WriteAt([]byte(le32(64<<20+1)+"PAR1"), 65<<20)
			return err
		}, "64 MiB"},
		{"result", "tensor gather f row2097152 --rows-file in.npy -o out.npy", zeros("<i8", "16385,", 8*16385), "32 GiB"},
		{"batch bytes", "replay sample f b --batch-size 4194305", nil, "16 GiB"},

		{"text record, 4 GiB", "text import f new in.jsonl.gz --tokenizer tokenizer.json", bomb(`{"text":"`, "the ", 4096, ""), "64 MiB"},
		{"conll line", "text import f new in.conll.gz --tokenizer tokenizer.json", bomb("the O\n", "x", 4096, ""), "1 MiB"},
		{"labels", "text import f new notes.jsonl --tokenizer tokenizer.json --labels in.txt", sparse(spaces, 8<<30), "limit of"},
		{"value levels, a million", "list import f new in.json", repeated("", "[", 1<<20, ""), "100"},
	}
}

// slowExcesses must be read for a while before they are refused.
func slowExcesses() []limitCase {
	spaces := strings.Repeat(" ", 1<<16)
	return []limitCase{
		{"pickle instructions", "tensor import f new in.pt", pickled("", "N", 1<<25+1, "."), "33554432"},
		{"tokenizer", "text import f new notes.jsonl --tokenizer in.json", sparse(spaces, 8<<30), "limit of"},
		{"items, 127 million", "list import f new in.json", repeated("[", "0,", 127<<20, "0]"), "10000000"},
		{"json input, 8 GiB", "dict import f new in.json", sparse(spaces, 8<<30), "268435456"},
	}
}

// beyondTheCap are within the stated limits, but not within 256 MiB.
func beyondTheCap() []limitCase {
	const sample = "graph sample f g --nodes 0 --replace --fanout "
	return []limitCase{
		{name: "sample", args: sample + "20000000 -o out.npz"},
		{name: "disjoint", args: sample + "3000000 --disjoint -o out.npz"},
		{name: "bidirectional", args: sample + "3000000 --subgraph bidirectional -o out.npz"},
		{name: "features", args: sample + "300 --edge-features wide -o out.npz"},
		{name: "bench", args: "graph bench f g --replace --fanout 1500000 --threads 4"},
		{name: "negatives", args: "graph sample f g --link-src 0 --link-dst 1 --fanout 1 --negatives 4000000 -o out.npz"},
		{name: "gather", args: "tensor gather f wide --rows-file in.npy -o out.npy", input: zeros("<i8", "512,", 8*512)},
		{name: "rows", args: "tensor gather f wide --rows-file in.npy -o out.npy", input: zeros("|u1", "33554432,", 32<<20)},
		{name: "printed", args: "tensor gather f wide --json --rows 0" + strings.Repeat(",0", 39)},
		{name: "pickle", args: "tensor import f new in.pt", input: pickled("", "N", 16<<20, ".")},
		{name: "replay batch", args: "replay sample f b --batch-size 100000 -o out.npz"},
		{name: "text batch", args: "text sample f t --pad-to-multiple 1048576 -o out.npz --windows 0" + strings.Repeat(",0", 7)},
		{name: "list item", args: "list import f new in.json", input: repeated("[[", "0,", 9_000_000, "0]]")},
		{name: "list append", args: "list import f l in.json --append", input: repeated("[", "0,", 1_500_000, "0]")},
		{name: "node keys", args: "graph import f new in.csv --no-header", input: numbered(30_000, "a,"+letters(4000)+"%d")},
		{name: "row keys", args: "tensor merge f new in.jsonl", input: numbered(2000, `{"v":[1],"id":"`+letters(60_000)+`%d"}`)},
		{name: "json row", args: "tensor import f new in.jsonl", input: repeated("[", "1,", 8<<20, "1]")},
		{name: "replay rows", args: "replay add f long in.npz", input: zipped("a.npy", npyHead("|u1", "16000000,")+letters(16_000_000))},
		{name: "text record", args: importText + "--skip-bad", input: repeated(`{"spans":[],"text":"`, ".,", 1<<20, `"}`)},
		{name: "text windows", args: importText + "--skip-bad --max-length 16384 --overlap 16381", input: repeated(`{"spans":[],"text":"`, "the ", 20_000, `"}`)},
		{name: "sentence", args: "text import f new in.conll --tokenizer tokenizer.json --skip-bad", input: repeated("", "a O\n", 4<<20, "")},
		{name: "tokenizer", args: "text import f new notes.jsonl --tokenizer in.json", input: repeated(`{"model":{"vocab":{`, `"a":0,`, 4<<20, `"b":1}}}`)},
	}
}

// A cappedLadle runs the command as it is released, since the race detector cannot run under a cap.
type cappedLadle struct {
	dir, binary string
	file        []byte // what f is before each case
}

func newCappedLadle(t *testing.T) *cappedLadle {
	l := &cappedLadle{dir: t.TempDir(), binary: filepath.Join(t.TempDir(), "ladle")}
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", l.binary, ".") // as the Makefile does, to share what is compiled
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	if err := os.CopyFS(l.dir, os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	row := func(dtype, shape string, size int) input { return zipped("a.npy", npyHead(dtype, shape)+letters(size)) }
	setup := []limitCase{
		{args: "graph import f g in.csv", input: literal("0,1\n1,0\n")},
		{args: "dict create f d"},
		{args: "list create f l"},
		{args: "replay create f long --capacity 16000000 --alpha 1 --field a:uint8"},
		{args: "text import f t notes.jsonl --tokenizer tokenizer.json"},
		{args: "replay create f b --capacity 9 --alpha 1 --field a:uint8:4096"},
		{args: "replay add f b in.npz", input: row("|u1", "1, 4096", 4096)},
		{args: "replay create f narrow --capacity 9 --field a:uint8"},
		{args: "replay add f narrow in.npz", input: row("|u1", "1,", 1)},
		{args: "tensor import f wide in.npy", input: zeros("|u1", "2, 1000000", 2_000_000)},
	}
	for _, n := range []int64{4096, 4097, 32768, 32769, 1 << 21, 1<<21 + 1} {
		setup = append(setup, limitCase{args: fmt.Sprintf("tensor import f row%d in.npy", n), input: zeros("|u1", fmt.Sprint("1,", n), n)})
	}
	l.prepare(t, setup...)
	return l
}

// prepare changes what f is before each case.
func (l *cappedLadle) prepare(t *testing.T, setup ...limitCase) {
	for _, c := range setup {
		if code, message := l.run(t, 1024, c); code != "0" {
			t.Fatalf("%s: %s", c.args, message)
		}
	}
	l.file = l.read(t)
}

func (l *cappedLadle) read(t *testing.T) []byte {
	data, err := os.ReadFile(filepath.Join(l.dir, "f"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// command caps the heap with RLIMIT_DATA, which needs no rights. Only Linux enforces it.
func (l *cappedLadle) command(ctx context.Context, mebibytes int, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, mebibytes<<10), l.binary}, args...)...)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), "GOMAXPROCS=2", "GOMEMLIMIT=") // so that the machine does not matter
	return cmd
}

func (l *cappedLadle) run(t *testing.T, mebibytes int, c limitCase) (code, message string) {
	args := strings.Fields(c.args)
	if c.input != nil {
		path := filepath.Join(l.dir, args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "in.") })])
		defer os.RemoveAll(path)
		c.input.write(t, path)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := l.command(ctx, mebibytes, args...)
	cmd.Stderr = &stderr
	code = exitCode(cmd.Run())
	t.Logf("%v of CPU; %.200s", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), &stderr)
	return code, stderr.String()
}

// An outcome is what a case may end in.
type outcome int

const (
	passes outcome = iota
	passesIfItFits
	meetsItsLimit
	meetsTheCap
)

// try wants of a refusal one short line, and that nothing has changed.
func (l *cappedLadle) try(t *testing.T, name string, mebibytes int, want outcome, cases []limitCase) {
	for _, c := range cases {
		t.Run(name+"/"+c.name, func(t *testing.T) {
			code, message := l.run(t, mebibytes, c)
			left, _ := filepath.Glob(filepath.Join(l.dir, "*out.*"))
			changed := !bytes.Equal(l.read(t), l.file)
			if want != meetsItsLimit {
				c.want = noMemory
			}
			switch refusal := regexp.MustCompile(`^(ladle: note: .*\n)*ladle: .*(` + c.want + `).*\n$`); {
			case code == "0" && want <= passesIfItFits:
			case want == passes:
				t.Errorf("exit code %s", code)
			case code != "1" && code != "2" || len(message) > 1000 || !refusal.MatchString(message):
				t.Errorf("exit code %s and %d bytes; want one short message with %q", code, len(message), c.want)
			case changed || left != nil:
				t.Errorf("the file has changed, or it left one of %v", left)
			}
			for _, path := range left {
				os.Remove(path)
			}
			if changed {
				literal(string(l.file)).write(t, filepath.Join(l.dir, "f"))
			}
		})
	}
}

func (l *cappedLadle) serve(t *testing.T, mebibytes int) *service {
	s, err := launchCommand(l.dir, "f", l.command(context.WithoutCancel(t.Context()), mebibytes, "serve", "f"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if code := s.stop(syscall.SIGTERM); code != "0" {
			t.Errorf("the service ended with %s: %.500s", code, &s.log)
		}
	})
	return s
}

func TestLimitsUnderAMemoryCap(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces RLIMIT_DATA")
	}
	l := newCappedLadle(t)
	l.try(t, "at", 1024, passes, cheapLimits(0))
	l.try(t, "past", 1024, meetsItsLimit, slices.Concat(cheapLimits(1), largeLimits(1), excesses()))
	l.try(t, "cap", 256, meetsTheCap, beyondTheCap())
	l.try(t, "fits", 512, passes, []limitCase{
		{name: "unread field", args: importText, input: repeated(`{"text":"the","spans":[],"image":"`, "x", 8<<20, `"}`)},
		{name: "list", args: "list import f new in.json", input: repeated("[", `"`+letters(10)+`",`, 6_000_000, "0]")},
		{name: "dict", args: "dict import f new in.json", input: literal("{" + series(1_500_000, `"key-%d":0`, ",") + "}")},
		{name: "records in turn", args: importText, input: repeated("", `{"spans":[],"text":"`+strings.Repeat(".,", 1<<19)+`"}`+"\n", 4, "")},
	})
	if *costlyLimits {
		costly := slices.Concat(largeLimits(0), slowLimits(0))
		l.try(t, "costly at", 16<<10, passes, costly)
		l.try(t, "costly cap", 1024, passesIfItFits, costly)
		l.try(t, "costly past", 16<<10, meetsItsLimit, slices.Concat(slowLimits(1), slowExcesses()))
	}
	t.Run("served", func(t *testing.T) {
		s := l.serve(t, 256)
		l.file = l.read(t)
		l.try(t, "cap", 256, meetsTheCap, beyondTheCap())
		tryServiceLimits(t, s)
	})
	t.Run("stored", func(t *testing.T) { tryLargeObjects(t, l) })
}

// tryLargeObjects shows that a lack of memory passes neither for damage nor for a buffer that is not ready.
func tryLargeObjects(t *testing.T, l *cappedLadle) {
	tokenizer, err := os.ReadFile("../../examples/tokenizer.json")
	if err != nil {
		t.Fatal(err)
	}
	l.prepare(t,
		limitCase{args: "text import f padded notes.jsonl --tokenizer in.json", input: repeated(string(tokenizer), " ", 12<<20, "")},
		limitCase{args: "replay add f long in.npz", input: zipped("a.npy", npyHead("|u1", "10000000,")+letters(10_000_000))})
	l.try(t, "cap", 256, meetsTheCap, []limitCase{{name: "tokenizer", args: "text import f padded notes.jsonl --append"}})
	l.serve(t, 288).caller(t).wants(400, "not enough memory", "replay/sample", `{"name":"long","batch_size":1,"wait":true}`)
}

// tryServiceLimits passes those that no flag lowers, and those of the flags at their defaults.
func tryServiceLimits(t *testing.T, s *service) {
	const get = `{"name":"d"}`
	c := s.caller(t)
	c.wants(413, "--max-reply", "graph/sample", `{"name":"g","nodes":[{"ids":[0]}],"fanout":[67108865],"replace":true}`)
	c.wants(413, "--max-memory", "graph/sample", `{"name":"g","nodes":[{"ids":[0]}],"fanout":[16000000],"replace":true}`)
	c.wants(400, "not enough memory", "graph/sample", `{"name":"g","nodes":[{"ids":[0]}],"fanout":[2000000],"replace":true}`)
	c.wants(400, "128", "dict/edit", `{"name":"d","edits":[{"op":"set","key":"k","value":`+nested(129)+`}]}`)
	c.wants(400, "255", "dict/edit", `{"name":"d","edits":[{"op":"set","key":"k","value":1}]}`, "Idempotency-Key", letters(256))
	if status, _, _ := s.caller(t).try("POST", "/v1/dict/get", get, "Padding", letters(32<<10)); status != 431 { // a reset may cut the body
		t.Errorf("a long header gives %d", status)
	}
	for route, most := range map[string]int{"transaction/begin": 64, "snapshot/open": 4096} {
		c := s.caller(t)
		for range most {
			c.wants(200, "", route, "{}")
		}
		c.wants(413, fmt.Sprint(most), route, "{}")
	}
	c.wants(200, `"revision":0`, "dict/get", get)
}
