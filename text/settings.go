package text

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// Settings are fixed when a dataset is created. An append may leave any at zero.
type Settings struct {
	// MaxLength is the most tokens in a window, with the special ones. Zero means 512.
	MaxLength int
	// Overlap is how many tokens a window shares with the next. Or else OverlapFrequency makes each
	// start after 1/f of the one before, or after half for an f of 1.
	Overlap, OverlapFrequency int

	// BILOU marks a span's last token with L-, or its only one with U-. Labels that have those imply it.
	BILOU bool
	// FirstPiece labels only the first token of each word, and gives Masked to the rest. A word is
	// parted where a span starts or ends in it.
	FirstPiece bool
	// Ignore lists classes whose tokens are O, or with MaskIgnored are Masked.
	Ignore      []string
	MaskIgnored bool
	// Labels has the names in the order of their ids. Without it they are O, and then B-, I-, L- and
	// U- of each class in sorted order; an append adds its new classes at the end.
	Labels []string
	// PadID is what batches are padded with. Zero means the tokenizer's.
	PadID int32
}

func (s Settings) clone() Settings {
	s.Ignore, s.Labels = slices.Compact(slices.Sorted(slices.Values(s.Ignore))), slices.Clone(s.Labels)
	return s
}

func (s Settings) check() error {
	switch {
	case s.MaxLength < 1 || s.MaxLength > maxLength:
		return invalid("the greatest length of a window must be from 1 to %d, not %d", maxLength, s.MaxLength)
	case s.Overlap < 0 || s.OverlapFrequency < 0 || s.PadID < 0:
		return invalid("the overlap, its frequency and the id for padding cannot be negative")
	case s.Overlap > 0 && s.OverlapFrequency > 0:
		return invalid("give an overlap or its frequency, not both")
	case s.MaskIgnored && len(s.Ignore) == 0:
		return invalid("no class is ignored, so none can be masked")
	}
	return nil
}

// stride returns how many tokens of the text a window has beside so many special ones, and how far
// on the next starts.
func (s Settings) stride(special int) (content, step int, err error) {
	content = s.MaxLength - special
	step = content - s.Overlap
	if s.OverlapFrequency > 0 {
		step = max(content/max(s.OverlapFrequency, 2), 1)
	}
	switch {
	case content < 1:
		err = invalid("a window of %d tokens has no room beside the %d special ones", s.MaxLength, special)
	case step < 1:
		err = invalid("the overlap can be at most %d, not %d: a window of %d has %d tokens beside the %d special ones",
			content-1, s.Overlap, s.MaxLength, content, special)
	}
	return content, step, err
}

// agree refuses any of the given settings that is set and differs.
func (s Settings) agree(given Settings) error {
	have, want := reflect.ValueOf(s), reflect.ValueOf(given.clone())
	for i := range have.NumField() {
		a, b := have.Field(i), want.Field(i)
		if !b.IsZero() && (b.Kind() != reflect.Slice || b.Len() > 0) && !reflect.DeepEqual(a.Interface(), b.Interface()) {
			return invalid("it was made with another %s: %.200s", settingWords[i], fmt.Sprint(a))
		}
	}
	return nil
}

var settingWords = []string{
	"greatest length", "overlap", "overlap frequency", "choice of BILOU", "choice of pieces", "list of ignored classes",
	"choice of masking them", "label map", "id for padding",
}

func (s Settings) withDefaults() Settings {
	s.MaxLength = cmp.Or(s.MaxLength, 512)
	return s.clone()
}
