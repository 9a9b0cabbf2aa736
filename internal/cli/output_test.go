package cli

import (
	"bytes"
	"slices"
	"testing"
)

func TestAnInertStreamMayBeCutAnywhere(t *testing.T) {
	const text, want = "[\"é\u202e😀\u009b\"]\n", "[\"é\\u202e😀\\u009b\"]\n"
	for size := 1; size <= len(text); size++ {
		var got bytes.Buffer
		s := &inertStream{w: &got}
		for part := range slices.Chunk([]byte(text), size) {
			if n, err := s.Write(part); n != len(part) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, len(part), err)
			}
		}
		if got.String() != want {
			t.Errorf("in writes of %d bytes it gives %q", size, got.String())
		}
	}
}
