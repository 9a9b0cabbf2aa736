package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/ladle/ladle/tensor"
)

func fixtures(t testing.TB) (files [][]byte) {
	names, _ := filepath.Glob("testdata/*.parquet")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	return files
}

// readAll reads the first rows of every column that can be read, checks that each value is whole, and returns the
// first error.
func readAll(t testing.TB, data []byte) (first error) {
	c, err := openBytes(data)
	if err != nil {
		return err
	}
	for i, column := range c.Columns {
		if column.DType == 0 && !column.Text {
			continue
		}
		r := c.Open(i)
		for range min(c.Rows, 1000) {
			_, err := r.PeekInts()
			if err != nil {
				first = cmp.Or(first, err)
				break
			}
			v, err := r.Next()
			if err != nil {
				first = cmp.Or(first, err)
				break
			}
			count, _ := v.Shape.Bytes(tensor.Uint8)
			if column.Text && len(v.Ends) != int(count) || !column.Text && len(v.Data) != int(count)*column.DType.Size() {
				t.Fatalf("%+v has the value %+v", column, v)
			}
		}
	}
	return first
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// readWithin is readAll that may allocate no more than a small file deserves.
func readWithin(t testing.TB, data []byte) (err error) {
	if n := allocated(func() { err = readAll(t, data) }); n > 64<<20 {
		t.Fatalf("%d bytes were allocated for %q", n, data)
	}
	return err
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// withFooter makes a file that has only a footer, in Thrift's compact protocol.
func withFooter(footer string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte(Magic+footer), uint32(len(footer))), Magic...)
}

// withSchema makes a file without rows from the elements of its schema.
func withSchema(n int, elements string) []byte {
	return withFooter("\x15\x02\x19\xfc" + string(binary.AppendUvarint(nil, uint64(n))) + elements + "\x16\x00\x19\x0c\x00")
}

func group(name string, children int) string {
	size := string(binary.AppendUvarint(nil, uint64(len(name))))
	return "\x35\x00\x18" + size + name + "\x15" + string(binary.AppendVarint(nil, int64(children))) + "\x00"
}

func TestBadFooters(t *testing.T) {
	const column = "\x15\x02\x25\x00\x18\x01x\x00"
	if c := mustOpen(t, withSchema(3, group("root", 1)+group("a", 1)+column)); c.Columns[0].Name != "a.x" {
		t.Fatalf("the sound schema has %v", c.Columns)
	}
	good := fixture(t, "types")
	for _, tt := range []struct {
		data []byte
		want string
	}{
		{nil, "truncated"},
		{[]byte(Magic), "truncated"},
		{good[:len(good)-1], "truncated"},
		{good[len(good)-100:], "does not fit"},
		{bytes.ReplaceAll(good, []byte(Magic), []byte(EncryptedMagic)), "encrypted"},
		{withFooter("\x15\x02\x19\x2c" + group("root", 1) + column + "\x16\x00\x19\x0c\x4c\x1c\x00\x00\x00"), "encrypted"},
		{withFooter("\x15\x02\x19\x2c" + group("root", 1) + column + "\x16\x02\x19\x0c\x00"), "it declares 1 rows, but its row groups have 0"},
		{withFooter("\x15\x02\x19\x2c" + group("root", 1) + column + "\x16\x00\x19\xfc\xff\xff\xff\x2f\x00"), "cannot read its footer"},
		{withFooter(strings.Repeat("\xfc", 1<<20)), "cannot read its footer"},
		{withSchema(2, group("root", 1<<31-1)+column), "fields that it declares"},
		{withSchema(201, strings.Repeat(group("a", 1), 200)+column), "above the limit"},
		{withSchema(70_001, group("root", 70_000)+strings.Repeat(column, 70_000)), "above the limit"},
		{withSchema(1002, group("root", 1)+group(strings.Repeat("a", 1<<20), 1000)+strings.Repeat(column, 1000)), "above the limit"},
	} {
		wantError(t, readWithin(t, tt.data), tt.want)
	}
}

func TestChecksumsAreVerified(t *testing.T) {
	data := bytes.Replace(fixture(t, "rows-checksums"), []byte("node42"), []byte("node24"), 1)
	wantError(t, readAll(t, data), "fails its checksum")
}

func TestBlocksThatDeclareGigabytes(t *testing.T) {
	for codec, block := range map[compress.Compression]string{
		compress.Codecs.Snappy: "\xff\xff\xff\xff\x07\x00a",
		compress.Codecs.Zstd:   "\x28\xb5\x2f\xfd\x80\x00\xff\xff\xff\x7f\x09\x00\x00a",
	} {
		var err error
		if n := allocated(func() { err = decompress(codec, make([]byte, 1), []byte(block)) }); err == nil || n > 1<<20 {
			t.Errorf("%v allocated %d bytes, and gave %v", codec, n, err)
		}
	}
	// Each stream of deltas in turn gets a block of 2³¹ values.
	good, streams := fixture(t, "rows-delta1"), 0
	for at := range good {
		if bytes.HasPrefix(good[at:], []byte("\x80\x01\x04")) || bytes.HasPrefix(good[at:], []byte("\x80\x02\x04")) {
			data := bytes.Clone(good)
			copy(data[at:], "\x80\x80\x80\x80\x08\x01\x02\x00")
			wantError(t, readWithin(t, data), "blocks of 2147483648 values")
			streams++
		}
	}
	if streams < 6 {
		t.Errorf("only %d streams were found", streams)
	}
}

func TestLargeRowIsRefused(t *testing.T) {
	fields := []Field{{Name: "x", DType: tensor.Bool, Row: tensor.Shape{MaxRowValues + 1}}}
	wantError(t, readAll(t, writeFile(t, 1, 1, fields, Values{Data: make([]byte, MaxRowValues+1)})), "above the limit")
}

func TestMemoryDoesNotGrowWithTheRowGroup(t *testing.T) {
	numbers := make([]byte, 32<<20)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), numbers)
	c := mustOpen(t, writeFile(t, 1, len(numbers)/8, []Field{{Name: "x", DType: tensor.Int64}}, Values{Data: numbers}))
	n := allocated(func() {
		for r := c.Open(0); len(numbers) > 0; {
			ints, err := r.PeekInts()
			if err != nil || len(ints) == 0 || !bytes.HasPrefix(numbers, tensor.Of(ints).Data) {
				t.Fatalf("%d bytes before the end: %v", len(numbers), err)
			}
			r.Skip(len(ints))
			numbers = numbers[8*len(ints):]
		}
	})
	if n > 4<<20 {
		t.Errorf("%d bytes were allocated", n)
	}
}

func TestFlippedBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, good := range fixtures(t) {
		refused := 0
		for range 150 {
			data := bytes.Clone(good)
			at := random.IntN(len(data))
			switch random.IntN(3) {
			case 0:
				data[at] ^= 1 << random.IntN(8)
			case 1:
				data[at] = byte(random.Uint32())
			default:
				copy(data[at:], "\x80\xff\xff\xff\x07") // a large count
			}
			if readWithin(t, data) != nil {
				refused++
			}
		}
		if refused == 0 {
			t.Errorf("no damage was found in %q", good)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range fixtures(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readAll(t, data) })
}
