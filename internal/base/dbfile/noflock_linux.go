package dbfile

import (
	"fmt"
	"reflect"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// WithoutFlock runs fn on a thread of its own, on which flock does nothing and succeeds.
// bbolt cannot be told to take no lock, and would refuse every file on a file system that
// has none. The thread ends with fn.
func WithoutFlock(fn func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // Go discards a thread whose goroutine ends without unlocking it
		if err := StubFlock(0); err != nil {
			result <- fmt.Errorf("its file system has no locks, and seccomp is needed to do without: %w", err)
			return
		}
		result <- mapped.Guard(fn)
	}()
	return <-result
}

// StubFlock makes flock do nothing and return errno, on the calling thread and in the processes
// that it starts. It cannot be undone.
func StubFlock(errno unix.Errno) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FLOCK, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(program)
	return unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, reflect.ValueOf(program).Pointer(), 0, 0)
}
