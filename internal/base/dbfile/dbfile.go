// Package dbfile handles a Ladle file from outside: it recognises one, locks it, and puts
// a new one in place. The command line needs that for files that it does not open.
package dbfile

import (
	"encoding/binary"
	"os"
)

// A bbolt file starts with a page header, and then BoltMagic.
const (
	BoltPageHeader = 16 // id, flags, count, overflow
	BoltMagic      = 0xed0cdaed
)

// IsBolt looks for the number that follows the first page header of a bbolt file.
func IsBolt(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [4]byte
	_, err = f.ReadAt(magic[:], BoltPageHeader)
	return err == nil && binary.LittleEndian.Uint32(magic[:]) == BoltMagic
}
