package graph

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

func TestDamageIsReportedOnlyWhereItLies(t *testing.T) {
	const nodes = 60000
	src, dst := make([]int64, nodes), make([]int64, nodes)
	for i := range int64(nodes) {
		src[i], dst[i] = i, i
	}
	db := newDB(t)
	create(t, db, FromSlices(src, dst), BuildOptions{})
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	file := must(os.ReadFile(db.Path()))
	records := must(binary.Append(nil, binary.LittleEndian, []uint16{50000, 50000, 50001, 50001}))
	file[bytes.Index(file, records)] ^= 1
	if err := os.WriteFile(db.Path(), file, 0o600); err != nil {
		t.Fatal(err)
	}

	db = must(store.Open(t.Context(), db.Path(), store.Options{ReadOnly: true}))
	defer db.Close()
	g, opts := must(Open(must(db.Snapshot()), "g")), SampleOptions{Fanout: []int{1}, Threads: 2}
	equal(t, "an edge in a sound block", must(g.Sample(t.Context(), Nodes{IDs: []int64{7}}, opts)).Edges[0].Edge, []int64{7})
	for _, seeds := range [][]int64{{50000}, {50000}, src} {
		_, err := g.Sample(t.Context(), Nodes{IDs: seeds}, opts)
		wantError(t, err, store.ErrDamaged, `test.ladle is damaged: graph "g": chunk`)
	}
	wantError(t, g.Export(t.Context(), io.Discard, ExportOptions{}), store.ErrDamaged, "wrong checksum")
}

// Whichever chunk has a wrong checksum, a sample is an error or is unchanged.
func TestDamageNeverChangesASample(t *testing.T) {
	short.Skip(t)
	db := newDB(t)
	sound := smallShop(t, db)
	var want []*Sample
	everyRequest(sound, []int{2, All}, func(seeds Seeds, opts SampleOptions) {
		want = append(want, must(sound.Sample(t.Context(), seeds, opts)))
	})
	file := must(os.ReadFile(db.Path()))
	for i, array := range sound.specs.arrays() {
		t.Run(fmt.Sprint("array ", i), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "damaged.ladle")
			if err := os.WriteFile(path, damageChunk(file, must(sound.object.ReadChunk(array.chunks[0]))), 0o600); err != nil {
				t.Fatal(err)
			}
			db := must(store.Open(t.Context(), path, store.Options{ReadOnly: true}))
			defer db.Close()
			g, i := must(Open(must(db.Snapshot()), "g")), 0
			everyRequest(g, []int{2, All}, func(seeds Seeds, opts SampleOptions) {
				if s, err := g.Sample(t.Context(), seeds, opts); err != nil {
					wantError(t, err, store.ErrDamaged, "wrong checksum")
				} else if !reflect.DeepEqual(s, want[i]) {
					sameSample(t, "sample", s, want[i])
				}
				i++
			})
			wantError(t, g.Check(t.Context()), store.ErrDamaged, "wrong checksum")
		})
	}
}

// damageChunk returns a copy of file in which each small chunk that holds data has
// a wrong bit. One lies between its number and the checksum of both.
func damageChunk(file, data []byte) []byte {
	file = slices.Clone(file)
	size := binary.LittleEndian.AppendUint64(nil, uint64(len(data)))
	for at := 8; at+len(data)+crc32.Size < len(file); at++ {
		if !bytes.HasPrefix(file[at+len(data)+crc32.Size:], size) {
			continue
		}
		sum := crc32.Checksum(slices.Concat([]byte("chunks"), file[at-8:at], make([]byte, 8), data), crc32.MakeTable(crc32.Castagnoli))
		if binary.LittleEndian.Uint32(file[at+len(data):]) == sum {
			file[at] ^= 1
		}
	}
	return file
}

// A rawEntry is a manifest or a log record, with the bytes of its chunks.
type rawEntry struct {
	data   []byte
	chunks [][]byte
}

func rawEntries(g *Graph) (entries []rawEntry) {
	for _, e := range slices.Concat([]store.Entry{g.object.Manifest()}, g.object.Log()) {
		raw := rawEntry{data: e.Data}
		for _, c := range e.Chunks {
			raw.chunks = append(raw.chunks, must(g.object.ReadChunk(c)))
		}
		entries = append(entries, raw)
	}
	return entries
}

// rewrite stores entries, with valid checksums, as the graph "g" of tx.
func rewrite(t *testing.T, tx *store.Tx, entries []rawEntry) (*Graph, error) {
	err, add := tx.Remove("g"), tx.Create
	for _, raw := range entries {
		entry := store.Entry{Data: raw.data}
		for _, chunk := range raw.chunks {
			entry.Chunks = append(entry.Chunks, must(tx.Put(t.Context(), chunk)))
		}
		err, add = errors.Join(err, add("g", Kind, entry)), tx.Append
	}
	if err != nil {
		t.Fatal(err)
	}
	return Open(tx, "g")
}

