package pack

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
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
	Pair   [2]string
	Narrow uint8
	Next   *sample
}

// newSample has lengths of n, and numbers of every width.
func newSample(n int) sample {
	s := sample{
		Ints:  []int64{-1, -100, -1000, math.MinInt32, math.MinInt64},
		Small: 1.5, Float: math.Pi, Flag: true,
		Text: strings.Repeat("t", n), Bytes: bytes.Repeat([]byte{0xc1}, n), Pair: [2]string{"a", "b"}, Narrow: 255,
	}
	for i := range uint64(n) {
		s.Uints = append(s.Uints, 1<<(i%64))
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

// nested returns a map whose one key is unknown to every struct, with arrays inside it to the given depth in all.
func nested(depth int) []byte {
	return slices.Concat([]byte("\x81\xa1?"), bytes.Repeat([]byte{0x91}, depth-1), []byte{0})
}

var refused = map[string][]byte{
	"huge array":      {0xdd, 0xff, 0xff, 0xff, 0xff},
	"huge map":        {0xdf, 0xff, 0xff, 0xff, 0xff},
	"huge bytes":      {0xc6, 0xff, 0xff, 0xff, 0xff},
	"too deep":        nested(MaxDepth + 1),
	"two values":      {0x80, 0x80},
	"extension":       []byte("\x81\xa1?\xd6\xff\x00\x00\x00\x00"),
	"unused code":     []byte("\x81\xa1?\xc1"),
	"256 as a uint8":  []byte("\x81\xa6Narrow\xcd\x01\x00"),
	"negative uint":   []byte("\x81\xa6Narrow\xff"),
	"2^63 as an int":  []byte("\x81\xa4Ints\x91\xcf\x80\x00\x00\x00\x00\x00\x00\x00"),
	"three in a pair": []byte("\x81\xa4Pair\x93\xa0\xa0\xa0"),
}

func TestUnmarshalRefuses(t *testing.T) {
	for name, data := range refused {
		if Unmarshal(data, new(sample)) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	data, _ := Marshal(newSample(20))
	for n := range data {
		if Unmarshal(data[:n], new(sample)) == nil {
			t.Errorf("the first %d bytes: accepted", n)
		}
	}
	if err := Unmarshal(nested(MaxDepth), new(sample)); err != nil {
		t.Error(err)
	}
}

// FuzzUnmarshal checks that whatever Unmarshal accepts, the library reads to the same end and the same value.
func FuzzUnmarshal(f *testing.F) {
	for _, data := range refused {
		f.Add(data)
	}
	data, _ := Marshal(newSample(2))
	f.Add(data)
	f.Add([]byte{0x81, 0x90, 0x01}) // an array as the key of a map
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, empty := range []any{sample{}, []string{}, []int64{}, []uint64{}, []float64{}, [][]byte{}} {
			got := reflect.New(reflect.TypeOf(empty)).Interface()
			if Unmarshal(data, got) != nil {
				continue
			}
			want := reflect.New(reflect.TypeOf(empty)).Interface()
			r := bytes.NewReader(data)
			if err := msgpack.NewDecoder(r).Decode(want); err != nil || r.Len() != 0 {
				t.Fatalf("accepted, but the library leaves %d bytes; error: %v", r.Len(), err)
			}
			// Where a struct's key is repeated, the library merges the values, and Unmarshal keeps the last.
			if _, isStruct := empty.(sample); !isStruct && fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("got %v; the library gives %v", got, want)
			}
		}
	})
}
