package graph

import (
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/store"
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func notFound(format string, args ...any) error { return errs.New(store.ErrNotFound, format, args...) }

// inconsistent ends a read of the map, which returns store.ErrDamaged.
func inconsistent(what string) { mapped.Fail(mapped.Inconsistent(what)) }
