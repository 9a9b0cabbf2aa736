package replay

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A film gives every step of some environments a picture. An observation is a stack of its latest pictures.
type film struct {
	shape        tensor.Shape
	stack        int64 // pictures in an observation
	environments int64
	draw         func(picture []byte, number int64)
}

func drawNoise(picture []byte, number int64) {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(number))
	_, _ = rand.NewChaCha8(seed).Read(picture)
}

// drawSprite puts 200 bytes of noise on a black ground.
func drawSprite(picture []byte, number int64) { drawNoise(picture[number%50:][:200], number) }

// drawMaze puts a sprite on a ground that does not compress.
func drawMaze(picture []byte, number int64) {
	drawNoise(picture, -1)
	drawNoise(picture[number%200:][:20], number)
}

func drawNothing([]byte, int64) {}

// drawLoop comes back to a picture after a while.
func drawLoop(picture []byte, number int64) { drawMaze(picture, number%23) }

func (m film) size() int64 { return must(m.shape.Bytes(tensor.Uint8)) }

// pictures returns those of a row's obs, and then the one that its next_obs adds. The environments take turns.
func (m film) pictures(row int64) []byte {
	size := m.size() / m.stack
	data := make([]byte, m.size()+size)
	for k := range m.stack + 1 {
		m.draw(data[k*size:][:size], row+k*m.environments)
	}
	return data
}

func (m film) obs(row int64) []byte { return m.pictures(row)[:m.size()] }

func (m film) nextObs(row int64) []byte { return m.pictures(row)[m.size()/m.stack:] }

func (m film) spec(capacity int64) Spec {
	return Spec{
		Capacity: capacity,
		Fields: []Field{
			{Name: "obs", DType: tensor.Uint8, Shape: m.shape},
			{Name: "next_obs", DType: tensor.Uint8, Shape: m.shape},
			{Name: "row", DType: tensor.Int64},
			{Name: "env", DType: tensor.Int64},
			{Name: "reward", DType: tensor.Float64},
		},
		Episodes: &Episodes{Stream: "env", Reward: "reward", Next: map[string]string{"next_obs": "obs"}},
	}
}

// rows returns n rows, whose images are arrays or, with byStarts, overlap in Frames.
func (m film) rows(first int64, n int, byStarts bool) Rows {
	rows := Rows{Fields: map[string]tensor.Array{"row": tensor.Of(count(int(first), n)), "reward": tensor.Of(make([]float64, n))}}
	var obs, next []byte
	var envs, starts, nextStarts []int64
	for row := first; row < first+int64(n); row++ {
		envs = append(envs, row%m.environments)
		obs = append(obs, m.obs(row)...)
		next = append(next, m.nextObs(row)...)
		starts = append(starts, int64(len(rows.Frames)))
		rows.Frames = append(rows.Frames, m.pictures(row)...)
		nextStarts = append(nextStarts, int64(len(rows.Frames))-m.size())
	}
	rows.Fields["env"] = tensor.Of(envs)
	if byStarts {
		rows.Starts = map[string][]int64{"obs": starts, "next_obs": nextStarts}
		return rows
	}
	shape := append(tensor.Shape{int64(n)}, m.shape...)
	rows.Fields["obs"] = tensor.Array{DType: tensor.Uint8, Shape: shape, Data: obs}
	rows.Fields["next_obs"] = tensor.Array{DType: tensor.Uint8, Shape: shape, Data: next}
	rows.Frames = nil
	return rows
}

// expectImages compares the images of a batch with the film's.
func (m film) expectImages(t *testing.T, b *Batch) {
	t.Helper()
	for i, row := range ints(b.Fields["row"]) {
		last := row
		if len(b.Steps) > 0 {
			last += (b.Steps[i] - 1) * m.environments
		}
		for name, want := range map[string][]byte{"obs": m.obs(row), "next_obs": m.nextObs(last)} {
			if !bytes.Equal(b.Fields[name].Data[int64(i)*m.size():][:m.size()], want) {
				t.Fatalf("the %s of row %d has changed", name, row)
			}
		}
	}
}

