package graph

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/rng"
)

// hopOver prepares a hop over columns of the given degrees, which lie end to end.
func hopOver(degrees []int64, fanout int64, seed uint64) *hop {
	h := &hop{columns: new(columns), out: new(EdgeSet), first: 3, seed: seed, offsets: []int64{0}}
	var start, total int64
	for _, degree := range degrees {
		h.columns.lo = append(h.columns.lo, start)
		start += degree
		h.columns.hi = append(h.columns.hi, start)
		total += min(degree, fanout)
		h.offsets = append(h.offsets, total)
	}
	h.out.resize(int(total), values{})
	return h
}

// checkDraw compares picker.draw with drawLargeSubset, which is the plainest form of Floyd's method.
func checkDraw(t *testing.T, d *picker, h *hop) {
	t.Helper()
	d.draw(h, 0, h.nodes())
	for i := range h.nodes() {
		from, to := h.offsets[i], h.offsets[i+1]
		start, end, place := h.columns.lo[i], h.columns.hi[i], h.first+i
		want := make([]int64, to-from)
		for j := range want {
			want[j] = start + int64(j)
		}
		if to-from < end-start {
			d.drawLargeSubset(rng.Stream(rng.Derive(h.seed, uint64(place))), start, uint64(end-start), want)
		}
		equal(t, "positions", h.out.Edge[from:to], want)
		equal(t, "places", h.out.Col[from:to], slices.Repeat([]int64{int64(place)}, len(want)))
	}
}

func TestEveryWayOfDrawingAgrees(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	d := &picker{mark: math.MaxUint16 - 1000} // so that the marks wrap
	for fanout := int64(1); fanout <= 30; fanout++ {
		degrees := make([]int64, 700)
		for i := range degrees {
			degrees[i] = []int64{0, fanout, r.Int64N(40), r.Int64N(2 * markedRanks), markedRanks, markedRanks + 1}[r.IntN(6)]
		}
		checkDraw(t, d, hopOver(degrees, fanout, r.Uint64()))
	}
}

func TestARejectedNumberIsDrawnAgain(t *testing.T) {
	// With this seed, the stream of place 3 gives zero as its second number. Below(7) must reject that.
	const seed = 0xfcd105748242db03
	stream, _ := rng.Stream(rng.Derive(seed, 3)).Next()
	if _, x := stream.Next(); x != 0 {
		t.Fatalf("the second number is %d", x)
	}
	checkDraw(t, new(picker), hopOver([]int64{10, 10}, 5, seed))
}

func TestDenseLabelsAgreeWithTheGoLoop(t *testing.T) {
	const nodes, base = 300, 1 << 31
	r := rand.New(rand.NewPCG(6, 6))
	for size := range 200 {
		rows := make([]int64, size)
		for i := range rows {
			rows[i] = r.Int64N(nodes)
		}
		dense := make([]uint32, nodes)
		dense[7] = base     // a seed
		dense[8] = base - 1 // of an earlier sample
		wantRows, wantDense := slices.Clone(rows), slices.Clone(dense)
		met, wantMet := make([]int64, size+2), make([]int64, size+2)
		n, want := labelDense(dense, base, rows, met, 1), labelDenseGo(wantDense, base, wantRows, wantMet, 1)
		equal(t, "nodes", met[:n], wantMet[:want])
		equal(t, "rows", rows, wantRows)
		equal(t, "table", dense, wantDense)
	}
	for _, row := range []int64{-1, nodes} {
		if n := labelDense(make([]uint32, nodes), 1, []int64{0, row}, make([]int64, 3), 0); n != -1 {
			t.Errorf("the row %d gives %d nodes", row, n)
		}
	}
}
