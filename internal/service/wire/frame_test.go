package wire

import (
	"bytes"
	"testing"
)

func FuzzFrameHeader(f *testing.F) {
	f.Add(Header{Type: Data, Region: 3, Message: 7, Outside: 64}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data))
		if (err == nil) != (len(data) >= HeaderBytes) {
			t.Fatalf("%d bytes: %v", len(data), err)
		}
		if again, _ := ReadHeader(bytes.NewReader(h.Append(nil))); again != h || h.Message+h.Outside < 0 {
			t.Errorf("%+v reads back as %+v", h, again)
		}
	})
}
