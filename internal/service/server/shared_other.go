//go:build !linux

package server

import (
	"errors"
	"os"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// sharedFile returns a file without a name.
func sharedFile(size int64) (*os.File, error) {
	f, err := wholefile.Scratch(os.TempDir())
	if err != nil {
		return nil, err
	}
	if err := f.Truncate(size); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
