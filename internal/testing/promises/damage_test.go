package promises

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/tensor"
)

var flips = flag.Int("flips", 40, "how many damaged files TestDamage tries")

const (
	notFound = 3
	damaged  = 5
)

const pageSize = 4096

// afterRecipe rewrites pages of every table, and replaces chunks that the objects' logs still list.
var afterRecipe = slices.Concat(slices.Repeat([]string{
	"tensor set FILE x rows.npy --rows 3,7",
	"replay add FILE buf examples/steps.npz --new-episodes",
	"text import FILE notes examples/notes.jsonl --append",
	"graph import FILE routes routes.csv --weight weight --append",
	"tag FILE later --force",
}, 3), []string{"list append FILE tasks 5", "dict set FILE config lr 0.02"})

// With these, the reads of each object at the newest version cover all of it, but for those in partlyRead.
var moreReads = []string{
	"dict export FILE trial OUT.json", "tensor export FILE keyed OUT.csv", "tensor export FILE ids OUT.npy",
	"graph export FILE shop OUT.csv --type item:rev_buys:user", "graph nodes FILE shop --type user",
	"graph sample FILE follows --nodes 3,7 --fanout 15,10 --seed 1", "replay export FILE copied OUT.safetensors",
	"text show FILE short --ids 1 --tokens", "text show FILE edited --ids 0,1 --tokens",
}

var partlyRead = []string{"store", "collab", "pair"}

// spoil damages the last of a file's images. It cuts it short, zeroes a page, gives a page its
// earlier content, or flips a bit: any, or one in a byte that is in use.
func spoil(r *rand.Rand, images [][]byte) (what string, image []byte) {
	sound := images[len(images)-1]
	at, way := r.IntN(len(sound)), r.IntN(12)
	for way > 1 && sound[at] == 0 {
		at = r.IntN(len(sound))
	}
	image = bytes.Clone(sound)
	switch way {
	case 0:
		at = max(at%len(bytes.TrimRight(sound, "\x00")), 32) // with less, it is no Ladle file
		return fmt.Sprint("a cut to ", at), sound[:at]
	case 2:
		clear(image[at&^(pageSize-1):][:pageSize])
		return fmt.Sprint("zeros in page ", at/pageSize), image
	case 3, 4, 5:
		for {
			age := 1 + r.IntN(len(images)-1)
			old := images[len(images)-1-age]
			page := r.IntN(min(len(old), len(sound)) / pageSize)
			if copy(image[page*pageSize:][:pageSize], old[page*pageSize:]); !bytes.Equal(image, sound) {
				return fmt.Sprintf("page %d as it was %d commands before", page, age), image
			}
		}
	}
	bit := r.IntN(8)
	image[at] ^= 1 << bit
	return fmt.Sprintf("bit %d of byte %d", bit, at), image
}

type loss struct {
	Name        string
	First, Last int
}

type lossReport struct {
	Version       int
	Notes         []string
	Lost          []loss
	EndsEarly     bool `json:"ends_early"`
	SourceVersion int  `json:"source_version"`
}

