package table

import (
	"encoding/hex"
	"fmt"
)

// AppendUUID adds the usual spelling of a UUID, in lower case with dashes.
func AppendUUID(dst []byte, id [16]byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// ParseUUID reads that spelling, in either case.
func ParseUUID(text []byte) (id [16]byte, ok bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return id, false
	}
	rest := id[:]
	for _, digits := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		n, err := hex.Decode(rest, digits)
		if err != nil {
			return id, false
		}
		rest = rest[n:]
	}
	return id, true
}
