package tensor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

func newModel(t *testing.T, sizes tuning, shape ...int64) *model {
	m := &model{file: newFile(t, sizes), r: rand.New(rand.NewPCG(1, 1))}
	m.now = random(m.r, Uint8, shape...)
	m.create("x", m.now)
	return m
}

// near draws n rows among the given number from first on.
func (m *model) near(first, among int64, n int) []int64 {
	rows := make([]int64, n)
	for i := range rows {
		rows[i] = first + m.r.Int64N(among)
	}
	return rows
}

func (m *model) commitSet(rows []int64) {
	m.update(func(tx *store.Tx) error { return m.set(tx, rows) })
}

// expectAll gathers every row twice, so that the second gather may have a summary.
func (m *model) expectAll() {
	m.Helper()
	x := m.open("x")
	m.read(x, m.now)
	rows := make([]int64, x.Len())
	for i := range rows {
		rows[i] = int64(i)
	}
	for range 2 {
		var got Array
		must(0, x.Gather(m.ctx, &got, rows))
		m.expect(got, m.now)
	}
}

// In a long tensor the maps have coarse groups, in which rows that lie close together must be told apart.
func TestFewRowsOfManyAreFound(t *testing.T) {
	m := newModel(t, tuning{}, 150_000, 2)
	for step := range 40 {
		among := min(int64(1)<<(step%19), m.now.Shape[0])
		m.commitSet(m.near(m.r.Int64N(m.now.Shape[0]-among+1), among, 1<<m.r.IntN(9)))
		if step%8 == 7 {
			m.update(func(tx *store.Tx) error { return m.append(tx, random(m.r, Uint8, 9000, 2)) })
			m.expectAll()
		}
	}
}

func TestASummaryMayMergeOnlyTheNewestMaps(t *testing.T) {
	m := newModel(t, tuning{}, 5000, 64)
	for _, n := range []int{1000, 200, 50, 10} {
		m.commitSet(m.near(0, 2000, n))
	}
	x := m.open("x")
	s := summary{maps: x.overlay.maps()}
	must(0, x.read(func() { s.mergeNewest(x.overlay, 300) }))
	if len(x.overlay.stored) != 4 || len(s.maps) != 2 {
		t.Fatalf("%d maps became %d", len(x.overlay.stored), len(s.maps))
	}
	x.overlay.summary.Store(&s)
	rows := m.near(0, 2000, 5000)
	var got Array
	must(0, x.Gather(m.ctx, &got, rows))
	m.expect(got, rowsOf(m.now, rows))
}

func TestOverwritingATableCostsLittleMoreThanItsRows(t *testing.T) {
	for _, stride := range []int64{64, 400, 4096} {
		t.Run(fmt.Sprint(stride, " bytes"), func(t *testing.T) {
			const stepBytes, steps = 1 << 20, 12
			length, n := 8*stepBytes/stride, stepBytes/stride
			m := newModel(t, tuning{}, length, stride)
			rewrites := 0
			grown := m.newBytes(func() {
				for range steps {
					m.commitSet(m.near(0, length, int(n)))
					if m.open("x").overlay.empty() {
						rewrites++
					}
				}
			})
			if written := steps * n * stride; grown > 2*written || rewrites != 1 {
				t.Errorf("setting %d bytes took %d bytes and %d rewrites", written, grown, rewrites)
			}
			m.expectAll()
		})
	}
}

func TestTheLogIsBoundedByTheChunksThatItTouches(t *testing.T) {
	m := newModel(t, tuning{cellBytes: 1 << 16}, 16<<10, 256)
	for range 40 {
		m.commitSet(m.near(1000, 100, 100))
		if size := chunking.Size(m.open("x").stored.log); size > 1<<19 {
			t.Fatalf("the log of two chunks has %d bytes", size)
		}
	}
	m.expectAll()
}

func TestMergesThatAddAndReplaceRowsEmptyTheLog(t *testing.T) {
	f, r := newFile(t, tuning{}), rand.New(rand.NewPCG(1, 1))
	var keys []int64
	for step := range int64(12) {
		keys = append(keys, 1000+step)
		rows := random(r, Uint8, step+1, 40)
		opts := MergeOptions{Append: step > 0, Duplicates: KeepLast, Missing: Sparse}
		must(f.tryMerge("x", opts, Shard{Keys: Keys{Ints: keys}, Rows: rows}))
		x := f.open("x")
		f.expect(x, rows)
		if x.overlay.log.Len() > 2*x.Len() {
			t.Fatalf("the log has %d rows, and the tensor %d", x.overlay.log.Len(), x.Len())
		}
	}
}

// editLayout commits a change that fn makes to the tensor's layout.
func (m *model) editLayout(fn func(e *edit)) {
	m.update(func(tx *store.Tx) error {
		e := must(editOld(m.ctx, tx, "x", Options{}))
		fn(e)
		return e.commit()
	})
}

func TestThePatchesOfFormat1AreReadAndTakenOver(t *testing.T) {
	const length, stride = 20_000, 100
	m := newModel(t, tuning{cellBytes: 1 << 16}, length, stride)
	for _, n := range []int{1500, 700, 30, 1} {
		rows := slices.Compact(slices.Sorted(slices.Values(m.near(0, length, n))))
		values := random(m.r, Uint8, int64(len(rows)), stride)
		for i, row := range rows {
			copy(at(m.now, []int64{row}), at(values, []int64{int64(i)}))
		}
		m.editLayout(func(e *edit) {
			numbers, data := e.newRun(8), e.newRun(stride)
			must(numbers.Write(mapped.Bytes(rows)))
			must(data.Write(values.Data))
			e.next.patches = append(slices.Clone(e.next.patches), numbers.finish(), data.finish())
		})
	}
	m.expectAll()
	m.update(func(tx *store.Tx) error { return m.append(tx, random(m.r, Uint8, 5000, stride)) })
	m.expectAll()
	for _, n := range []int{1, 900, 2000} {
		m.commitSet(m.near(0, length+5000, n))
		m.expectAll()
		if x := m.open("x"); len(x.stored.patches) > 0 || x.overlay.empty() {
			t.Fatalf("there are %d runs of patches and %d logged rows", len(x.stored.patches), x.overlay.log.Len())
		}
	}
}

func TestCheckFindsAMapThatContradictsItself(t *testing.T) {
	for name, flip := range map[string]struct{ run, at int }{"a group's bit": {0, 3}, "a word's start": {0, 12}, "an entry's row": {1, 1}} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, tuning{}, 10_000, 64)
			m.commitSet([]int64{1, 2, 3, 5000, 9000})
			m.editLayout(func(e *edit) {
				data := must(e.old.object.ReadChunk(e.next.slotMaps[flip.run][0]))
				data[flip.at] ^= 0x10
				e.next.slotMaps = slices.Clone(e.next.slotMaps)
				e.next.slotMaps[flip.run] = run{e.put(data)}
			})
			m.expectError(must(Open(m.snapshot(), "x")).Check(m.ctx), store.ErrDamaged)
		})
	}
}
