package store

import (
	"bufio"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"
)

var kills = flag.Int("kills", 40, "how many times TestKills kills a writer")

func TestKills(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var path, printed string
	whileStaging := 0
	for i := range *kills {
		if i%20 == 0 {
			path, printed = tempPath(t), ""
		}
		cmd := child(t, nil, "workload", path, "1000", "sync", "compact")
		cmd.Stderr = os.Stderr
		out := bufio.NewReader(must(cmd.StdoutPipe()))
		ok(t, cmd.Start())
		for range 1 + r.IntN(8) {
			printed += must(out.ReadString('\n'))
		}
		time.Sleep(time.Duration(r.IntN(3000)) * time.Microsecond) // to land anywhere within a commit
		ok(t, cmd.Process.Kill())
		printed += string(must(io.ReadAll(out)))
		same(t, cmd.Wait(), "signal: killed")

		staged, err := verifyWorkload(path, printed)
		if err != nil {
			t.Fatalf("kill %d: %v", i, err)
		}
		if staged {
			whileStaging++
		}
	}
	t.Logf("%d kills, %d of them with chunks staged", *kills, whileStaging)
}
