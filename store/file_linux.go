package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// writeBehind keeps sending a file's dirty pages to the disk until stop is called, so that the sync
// which ends a large write finds most of them there. It waits for nothing, and so leaves every error
// to that sync.
func writeBehind(f *os.File) (stop func()) {
	fd := int(f.Fd())
	done := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
			case <-done:
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

// isOnlyOpener reports that no other process, and no other opening in this one, has the file open. The kernel grants
// a write lease only then.
func isOnlyOpener(f *os.File) bool {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}
