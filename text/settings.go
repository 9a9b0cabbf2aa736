package text

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// Settings are fixed when a dataset is created. One that is left at zero keeps the value that the dataset has, or that
// the dataset it overwrites had, or else has its default. See Options.Explicit.
type Settings struct {
	// MaxLength is the most tokens in a window, with the special ones. Zero means 512.
	MaxLength int
	// Overlap is how many tokens a window shares with the next; by default a quarter of MaxLength. Or else
	// OverlapFrequency makes each start after 1/f of the one before, or after half for an f of 1. A document's
	// last window is the first that reaches its end.
	Overlap, OverlapFrequency int

	// BILOU marks a span's last token with L-, or its only one with U-. Labels that have those imply it.
	BILOU bool
	// FirstPiece labels only the first token of each word, and gives Masked to the rest. The words are the
	// record's if it has any, and otherwise the tokenizer's. A word is parted where a span starts or ends in it.
	FirstPiece bool
	// Ignore lists classes whose tokens are O, or with MaskIgnored are Masked. Their spans take no token from
	// a span of another class.
	Ignore      []string
	MaskIgnored bool
	// Labels has the names in the order of their ids. Without it they are those of a dataset in the file that
	// has some of the same classes, or else O. Any new class then adds its B-, I-, L- and U- at the end, in sorted
	// order.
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

// agree refuses any of the given settings that is set and differs. The labels may have more at their end.
func (s Settings) agree(given Settings) error {
	if isPrefix(s.Labels, given.Labels) {
		given.Labels = nil
	}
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

func isPrefix(start, all []string) bool {
	return len(start) <= len(all) && slices.Equal(start, all[:len(start)])
}

// A Setting names one of the Settings for which zero is a value too. Several are combined with |.
type Setting uint8

// The settings.
const (
	OverlapSetting Setting = 1 << iota
	BILOUSetting
	FirstPieceSetting
	IgnoreSetting
	MaskIgnoredSetting
	LabelsSetting // empty labels are derived from the records alone
)

// given returns the settings that are explicit or not zero.
func (o Options) given() Setting {
	given := o.Explicit
	for setting, isSet := range map[Setting]bool{
		OverlapSetting: o.Overlap != 0 || o.OverlapFrequency != 0, BILOUSetting: o.BILOU, FirstPieceSetting: o.FirstPiece,
		IgnoreSetting: len(o.Ignore) > 0, MaskIgnoredSetting: o.MaskIgnored, LabelsSetting: len(o.Labels) > 0,
	} {
		if isSet {
			given |= setting
		}
	}
	return given
}

// labelLike takes the labels of another dataset, and the settings that shape them, where none are given.
func (o *Options) labelLike(s Settings) {
	given := o.given()
	if given&LabelsSetting == 0 && (given&BILOUSetting == 0 || o.BILOU || !s.BILOU) {
		o.Labels = s.Labels
	}
	if given&(BILOUSetting|LabelsSetting) == 0 {
		o.BILOU = s.BILOU
	}
	if given&FirstPieceSetting == 0 {
		o.FirstPiece = s.FirstPiece
	}
	if given&IgnoreSetting == 0 {
		o.Ignore = s.Ignore
	}
	if given&MaskIgnoredSetting == 0 {
		o.MaskIgnored = s.MaskIgnored && len(o.Ignore) > 0
	}
	o.Explicit |= BILOUSetting | FirstPieceSetting | IgnoreSetting | MaskIgnoredSetting
}

// cutLike takes the length and the overlap of another dataset, where none are given.
func (o *Options) cutLike(s Suggestion) {
	o.MaxLength = cmp.Or(o.MaxLength, s.MaxLength)
	if o.given()&OverlapSetting == 0 && !s.DefaultOverlap {
		o.Overlap, o.OverlapFrequency = s.Overlap, s.OverlapFrequency
		o.Explicit |= OverlapSetting
	}
}
