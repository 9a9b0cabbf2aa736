package mapped

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomRows returns rows of random bytes in a map, cut into chunks of about a MiB.
func randomRows(t *testing.T, length, stride int64) (*Rows, *source, []byte) {
	t.Helper()
	data := anonymousMap(t, int(length*stride+Slack))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	rows, s := NewRows(length, stride), sourceOf(t, data, ChunkBytes(stride, 1<<20), true)
	s.bind(t, rows)
	return rows, s, data
}

func TestABlocksChecksumCoversItsNameAndIndex(t *testing.T) {
	sums := Checksums{Seed: crc32.Checksum([]byte("name"), castagnoli)}
	want := crc32.Checksum([]byte("name\x00\x00\x00\x00\x00\x01\x02\x03block"), castagnoli)
	if got := sums.Of(0x010203, []byte("block")); got != want {
		t.Errorf("got %x, not %x", got, want)
	}
}

func TestFourBlocksAtOnceHaveTheSameChecksums(t *testing.T) {
	data := make([]byte, 4*diskPageBytes+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for shift := range 4 {
		got, want := [4]uint32{0, 1, 1 << 31, 77}, [4]uint32{0, 1, 1 << 31, 77}
		updateFour(&got, (*[4 * diskPageBytes]byte)(data[shift:]))
		updateFourGo(&want, (*[4 * diskPageBytes]byte)(data[shift:]))
		if got != want {
			t.Errorf("got %x, not %x", got, want)
		}
	}
}

func TestALongReadFindsDamageInAnyBlock(t *testing.T) {
	for block := range 70 {
		rows, _, data := randomRows(t, 70, 4096)
		data[block*4096+block] ^= 4
		err := Guard(func() error {
			rows.ReadAt(make([]byte, block%4*4096), 0) // so that the fours start at different blocks
			rows.ReadAt(make([]byte, 70*4096), 0)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("block %d:", block)) {
			t.Errorf("damage in block %d gives %v", block, err)
		}
	}
}

func TestAGatherVerifiesOnlyTheBlocksOfItsRows(t *testing.T) {
	index := []int64{3, 5000, 4, 9000, 129}
	for name, gather := range map[string]func(*Rows, []byte){
		"from memory": func(r *Rows, dst []byte) { r.Gather(dst, index) },
		"from disk":   func(r *Rows, dst []byte) { r.sweepInto(t.Context(), dst, index, true) },
	} {
		rows, s, _ := randomRows(t, 10_000, 512)
		gather(rows, make([]byte, 512*len(index)))
		if got := s.verifiedBlocks(); got != 4 {
			t.Errorf("%s: %d blocks were verified", name, got)
		}
	}
}

func TestDamageFailsJustTheReadsOfItsBlock(t *testing.T) {
	const stride, damaged = 400, 7*4096 + 11
	for name, read := range map[string]func(r *Rows, dst []byte, i int64){
		"Read":   func(r *Rows, dst []byte, i int64) { r.Read(dst, i) },
		"ReadAt": func(r *Rows, dst []byte, i int64) { r.ReadAt(dst, i*stride) },
		"Gather": func(r *Rows, dst []byte, i int64) { r.Gather(dst, []int64{i}) },
		"Sweep":  func(r *Rows, dst []byte, i int64) { r.sweepInto(t.Context(), dst, []int64{i}, true) },
		"Fetch": func(r *Rows, dst []byte, i int64) {
			var f Fetch
			f.Add(r, i*stride, stride)
			f.locate()
			f.plan()
			f.verify()
			r.Read(dst, i)
		},
	} {
		rows, _, data := randomRows(t, 300, stride)
		data[damaged] ^= 1
		// The second round comes after the page has been read often enough to join the table.
		for k := range int64(600) {
			i, dst := k%300, make([]byte, stride)
			err := Guard(func() error {
				read(rows, dst, i)
				return nil
			})
			if i*stride/4096 == damaged/4096 || (i*stride+stride-1)/4096 == damaged/4096 {
				if !errors.As(err, new(Inconsistent)) {
					t.Fatalf("%s served the damaged row %d: %v", name, i, err)
				}
			} else if err != nil || !bytes.Equal(dst, data[i*stride:][:stride]) {
				t.Fatalf("%s of the sound row %d: %v", name, i, err)
			}
		}
	}
}

func TestAPageThatIsReadOftenJoinsTheTable(t *testing.T) {
	rows, _, _ := randomRows(t, 1000, 512)
	rows.Gather(make([]byte, 512), []int64{1})
	if rows.pages[0].Load() != nil {
		t.Fatal("the page was verified whole for one row")
	}
	for range 4 * manySlowReads {
		rows.Gather(make([]byte, 512), []int64{1})
	}
	if rows.pages[0].Load() == nil {
		t.Error("the page still takes the slow way")
	}
}

func TestASweepVisitsEachPlaceOnceInTheOrderOfTheFile(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, stride := range []int64{1, 7, 512, 5000, 70_000} {
		for _, n := range []int{0, 1, 100, 5000} {
			length := 12 << 20 / stride
			rows, _, data := randomRows(t, length, stride)
			index := make([]int64, n)
			for j := range index {
				index[j] = r.Int64N(length+length/8) - length/16
			}
			seen, last, outside := make([]int, n), int64(0), false
			rows.Sweep(index, func(places []int32) {
				for _, j := range places {
					seen[j]++
					i := index[j]
					if i < 0 || i >= length {
						outside = true
						continue
					}
					page := i * stride / diskPageBytes
					if outside || page < last || !rows.pieceAt(i*stride, stride).isVerified() {
						t.Fatalf("record %d of %d bytes came out of order, or unverified", i, stride)
					}
					last = page
				}
			})
			if slices.ContainsFunc(seen, func(times int) bool { return times != 1 }) {
				t.Fatalf("%d records of %d bytes were visited %v times", n, stride, seen)
			}

			dst, want := make([]byte, min(n, 100)*int(stride)), []byte{}
			for _, i := range index[:min(n, 100)] {
				if i < 0 || i >= length {
					want = append(want, make([]byte, stride)...)
				} else {
					want = append(want, data[i*stride:][:stride]...)
				}
			}
			rows.sweepInto(t.Context(), dst, index[:min(n, 100)], false)
			if !bytes.Equal(dst, want) {
				t.Fatalf("%d records of %d bytes are wrong", n, stride)
			}
		}
	}
}

func TestASweepEndsWithItsContext(t *testing.T) {
	rows, s, _ := randomRows(t, 10_000, 4096)
	index := make([]int64, 10_000)
	for j := range index {
		index[j] = int64(j)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Guard(func() error {
		rows.sweepInto(ctx, make([]byte, rows.Size()), index, true)
		return nil
	})
	if !errors.Is(err, context.Canceled) || s.verifiedBlocks() > windowBytes/4096 {
		t.Errorf("%v, after %d blocks", err, s.verifiedBlocks())
	}
}
