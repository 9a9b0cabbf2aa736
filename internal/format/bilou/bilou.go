// Package bilou reads the tags of words, such as B-PER, in the BIO, BILOU and BIOES spellings.
package bilou

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxClassBytes = 255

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

// Parse splits a tag such as B-PER. The class of O is empty.
func Parse(tag string) (p Place, class string, err error) {
	if tag == "O" || tag == "o" {
		return Outside, "", nil
	}
	p, class = Bare, tag
	if len(tag) > 1 && (tag[1] == '-' || tag[1] == '_') {
		if i := strings.IndexByte("BILUbiluMESmes", tag[0]); i >= 8 {
			p, class = Inside+Place(i-8)%3, tag[2:]
		} else if i >= 0 {
			p, class = Place(i)%Places, tag[2:]
		}
	}
	if strings.ContainsAny(tag, ",|") {
		return 0, "", fmt.Errorf("the tag %.80q seems to be several; a word can have only one", tag)
	}
	if CheckClass(class) != nil || tag == "-" || tag == "_" || tag == "0" {
		return 0, "", fmt.Errorf("the tag %.80q is neither O nor that of a class, as B-PER is", tag)
	}
	return p, class, nil
}

// CheckClass says why a class cannot have a name, if it cannot.
func CheckClass(class string) error {
	if strings.TrimSpace(class) == "" || len(class) > maxClassBytes || !utf8.ValidString(class) || strings.ContainsFunc(class, unicode.IsControl) {
		return fmt.Errorf("a class must be 1 to %d bytes of UTF-8 without control characters, not %.80q", maxClassBytes, class)
	}
	return nil
}
