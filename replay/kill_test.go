package replay

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

var kills = flag.Int("kills", 30, "how many times TestKills kills a writer, in each mode")

func TestMain(m *testing.M) {
	if path := os.Getenv("REPLAY_TEST_WRITER"); path != "" {
		writeUntilKilled(path, os.Args[1] == "true")
	}
	if path := os.Getenv("REPLAY_TEST_ROLLOUTS"); path != "" {
		handleRolloutsUntilKilled(path)
	}
	os.Exit(m.Run())
}

// The workload is fixed by its position: call 2k adds the rows from 7k on, and call 2k+1 gives the
// newest and an older one the priority 2k+1. So a file shows how many calls it has.
const killRows, killCapacity, killWidth = 7, 300, 200

func writeUntilKilled(path string, buffered bool) {
	ctx, opts := context.Background(), Options{Buffered: buffered}
	if buffered {
		opts.FlushInterval = time.Millisecond
	}
	db := must(store.Open(ctx, path, store.Options{}))
	b := must(Open(db, "buf", opts))
	ids := must(OpenView(must(db.Snapshot()), "buf")).IDs()
	for call := callsIn(must(b.Stats(0))); ; call++ {
		if call%2 == 1 {
			must(b.Update(ctx, []int64{ids[len(ids)-1], ids[max(0, len(ids)-100)]}, []float64{float64(call), float64(call)}))
		} else {
			values := make([]int64, killRows*killWidth)
			for i := range values {
				values[i] = call/2*killRows + int64(i/killWidth)
			}
			added := must(b.Add(ctx, Rows{Fields: map[string]tensor.Array{"x": tensor.Of(values, killRows, killWidth)}, Priorities: make([]float64, killRows)}))
			ids = append(ids, count(int(added.First), killRows)...)
			fmt.Println("ids", added.First)
		}
		if !buffered || call%9 == 0 {
			must(b.Flush(ctx))
			fmt.Println("durable", call+1)
		}
	}
}

func callsIn(s Stats) int64 { return max(2*s.Added/killRows-1, int64(s.Largest)+min(s.Added, 1), 0) }

// runAndKill closes the file, and runs on it the writer that a variable names. It kills that a delay after so many lines,
// and returns all that it has printed.
func (f *file) runAndKill(variable string, lines int, delay time.Duration, args ...string) (printed string) {
	ok(f.db.Close())
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), variable+"="+f.db.Path()), os.Stderr
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	ok(cmd.Start())
	for range lines {
		printed += must(out.ReadString('\n'))
	}
	time.Sleep(delay)
	ok(cmd.Process.Kill())
	printed += string(must(io.ReadAll(out)))
	f.same(cmd.Wait(), "signal: killed")
	return printed
}

func TestKills(t *testing.T) {
	for _, buffered := range []bool{false, true} {
		r := rand.New(rand.NewPCG(1, 0))
		f := newFile(t, Spec{Capacity: killCapacity, Alpha: 1, Fields: []Field{{"x", tensor.Int64, tensor.Shape{killWidth}}}}, Options{})
		var acknowledged, nextID int64
		for range *kills {
			printed := f.runAndKill("REPLAY_TEST_WRITER", 1+r.IntN(100), time.Duration(r.IntN(3000))*time.Microsecond, fmt.Sprint(buffered))
			for line := range strings.Lines(printed) {
				var word string
				var n int64
				if must(fmt.Sscan(line, &word, &n)); word == "durable" {
					acknowledged = n
				} else if n < nextID {
					t.Fatalf("the id %d was given twice", n)
				} else {
					nextID = n + killRows
				}
			}
			f.reopen()
			must(f.db.Check(t.Context()))
			f.view("", func(v *View) { verifyCalls(f, v, acknowledged) })
		}
	}
}

// verifyCalls checks that a view has exactly the first so many calls, and at least the acknowledged.
func verifyCalls(f *file, v *View, acknowledged int64) {
	stats := must(v.Stats(0))
	calls := callsIn(stats)
	if calls < acknowledged || stats.Added%killRows != 0 {
		f.Fatalf("%d calls were acknowledged, but the file has %d, with %d rows", acknowledged, calls, stats.Added)
	}
	want := make([]float64, stats.Added)
	for call := int64(1); call < calls; call += 2 {
		rows := (call + 1) / 2 * killRows
		want[rows-1], want[max(0, rows-100)] = float64(call), float64(call)
	}
	first := stats.Added - stats.Len
	f.same(v.Priorities(), want[first:])
	for i, x := range ints(must(v.Field(f.Context(), "x"))) {
		if x != first+int64(i/killWidth) {
			f.Fatalf("row %d has %d", i/killWidth, x)
		}
	}
}

// handleRolloutsUntilKilled adds groups, scores all but the newest two, and takes some. It prints each call
// before it makes it, and "done" after. A rollout's tokens count up from its version.
func handleRolloutsUntilKilled(path string) {
	ctx, batch := context.Background(), new(Batch)
	b := must(Open(must(store.Open(ctx, path, store.Options{})), "buf", Options{}))
	for {
		_, added, _ := b.Counts()
		one := rollout{version: added, prompt: fmt.Sprint(added), tokens: count(int(added), 700), reward: math.NaN(), priority: 1}
		fmt.Println("add", added)
		must(b.Add(ctx, rolloutRows([]rollout{one, one})))
		fmt.Println("done", 0)

		ok(b.Get(batch, GetOptions{Lacking: "reward"}))
		for i := 0; i+4 < len(batch.IDs); i += 2 {
			fmt.Println("score", ints(batch.Fields["version"])[i])
			must(b.Set(ctx, batch.IDs[i:i+2], Rows{Fields: map[string]tensor.Array{"reward": tensor.Of([]float64{1, 1})}}))
			fmt.Println("done", 0)
		}

		o := SampleOptions{BatchSize: 1, Groups: true, Seed: uint64(added)}
		for must(b.Len()) > 20 {
			o.Peek = true
			ok(b.Sample(ctx, batch, o))
			fmt.Println("take", ints(batch.Fields["version"])[0])
			o.Peek = false
			ok(b.Sample(ctx, batch, o))
			fmt.Println("done", 0)
		}
	}
}

func TestKillsLoseNoRollout(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	f := newFile(t, rolloutSpec(64, Rollouts{Group: "prompt", GroupSize: 2, MaxDraws: 1, Later: []string{"reward"}}), Options{})
	scored := map[int64]bool{} // by the version of each group that is there
	for range *kills {
		printed := f.runAndKill("REPLAY_TEST_ROLLOUTS", 1+r.IntN(60), time.Duration(r.IntN(2000))*time.Microsecond)

		// The file has the calls that were done, and perhaps the one that was under way.
		next := maps.Clone(scored)
		for line := range strings.Lines(printed) {
			var call string
			var version int64
			must(fmt.Sscan(line, &call, &version))
			switch call {
			case "done":
				scored = maps.Clone(next)
			case "take":
				delete(next, version)
			default:
				next[version] = call == "score"
			}
		}
		f.reopen()
		b, found := new(Batch), map[int64]bool{}
		ok(f.Get(b, GetOptions{}))
		for i, version := range ints(b.Fields["version"]) {
			found[version] = b.Filled["reward"][i]
			f.same(ints(b.Fields["tokens"])[700*i:][:700], count(int(version), 700))
		}
		if len(b.IDs) != 2*len(found) || !maps.Equal(found, scored) && !maps.Equal(found, next) {
			t.Fatalf("the file has %d rows in %v, not %v or %v", len(b.IDs), found, scored, next)
		}
		scored = found
	}
}
