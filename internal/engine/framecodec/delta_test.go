package framecodec

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// A reel keeps the frames of a sequence end to end.
type reel struct {
	Sequence
	stored []byte
	deltas int
}

// add encodes a frame, checks that it comes back, and returns its encoding.
func (r *reel) add(t *testing.T, frame []byte) []byte {
	t.Helper()
	start := len(r.stored)
	r.stored = r.Append(r.stored, frame, int64(start))
	encoded := r.stored[start:]
	if len(encoded) > len(frame)+1 {
		t.Fatalf("%d bytes became %d", len(frame), len(encoded))
	}
	got := make([]byte, len(frame))
	var err error
	if key, isDelta := KeyOf(encoded); !isDelta {
		err = Decode(got, encoded)
	} else if err = Decode(got, r.stored[key.Offset:][:key.Size]); err == nil {
		r.deltas++
		err = Patch(got, encoded)
	}
	if err != nil || !bytes.Equal(got, frame) {
		t.Fatalf("a frame of %d bytes has changed; the error is %v", len(frame), err)
	}
	return encoded
}

func TestADriftingPictureGetsNewKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1024, 1025, 1087, 1088, 84 * 84} {
		r, frame := new(reel), noise(size)
		const frames = 600
		for range frames {
			frame[random.IntN(size)]++
			frame[size-1-random.IntN(70)]++
			r.add(t, frame)
		}
		if keys := frames - r.deltas; keys < 2 || keys > frames/5 || len(r.stored) > frames*size/3 {
			t.Errorf("%d frames of %d bytes have %d keys, and take %d bytes", frames, size, keys, len(r.stored))
		}
	}
}

func TestUnlikeFramesAreNotDeltas(t *testing.T) {
	r := new(reel)
	for _, frame := range [][]byte{noise(2000), scene(2000), noise(2000), noise(2001), make([]byte, 2001), nil, nil} {
		r.add(t, frame)
	}
	if r.deltas > 0 {
		t.Errorf("%d are deltas", r.deltas)
	}
}

func TestCompressionResumesAfterNoise(t *testing.T) {
	r := new(reel)
	r.add(t, noise(2000))
	for shade := range untriedKeys + 1 {
		if encoded := r.add(t, bytes.Repeat([]byte{byte(shade)}, 2000)); (encoded[0] == raw) != (shade < untriedKeys) {
			t.Errorf("frame %d after the noise has the encoding %d", shade, encoded[0])
		}
	}
}

func TestPatchRefusesWhatIsNotTheDelta(t *testing.T) {
	r, frame := new(reel), noise(2000)
	r.add(t, frame)
	frame[700]++
	encoded := r.add(t, frame)
	if Decode(frame, encoded) == nil {
		t.Error("a delta was decoded without its key")
	}
	for cut := range encoded {
		if Patch(frame, encoded[:cut]) == nil {
			t.Fatalf("the first %d of %d bytes were applied", cut, len(encoded))
		}
	}
	if Patch(frame, append(encoded, 0)) == nil || Patch(frame[:1999], encoded) == nil {
		t.Error("a delta of another length was applied")
	}
}

func FuzzDeltas(f *testing.F) {
	f.Add(noise(300), []byte{1, 2, 200, 3}, uint16(300))
	f.Add(append(make([]byte, HeaderBytes), 1, 1, 2, 3, 4, 5, 6, 7, 8), []byte{}, uint16(64))
	f.Fuzz(func(t *testing.T, frame, changes []byte, size uint16) {
		_ = Patch(make([]byte, size), frame) // most of these are refused
		r, at := new(reel), 0
		frame = append(noise(int(size)%2000+1), frame...)
		for _, step := range changes[:min(len(changes), 100)] {
			at = (at + int(step)) % len(frame)
			frame[at] += step
			r.add(t, frame)
		}
	})
}
