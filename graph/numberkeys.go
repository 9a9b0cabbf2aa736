package graph

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/table"
)

// A numberFormat is a way of writing a whole number as a key: 7, 007 or 7.0.
type numberFormat struct {
	width  int // the width that leading zeros pad it to
	suffix string
}

// sameNumberNote tries up to maxNumberFormats formats. It takes them from the new keys, and from about
// oldKeysSampled of the old.
const maxNumberFormats, oldKeysSampled = 4, 1000

// cutNumber splits a key that is a whole number into its digits and its format.
func cutNumber(key []byte) (digits []byte, s numberFormat, ok bool) {
	digits, rest := table.CutDigits(key)
	if len(digits) == 0 || len(rest) > 0 && string(rest) != ".0" && string(rest) != ",0" {
		return nil, s, false
	}
	s.suffix = string(rest)
	if len(digits) > 1 && digits[0] == '0' {
		s.width = len(digits)
		digits = digits[min(len(digits)-len(bytes.TrimLeft(digits, "0")), len(digits)-1):]
	}
	return digits, s, true
}

func (s numberFormat) append(dst, digits []byte) []byte {
	for range s.width - len(digits) {
		dst = append(dst, '0')
	}
	return append(append(dst, digits...), s.suffix...)
}

// formats returns the plain format, and those that the keys use. It reads the map.
func (n *nodeIDs) formats() []numberFormat {
	all := []numberFormat{{}}
	learn := func(key []byte) {
		if _, s, ok := cutNumber(key); ok && len(all) < maxNumberFormats && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	var key []byte
	for node := int64(0); node < n.old.count; node += n.old.count/oldKeysSampled + 1 {
		key = n.old.appendKey(key[:0], node)
		learn(key)
	}
	for key := range n.newKeys() {
		learn(key)
	}
	return all
}

// sameNumberNote returns a note if a new key is the same number as another key in a different format, as when a
// spreadsheet has dropped the zeros of 007. Otherwise it returns "". It reads the map.
func (n *nodeIDs) sameNumberNote() (string, error) {
	if n.verbatim || n.newCount() == 0 {
		return "", nil
	}
	formats := n.formats()
	if len(formats) == 1 {
		return "", nil
	}
	key, variant := n.findVariant(formats)
	if key == nil && n.laterKeys.Len() > 0 {
		var err error
		if key, variant, err = n.findLaterVariant(); err != nil {
			return "", err
		}
	}
	if key == nil {
		return "", nil
	}
	return fmt.Sprintf("the keys %.100q and %.100q are two %ss, though they are the same number; if they are meant as one, spell them alike",
		key, variant, n.old.noun()), nil
}

// findVariant returns a new key, and an old key or one in the table that is the same number, or else nils. It reads
// the map.
func (n *nodeIDs) findVariant(formats []numberFormat) (key, variant []byte) {
	for key := range n.newKeys() {
		digits, _, ok := cutNumber(key)
		for j := 0; ok && j < len(formats); j++ {
			variant = formats[j].append(variant[:0], digits)
			if !bytes.Equal(variant, key) && (n.isNumbered(variant) || n.old.find(variant) >= 0) {
				return key, variant
			}
		}
	}
	return nil, nil
}

// isNumbered reports that the table has a key, and that it stands for a node as it is written.
func (n *nodeIDs) isNumbered(key []byte) bool {
	place := n.texts.table.Find(key)
	return place >= 0 && place < int64(len(n.nodes)) && n.nodes[place] != 0
}

// findLaterVariant returns two postponed keys that are the same number, or else nils.
func (n *nodeIDs) findLaterVariant() (key, variant []byte, err error) {
	numbers := spill.NewNumbering(n.dir, n.texts.limit)
	defer numbers.Close()
	for _, digits := range n.laterNumbers {
		if err := numbers.Add(digits); err != nil {
			return nil, nil, err
		}
	}
	if err := numbers.Finish(n.ctx, func([]byte) error { return nil }); err != nil {
		return nil, nil, err
	}
	var distinct int64
	for variant, digits := range n.laterNumbers {
		number, err := numbers.Next()
		if err != nil {
			return nil, nil, err
		}
		if number == distinct {
			distinct++
			continue
		}
		for key, earlier := range n.laterNumbers {
			if bytes.Equal(earlier, digits) {
				return key, variant, nil
			}
		}
	}
	return nil, nil, nil
}

// laterNumbers yields the postponed keys that are whole numbers, with their digits.
func (n *nodeIDs) laterNumbers(yield func(key, digits []byte) bool) {
	for key := range n.laterKeys.All() {
		if digits, _, ok := cutNumber(key); ok && !yield(key, digits) {
			return
		}
	}
}
