// Package bilou reads the tags of words, such as B-PER, in the schemes BIO, IOE, BIOES, BILOU and BMES.
package bilou

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxClassBytes = 255

// Unnamed is the class of tags that are only a letter, as in data sets that have one kind of entity.
const Unnamed = "ENTITY"

// A Place is where in its span a token lies.
type Place uint32

// The places. Stored labels depend on the order of the first four, which Places counts.
const (
	Begins Place = iota
	Inside
	Last
	Only
	Places
	Bare    = Places // of a label that is just a class
	Outside = Bare + 1
)

// Prefixes has the letter of each of those four.
const Prefixes = "BILU"

// A Form is the way in which a tag is written. The forms of several tags are combined with |.
type Form uint32

// The forms. The tag O has none.
const (
	Prefixed    Form = 1 << iota // B-PER
	Suffixed                     // PER-B
	LetterBI                     // B or I
	OtherLetter                  // M, E, L, S, U or W
	ClassOnly                    // PER

	Letter = LetterBI | OtherLetter
)

// Ambiguous reports whether some of the tags have a letter or a suffix that may as well be the name of a class,
// as S is among POS tags or clothing sizes.
func (f Form) Ambiguous() bool {
	if f&Letter != 0 {
		return f&LetterBI == 0 || f&^Letter != 0
	}
	return f&Suffixed != 0 && f&ClassOnly != 0
}

// placeOf returns the place that a letter of either case stands for, or Bare.
func placeOf(letter byte) Place {
	switch letter {
	case 'B', 'b':
		return Begins
	case 'I', 'i', 'M', 'm':
		return Inside
	case 'L', 'l', 'E', 'e':
		return Last
	case 'U', 'u', 'S', 's', 'W', 'w':
		return Only
	}
	return Bare
}

func isDash(c byte) bool { return c == '-' || c == '_' }

// Split takes a tag apart, without checking its class. The letter may be in either case and on either side, as in
// B-PER, b_PER, B:PER, B.PER, PER-B and PER_B. A letter alone has the class [Unnamed], and a class alone has the place
// [Bare].
func Split(tag string) (p Place, class string, form Form) {
	n := len(tag)
	switch {
	case tag == "O" || tag == "o":
		return Outside, "", 0
	case n == 1 && placeOf(tag[0]) != Bare:
		if strings.ContainsAny(tag, "BIbi") {
			return placeOf(tag[0]), Unnamed, LetterBI
		}
		return placeOf(tag[0]), Unnamed, OtherLetter
	case (n > 1 && isDash(tag[1]) || n > 2 && (tag[1] == ':' || tag[1] == '.')) && placeOf(tag[0]) != Bare:
		return placeOf(tag[0]), tag[2:], Prefixed
	case n > 2 && isDash(tag[n-2]) && placeOf(tag[n-1]) != Bare:
		return placeOf(tag[n-1]), tag[:n-2], Suffixed
	}
	return Bare, tag, ClassOnly
}

// Parse is Split for a tag that must be valid.
func Parse(tag string) (p Place, class string, form Form, err error) {
	p, class, form = Split(tag)
	switch {
	case strings.ContainsAny(tag, ",|"):
		err = fmt.Errorf("the tag %.80q seems to be several; a word can have only one", tag)
	case p != Outside && CheckClass(class) != nil, IsPlaceholder(tag):
		err = fmt.Errorf("the tag %.80q is neither O nor that of a class, as B-PER is", tag)
	}
	return p, class, form, err
}

// IsPlaceholder reports what some files write for O, and others for a tag that is not known.
func IsPlaceholder(tag string) bool { return tag == "-" || tag == "_" || tag == "0" }

// CheckClass says why a class cannot have a name, if it cannot.
func CheckClass(class string) error {
	if strings.TrimSpace(class) == "" || len(class) > maxClassBytes || !utf8.ValidString(class) || strings.ContainsFunc(class, unicode.IsControl) {
		return fmt.Errorf("a class must be 1 to %d bytes of UTF-8 without control characters, not %.80q", maxClassBytes, class)
	}
	return nil
}