// expectRows checks that a buffer has exactly the rows from first up to end, in every kind of read.
func (m film) expectRows(t *testing.T, buf *Buffer, first, end int64) {
	t.Helper()
	b := new(Batch)
	ok(buf.Get(b, GetOptions{}))
	if got := ints(b.Fields["row"]); !slices.Equal(got, count(int(first), int(end-first))) {
		t.Fatalf("the rows are %v, not those from %d up to %d", got, first, end)
	}
	m.expectImages(t, b)
	for _, o := range []SampleOptions{{BatchSize: 40}, {BatchSize: 20, Steps: 2, Gamma: 1}, {BatchSize: 10, Length: 2}} {
		ok(buf.Sample(t.Context(), b, o))
		m.expectImages(t, b)
	}
}

var grey = tensor.Shape{4, 32, 32}

func TestImagesComeBackWhateverHappens(t *testing.T) {
	stacked := func(e *Episodes) { e.Stacked = []string{"obs"} }
	derived := func(e *Episodes) { e.Stacked, e.DeriveNext = []string{"obs"}, true }
	for name, c := range map[string]struct {
		film
		edit func(*Episodes)
	}{
		"sprites":        {film: film{grey, 4, 1, drawSprite}},
		"maze":           {film: film{grey, 4, 1, drawMaze}},
		"mazes":          {film: film{tensor.Shape{4, 33, 35}, 4, 3, drawMaze}},
		"noise":          {film: film{grey, 4, 1, drawNoise}},
		"constant":       {film: film{grey, 4, 1, drawNothing}},
		"loop":           {film: film{grey, 4, 1, drawLoop}},
		"many streams":   {film: film{grey, 4, 41, drawSprite}},
		"RGB stacks":     {film: film{tensor.Shape{3, 24, 24, 3}, 3, 2, drawSprite}},
		"RGB planes":     {film: film{tensor.Shape{6, 33, 33}, 2, 2, drawSprite}},
		"channel last":   {film: film{tensor.Shape{40, 40, 3}, 1, 3, drawSprite}},
		"stacked":        {film{grey, 4, 3, drawSprite}, stacked},
		"derived":        {film{grey, 4, 3, drawNoise}, derived},
		"derived, small": {film{tensor.Shape{4, 20, 20}, 4, 3, drawSprite}, derived},
	} {
		t.Run(name, func(t *testing.T) {
			const capacity = 150
			ctx, r := t.Context(), rand.New(rand.NewPCG(1, 2))
			spec := c.spec(capacity)
			if c.edit != nil {
				c.edit(spec.Episodes)
			}
			f := newFile(t, spec, patient)
			var end int64
			addUpTo := func(goal int64) {
				for end < goal {
					n := int(min(1+r.Int64N(70), goal-end))
					rows := c.rows(end, n, r.IntN(2) == 0)
					if r.IntN(5) == 0 {
						f.update(func(tx *store.Tx) error { return errOf(f.AddTx(tx, rows)) })
					} else {
						must(f.Add(ctx, rows))
					}
					end += int64(n)
				}
				c.expectRows(t, f.Buffer, max(end-capacity, 0), end)
			}

			addUpTo(100)
			addUpTo(400)
			then := f.tag("then")
			f.reopen()
			addUpTo(450)
			addUpTo(800)

			snap := must(f.db.SnapshotAt(then))
			f.update(func(tx *store.Tx) error { return errOf(Copy(ctx, tx, "copy", snap, "buf", CreateOptions{})) })
			snap.Close()
			c.expectRows(t, must(Open(f.db, "copy", patient)), 400-capacity, 400)

			must(f.db.Rollback(ctx, then, store.RollbackOptions{}))
			end = 400
			addUpTo(400)
			addUpTo(600)
			f.reopen()
			addUpTo(600)
			for _, at := range []string{"", "then"} {
				f.view(at, func(v *View) { ok(v.Check(ctx)) })
			}
		})
	}
}

func TestEachFrameIsStoredOnceAndTheFileStaysBounded(t *testing.T) {
	const capacity = 4000
	for _, environments := range []int64{1, 12} {
		m := film{grey, 4, environments, drawNoise}
		f := newFile(t, m.spec(capacity), patient)
		var sizes []int64
		for first := int64(0); first < 4*capacity; first += 200 {
			must(f.Add(t.Context(), m.rows(first, 200, true)))
			must(f.Flush(t.Context()))
			sizes = append(sizes, must(os.Stat(f.db.Path())).Size())
		}
		values := &f.shared.state.values
		if each := (values.count - values.first) / capacity; each > 1100 {
			t.Errorf("with %d environments, a row keeps %d bytes of frames, and one frame has 1024", environments, each)
		}
		if half, last := sizes[len(sizes)/2], sizes[len(sizes)-1]; last > half+half/8 || last > 5*1024*capacity/2 {
			t.Errorf("with %d environments, the file has grown from %d to %d bytes", environments, half, last)
		}
	}
}

