package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/retrykey"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// A Code is the stable name of a class of error.
type Code string

// The codes.
const (
	CodeNotFound     Code = "not_found"
	CodeExists       Code = "exists"
	CodeInvalid      Code = "invalid"
	CodeConflict     Code = "conflict"
	CodeLocked       Code = "locked"
	CodeFormat       Code = "format"
	CodeDamaged      Code = "damaged"
	CodeCanceled     Code = "canceled"
	CodeReadOnly     Code = "read_only"
	CodeTooLarge     Code = "too_large"
	CodeBusy         Code = "busy"
	CodeUnauthorized Code = "unauthorized"
	CodeFailed       Code = "failed"
)

// The classes of error that only a service has.
var (
	ErrTooLarge     = errors.New("past a limit of the service")
	ErrBusy         = errors.New("the service is busy")
	ErrUnauthorized = errors.New("the token is missing or wrong")
)

type class struct {
	err  error
	name string
}

var (
	codes = []class{
		{store.ErrDamaged, string(CodeDamaged)}, {ErrTooLarge, string(CodeTooLarge)}, {ErrBusy, string(CodeBusy)},
		{store.ErrLocked, string(CodeLocked)}, {store.ErrNotFound, string(CodeNotFound)}, {store.ErrExists, string(CodeExists)},
		{store.ErrInvalid, string(CodeInvalid)}, {store.ErrConflict, string(CodeConflict)}, {store.ErrFormat, string(CodeFormat)},
		{context.Canceled, string(CodeCanceled)}, {store.ErrReadOnly, string(CodeReadOnly)}, {ErrUnauthorized, string(CodeUnauthorized)},
	}
	reasons = []class{
		{store.ErrDiscarded, "discarded"}, {replay.ErrNotReady, "not_ready"}, {graph.ErrNoSeedTime, "no_seed_time"},
		{graph.ErrWhichNodeType, "which_node_type"}, {graph.ErrWhichEdgeType, "which_edge_type"}, {graph.ErrNoEdge, "no_edge"},
		{ErrWhichTensor, "which_tensor"}, {tensor.ErrDType, "dtype"}, {tensor.ErrDuplicateKey, "duplicate_key"}, {tensor.ErrMissingKey, "missing_key"},
		{text.ErrUnit, "offset_unit"}, {graph.ErrNodeOrder, "node_order"}, {graph.ErrWhichReverse, "which_reverse"}, {store.ErrGone, "gone"},
		{retrykey.ErrSuperseded, "superseded"}, {replay.ErrLost, "lost"},
	}
)

func classOf(err error, all []class) string {
	for _, c := range all {
		if errors.Is(err, c.err) {
			return c.name
		}
	}
	return ""
}

// CodeOf classifies an error.
func CodeOf(err error) Code { return cmp.Or(Code(classOf(err, codes)), CodeFailed) }

// Describe gives an error as it is sent. Its message keeps its marks, for the client to word.
func Describe(err error) wire.Error {
	e := wire.Error{Code: string(CodeOf(err)), Reason: classOf(err, reasons), Message: err.Error()}
	for _, option := range errs.Options(e.Message) {
		e.Options = append(e.Options, inRequest(option))
	}
	return e
}

// Recover turns an error that was sent back into a Go error of the same classes.
func Recover(e wire.Error) error {
	err := errors.New(e.Message)
	for _, c := range slices.Concat(codes, reasons) {
		if c.name == e.Code || c.name == e.Reason {
			err = errs.New(c.err, "%w", err)
		}
	}
	return err
}
