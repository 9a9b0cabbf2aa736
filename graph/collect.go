package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/ladle/ladle/internal/edgefile"
	"github.com/ladle/ladle/internal/intern"
	"github.com/ladle/ladle/internal/spill"
)

// IDs says what the node ids of an input are.
type IDs int

// The choices of IDs.
const (
	// AutoIDs takes a file's ids as indexes if all are non-negative integers and
	// at least half of 0 to the largest occur, or if the number of nodes is
	// given. Otherwise it takes them as keys.
	AutoIDs IDs = iota
	// IndexIDs uses the ids as they are, so that feature rows line up.
	IndexIDs
	// KeyIDs treats the ids as text, and numbers them in order of first
	// appearance, an edge's source before its destination.
	KeyIDs
)

// A collector takes in a source's edges, and settles what their ids mean. That
// can depend on the last line of a stream, so the edges are spooled.
type collector struct {
	ctx      context.Context
	ids      IDs
	limit    int64 // that indexes must be below
	dir      string
	progress func(Progress)

	pairs   *spill.Pairs
	keys    *intern.Table // nil while pairs has the ids themselves, not keys' numbers
	largest int64         // of the ids in pairs, while keys is nil
}

func (c *collector) count() int64 { return c.pairs.Len() }

// checkedInts is Ints for edges that no reader has checked.
func (c *collector) checkedInts(ctx context.Context, src, dst []int64) error {
	for i := range src {
		for _, id := range [...]int64{src[i], dst[i]} {
			switch edge := c.count() + int64(i); {
			case id < 0:
				return invalid("edge %d: the node id %d is negative", edge, id)
			case c.ids == IndexIDs && id >= c.limit:
				return invalid("edge %d: the node index %d is not below %d", edge, id, c.limit)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.Ints(src, dst)
}

// Ints takes edges whose ids are non-negative integers.
func (c *collector) Ints(src, dst []int64) error {
	if c.keys != nil {
		var a, b [20]byte
		for i := range src {
			if err := c.Text(strconv.AppendInt(a[:0], src[i], 10), strconv.AppendInt(b[:0], dst[i], 10)); err != nil {
				return err
			}
		}
		return nil
	}
	largest := c.largest
	for i, id := range src {
		largest = max(largest, id, dst[i])
	}
	c.largest = largest
	return c.add(src, dst)
}

// Text takes an edge whose ids are any text.
func (c *collector) Text(src, dst []byte) error {
	if c.keys == nil {
		if err := c.useKeys(); err != nil {
			return err
		}
	}
	a, b := [...]int64{c.keys.Add(src)}, [...]int64{c.keys.Add(dst)}
	if a[0] < 0 || b[0] < 0 {
		return invalid("a graph can have at most %d nodes", int64(maxNodes))
	}
	return c.add(a[:], b[:])
}

func (c *collector) add(src, dst []int64) error {
	if c.count()+int64(len(src)) > maxEdges {
		return invalid("a graph can have at most %d edges", int64(maxEdges))
	}
	return c.pairs.Add(src, dst)
}

// respool passes the edges so far through fn, which collects them anew.
func (c *collector) respool(keys *intern.Table, fn func(src, dst []int64) error) error {
	old := c.pairs
	defer old.Close()
	c.pairs, c.keys, c.largest = spill.NewPairs(c.dir), keys, -1
	return old.Replay(c.ctx, fn)
}

func (c *collector) useKeys() error { return c.respool(new(intern.Table), c.Ints) }

// useWholeNumbers turns the keys back into integers if every one is a whole
// number, as when a spreadsheet or numpy.savetxt has written 7 as 7.0.
func (c *collector) useWholeNumbers() error {
	var values []int64
	for i := range c.keys.Len() {
		v, ok := edgefile.ParseWhole(c.keys.At(i))
		if !ok {
			return nil
		}
		values = append(values, v)
	}
	return c.respool(nil, func(src, dst []int64) error {
		for i := range src {
			src[i], dst[i] = values[src[i]], values[dst[i]]
		}
		return c.Ints(src, dst)
	})
}

// settle decides between indexes and keys, and says why if it had to choose.
func (c *collector) settle(info edgefile.Info) (reason string, err error) {
	switch {
	case c.ids != AutoIDs:
		return "", nil
	case info.Nodes[0] >= 0:
		return "the file is a matrix", nil
	case c.keys != nil:
		if err := c.useWholeNumbers(); err != nil {
			return "", err
		}
		if c.keys != nil {
			return "not all are plain non-negative integers: " + cmp.Or(info.FirstText[:]...), nil
		}
	}
	if c.count() == 0 {
		return "there are no edges", nil
	}
	largest := c.largest
	dense, err := c.halfOccur()
	if err != nil || dense {
		return fmt.Sprintf("at least half of 0 to %d occur", largest), err
	}
	err = c.useKeys()
	return fmt.Sprintf("only %d of 0 to %d occur", c.keys.Len(), largest), err
}

// halfOccur reports whether at least half of 0 to the largest id occur.
func (c *collector) halfOccur() (bool, error) {
	missing := c.largest/2 + 1
	if missing > 2*c.count() || c.largest >= maxNodes {
		return false, nil
	}
	seen := make([]uint64, c.largest/64+1)
	errEnough := errors.New("enough")
	err := c.pairs.Replay(c.ctx, func(src, dst []int64) error {
		for _, ids := range [...][]int64{src, dst} {
			for _, id := range ids {
				missing -= int64(^seen[id>>6] >> (id & 63) & 1)
				seen[id>>6] |= 1 << (id & 63)
			}
		}
		if missing <= 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}
