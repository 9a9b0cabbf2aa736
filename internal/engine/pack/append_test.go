package pack

import (
	"bytes"
	"strings"
	"testing"
)

func wantMarshalled(t *testing.T, got []byte, v any) {
	t.Helper()
	if want, err := Marshal(v); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%T: got %.20x, want %.20x (%v)", v, got, want, err)
	}
}

func TestIntegersAgreeWithMarshal(t *testing.T) {
	for shift := range 64 {
		for _, n := range []uint64{1<<shift - 1, 1 << shift, 1<<shift + 1} {
			wantMarshalled(t, AppendUint(nil, n), n)
			wantMarshalled(t, AppendInt(nil, int64(n)), int64(n))
			wantMarshalled(t, AppendInt(nil, -int64(n)), -int64(n))
			if r := NewReader(AppendUint(nil, n)); r.Uint() != n || !r.Done() {
				t.Fatalf("%d is not read back", n)
			}
		}
	}
}

func TestLengthsAgreeWithMarshal(t *testing.T) {
	for _, n := range []int{0, 1, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		text, zeros := strings.Repeat("x", n), make([]byte, n)
		array := append(AppendArray(nil, n), zeros...)
		wantMarshalled(t, AppendString(nil, text), text)
		wantMarshalled(t, AppendBytes(nil, zeros), zeros)
		wantMarshalled(t, array, make([]int, n))
		if r := NewReader(AppendBytes(nil, zeros)); len(r.Bytes()) != n || !r.Done() {
			t.Errorf("%d bytes are not read back", n)
		}
		if r := NewReader(array); r.Array() != n {
			t.Errorf("an array of %d is not read back", n)
		}
		if r := NewReader(AppendString(nil, text)); (string(r.ShortString()) == text && r.Done()) != (n < 32) {
			t.Errorf("text of %d bytes is misread", n)
		}
	}
}

// FuzzReader checks that whatever a Reader accepts means the same to Unmarshal.
func FuzzReader(f *testing.F) {
	for _, seed := range [][]byte{AppendUint(nil, 1<<40), AppendBytes(nil, []byte("b")), AppendString(nil, "s"), {0xdd, 0xff, 0xff, 0xff, 0xff}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var n uint64
		r := NewReader(data)
		if got := r.Uint(); r.Done() && (Unmarshal(data, &n) != nil || n != got) {
			t.Fatalf("%x is read as %d, not %d", data, got, n)
		}
		for _, read := range []func(*Reader) []byte{(*Reader).Bytes, (*Reader).ShortString} {
			var want []byte
			r = NewReader(data)
			if got := read(&r); r.Done() && (Unmarshal(data, &want) != nil || !bytes.Equal(got, want)) {
				t.Fatalf("%x is read as %x, not %x", data, got, want)
			}
		}
		if r = NewReader(data); r.Array() > len(data) {
			t.Fatalf("%x gives an array longer than itself", data)
		}
	})
}
