package cli

import (
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// A hint names the flag that resolves a class of errors.
type hint struct {
	class error
	text  string
}

var (
	hintSeedTime  = hint{ops.ErrNoSeedTime, "pass --time or --ignore-time"}
	hintNodeType  = hint{ops.ErrWhichNodeType, "pass --node-type"}
	hintSeedType  = hint{ops.ErrWhichNodeType, "write the seeds as TYPE=ID,ID, and node features as TYPE=NAME"}
	hintOwnType   = hint{ops.ErrWhichNodeType, "pass --type"}
	hintNodeOrder = hint{ops.ErrNodeOrder, "pass --node-order, or import the tensor with --by node"}
	hintReverse   = hint{ops.ErrWhichReverse, "pass --exclude-in"}
	hintEdgeType  = hint{ops.ErrWhichEdgeType, "pass --type"}
	hintLinkType  = hint{ops.ErrWhichEdgeType, "pass --link-type"}
	hintMissing   = hint{ops.ErrNoEdge, "--ignore-missing skips what matches no edge"}

	hintExists     = hint{store.ErrExists, "--append adds to it, and --overwrite replaces it"}
	hintReplace    = hint{store.ErrExists, "--overwrite replaces it"}
	hintMember     = hint{ops.ErrWhichTensor, "pass --key"}
	hintDType      = hint{ops.ErrDType, "--dtype converts it"}
	hintUnit       = hint{ops.ErrOffsetUnit, "pass --offset-unit"}
	hintCast       = hint{ops.ErrDType, "--cast converts it"}
	hintDuplicates = hint{ops.ErrDuplicateKey, "--duplicates first or last keeps one"}
	hintGaps       = hint{ops.ErrMissingKey, "pass --sparse or --fill"}
)

// hinted adds the first of the hints that applies to err.
func hinted(err error, hints ...hint) error {
	for _, h := range hints {
		if errors.Is(err, h.class) {
			return fmt.Errorf("%w; %s", err, h.text)
		}
	}
	return err
}
