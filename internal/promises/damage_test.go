package promises

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

var flips = flag.Int("flips", 30, "how many damaged files TestDamage tries")

const (
	notFound = 3
	damaged  = 5
)

// spoil cuts the file short, or flips a bit: any, or one in a byte that is in use.
func spoil(r *rand.Rand, sound []byte) (what string, image []byte) {
	at, way := r.IntN(len(sound)), r.IntN(8)
	for way > 1 && sound[at] == 0 {
		at = r.IntN(len(sound))
	}
	if way == 0 {
		at = max(at%len(bytes.TrimRight(sound, "\x00")), 32) // with less, it is no Ladle file
		return fmt.Sprint("a cut to ", at), sound[:at]
	}
	image, bit := bytes.Clone(sound), r.IntN(8)
	image[at] ^= 1 << bit
	return fmt.Sprintf("bit %d of byte %d", bit, at), image
}

type lossReport struct {
	Version int
	Notes   []string
	Lost    []struct{ Name string }
}

func (l lossReport) names(line string) bool {
	return slices.ContainsFunc(l.Lost, func(lost struct{ Name string }) bool { return slices.Contains(strings.Fields(line), lost.Name) })
}

func TestDamage(t *testing.T) {
	file, r := folder(t, 1), rand.New(rand.NewPCG(1, 0))
	mustRun(t, file, recipe...)
	sound, want, counts := must(os.ReadFile(file)), observe(t.Context(), file), map[string]int{}
	for range *flips {
		what, image := spoil(r, sound)
		write(file, image)
		checked := run(t.Context(), file, "check FILE")
		for line, got := range observe(t.Context(), file) {
			if got != want[line] && (got.code != damaged || checked.code != damaged) {
				t.Fatalf("%s: %s gives %.300v, and check %.300v", what, line, got, checked)
			}
		}
		if checked.code == 0 {
			counts["were harmless"]++
			continue
		}
		counts[salvage(t, what, file, checked, want)]++
	}
	t.Logf("of %d damaged files: %v", *flips, counts)
}

// salvage holds the copy to what check has named, and says how it went.
func salvage(t *testing.T, what, file string, checked result, want view) string {
	copied := run(t.Context(), file, "backup FILE saved.ladle --salvage --overwrite")
	if checked.code != damaged || copied.code != 0 && copied.code != damaged {
		t.Fatalf("%s: check gives %v, and the salvage %v", what, checked, copied)
	}
	if copied.code == damaged {
		return "gave nothing"
	}
	var named, left lossReport
	must(0, json.Unmarshal([]byte(checked.output), &named))
	must(0, json.Unmarshal([]byte(copied.output), &left))
	if !slices.Equal(named.Lost, left.Lost) {
		t.Fatalf("%s: check names %v, but the salvage %v", what, named.Lost, left.Lost)
	}
	mustRun(t, "saved.ladle", "check FILE")
	for line, got := range observe(t.Context(), "saved.ladle") {
		got.output = strings.ReplaceAll(got.output, "saved.ladle", "FILE")
		mayLack := left.names(line) || len(left.Notes) > 0
		switch lists := strings.HasPrefix(line, "ls ") || strings.HasPrefix(line, "tag ") || strings.Contains(line, "history"); {
		case got == want[line], mayLack && got.code == notFound:
		case lists && got.code == 0 && (mayLack || strings.HasPrefix(line, "ls ") && len(left.Lost) > 0):
		case len(left.Notes) > 0 && !strings.Contains(want["ls FILE"].output, fmt.Sprintf(`{"version":%d,`, left.Version)): // it is an older one
		default:
			t.Fatalf("%s: after %s, %s gives %.300v, not %.300v", what, copied.output, line, got, want[line])
		}
	}
	mustRun(t, "saved.ladle", "dict set FILE after salvage 1", "gc FILE --keep-last 1", "check FILE")
	if len(left.Lost)+len(left.Notes) == 0 {
		return "were salvaged whole"
	}
	return "were salvaged in part"
}
