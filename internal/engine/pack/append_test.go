package pack

import (
	"bytes"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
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
			if r := NewReader(AppendUint(nil, n)); r.Uint() != n || r.End() != nil {
				t.Fatalf("%d is not read back", n)
			}
			if r := NewReader(AppendInt(nil, -int64(n))); r.Int() != -int64(n) || r.End() != nil {
				t.Fatalf("%d is not read back", -int64(n))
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
		if r := NewReader(AppendBytes(nil, zeros)); len(r.Bytes()) != n || r.End() != nil {
			t.Errorf("%d bytes are not read back", n)
		}
		if r := NewReader(array); r.Array() != n {
			t.Errorf("an array of %d is not read back", n)
		}
		if r := NewReader(AppendString(nil, text)); string(r.Bytes()) != text || r.End() != nil {
			t.Errorf("text of %d bytes is misread", n)
		}
	}
}

// FuzzReader checks that whatever a Reader accepts means the same to the library.
func FuzzReader(f *testing.F) {
	f.Add(AppendUint(nil, 1<<40))
	f.Add(AppendBytes(nil, []byte("b")))
	f.Add(AppendString(nil, "s"))
	f.Add([]byte{0xdd, 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0xd5, 1, 2, 3})
	f.Add([]byte{0xc7, 1, 2, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		library := func() *msgpack.Decoder { return msgpack.NewDecoder(bytes.NewReader(data)) }
		r := NewReader(data)
		if got := r.Uint(); r.End() == nil {
			if want, err := library().DecodeUint64(); err != nil || got != want {
				t.Fatalf("%x is read as %d, not %d", data, got, want)
			}
		}
		r = NewReader(data)
		if got := r.Bytes(); r.End() == nil {
			if want, err := library().DecodeBytes(); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%x is read as %x, not %x", data, got, want)
			}
		}
		r = NewReader(data)
		if got, code := r.Ext(); r.End() == nil {
			if want, size, err := library().DecodeExtHeader(); err != nil || int8(code) != want || len(got) != size {
				t.Fatalf("%x is read as extension %d with %x", data, code, got)
			}
		}
		r = NewReader(data)
		if r.Array() > len(data) {
			t.Fatalf("%x gives an array longer than itself", data)
		}
	})
}