// names reports that a read is of an object that was lost at that version, or of one above that.
func (l lossReport) names(line string, version int) bool {
	return slices.ContainsFunc(l.Lost, func(lost loss) bool {
		top, _, _ := strings.Cut(lost.Name, "/")
		return slices.Contains(strings.Fields(line), top) && lost.First <= version && version <= lost.Last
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

// A specimen is a file of every kind, to be damaged.
type specimen struct {
	file   string
	images [][]byte // after each of its last commands
	want   view
}

func newSpecimen(t *testing.T) specimen {
	s := specimen{file: folder(t, 1)}
	mustRun(t, s.file, recipe...)
	for _, line := range afterRecipe {
		mustRun(t, s.file, line)
		s.images = append(s.images, must(os.ReadFile(s.file)))
	}
	mustRun(t, s.file, moreReads...)
	s.want = observe(t.Context(), s.file, moreReads...)
	write("sound.ladle", s.images[len(s.images)-1])
	return s
}

// try reads, checks and salvages a damaged image, and says how it went.
func (s specimen) try(t *testing.T, what string, image []byte) string {
	write(s.file, image)
	checked := run(t.Context(), s.file, "check FILE")
	unreadable := map[string]bool{}
	for line, got := range observe(t.Context(), s.file, moreReads...) {
		if got != s.want[line] && (got.code != damaged || checked.code != damaged) {
			t.Fatalf("%s: %s gives %.300v, and check %.300v", what, line, got, checked)
		}
		if got != s.want[line] {
			unreadable[subject(line)] = true
		}
	}
	if checked.code == 0 {
		return "were harmless"
	}
	return salvage(t, what, s.file, checked, s.want, unreadable)
}

func TestDamage(t *testing.T) {
	s, r, counts := newSpecimen(t), rand.New(rand.NewPCG(1, 0)), map[string]int{}
	for range *flips {
		what, image := spoil(r, s.images)
		counts[s.try(t, what, image)]++
	}
	t.Logf("of %d damaged files: %v", *flips, counts)
}

// chunkStarts finds the data of the chunks of up to 64 KiB, by their closing sizes and their first checksums.
func chunkStarts(image []byte) (starts []int) {
	for end := 12; end <= len(image); end++ {
		stated := binary.LittleEndian.Uint64(image[end-8:])
		size := int(stated)
		if stated == 0 || stated > 1<<16 || end < size+128 {
			continue
		}
		start, sum, id := end-12-size, end-12, end-12-size-8
		if size == pageSize {
			id = start - 32
		} else if size > pageSize {
			start = end - 8 - size
			sum = start - 64
			id = sum - 32
		}
		sealed := slices.Concat([]byte("chunks"), image[id:id+8], make([]byte, 8), image[start:start+min(size, pageSize)])
		if crc32.Checksum(sealed, crc32.MakeTable(crc32.Castagnoli)) == binary.LittleEndian.Uint32(image[sum:]) {
			starts = append(starts, start)
		}
	}
	return starts
}

func TestASalvageRebuildsTheIndexOfADict(t *testing.T) {
	file := folder(t, 1)
	mustRun(t, file, "dict import FILE d settings.json")
	reads := []string{"dict export FILE d OUT.json", "dict get FILE d k0", "dict get FILE d k2099", "dict get FILE d missing"}
	var want []result
	for _, line := range reads {
		want = append(want, run(t.Context(), file, line))
	}
	image := must(os.ReadFile(file))
	image[bytes.LastIndex(image, []byte("k999"))+2*pageSize] ^= 1 // that is the last entry, and 18 KiB of slots follow
	write(file, image)
	if checked := run(t.Context(), file, "check FILE"); checked.code != damaged {
		t.Fatalf("check gives %v", checked)
	}
	mustRun(t, file, "backup FILE saved.ladle --salvage")
	mustRun(t, "saved.ladle", "check FILE")
	for i, line := range reads {
		if got := run(t.Context(), "saved.ladle", line); got != want[i] {
			t.Errorf("%s gives %v, not %v", line, got, want[i])
		}
	}
}

func TestASalvageRebuildsTheIndexOfAText(t *testing.T) {
	file := folder(t, 1)
	var records []byte
	for i := range 40 {
		records = fmt.Appendf(records, `{"id": "doc-%d", "text": "the depot", "spans": []}`+"\n", i)
	}
	write("named.jsonl", records)
	mustRun(t, file, "text import FILE t named.jsonl --tokenizer examples/tokenizer.json --chunk-bytes 256")
	const read = "text show FILE t --ids doc-0,doc-20,doc-39"
	want, image := run(t.Context(), file, read), must(os.ReadFile(file))
	image[bytes.LastIndex(image, binary.LittleEndian.AppendUint64(nil, xxh3.HashString("doc-20")))] ^= 1
	write(file, image)
	if got := run(t.Context(), file, read); got.code != damaged {
		t.Fatalf("the damaged file gives %v", got)
	}
	mustRun(t, file, "backup FILE saved.ladle --salvage")
	mustRun(t, "saved.ladle", "check FILE")
	if got := run(t.Context(), "saved.ladle", read); got != want {
		t.Errorf("the salvage gives %v, not %v", got, want)
	}
}

func TestASalvageKeepsObjectsThatCanSpareAChunk(t *testing.T) {
	short.Skip(t)
	s, spared := newSpecimen(t), map[string]bool{}
	sound, head := s.images[len(s.images)-1], versionOf(s.want["ls FILE"])
	for _, start := range chunkStarts(sound) {
		image := bytes.Clone(sound)
		image[start] ^= 1
		write(s.file, image)
		var report struct {
			lossReport
			Problems []string
		}
		must(0, json.Unmarshal([]byte(run(t.Context(), s.file, "check FILE").output), &report))
		if len(report.Problems) == 0 || slices.ContainsFunc(report.Lost, func(l loss) bool { return l.Last == head }) {
			continue
		}
		if name := strings.Split(report.Problems[0], `"`)[1]; !spared[name] || *flips > 100 {
			spared[name] = true
			s.try(t, report.Problems[0], image)
		}
	}
	// The first three have replaced chunks, and the others indexes.
	for _, name := range []string{"x", "notes", "buf", "routes", "shop", "keyed", "ids", "short"} {
		if !spared[name] {
			t.Errorf("%s is lost with any of its chunks", name)
		}
	}
}

// The first block of a patch is overwritten by a later patch, and its second block is still read.
func TestASalvageKeepsTheRestOfAChunk(t *testing.T) {
	file := folder(t, 1)
	const width = 1 << 14 // a row is a block
	old := slices.Concat(slices.Repeat([]float32{1.25}, width), slices.Repeat([]float32{2.25}, width))
	writeArray("x.npy", tensor.Of(make([]float32, 40*width), 40, width))
	writeArray("old.npy", tensor.Of(old, 2, width))
	writeArray("new.npy", tensor.Of(slices.Repeat([]float32{3.25}, width), 1, width))
	mustRun(t, file, "tensor import FILE x x.npy", "tensor set FILE x old.npy --rows 0,1", "tensor set FILE x new.npy --rows 0")
	const export = "tensor export FILE x OUT.npy"
	sound, want := must(os.ReadFile(file)), run(t.Context(), file, export)
	for block, last := range []int{2, 3} {
		image := bytes.Clone(sound)
		image[bytes.Index(image, tensor.Of(old[block*width:][:width]).Data)] ^= 1
		write(file, image)
		for _, from := range []string{file, "saved.ladle"} { // a salvage of the salvage loses no more
			var left lossReport
			must(0, json.Unmarshal([]byte(run(t.Context(), from, "backup FILE next.ladle --salvage").output), &left))
			must(0, os.Rename("next.ladle", "saved.ladle"))
			mustRun(t, "saved.ladle", "check FILE")
			if from == file && !slices.Equal(left.Lost, []loss{{"x", 2, last}}) || from != file && len(left.Lost) > 0 {
				t.Fatalf("block %d takes %v from %s", block, left.Lost, from)
			}
			if got := run(t.Context(), "saved.ladle", export); block == 0 && got != want {
				t.Fatalf("the salvage gives %v, not %v", got, want)
			}
		}
	}
}

func TestASalvageThroughAService(t *testing.T) {
	s := newSpecimen(t)
	t.Setenv("LADLE_SOCKET_DIR", must(os.MkdirTemp("", "ladle"))) //nolint:usetesting // the test's own is too long for a socket
	defer os.RemoveAll(os.Getenv("LADLE_SOCKET_DIR"))
	sound := s.images[len(s.images)-1]
	for _, at := range []int{chunkStarts(sound)[0], 20} { // a chunk, and a meta page
		image := bytes.Clone(sound)
		image[at] ^= 1
		write(s.file, image)
		const line = "backup FILE saved.ladle --salvage --overwrite"
		alone := run(t.Context(), s.file, line)
		write(s.file, sound)
		stop := serve(t.Context(), t, s.file)
		f := must(os.OpenFile(s.file, os.O_WRONLY, 0))
		must(f.WriteAt(image[at:at+1], int64(at)))
		must(0, f.Close())
		if served := run(t.Context(), s.file, line); served != alone || served.code != 0 {
			t.Errorf("the service gives %v, and the command alone %v", served, alone)
		}
		stop()
		mustRun(t, "saved.ladle", "check FILE")
	}
}

// subject names the one object whose newest content a read is of, or is "".
func subject(line string) string {
	words := strings.Fields(line)
	if words[1] == "FILE" || words[1] == "history" || words[1] == "score" || slices.Contains(partlyRead, words[3]) {
		return ""
	}
	for _, option := range []string{"--at", "--revision", "--node-features"} {
		if slices.Contains(words, option) {
			return ""
		}
	}
	return words[3]
}

// salvage holds the copy to what check has named and to what could be read, and says how it went.
func salvage(t *testing.T, what, file string, checked result, want view, unreadable map[string]bool) string {
	copied := run(t.Context(), file, "backup FILE saved.ladle --salvage --overwrite")
	if checked.code != damaged || copied.code != 0 && copied.code != damaged {
		t.Fatalf("%s: check gives %v, and the salvage %v", what, checked, copied)
	}
	mustKeep := func(line string) bool {
		name := subject(line)
		return name != "" && !unreadable[name] && want[line].code == 0
	}
	if copied.code == damaged {
		if slices.ContainsFunc(reads, mustKeep) {
			t.Fatalf("%s: some objects can be read, but the salvage gives %v", what, copied)
		}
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
	if left.Version != head && (!left.EndsEarly || !left.admits("commit")) || left.SourceVersion != 0 && left.SourceVersion != head {
		t.Fatalf("%s: the file had version %d, but the salvage says %s", what, head, copied.output)
	}
	for line, got := range observe(t.Context(), "saved.ladle", moreReads...) {
		right, version, tagged := want[line], left.Version, strings.HasSuffix(line, "baseline")
		if tagged {
			version = baseline
		} else if version != head && line != "tag FILE" {
			right = run(t.Context(), "sound.ladle", fmt.Sprint(line, " --at ", version))
		}
		listing := strings.HasPrefix(line, "ls ")
		mayLack := left.names(line, version) || left.admits("names") || tagged && (left.admits("tags") || left.Version < baseline)
		switch got.output = strings.ReplaceAll(got.output, "saved.ladle", "FILE"); {
		case mustKeep(line) && got != want[line]:
			t.Fatalf("%s: the object reads right, but %s gives %.300v after %s", what, line, got, copied.output)
		case got == right, mayLack && got.code == notFound:
		case got.code == 0 && listing && (mayLack || len(left.Lost) > 0):
		case got.code == 0 && line == "tag FILE" && (left.admits("tags") || left.Version != head):
		case got.code == 0 && strings.Contains(line, "history") && slices.ContainsFunc(left.Lost, func(l loss) bool { return left.names(line, l.First) }):
		default:
			t.Fatalf("%s: after %s, %s gives %.300v, not %.300v", what, copied.output, line, got, right)
		}
	}
	mustRun(t, "saved.ladle", "dict set FILE after salvage 1", "compact FILE", "gc FILE --keep-last 1", "check FILE")
	if len(left.Lost)+len(left.Notes) == 0 {
		return "were salvaged whole"
	}
	return "were salvaged in part"
}
