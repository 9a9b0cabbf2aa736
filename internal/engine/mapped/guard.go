package mapped

import (
	"context"
	"fmt"
	"runtime/debug"
)

// Inconsistent reports stored bytes that cannot be read or that contradict each
// other. The store turns it into its damage error, adding the location.
type Inconsistent string

func (e Inconsistent) Error() string { return string(e) }

type failure struct{ err error }

// Fail abandons the function that Guard is running, which returns err.
func Fail(err error) { panic(failure{err}) }

// FailIfDone is Fail with the context's error, if it has one.
func FailIfDone(ctx context.Context) {
	if err := ctx.Err(); err != nil {
		Fail(err)
	}
}

// Guard runs fn, which reads the map, on the calling goroutine. A memory fault
// (a truncated file, a failing disk) or a panic (bbolt asserts on damaged pages)
// becomes an Inconsistent error. Each goroutine needs a Guard of its own, and
// users' callbacks must run outside it.
func Guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		case interface{ Addr() uintptr }:
			err = Inconsistent("part of the file cannot be read: it was cut short, or the disk failed")
		default:
			err = Inconsistent(fmt.Sprint(r))
		}
	}()
	return fn()
}
