package pack

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

type sample struct {
	Ints   []int64
	Uints  []uint64
	Small  float32
	Float  float64
	Flag   bool
	Text   string
	Bytes  []byte
	Counts map[uint64]bool
	Next   *sample
}

// newSample has lengths of n, and numbers of every width.
func newSample(n int) sample {
	s := sample{
		Ints:  []int64{-1, -100, -1000, math.MinInt32, math.MinInt64},
		Small: 1.5, Float: math.Pi, Flag: true,
		Text: strings.Repeat("t", n), Bytes: bytes.Repeat([]byte{0xc1}, n), Counts: map[uint64]bool{},
	}
	for i := range uint64(n) {
		s.Uints, s.Counts[i] = append(s.Uints, 1<<(i%64)), false
	}
	return s
}

func TestRoundTrip(t *testing.T) {
	for _, n := range []int{1, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		var got sample
		data, err := Marshal(newSample(n))
		if err == nil {
			err = Unmarshal(data, &got)
		}
		clear(data) // got must not share it
		if err != nil || !reflect.DeepEqual(got, newSample(n)) {
			t.Errorf("length %d does not survive; error: %v", n, err)
		}
	}
}

func nested(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth), 0) }

var refused = map[string][]byte{
	"huge array": {0xdd, 0xff, 0xff, 0xff, 0xff},
	"huge map":   {0xdf, 0xff, 0xff, 0xff, 0xff},
	"huge bytes": {0xc6, 0xff, 0xff, 0xff, 0xff},
	"too deep":   nested(MaxDepth + 1),
	"two values": {1, 2},
	"extension":  {0xd6, 0xff, 0, 0, 0, 0},
}

func TestUnmarshalRefuses(t *testing.T) {
	for name, data := range refused {
		if Unmarshal(data, new(any)) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	data, _ := Marshal(newSample(20))
	for n := range data {
		if Unmarshal(data[:n], new(sample)) == nil {
			t.Errorf("the first %d bytes: accepted", n)
		}
	}
	if err := Unmarshal(nested(MaxDepth), new(any)); err != nil {
		t.Error(err)
	}
}

// FuzzUnmarshal wants no panic, and the library's opinion of where a value ends.
func FuzzUnmarshal(f *testing.F) {
	for _, data := range refused {
		f.Add(data)
	}
	data, _ := Marshal(newSample(2))
	f.Add(data)
	f.Add([]byte{0x81, 0x90, 0x01}) // an array as the key of a map
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, into := range []any{new(any), new(sample), new(map[any]any), new([]string)} {
			if Unmarshal(data, into) != nil {
				continue
			}
			r := bytes.NewReader(data)
			if err := msgpack.NewDecoder(r).Skip(); err != nil || r.Len() != 0 {
				t.Fatalf("accepted, but the library leaves %d bytes; error: %v", r.Len(), err)
			}
		}
	})
}
