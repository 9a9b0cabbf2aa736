package store

import (
	"bytes"
	"hash/crc32"
	"testing"

	"github.com/ladle/ladle/internal/engine/pack"
)

// FuzzPages overwrites part of a page. The walker must not panic, and Open must
// accept whatever Check does.
func FuzzPages(f *testing.F) {
	s := newSpecimen(f)
	for i := range s.nodes[:8] {
		f.Add(uint8(i), uint16(8+i), []byte{0xff, 0xff})
	}
	f.Fuzz(func(t *testing.T, node uint8, offset uint16, patch []byte) {
		image := bytes.Clone(s.image)
		copy(image[s.nodes[int(node)%len(s.nodes)].id*pageSize+uint64(offset%pageSize):], patch)
		file := bytes.NewReader(image)
		checked := (&pageReader{file: file, meta: s.meta}).check(ctx)
		for _, writer := range []bool{false, true} {
			if _, err := survey(file, s.meta, writer); err != nil && checked == nil {
				t.Fatalf("the full check passes, but not the survey: %v", err)
			}
		}
	})
}

// FuzzRows gives the decoders rows whose checksums are right. They must not
// panic, and what they accept must be fit to use.
func FuzzRows(f *testing.F) {
	entry := envelope{Data: []byte("d"), Chunks: []uint64{1, 100}}
	for _, row := range []any{entry, logRow{Parent: 1, Records: []envelope{entry}}, logRow{}, catalogRow{Since: 1, Object: 1, Kind: "k"}} {
		f.Add(uint64(2), must(pack.Marshal(row)))
	}
	f.Fuzz(func(t *testing.T, seq uint64, body []byte) {
		sealed := func(t table, k []byte) ([]byte, []byte) {
			return k, le.AppendUint32(append(make([]byte, 0, len(body)+crc32.Size), body...), t.checksum(k, body))
		}
		var accepted content
		if run, err := readLogRun(sealed(tableLogs, key(1, seq))); err == nil {
			if run.parent >= run.first || run.first > run.last {
				t.Fatalf("following %+v would not end", run)
			}
			accepted.log = run.records
		}
		if _, manifest, err := readManifest(sealed(tableManifests, manifestKey(1, seq))); err == nil {
			accepted.manifest = manifest
		}
		accepted.eachChunk(func(c Chunk) { same(t, c.size > 0 && c.size <= maxChunkBytes, true) })
		if name, end, _, err := readCatalogRow(sealed(tableCatalog, catalogKey("a", Version(seq)))); err == nil {
			same(t, []any{name, end}, []any{"a", seq})
		}
	})
}