func TestFramesAreCompressed(t *testing.T) {
	m := film{tensor.Shape{4, 84, 84}, 4, 1, drawSprite}
	f := newFile(t, m.spec(1000), patient)
	must(f.Add(t.Context(), m.rows(0, 400, false)))
	m.expectRows(t, f.Buffer, 0, 400)
	if each := f.shared.state.values.count / 400; each > 300 {
		t.Errorf("a sprite of 200 bytes takes %d", each)
	}
}

func TestAStillBackgroundIsNotStoredWithEveryFrame(t *testing.T) {
	m := film{grey, 4, 2, drawMaze}
	f := newFile(t, m.spec(20000), patient)
	must(f.Add(t.Context(), m.rows(0, 2000, true)))
	m.expectRows(t, f.Buffer, 0, 2000)
	if each := f.shared.state.values.count / 2000; each > 150 {
		t.Errorf("a sprite of 20 bytes takes %d", each)
	}
}

func TestWrongStartsAddNothing(t *testing.T) {
	m := film{grey, 4, 1, drawSprite}
	f := newFile(t, m.spec(10), patient)
	for words, edit := range map[string]func(*Rows){
		"from -1 on":            func(r *Rows) { r.Starts["obs"][1] = -1 },
		"not within the 10239":  func(r *Rows) { r.Frames = r.Frames[1:] },
		"was given 1 rows":      func(r *Rows) { r.Starts["next_obs"] = []int64{0} },
		`no field "other"`:      func(r *Rows) { r.Starts["other"] = []int64{0, 0} },
		"both as an array":      func(r *Rows) { r.Starts["row"] = []int64{0, 0} },
		"limit of 512 MiB":      func(r *Rows) { r.Starts["obs"] = make([]int64, 1<<17) },
		`"next_obs" is missing`: func(r *Rows) { delete(r.Starts, "next_obs") },
		"are for uint8 fields": func(r *Rows) {
			delete(r.Fields, "row")
			r.Starts["row"] = []int64{0, 0}
		},
	} {
		rows := m.rows(0, 2, true)
		edit(&rows)
		f.expectError(errOf(f.Add(t.Context(), rows)), store.ErrInvalid, words)
	}
	f.same(must(f.Len()), 0)
}

func TestADamagedFrameIsReported(t *testing.T) {
	m := film{grey, 4, 1, drawSprite}
	f := newFile(t, m.spec(100), patient)
	must(f.Add(t.Context(), m.rows(0, 50, true)))
	// No checksum covers a frame that is still in memory, so only the codec can tell.
	encoding := &f.shared.state.values.segments[0].memory[0]
	*encoding ^= 0x80
	// The batch is large enough for several goroutines.
	f.expectError(f.Sample(t.Context(), new(Batch), SampleOptions{BatchSize: 2000}), store.ErrDamaged, "cannot be decoded")
	*encoding ^= 0x80
}

func TestABatchDoesNotKeepLentMemory(t *testing.T) {
	m := film{grey, 4, 1, drawSprite}
	f := newFile(t, m.spec(100), patient)
	must(f.Add(t.Context(), m.rows(0, 50, true)))
	var lent [][]byte
	b := &Batch{Allocate: func(bytes int64) ([]byte, error) {
		lent = append(lent, make([]byte, bytes))
		return lent[len(lent)-1], nil
	}}
	ok(f.Sample(t.Context(), b, SampleOptions{BatchSize: 100}))
	m.expectImages(t, b)
	f.same(fmt.Sprint(len(lent), mapped.Address(lent[0])), fmt.Sprint(2, mapped.Address(b.Fields["obs"].Data)))

	before := bytes.Clone(lent[0])
	ok(f.Sample(t.Context(), b, SampleOptions{BatchSize: 2, Seed: 1}))
	m.expectImages(t, b)
	f.same(bytes.Equal(lent[0], before), true)
}
