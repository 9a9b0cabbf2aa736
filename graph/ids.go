package graph

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/engine/intern"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/spill"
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
	workspace
	old   *nodeType
	kind  idKind // "" until it is chosen
	limit int64  // every index must be below this
	// verbatim says that the caller asked for keys, so ids that look damaged are accepted.
	verbatim bool
	// existingOnly says that the ids are the numbers of old nodes, whatever the type's own kind is.
	existingOnly bool

	texts   keyTexts
	largest int64   // the largest integer id, or -1
	values  []int64 // the value of each text in the table, once all texts are known to be whole numbers

	nodes     []uint32         // one more than the node of each text in the table, or 0 until it is numbered
	tableKeys []uint32         // the texts in the table that are the keys of the first new nodes, in order
	later     *spill.Numbering // of the postponed keys; nil if there are none
	laterKeys *spill.Strings   // the keys of the other new nodes, in order
	digits    [20]byte
}

// emptyIDs returns the ids of a node type, before any input. Close them when done.
func (e *edit) emptyIDs(old *nodeType) *nodeIDs {
	return &nodeIDs{
		workspace: e.workspace, old: old, kind: old.IDs, limit: maxNodes, largest: -1, laterKeys: spill.NewStrings(e.dir),
		texts: keyTexts{limit: cmp.Or(e.keyBytes, keyTableBytes), spilled: spill.NewStrings(e.dir)},
	}
}

// close frees the keys. It may be called again.
func (n *nodeIDs) close() {
	n.texts.table = intern.Table{}
	n.texts.spilled.Close()
	n.laterKeys.Close()
	n.values = nil
	n.nodes = nil
	n.tableKeys = nil
	n.closeLater()
}

func (n *nodeIDs) closeLater() {
	if n.later != nil {
		n.later.Close()
		n.later = nil
	}
}

// newNodeIDs starts on a node type's ids. asked is the caller's choice, and fallback is the source's own, which
// applies if the caller made none. count is the number of nodes, or 0.
func (e *edit) newNodeIDs(old *nodeType, asked, fallback IDs, count int64) (*nodeIDs, error) {
	g, n := e.old, e.emptyIDs(old)
	n.limit = cmp.Or(count, maxNodes)
	n.verbatim = cmp.Or(asked, fallback) == KeyIDs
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
		return n.texts.handle([]byte(key))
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
	for i := range n.texts.table.Len() {
		v, ok := table.ParseWhole(n.texts.table.At(i))
		if !ok {
			return false, nil
		}
		if values, err = memory.Grow(values, 1); err != nil {
			return false, err
		}
		values = append(values, v)
	}
	if err := n.texts.spilled.Finish(); err != nil {
		return false, err
	}
	largest := n.largest
	for text := range n.texts.spilled.All() {
		v, ok := table.ParseWhole(text)
		if !ok {
			return false, nil
		}
		largest = max(largest, v)
	}
	n.largest = largest
	n.values = values
	n.noteLargest(values)
	return true, nil
}

// value returns an id as an integer, once useWholeNumbers has succeeded.
func (n *nodeIDs) value(id int64) int64 {
	if id >= 0 {
		return id
	}
	if id > firstSpilled {
		return n.values[-1-id]
	}
	v, _ := table.ParseWhole(n.texts.at(id))
	return v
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
				id = n.value(id)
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
