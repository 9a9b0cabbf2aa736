package server

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ladle/ladle/internal/ops"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A digest tells whether a retry key has come again with the same write. It guards against
// mistakes, not against forgery, so a quick checksum serves.
type digest struct {
	request uint32   // of the route and the arguments as they were sent; never 0
	named   []string // the parts that the arguments name
	open    func(part string) (io.Reader, error)
}

// sumRequest computes the checksum of the route and the arguments, if the call has a retry key.
func (c *call) sumRequest(request any, arguments, outside []byte) {
	if c.RetryKey == "" || c.route == nil {
		return
	}
	// A client that has lost its connection can only repeat a commit in a new transaction.
	if commit, ok := request.(*ops.CommitRequest); ok {
		own := *commit
		own.Transaction = 0
		arguments = fmt.Appendf(nil, "%#v", own)
	}
	sum := crc32.Update(crc32.Checksum([]byte(c.route.Name), castagnoli), castagnoli, arguments)
	c.digest.request = max(crc32.Update(sum, castagnoli, outside), 1)
}

// Digest is the checksum of the write's arguments. Its lower half is of the parts, and is 0 unless all
// have arrived.
func (c *call) Digest() uint64 {
	var sum uint32
	for _, name := range c.digest.named {
		p, ok := c.parts.parts[name]
		if !ok {
			sum = 0
			break
		}
		sum = max(crc32.Update(sum, castagnoli, fmt.Append(nil, p.size, p.sum)), 1)
	}
	return uint64(c.digest.request)<<32 | uint64(sum)
}

// checkSame refuses a call that differs from the first write under its retry key, whose digest is first. A digest
// of 0 matches any call.
func (c *call) checkSame(first uint64) error {
	hasParts := uint32(first) != 0
	same := first == 0 || uint32(first>>32) == c.digest.request
	if same && hasParts {
		for _, name := range c.digest.named {
			if _, err := c.digest.open(name); err != nil {
				return err
			}
		}
		same = c.Digest() == first
	}
	if !same {
		return invalid("the retry key %q was used for another write; a repeat must have the same route, arguments and parts", c.RetryKey)
	}
	return nil
}
