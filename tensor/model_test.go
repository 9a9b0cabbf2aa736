package tensor

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

// Random changes of a tensor give, at every version, what they give in memory.
func TestModel(t *testing.T) {
	for seed := range short.Seeds(uint64(24)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			m := &model{file: newFile(t, tuning{cellBytes: 64 << r.IntN(12), bufferBytes: 64 << r.IntN(8)}), r: r, versions: map[store.Version]Array{}}
			row := []Shape{{}, {3}, {2, 5}, {0}, {3, 1, 2}, {33}, {70_000}, {1500}}[seed%8]
			m.now = random(r, DType(1+r.IntN(int(Float64))), row.withRows(m.count(row, 400))...)
			m.create("x", m.now)
			for range 70 {
				m.versions[m.db.Head()] = m.now
				m.change()
				m.read(m.open("x"), m.now)
			}
			old := m.open("x")
			for version, want := range m.versions {
				snap := must(m.db.SnapshotAt(version))
				m.expect(must(Open(snap, "x")), want)
				m.diff(must(Open(snap, "x")), want, old)
				snap.Close()
			}
			must(m.db.GC(m.ctx, store.GCOptions{KeepLast: 1}))
			must(m.db.Compact(m.ctx))
			m.read(old, m.now)
			m.read(m.open("x"), m.now)
		})
	}
}

type model struct {
	*file
	r        *rand.Rand
	now      Array
	versions map[store.Version]Array
}

// count is up to most, and smaller for large rows.
func (m *model) count(row Shape, most int64) int64 {
	return m.r.Int64N(1 + min(most, 1+most*40/max(row.elements(), 1)))
}

func (m *model) someRows(a Array, most int64) (rows []int64) {
	for range min(a.Shape[0], 1) * m.count(a.Shape.row(), most) {
		rows = append(rows, m.r.Int64N(2*a.Shape[0])-a.Shape[0])
	}
	return rows
}

func (m *model) change() {
	switch row, n := m.now.Shape.row(), m.r.IntN(20); n {
	case 0:
		version := 1 + store.Version(m.r.IntN(int(m.db.Head())))
		must(m.db.Rollback(m.ctx, version, store.RollbackOptions{}))
		m.now = m.versions[version]
	case 1:
		m.create("x", m.now)
	default:
		m.update(func(tx *store.Tx) (err error) {
			for i := m.r.IntN(3); err == nil && i >= 0; i-- {
				if n < 8 && len(m.now.Data) < 1<<21 {
					err = m.append(tx, random(m.r, m.now.DType, row.withRows(m.count(row, 1<<m.r.IntN(7)))...))
				} else {
					err = m.set(tx, m.someRows(m.now, 1<<m.r.IntN(5)))
				}
			}
			return err
		})
	}
}

func (m *model) append(tx *store.Tx, a Array) error {
	s := a.Stream()
	if m.r.IntN(2) == 0 && a.Shape.row().elements() > 0 {
		s.Shape = a.Shape.row().withRows(UnknownRows)
	}
	first, err := Append(m.ctx, tx, "x", s)
	if err == nil && first != m.now.Shape[0] {
		m.Errorf("the first new row is %d, not %d", first, m.now.Shape[0])
	}
	m.now = Array{a.DType, a.Shape.row().withRows(first + a.Shape[0]), slices.Concat(m.now.Data, a.Data)}
	return err
}

func (m *model) set(tx *store.Tx, rows []int64) error {
	values := random(m.r, m.now.DType, m.now.Shape.row().withRows(int64(len(rows)))...)
	m.now.Data = bytes.Clone(m.now.Data)
	for i, row := range rows {
		copy(at(m.now, []int64{(row + m.now.Shape[0]) % m.now.Shape[0]}), at(values, []int64{int64(i)}))
	}
	return SetRows(m.ctx, tx, "x", rows, values)
}

func (m *model) read(t *Tensor, want Array) {
	m.expect(t, want)
	var got Array
	for range 3 {
		rows := m.someRows(want, 1<<m.r.IntN(11))
		if err := t.Gather(m.ctx, &got, rows); err != nil {
			m.Fatal(err)
		}
		m.expect(got, rowsOf(want, rows))
	}
	if want.Shape.elements() == 0 {
		return
	}
	dims := 1 + m.r.IntN(len(want.Shape))
	index, ranges, sliced := make([]int64, dims), make([]Range, dims), slices.Clone(want.Shape)
	for d := range index {
		index[d] = m.r.Int64N(want.Shape[d])
		sliced[d] = min(want.Shape[d]-index[d], 1+m.r.Int64N(9))
		ranges[d] = Range{index[d] - want.Shape[d], index[d] + sliced[d]}
	}
	if err := t.GatherAt(m.ctx, &got, Of(index, 1, int64(dims)), 0); err != nil {
		m.Fatal(err)
	}
	m.expect(got, Array{want.DType, want.Shape[dims:].withRows(1), at(want, index)})
	if sliced.elements() < 5000 {
		m.expect(must(t.Slice(m.ctx, ranges...)), build(want.DType, sliced, func(i []int64) []byte {
			for d := range index {
				i[d] += index[d]
			}
			return at(want, i)
		}))
	}
}

