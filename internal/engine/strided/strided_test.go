package strided

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
)

func slowly(src []byte, v View) []byte {
	out := []byte{}
	_ = each(v.Shape, v.Strides, 0, func(offset int64) error {
		out = append(out, src[offset*int64(v.Size):][:v.Size]...)
		return nil
	})
	return out
}

func TestAnyViewIsReadInRowMajorOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		v := View{Size: 1 << r.IntN(4)}
		for range r.IntN(5) {
			v.Shape = append(v.Shape, r.Int64N(9))
		}
		if i%5 == 0 {
			v.Shape = []int64{1 + r.Int64N(150), 1 + r.Int64N(3), 1 + r.Int64N(150)}
		}
		v.Strides = RowMajor(v.Shape)
		r.Shuffle(len(v.Shape), func(a, b int) {
			v.Shape[a], v.Shape[b], v.Strides[a], v.Strides[b] = v.Shape[b], v.Shape[a], v.Strides[b], v.Strides[a]
		})
		last := int64(0)
		for d := range v.Shape {
			if r.IntN(5) == 0 {
				v.Strides[d] = []int64{0, 1, 2 * v.Strides[d], 1500}[r.IntN(4)]
			}
			last += max(v.Shape[d]-1, 0) * v.Strides[d]
		}
		src := make([]byte, (last+1)*int64(v.Size))
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(src)
		buffer := int64(1) << (3 + r.IntN(14))
		got, err := io.ReadAll(NewReader(t.Context(), bytes.NewReader(src), v, Options{Dir: t.TempDir(), Buffer: buffer}))
		if err != nil || !bytes.Equal(got, slowly(src, v)) {
			t.Fatalf("%+v with a buffer of %d: wrong elements, or %v", v, buffer, err)
		}
		if l := simplify(v); product(l.shape) > 0 {
			box, placed := make([]int64, len(l.shape)), make(memory, len(got))
			for d, n := range l.shape {
				box[d] = 1 + r.Int64N(n)
			}
			if err := newBoxes(t.Context(), bytes.NewReader(src), l, box).writeTo(placed); err != nil || !bytes.Equal(placed, got) {
				t.Fatalf("%+v in boxes of %v: wrong elements, or %v", v, box, err)
			}
		}
	}
}

type memory []byte

func (m memory) WriteAt(p []byte, off int64) (int, error) { return copy(m[off:], p), nil }

func TestALargeTranspositionMovesEachByteAFewTimes(t *testing.T) {
	for _, shape := range [][2]int64{{1 << 30, 100}, {100, 1 << 30}, {1 << 18, 1 << 18}, {1 << 32, 4}, {1 << 24, 4096}} {
		l := simplify(View{Size: 4, Shape: []int64{shape[1], shape[0]}, Strides: []int64{1, shape[1]}})
		if box := l.chooseBox(16 << 20); l.cost(box) > 10*4 {
			t.Errorf("%v: boxes of %v move %.0f bytes for each of 4", shape, box, l.cost(box))
		}
	}
}

func TestAShortSourceIsAnError(t *testing.T) {
	v := View{Size: 1, Shape: []int64{3, 2}, Strides: []int64{1, 3}}
	if _, err := io.ReadAll(NewReader(t.Context(), bytes.NewReader(make([]byte, 5)), v, Options{})); err != io.ErrUnexpectedEOF { //nolint:errorlint // it is bare
		t.Errorf("got %v", err)
	}
}
