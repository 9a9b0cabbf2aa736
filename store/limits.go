package store

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
)

// Limits. Past one, a call fails with ErrInvalid and changes nothing.
const (
	maxNameBytes    = 255       // an object's name, a kind or a tag
	maxMessageBytes = 64 << 10  // a commit's message
	maxChunkBytes   = 64 << 20  // one chunk
	maxEntryBytes   = 64 << 20  // one manifest or record, with its list of chunks
	maxTxBytes      = 256 << 20 // the manifests and records of one transaction
)

// A commit's memory is estimated as entryCopies copies of its manifests and records, and writeBytes more for each
// write.
const entryCopies, writeBytes = 3, 64

// checkName accepts text that prints on one line. what is the name's role.
func checkName(what, name string) error {
	switch {
	case name == "":
		return errs.New(ErrInvalid, "the %s is empty", what)
	case len(name) > maxNameBytes:
		return errs.New(ErrInvalid, "the %s %.40q... is %d bytes long; the limit is %d", what, name, len(name), maxNameBytes)
	case !utf8.ValidString(name):
		return errs.New(ErrInvalid, "the %s %q is not valid UTF-8", what, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return errs.New(ErrInvalid, "the %s %q has a control character", what, name)
	}
	return nil
}

func checkMessage(message string) error {
	switch {
	case len(message) > maxMessageBytes:
		return errs.New(ErrInvalid, "the message is %d bytes long; the limit is %d", len(message), maxMessageBytes)
	case !utf8.ValidString(message):
		return errs.New(ErrInvalid, "the message is not valid UTF-8")
	}
	return nil
}
