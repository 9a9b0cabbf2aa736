package graph

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/table"
)

// IDs says what the ids of a node type are. Its first nodes fix the choice.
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
	// appearance, an edge's source before its destination. It also lets a file have
	// ids that look damaged, such as 1.23457E+11, in that call alone.
	KeyIDs
	// NodeIDs takes the ids as the numbers of nodes that the graph has already, even if
	// those have keys. It adds no node.
	NodeIDs
)

var errTooManyNodes = invalid("a node type can have at most %d nodes", int64(maxNodes))

// A nodeIDs turns an input's ids for one node type into node numbers. Until number has converted it, an id is
// either a non-negative integer or the negative handle of a text.
type nodeIDs struct {
	old   *nodeType
	kind  idKind // "" until it is chosen
	limit int64  // every index must be below this
	// verbatim says that the caller asked for keys, so ids that look damaged are accepted.
	verbatim bool
	// existingOnly says that the ids are the numbers of old nodes, whatever the type's own kind is.
	existingOnly bool

	texts   intern.Table // text i has the handle -1-i
	largest int64        // the largest integer id, or -1
	values  []int64      // the value of each text, once all are known to be whole numbers
	nodes   []uint32     // one more than each text's node, or 0 until it is numbered
	newKeys []uint32     // the texts that are the keys of new nodes, in order
}

// newNodeIDs starts on a node type's ids. asked is the caller's choice, and fallback is the source's own, which
// applies if the caller made none. count is the number of nodes, or 0.
func newNodeIDs(g *Graph, old *nodeType, asked, fallback IDs, count int64) (*nodeIDs, error) {
	n := &nodeIDs{old: old, limit: cmp.Or(count, maxNodes), largest: -1, verbatim: cmp.Or(asked, fallback) == KeyIDs}
	if asked < AutoIDs || asked > NodeIDs {
		return nil, invalid("unknown IDs %d", asked)
	}
	if asked == NodeIDs {
		if old.IDs == "" || count > 0 {
			return nil, invalid("the ids can be the numbers of %ss only if the graph has those already, and their number is not set", old.noun())
		}
		n.kind = indexKind
		n.limit = old.count
		n.existingOnly = true
		return n, nil
	}
	if asked == AutoIDs && count > 0 && old.count == 0 {
		asked = IndexIDs
	}
	n.kind = old.IDs
	switch {
	case old.count == 0:
		n.kind = map[IDs]idKind{IndexIDs: indexKind, KeyIDs: keyKind}[cmp.Or(asked, fallback)]
	case old.keyed() && cmp.Or(asked, fallback) == IndexIDs:
		return nil, invalid("%s has keys for its %ss, but the new ids are indexes", g.object, old.noun())
	case !old.keyed() && asked == KeyIDs:
		return nil, invalid("%s has indexes for its %ss, so the new ids cannot be keys", g.object, old.noun())
	}
	if count > 0 && n.kind != indexKind {
		return nil, invalid("the number of %ss cannot be set when their ids are keys", old.noun())
	}
	return n, nil
}

// idsOfEnd applies a choice for a whole relation to one of its ends. Either type may be nil. If one end has stored
// keys and the other stored indexes, KeyIDs applies only to the end with keys.
func idsOfEnd(asked IDs, t, other *nodeType) IDs {
	if asked == KeyIDs && t != nil && t.count > 0 && !t.keyed() && other != nil && other.keyed() {
		return AutoIDs
	}
	return asked
}

func (n *nodeIDs) fileIDs() edgefile.IDs {
	switch {
	case n.kind == indexKind:
		return edgefile.IDsIndex
	case n.verbatim:
		return edgefile.IDsKey
	}
	return edgefile.IDsAuto
}

func (n *nodeIDs) handle(text []byte) (int64, error) {
	i, err := n.texts.Add(text)
	return -1 - i, err
}

func (n *nodeIDs) noteLargest(ids []int64) {
	largest := n.largest
	for _, id := range ids {
		largest = max(largest, id)
	}
	n.largest = largest
}

func (n *nodeIDs) checkInt(id int64) error {
	switch {
	case id < 0:
		return fmt.Errorf("the node id %d is negative", id)
	case n.kind == indexKind && id >= n.limit:
		return fmt.Errorf("the node index %d is not below %d", id, n.limit)
	}
	return nil
}

// checkedKey returns the id for a key that no reader has checked.
func (n *nodeIDs) checkedKey(key string) (int64, error) {
	if !validKey(key) {
		return 0, fmt.Errorf("the key %.40q is not 1 to %d bytes of UTF-8", key, edgefile.MaxKeyBytes)
	}
	if n.kind != indexKind {
		return n.handle([]byte(key))
	}
	id, ok := table.ParseWhole([]byte(key))
	if !ok {
		return 0, fmt.Errorf("%.40q is not an index, which the ids of the %ss are", key, n.old.noun())
	}
	return id, n.checkInt(id)
}

