package framecodec

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func noise(size int) []byte {
	frame := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(frame)
	return frame
}

// scene has a few small sprites on a flat background.
func scene(size int) []byte {
	frame := bytes.Repeat([]byte{87}, size)
	sprite := noise(9)
	for at := 0; at < size; at += 331 {
		copy(frame[at:], sprite[at%5:])
	}
	return frame
}

func roundTrip(t *testing.T, frame []byte) []byte {
	t.Helper()
	encoded, found := bytes.CutPrefix(Append([]byte("before"), frame), []byte("before"))
	if !found {
		t.Fatal("Append changed the bytes that were there")
	}
	if len(encoded) > len(frame)+1 {
		t.Fatalf("%d bytes became %d", len(frame), len(encoded))
	}
	// The frame is decoded into the middle of other bytes, as it is in a batch.
	guard := bytes.Repeat([]byte{0xA5}, 80)
	batch := bytes.Join([][]byte{guard, bytes.Repeat([]byte{0x5A}, len(frame)), guard}, nil)
	if err := Decode(batch[len(guard):][:len(frame)], encoded); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(batch, bytes.Join([][]byte{guard, frame, guard}, nil)) {
		t.Fatalf("a frame of %d bytes, or what lies beside it, has changed", len(frame))
	}
	return encoded
}

func TestFramesOfAnySizeComeBack(t *testing.T) {
	for size := range 300 {
		roundTrip(t, noise(size))
		roundTrip(t, scene(size))
	}
	for _, size := range []int{84 * 84, 1<<16 - 1, 1 << 16, 210 * 160 * 3, 1 << 21} {
		if encoded := roundTrip(t, noise(size)); encoded[0] != raw {
			t.Errorf("noise of %d bytes has the encoding %d", size, encoded[0])
		}
		if encoded := roundTrip(t, scene(size)); len(encoded) > size/8 {
			t.Errorf("a scene of %d bytes takes %d", size, len(encoded))
		}
	}
}

func TestDecodeRefusesWhatIsNotTheFrame(t *testing.T) {
	for _, frame := range [][]byte{noise(2000), scene(2000)} {
		encoded := Append(nil, frame)
		for cut := range encoded {
			if Decode(make([]byte, len(frame)), encoded[:cut]) == nil {
				t.Fatalf("the first %d of %d bytes were decoded", cut, len(encoded))
			}
		}
		for _, size := range []int{0, len(frame) - 1, len(frame) + 1} {
			if Decode(make([]byte, size), encoded) == nil {
				t.Errorf("a frame of %d bytes was decoded as one of %d", len(frame), size)
			}
		}
		encoded[0] = 200
		if Decode(make([]byte, len(frame)), encoded) == nil {
			t.Error("an unknown encoding was decoded")
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(scene(700), uint16(0))
	f.Add(Append(nil, scene(700)), uint16(700))
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		roundTrip(t, data)
		batch := make([]byte, int(size)+80)
		_ = Decode(batch[:size], data) // most of these are refused
		if !bytes.Equal(batch[size:], make([]byte, 80)) {
			t.Fatal("Decode wrote past the frame")
		}
	})
}
