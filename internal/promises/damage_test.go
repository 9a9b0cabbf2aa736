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

type loss struct {
	Name        string
	First, Last int
}

type lossReport struct {
	Version int
	Notes   []string
	Lost    []loss
}

// names reports that a read is of an object that was lost at that version.
func (l lossReport) names(line string, version int) bool {
	return slices.ContainsFunc(l.Lost, func(lost loss) bool {
		return slices.Contains(strings.Fields(line), lost.Name) && lost.First <= version && version <= lost.Last
	})
}

// admits reports a note that some names, or tags, may be lost.
func (l lossReport) admits(what string) bool {
	return slices.ContainsFunc(l.Notes, func(note string) bool { return strings.Contains(note, what) })
}

// versionOf returns the version that a listing is of.
func versionOf(listing result) int {
	var ls struct{ Version int }
	must(0, json.Unmarshal([]byte(listing.output), &ls))
	return ls.Version
}

func TestDamage(t *testing.T) {
	file, r := folder(t, 1), rand.New(rand.NewPCG(1, 0))
	mustRun(t, file, recipe...)
	sound, want, counts := must(os.ReadFile(file)), observe(t.Context(), file), map[string]int{}
	write("sound.ladle", sound)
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
	head, baseline := versionOf(want["ls FILE"]), versionOf(want["ls FILE --at baseline"])
	if left.Version != head && !left.admits("commit") && !left.admits("versions after") {
		t.Fatalf("%s: the salvage ends early without a note: %s", what, copied.output)
	}
	for line, got := range observe(t.Context(), "saved.ladle") {
		right, version, tagged := want[line], left.Version, strings.HasSuffix(line, "baseline")
		if tagged {
			version = baseline
		} else if version != head && line != "tag FILE" {
			right = run(t.Context(), "sound.ladle", fmt.Sprint(line, " --at ", version))
		}
		listing := strings.HasPrefix(line, "ls ")
		mayLack := left.names(line, version) || left.admits("names") || tagged && (left.admits("tags") || left.Version < baseline)
		switch got.output = strings.ReplaceAll(got.output, "saved.ladle", "FILE"); {
		case got == right, mayLack && got.code == notFound:
		case got.code == 0 && listing && (mayLack || len(left.Lost) > 0):
		case got.code == 0 && line == "tag FILE" && (left.admits("tags") || left.Version != head):
		case got.code == 0 && strings.Contains(line, "history") && slices.ContainsFunc(left.Lost, func(l loss) bool { return left.names(line, l.First) }):
		default:
			t.Fatalf("%s: after %s, %s gives %.300v, not %.300v", what, copied.output, line, got, right)
		}
	}
	mustRun(t, "saved.ladle", "dict set FILE after salvage 1", "gc FILE --keep-last 1", "check FILE")
	if len(left.Lost)+len(left.Notes) == 0 {
		return "were salvaged whole"
	}
	return "were salvaged in part"
}
