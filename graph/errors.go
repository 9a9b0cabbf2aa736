package graph

import (
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// These are for errors.Is, so that a front end can name the setting that helps. Each
// also matches the store's error of its class.
var (
	// ErrNoSeedTime is a temporal sample whose seeds have no time.
	ErrNoSeedTime = invalid("a seed time is needed")
	// ErrWhichNodeType and ErrWhichEdgeType are a type left out where there are several.
	ErrWhichNodeType = invalid("a node type must be named")
	ErrWhichEdgeType = invalid("an edge type must be named")
	// ErrNodeOrder is a tensor without keys that is gathered for nodes with keys.
	ErrNodeOrder = invalid("the order of the rows is not known")
	// ErrWhichReverse is links to exclude whose reverses may be in a relation that is not their pair.
	ErrWhichReverse = invalid("the reverse of the links is not known")
	// ErrNoEdge is an edge to delete that the graph does not have.
	ErrNoEdge = notFound("there is no such edge")
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func notFound(format string, args ...any) error { return errs.New(store.ErrNotFound, format, args...) }

// inconsistent ends a read of the map, which returns store.ErrDamaged.
func inconsistent(what string) { mapped.Fail(mapped.Inconsistent(what)) }
