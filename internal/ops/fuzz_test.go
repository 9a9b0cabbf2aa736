package ops

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ladle/ladle/mutlog"
)

func FuzzLabels(f *testing.F) {
	for _, seed := range []string{"O\nB-PER\n", `["O", "B-PER"]`, `{"O": 0, "B-PER": 1}`, `{"id2label": {"1": "B-PER", "0": "O"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		labels, err := parseLabels(data)
		if err != nil || len(labels) == 0 || !utf8.Valid(data) {
			return
		}
		list, _ := json.Marshal(labels)
		if again, err := parseLabels(list); err != nil || !slices.Equal(again, labels) {
			t.Errorf("%q as a list gives %q: %v", labels, again, err)
		}
	})
}

func FuzzSince(f *testing.F) {
	for _, seed := range []string{"7d", "1h30m", "2024-01-31", "31 Jan 2024 10:30 +01:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if since, err := parseSince(text); err == nil && since.After(time.Now()) {
			t.Errorf("%q is in the future: %v", text, since)
		}
	})
}

// Any dict can look like a checkpoint, so its outline is the user's input.
func FuzzOutline(f *testing.F) {
	f.Add(`{"dict": [["step", 7], ["w", {"torch": "w"}], ["best", {"tuple": [0.5, null]}]]}`)
	f.Add(`{"tuple": [3, {"list": [1, 2]}, {"set": []}, {"deque": [[], 1]}, {"int": "0x1f"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		outline, err := mutlog.ParseJSON([]byte(text))
		if err != nil {
			return
		}
		r := outlineReader{part: "p"}
		r.walk("p", outline)
		if r.err != nil || len(r.values) > len(text) {
			t.Errorf("%d values from %d bytes: %v", len(r.values), len(text), r.err)
		}
	})
}
