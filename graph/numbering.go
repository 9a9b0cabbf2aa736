package graph

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/table"
)

// Numbering the nodes.
//
// A new key's node gets the next number when the key first appears. That is settled at once while the keys fit in
// their table. From the first new key that does not fit, the count of nodes so far is unknown, so every key without
// a number is postponed: it goes to a spill.Numbering, and a second pass over the rows fills in the answers.

// postponed stands for a node whose number is not known yet.
const postponed = -1

// numberRows replaces the ids of some collectors with the numbers of their nodes, row by row.
func (g *Graph) numberRows(collectors ...*collector) error {
	types := map[*nodeIDs]bool{}
	for _, c := range collectors {
		for _, n := range c.ends {
			types[n] = true
			if err := n.texts.spilled.Finish(); err != nil {
				return err
			}
		}
	}
	for _, c := range collectors {
		if c.ends[0].areNumbers() && c.ends[1].areNumbers() {
			continue
		}
		if err := c.replaceIDs(g, (*nodeIDs).number); err != nil {
			return err
		}
	}
	for n := range types {
		if err := n.numberPostponed(); err != nil {
			return err
		}
	}
	for _, c := range collectors {
		if c.ends[0].later == nil && c.ends[1].later == nil {
			continue
		}
		if err := c.replaceIDs(g, (*nodeIDs).fillIn); err != nil {
			return err
		}
	}
	for n := range types {
		n.closeLater()
	}
	return nil
}

// replaceIDs replaces each id with what fn returns for it, in order of appearance. fn may read the map.
func (c *collector) replaceIDs(g *Graph, fn func(n *nodeIDs, id int64) (int64, error)) error {
	src, dst := c.ends[0], c.ends[1]
	ids := c.pairs
	defer ids.Close()
	c.pairs = spill.NewPairs(c.dir)
	err := ids.Replay(c.ctx, func(_ int, a, b []int64) error {
		err := g.read(func() (err error) {
			for i := 0; err == nil && i < len(a); i++ {
				if a[i], err = fn(src, a[i]); err == nil {
					b[i], err = fn(dst, b[i])
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		return c.pairs.Add(a, b)
	})
	if err != nil {
		return err
	}
	return g.read(func() (err error) {
		for i, isolated := 0, c.info.Isolated; err == nil && i < len(isolated); i++ {
			isolated[i], err = fn(src, isolated[i])
		}
		return err
	})
}

// areNumbers reports whether number would change no id.
func (n *nodeIDs) areNumbers() bool { return n.kind == indexKind && n.texts.table.Len() == 0 }

// number returns the node that has an id, making one for a new key, or else postponed. It reads the map.
func (n *nodeIDs) number(id int64) (_ int64, err error) {
	if n.kind == indexKind {
		return n.value(id), nil
	}
	if id < 0 && n.kind == numberKind {
		if v, ok := table.ParseWhole(n.texts.at(id)); ok {
			id = v
		}
	}
	if id <= firstSpilled {
		return n.numberOutside(n.texts.at(id))
	}
	place := -1 - id
	if id >= 0 {
		key := strconv.AppendInt(n.digits[:0], id, 10)
		if place, err = n.texts.placeOf(key); err != nil {
			return 0, err
		}
		if place < 0 {
			return n.numberOutside(key)
		}
	}
	if place < int64(len(n.nodes)) && n.nodes[place] != 0 {
		return int64(n.nodes[place]) - 1, nil
	}
	return n.numberFirst(place)
}

// numberFirst is number for a key in the table that has no node yet.
func (n *nodeIDs) numberFirst(place int64) (_ int64, err error) {
	key := n.texts.table.At(place)
	node := n.old.find(key)
	switch {
	case node >= 0:
	case n.later != nil:
		return postponed, n.later.Add(key)
	case n.old.count+n.newCount() == maxNodes:
		return 0, errTooManyNodes
	default:
		if n.tableKeys, err = memory.Grow(n.tableKeys, 1); err != nil {
			return 0, err
		}
		node = n.old.count + n.newCount()
		n.tableKeys = append(n.tableKeys, uint32(place))
	}
	if n.nodes, err = memory.Grow(n.nodes, int(n.texts.table.Len())-len(n.nodes)); err != nil {
		return 0, err
	}
	n.nodes = n.nodes[:n.texts.table.Len()]
	n.nodes[place] = uint32(node + 1)
	return node, nil
}

// numberOutside is number for a key that is not in the table.
func (n *nodeIDs) numberOutside(key []byte) (int64, error) {
	if node := n.old.find(key); node >= 0 {
		return node, nil
	}
	if n.later == nil {
		n.later = spill.NewNumbering(n.dir, n.texts.limit)
	}
	return postponed, n.later.Add(key)
}

// numberPostponed numbers the postponed keys, once every id has been through number.
func (n *nodeIDs) numberPostponed() error {
	n.texts.spilled.Close()
	if n.later == nil {
		return nil
	}
	err := n.later.Finish(n.ctx, func(key []byte) error {
		if n.old.count+n.newCount() == maxNodes {
			return errTooManyNodes
		}
		_, err := n.laterKeys.Add(key)
		return err
	})
	if err != nil {
		return err
	}
	return n.laterKeys.Finish()
}

// fillIn turns the results of number into nodes. It must get them all, in the same order.
func (n *nodeIDs) fillIn(node int64) (int64, error) {
	if node != postponed {
		return node, nil
	}
	number, err := n.later.Next()
	return n.old.count + int64(len(n.tableKeys)) + number, err
}

// newCount is how many nodes the input's keys have added.
func (n *nodeIDs) newCount() int64 { return int64(len(n.tableKeys)) + n.laterKeys.Len() }

// newKeys yields the keys of those nodes, in order.
func (n *nodeIDs) newKeys() iter.Seq[[]byte] { return n.texts.each(n.tableKeys, n.laterKeys) }

// keyOf returns the key of a node, old or new, for a message. It reads the map.
func (n *nodeIDs) keyOf(node int64) []byte {
	if node < n.old.count {
		return n.old.appendKey(nil, node)
	}
	for key := range n.newKeys() {
		if node == n.old.count {
			return key
		}
		node--
	}
	return nil
}

// describe names a node, old or new, in a message. It reads the map.
func (n *nodeIDs) describe(node int64) string {
	if node < n.old.count {
		return n.old.describe(node)
	}
	if n.kind == indexKind {
		return fmt.Sprint(n.old.noun(), " ", node)
	}
	return fmt.Sprintf("%s %.100q", n.old.noun(), n.keyOf(node))
}
