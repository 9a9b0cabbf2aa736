package server

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// sharedFile returns a file in memory. It is sealed, so that a client cannot shrink it while the service has it
// mapped.
func sharedFile(size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate("ladle-reply", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "ladle-reply")
	if err = f.Truncate(size); err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