func smallKeyedGraph(t testing.TB, db *store.DB) *Graph {
	return create(t, db, fromText("src,dst\nann,bo\nbo,cy\ncy,ann\nann,ann\ndi,bo\n"), BuildOptions{Undirected: true})
}

// Only in a graph that has deleted edges may a wrong byte pass, and only one that
// nothing reads.
func TestCheckNoticesEveryWrongByte(t *testing.T) {
	short.Skip(t)
	for name, build := range map[string]func(testing.TB, *store.DB) *Graph{"plain": smallKeyedGraph, "shop": smallShop} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t)
			sound := build(t, db)
			entries, want := rawEntries(sound), allThatIsRead(t, sound)
			verdict := func() string {
				tx := must(db.Begin())
				defer tx.Abort()
				g := must(rewrite(t, tx, entries))
				switch err := g.Check(t.Context()); {
				case errors.Is(err, store.ErrDamaged):
					return "noticed"
				case err != nil:
					return err.Error()
				case !reflect.DeepEqual(allThatIsRead(t, g), want):
					return "the check passes, but the graph reads differently"
				}
				return "unread"
			}
			if v := verdict(); v != "unread" {
				t.Fatalf("with no wrong byte: %s", v)
			}
			for e, entry := range entries {
				for i, chunk := range entry.chunks {
					for j := range chunk {
						chunk[j] ^= 2
						if v := verdict(); v != "noticed" && (v != "unread" || len(sound.relations[0].Deleted.Items) == 0) {
							t.Errorf("entry %d, chunk %d, byte %d: %s", e, i, j, v)
						}
						chunk[j] ^= 2
					}
				}
			}
		})
	}
}

// allThatIsRead lists the content of g, its nodes' times and a sample of each kind.
func allThatIsRead(t *testing.T, g *Graph) []any {
	read := []any{graphContent(t, g)}
	for _, nodeType := range g.NodeTypes() {
		for node := range nodeType.Count {
			read = append(read, must(g.Sample(t.Context(), Nodes{Type: nodeType.Name, IDs: []int64{node}}, SampleOptions{})).Times)
		}
	}
	everyRequest(g, []int{2, All}, func(seeds Seeds, opts SampleOptions) {
		s, err := g.Sample(t.Context(), seeds, opts)
		read = append(read, s, err)
	})
	return read
}

// Whatever the manifest, the log and the arrays say, reading them gives an error
// or a sample that refers only to its own nodes.
func FuzzStoredGraph(f *testing.F) {
	db := newDB(f)
	graphs := []*Graph{smallKeyedGraph(f, db), smallShop(f, db)}
	for which, g := range graphs {
		for e, entry := range rawEntries(g) {
			f.Add(uint8(which), uint8(e), entry.data, uint8(0), uint8(0), uint8(0))
			for chunk := range entry.chunks {
				f.Add(uint8(which), uint8(e), entry.data, uint8(chunk), uint8(0), uint8(200))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which, entry uint8, data []byte, chunk, at, flip uint8) {
		entries := rawEntries(graphs[int(which)%len(graphs)])
		e := &entries[int(entry)%len(entries)]
		c := e.chunks[int(chunk)%len(e.chunks)]
		e.data = data
		c[int(at)%len(c)] ^= flip
		tx := must(db.Begin())
		defer tx.Abort()
		g, err := rewrite(t, tx, entries)
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrFormat) {
				t.Fatal(err)
			}
			return
		}
		checked := g.Check(t.Context())
		everyRequest(g, []int{2, All}, func(seeds Seeds, opts SampleOptions) {
			s, err := g.Sample(t.Context(), seeds, opts)
			if checked == nil && errors.Is(err, store.ErrDamaged) {
				t.Fatalf("the check passed, but: %v", err)
			}
			if err == nil && !selfContained(g, s) {
				t.Fatalf("%+v with %+v gave %+v", seeds, opts, s)
			}
		})
	})
}

// selfContained says that the nodes of s are in g, and that its edges and links
// join those.
func selfContained(g *Graph, s *Sample) bool {
	ok, sizes := true, map[string]int64{}
	below := func(n int64, lists ...[]int64) {
		ok = ok && !slices.ContainsFunc(slices.Concat(lists...), func(i int64) bool { return i < 0 || i >= n })
	}
	for _, set := range s.Nodes {
		sizes[set.Type] = int64(len(set.Node))
		below(must(g.NodeType(set.Type)).Count, set.Node)
	}
	for _, set := range s.Edges {
		below(sizes[set.Type.Src], set.Row)
		below(sizes[set.Type.Dst], set.Col)
	}
	below(sizes[s.Links.Type.Src], s.Links.Src)
	below(sizes[s.Links.Type.Dst], s.Links.Dst, s.Links.NegativeDst)
	return ok
}
