package mapped

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// A source serves data in chunks of one size, with real checksums.
type source struct {
	chunks []*Chunk
	sizes  []int64
}

// sourceOf cuts up data, which has Slack spare bytes at its end.
func sourceOf(t *testing.T, data []byte, cut int64, inMap bool) *source {
	t.Helper()
	s := new(source)
	for rest := data[:len(data)-Slack]; len(rest) > 0; rest = rest[s.sizes[len(s.sizes)-1]:] {
		part := rest[:min(cut, int64(len(rest)))]
		sums := Checksums{BlockShift: 12, Seed: uint32(len(s.chunks))}
		if inMap {
			sums.Stored = anonymousMap(t, len(part)/1024+4)[:0]
		}
		for block := range slices.Chunk(part, 4096) {
			sums.Stored = binary.LittleEndian.AppendUint32(sums.Stored, sums.Of(int64(len(sums.Stored)/4), block))
		}
		s.chunks = append(s.chunks, NewChunk(uint64(len(s.chunks)), part, sums, inMap))
		s.sizes = append(s.sizes, int64(len(part)))
	}
	return s
}

func anonymousMap(t *testing.T, size int) []byte {
	t.Helper()
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(data) })
	return data
}

func (s *source) Locate(i int) (*Chunk, error) {
	return s.chunks[i], nil
}

func (s *source) Headers([]int) []uintptr { return nil }

func (s *source) Pages(count, _ int64) Pages { return make(Pages, count) }

func (s *source) bind(t *testing.T, b Binder) {
	t.Helper()
	if err := b.Bind(s.sizes, s); err != nil {
		t.Fatal(err)
	}
}

// verifiedBlocks counts the blocks that have been verified.
func (s *source) verifiedBlocks() (n int) {
	for _, c := range s.chunks {
		for i := range c.verified {
			n += bits.OnesCount64(c.verified[i].Load())
		}
	}
	return n
}

// over returns an array over data, which has Slack spare bytes at its end.
func over(t *testing.T, data []byte, stride int) *Array {
	t.Helper()
	a := NewArray(int64((len(data)-Slack)/stride), stride)
	sourceOf(t, data, int64(2*PageLen(stride)*stride), false).bind(t, a)
	return a
}

func TestEveryReadAgreesWithTheBytes(t *testing.T) {
	r := rand.NewChaCha8([32]byte{})
	for first := 1; first <= 8; first++ {
		second := 1 + first*3%8
		stride := first + second
		n := 2*PageLen(stride) + 77
		data := make([]byte, n*stride+Slack)
		_, _ = r.Read(data)
		f, g := NewField(0, first), NewField(first, second)
		want := func(index []int64, offset, width int) (values []int64) {
			for _, i := range index {
				var v int64
				for b := width - 1; b >= 0; b-- {
					v = v<<8 | int64(data[int(i)*stride+offset+b])
				}
				values = append(values, v)
			}
			return values
		}
		check := func(what string, got, want []int64) {
			t.Helper()
			if !slices.Equal(got, want) {
				t.Fatalf("widths %d and %d: %s differs", first, second, what)
			}
		}
		var index, after []int64
		for _, i := range rand.New(r).Perm(n - 1) {
			index, after = append(index, int64(i)), append(after, int64(i+1))
		}
		x, y := make([]int64, n-1), slices.Clone(index)

		a := over(t, data, stride)
		a.Prefetch(append([]int64{-1, int64(n)}, index...))
		a.Gather(y, f, g, x, y)
		check("Gather", slices.Concat(x, y), slices.Concat(want(index, 0, first), want(index, first, second)))
		check("the Go kernel's count", []int64{int64(gatherGo(a, index, g, f, x, y))}, []int64{int64(n - 1)})
		check("the Go kernel", slices.Concat(y, x), slices.Concat(want(index, 0, first), want(index, first, second)))
		over(t, data, stride).Ranges(index, g, x, y)
		check("Ranges", slices.Concat(x, y), want(slices.Concat(index, after), first, second))
		over(t, data, stride).Scan(1, g, x)
		check("Scan", x, want(slices.Sorted(slices.Values(after)), first, second))
		check("Get", []int64{int64(over(t, data, stride).Get(uint64(n-1), f))}, want([]int64{int64(n - 1)}, 0, first))
		if got := over(t, data, stride).Append(nil, 5, uint64(n-5)); !bytes.Equal(got, data[5*stride:n*stride]) {
			t.Fatalf("widths %d and %d: Append differs", first, second)
		}
	}
}

func TestReadsOutOfRangeFail(t *testing.T) {
	a, f, out := over(t, make([]byte, 10+Slack), 1), NewField(0, 1), make([]int64, 2)
	for name, read := range map[string]func(){
		"Get":      func() { a.Get(10, f) },
		"Gather":   func() { a.Gather([]int64{0, 10}, f, f, out, out) },
		"negative": func() { a.Gather([]int64{0, -1}, f, f, out, out) },
		"Ranges":   func() { a.Ranges([]int64{9}, f, out[:1], out[1:]) },
		"Scan":     func() { a.Scan(9, f, out) },
		"Append":   func() { a.Append(nil, 9, 2) },
		"field":    func() { a.Get(0, NewField(1, 1)) },
	} {
		if err := Guard(func() error { read(); return nil }); !errors.As(err, new(Inconsistent)) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := NewArray(1<<62, 4).Bind(nil, nil); err == nil {
		t.Error("a size that overflows was accepted")
	}
}

func TestAChunkMustHaveSlack(t *testing.T) {
	a := NewArray(4, 1)
	err := Guard(func() error {
		s := sourceOf(t, make([]byte, 4+Slack), 4, false)
		s.chunks[0].data = s.chunks[0].data[: 4 : 4+Slack-1]
		s.bind(t, a)
		a.Get(3, NewField(0, 1))
		return nil
	})
	if !errors.As(err, new(Inconsistent)) {
		t.Errorf("got %v", err)
	}
}

func TestAFaultInTheKernelIsAnError(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "map"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, 1<<20, unix.PROT_READ, unix.MAP_SHARED) // past the end of the file
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(data) //nolint:errcheck // the test is over
	a, out := ArrayOf(data[:len(data)-Slack], 8), make([]int64, 1)
	err = Guard(func() error {
		a.Gather([]int64{100}, NewField(0, 8), NewField(0, 8), out, out)
		return nil
	})
	if !errors.As(err, new(Inconsistent)) {
		t.Errorf("got %v", err)
	}
}

func TestGatherWithinStopsAtTheFirstIndexOutside(t *testing.T) {
	n := int64(2*PageLen(2) + 5)
	data := make([]byte, 2*n+Slack)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	inside := []int64{0, n - 1, 7, n / 2, 7, 1, n - 2, 3, 4, 5} // on three pages
	for _, outside := range []int64{n, 1 << 40, -1} {
		for stop := range len(inside) + 1 {
			index := slices.Clone(inside)
			if stop < len(index) {
				index[stop] = outside
			}
			// The second output is the index itself, whose unread part must survive.
			first, wantFirst, wantSecond := make([]int64, len(index)), make([]int64, len(index)), slices.Clone(index)
			for j, i := range index[:stop] {
				wantFirst[j], wantSecond[j] = int64(data[2*i]), int64(data[2*i+1])
			}
			done := over(t, data, 2).GatherWithin(index, NewField(0, 1), NewField(1, 1), first, index)
			if done != stop || !slices.Equal(first, wantFirst) || !slices.Equal(index, wantSecond) {
				t.Errorf("%d at place %d: read %d records, %v and %v", outside, stop, done, first, index)
			}
		}
	}
}
