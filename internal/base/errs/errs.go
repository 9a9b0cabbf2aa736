// Package errs makes errors that belong to a class without repeating the
// class's words in their message.
package errs

import (
	"errors"
	"fmt"
)

// The classes that packages below store need too. Store exports and describes them.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrInvalid  = errors.New("invalid argument")
	ErrLocked   = errors.New("file is locked")
	ErrFormat   = errors.New("unknown format")
)

// New formats an error as fmt.Errorf does. errors.Is also matches it to class.
func New(class error, format string, args ...any) error {
	return &classed{class: class, err: fmt.Errorf(format, args...)}
}

type classed struct{ class, err error }

func (e *classed) Error() string   { return e.err.Error() }
func (e *classed) Unwrap() []error { return []error{e.class, e.err} }