// chooseKind decides between indexes and keys, and returns the reason if it had to choose. from has every collector
// that holds these ids.
func (n *nodeIDs) chooseKind(from []*collector) (reason string, err error) {
	if n.kind != "" {
		return "", nil
	}
	whole, err := n.useWholeNumbers()
	if err != nil {
		return "", err
	}
	if !whole {
		n.kind = keyKind
		for _, c := range from {
			for end, ids := range c.ends {
				if ids == n {
					reason = cmp.Or(reason, c.info.FirstText[end])
				}
			}
		}
		return "not all are plain non-negative integers: " + reason, nil
	}
	n.kind = indexKind
	if n.largest < 0 {
		return "there are none", nil
	}
	dense, err := n.isDense(from)
	if err != nil || dense {
		return fmt.Sprintf("at least half of 0 to %d occur", n.largest), err
	}
	n.kind = numberKind
	return fmt.Sprintf("fewer than half of 0 to %d occur", n.largest), nil
}

// useWholeNumbers takes the texts as integers if every one is a whole number, as
// when a spreadsheet or numpy.savetxt has written 7 as 7.0.
func (n *nodeIDs) useWholeNumbers() (_ bool, err error) {
	var values []int64
	for i := range n.texts.Len() {
		v, ok := table.ParseWhole(n.texts.At(i))
		if !ok {
			return false, nil
		}
		if values, err = memory.Grow(values, 1); err != nil {
			return false, err
		}
		values = append(values, v)
	}
	n.values = values
	n.noteLargest(values)
	return true, nil
}

// isDense reports whether at least half of 0 to the largest id occur.
func (n *nodeIDs) isDense(from []*collector) (bool, error) {
	var rows int64
	for _, c := range from {
		rows += c.pairs.Len() + int64(len(c.info.Isolated))
	}
	missing := n.largest/2 + 1
	if missing > 2*rows || n.largest >= maxNodes {
		return false, nil
	}
	if err := memory.Check(n.largest / 8); err != nil {
		return false, err
	}
	seen := make([]uint64, n.largest/64+1)
	mark := func(ids []int64) {
		for _, id := range ids {
			if id < 0 {
				id = n.values[-1-id]
			}
			missing -= int64(^seen[id>>6] >> (id & 63) & 1)
			seen[id>>6] |= 1 << (id & 63)
		}
	}
	errEnough := errors.New("enough")
	for _, c := range from {
		if c.ends[0] == n {
			mark(c.info.Isolated)
		}
		err := c.pairs.Replay(c.ctx, func(_ int, src, dst []int64) error {
			for end, ids := range [...][]int64{src, dst} {
				if c.ends[end] == n {
					mark(ids)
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
		if err != nil {
			return false, err
		}
	}
	return missing <= 0, nil
}

// areNumbers reports whether number would change no id.
func (n *nodeIDs) areNumbers() bool { return n.kind == indexKind && n.texts.Len() == 0 }

// number returns the node that has an id, making one for a new key. It reads the map.
func (n *nodeIDs) number(id int64) (_ int64, err error) {
	if id < 0 && n.kind == indexKind {
		return n.values[-1-id], nil
	}
	if n.kind == indexKind {
		return id, nil
	}
	if id < 0 && n.kind == numberKind {
		if v, ok := table.ParseWhole(n.texts.At(-1 - id)); ok {
			id = v
		}
	}
	text := -1 - id
	if id >= 0 {
		var digits [20]byte
		if text, err = n.texts.Add(strconv.AppendInt(digits[:0], id, 10)); err != nil {
			return 0, err
		}
	}
	if int64(len(n.nodes)) <= text {
		if n.nodes, err = memory.Grow(n.nodes, int(n.texts.Len())-len(n.nodes)); err != nil {
			return 0, err
		}
		n.nodes = n.nodes[:n.texts.Len()]
	}
	if n.nodes[text] == 0 {
		node := n.old.find(n.texts.At(text))
		if node < 0 {
			if node = n.old.count + int64(len(n.newKeys)); node == maxNodes {
				return 0, errTooManyNodes
			}
			if n.newKeys, err = memory.Grow(n.newKeys, 1); err != nil {
				return 0, err
			}
			n.newKeys = append(n.newKeys, uint32(text))
		}
		n.nodes[text] = uint32(node + 1)
	}
	return int64(n.nodes[text]) - 1, nil
}

// newKey is the key of a node that the input added.
func (n *nodeIDs) newKey(node int64) []byte { return n.texts.At(int64(n.newKeys[node-n.old.count])) }

// describe names a node, old or new, in a message. It reads the map.
func (n *nodeIDs) describe(node int64) string {
	if node < n.old.count {
		return n.old.describe(node)
	}
	if n.kind == indexKind {
		return fmt.Sprint(n.old.noun(), " ", node)
	}
	return fmt.Sprintf("%s %.100q", n.old.noun(), n.newKey(node))
}
