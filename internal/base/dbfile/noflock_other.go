//go:build !linux

package dbfile

import "errors"

// WithoutFlock fails, since only Linux can keep bbolt from locking a file.
func WithoutFlock(func() error) error { return errors.New("its file system has no locks") }