func (m *model) diff(old *Tensor, was Array, now *Tensor) {
	var want []int64
	for row := range min(was.Shape[0], m.now.Shape[0]) {
		if !bytes.Equal(at(was, []int64{row}), at(m.now, []int64{row})) {
			want = append(want, row)
		}
	}
	if d := must(Diff(m.ctx, old, now)); d.Unlike || d.Keys || d.Rows != int64(len(want)) || !slices.Equal(d.First, want[:min(10, len(want))]) {
		m.Errorf("the difference is %+v, but these rows differ: %v", d, want)
	}
}

func TestAnyTwoDimensionsAreSwapped(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, sizes := range []tuning{{}, tiny, {bufferBytes: 1 << 17}} {
		f := newFile(t, sizes)
		for _, shape := range []Shape{{7}, {5, 0, 2}, {3, 4, 5, 2}, {900, 3}, {2, 1, 700}, {230, 190}} {
			a := random(r, DType(1+r.IntN(int(Float64))), shape...)
			x, y := r.IntN(len(shape)), len(shape)-1
			if len(shape) == 2 {
				x = 0
			}
			swapped := slices.Clone(shape)
			swapped[x], swapped[y] = shape[y], shape[x]
			f.expect(f.transpose(f.create("x", a), x, -1), build(a.DType, swapped, func(i []int64) []byte {
				i[x], i[y] = i[y], i[x]
				return at(a, i)
			}))
		}
	}
}

func TestAChangeCostsWhatItChanges(t *testing.T) {
	f, r := newFile(t, tuning{cellBytes: 1 << 18}), rand.New(rand.NewPCG(1, 1))
	const rows, stride, changes = 40_000, 100, 300
	a := random(r, Uint8, rows, stride)
	f.create("x", a)
	if n := f.newBytes(func() { f.create("x", a) }); n != 0 {
		t.Errorf("storing the same tensor again took %d bytes", n)
	}
	for name, change := range map[string]func() error{
		"appending": func() error { return f.tryAppend("x", random(r, Uint8, 1, stride)) },
		"setting":   func() error { return f.trySet("x", []int64{r.Int64N(rows)}, random(r, Uint8, 1, stride)) },
	} {
		n := f.newBytes(func() {
			for range changes {
				if err := change(); err != nil {
					t.Fatal(err)
				}
			}
		})
		if n > 6*changes*stride {
			t.Errorf("%s %d rows of %d bytes, one at a time, took %d bytes", name, changes, stride, n)
		}
	}
	if x := f.open("x"); len(x.stored.data) > 40 || len(x.overlay.stored) > 12 || len(x.object.Log()) > foldEvery {
		t.Errorf("there are %d chunks, %d maps and %d records", len(x.stored.data), len(x.overlay.stored), len(x.object.Log()))
	}
}

func TestByLastsUntilTheTensorIsReplaced(t *testing.T) {
	f, codes := newFile(t, tiny), Of([]int64{1, 1, 2}, 3, 1)
	opts := Options{By: ByEdge}
	f.update(func(tx *store.Tx) error { return Create(f.ctx, tx, "x", codes, opts) })
	f.update(func(tx *store.Tx) error {
		_, err := Dedup(f.ctx, tx, "ids", must(Open(tx, "x")), DedupOptions{Options: opts, Numbering: Arrival})
		return err
	})
	must(f.tryMerge("merged", MergeOptions{Options: opts}, Shard{Keys: Keys{Ints: []int64{2, 0, 1}}, Rows: codes}))
	for range foldEvery {
		must(0, errors.Join(f.tryAppend("x", codes), f.trySet("x", []int64{0, 1, 2}, codes), f.tryAppend("ids", codes), f.tryAppend("merged", codes)))
		for _, name := range []string{"x", "ids", "merged"} {
			if by := f.open(name).By(); by != ByEdge {
				t.Fatalf("%s goes by %q", name, by)
			}
		}
	}
	if by := f.create("x", codes).By(); by != "" {
		t.Errorf("its replacement goes by %q", by)
	}
	for words, by := range map[string]By{"not by": "row", "a scalar has no rows": ByNode} {
		scalar := Array{DType: Int64, Shape: Shape{}, Data: make([]byte, 8)}
		f.expectError(f.try(func(tx *store.Tx) error { return Create(f.ctx, tx, "y", scalar, Options{By: by}) }), store.ErrInvalid, words)
	}
}
