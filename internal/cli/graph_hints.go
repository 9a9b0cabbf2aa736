package cli

import (
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/ops"
)

// A hint names the flag that resolves a class of errors.
type hint struct {
	class error
	text  string
}

var (
	hintSeedTime = hint{ops.ErrNoSeedTime, "pass --time or --ignore-time"}
	hintNodeType = hint{ops.ErrWhichNodeType, "pass --node-type"}
	hintEdgeType = hint{ops.ErrWhichEdgeType, "pass --type"}
	hintLinkType = hint{ops.ErrWhichEdgeType, "pass --link-type"}
	hintMissing  = hint{ops.ErrNoEdge, "--ignore-missing skips what matches no edge"}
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
