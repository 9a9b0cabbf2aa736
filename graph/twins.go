package graph

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
)

// A spelling is a way of writing a whole number as a key: 7, 007 or 7.0.
type spelling struct {
	width  int // that leading zeros fill
	suffix string
}

// The search for twins learns so many spellings, from the new keys and so many of the old.
const maxSpellings, oldKeysStudied = 4, 1000

// cutNumber splits a key that is a whole number.
func cutNumber(key []byte) (digits []byte, s spelling, ok bool) {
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

func (s spelling) append(dst, digits []byte) []byte {
	for range s.width - len(digits) {
		dst = append(dst, '0')
	}
	return append(append(dst, digits...), s.suffix...)
}

// spellings returns the plain one and those that the keys have. It reads the map.
func (n *nodeIDs) spellings() []spelling {
	all := []spelling{{}}
	learn := func(key []byte) {
		if _, s, ok := cutNumber(key); ok && len(all) < maxSpellings && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	var key []byte
	for node := int64(0); node < n.old.count; node += n.old.count/oldKeysStudied + 1 {
		key = n.old.appendKey(key[:0], node)
		learn(key)
	}
	for _, text := range n.fresh {
		learn(n.texts.At(int64(text)))
	}
	return all
}

// twinNote names a new key that spells the same number as another, as when a spreadsheet has dropped the zeros of 007.
// It returns "" if it finds none, and reads the map.
func (n *nodeIDs) twinNote() string {
	if n.verbatim || len(n.fresh) == 0 {
		return ""
	}
	spellings := n.spellings()
	var twin []byte
	for i := 0; i < len(n.fresh) && len(spellings) > 1; i++ {
		key := n.texts.At(int64(n.fresh[i]))
		digits, _, ok := cutNumber(key)
		for j := 0; ok && j < len(spellings); j++ {
			if twin = spellings[j].append(twin[:0], digits); !bytes.Equal(twin, key) && (n.isNumbered(twin) || n.old.find(twin) >= 0) {
				return fmt.Sprintf("the keys %.100q and %.100q are two %ss, though they are the same number; if they are meant as one, spell them alike",
					key, twin, n.old.noun())
			}
		}
	}
	return ""
}

// isNumbered reports that the input has a key, and that it stands for a node as it is written.
func (n *nodeIDs) isNumbered(key []byte) bool {
	text := n.texts.Find(key)
	return text >= 0 && text < int64(len(n.nodes)) && n.nodes[text] != 0
}
