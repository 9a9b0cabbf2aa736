package graph

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// A nodeType is the nodes of one type, readable in place.
type nodeType struct {
	nodeTypeSpec
	place    int // among the graph's
	count    int64
	parts    []nodePart
	outgoing []*relation
	hashed   bool // too many for a dense table of labels

	object *store.Object
	shared *shared
	byTime lazy[*timeOrder] // for drawing negatives
}

type nodePart struct {
	first int64
	keys  keyTable
	times timeArray
}

func (o *arrayOpener) openNodeType(spec nodeTypeSpec, place int) *nodeType {
	t := &nodeType{nodeTypeSpec: spec, place: place, object: o.object, shared: o.shared}
	o.expect(spec.IDs == indexKind || spec.IDs == keyKind || spec.IDs == numberKind, "ids")
	for _, p := range spec.Parts.Items {
		if !o.expect(p.Count > 0 && p.Count <= maxNodes-t.count, "nodes") {
			break
		}
		part := nodePart{first: t.count}
		if t.keyed() {
			part.keys = o.openKeys(p.Keys, p.Count)
		}
		if t.Timed {
			part.times = o.openTimes(p.Times, p.Count)
		}
		t.parts = append(t.parts, part)
		t.count += p.Count
	}
	t.hashed = t.count > maxDenseNodes
	return t
}

func (t *nodeType) keyed() bool { return t.IDs != indexKind }

// noun is what messages call one of these nodes.
func (t *nodeType) noun() string {
	if t.Name == defaultType.Src {
		return "node"
	}
	return fmt.Sprintf("%q node", t.Name)
}

// The methods below read the map.

func (t *nodeType) partOf(node int64) *nodePart {
	i := 0
	for i+1 < len(t.parts) && t.parts[i+1].first <= node { // the first are the largest
		i++
	}
	return &t.parts[i]
}

// loadTimes and loadKeys are hints that many nodes will be read. They ask the disk only for the first part, which has
// most of the nodes.
func (t *nodeType) loadTimes(nodes []int64) {
	if len(t.parts) > 0 {
		t.parts[0].times.Load(nodes)
	}
}

func (t *nodeType) loadKeys(nodes []int64) {
	if len(t.parts) == 0 || !mapped.Faulting() {
		return
	}
	keys := &t.parts[0].keys
	keys.offsets.Load(nodes)
	var starts []int64
	for _, node := range nodes {
		if node < keys.offsets.Len() {
			starts = append(starts, keys.offsets.at(node))
		}
	}
	keys.bytes.Load(starts)
}

func (t *nodeType) appendKey(dst []byte, node int64) []byte {
	p := t.partOf(node)
	return p.keys.append(dst, node-p.first)
}

// find returns the node that has key, or -1.
func (t *nodeType) find(key []byte) int64 {
	hash := hashKey(key)
	for i := range t.parts {
		if place := t.parts[i].keys.find(key, hash); place >= 0 {
			return t.parts[i].first + place
		}
	}
	return -1
}

// findAll sets each nodes[i] that is -1 to what find gives for key(i).
func (t *nodeType) findAll(nodes []int64, key func(i int) []byte) {
	const step = 256
	var hashes [step]uint64
	var wanted [step]int
	var places, got [step]int64
	var stored []byte
	for _, p := range t.parts {
		for next := 0; next < len(nodes); {
			n := 0
			for ; next < len(nodes) && n < step; next++ {
				if nodes[next] == -1 {
					wanted[n], hashes[n] = next, hashKey(key(next))
					n++
				}
			}
			p.keys.guessAll(hashes[:n], places[:n], got[:n])
			for k, place := range places[:n] {
				if place < 0 {
					continue
				}
				if stored = p.keys.append(stored[:0], place); !bytes.Equal(stored, key(wanted[k])) {
					place = p.keys.find(key(wanted[k]), hashes[k])
				}
				if place >= 0 {
					nodes[wanted[k]] = p.first + place
				}
			}
		}
	}
}

func (t *nodeType) time(node int64) int64 {
	p := t.partOf(node)
	return p.times.at(node - p.first)
}

// describe names a node in a message.
func (t *nodeType) describe(node int64) string {
	if t.keyed() {
		return fmt.Sprintf("%s %.100q", t.noun(), t.appendKey(nil, node))
	}
	return fmt.Sprint(t.noun(), " ", node)
}

// checkNodes reports the first of nodes that the graph does not have.
func (g *Graph) checkNodes(t *nodeType, nodes []int64) error {
	for _, node := range nodes {
		if uint64(node) < uint64(t.count) {
			continue
		}
		if t.count == 0 {
			return notFound("%s has no %s %d: it has none at all", g.object, t.noun(), node)
		}
		return notFound("%s has no %s %d: its %ss are 0 to %d", g.object, t.noun(), node, t.noun(), t.count-1)
	}
	return nil
}

func (g *Graph) keyedType(name string) (*nodeType, error) {
	t, err := g.nodeType(name)
	if err == nil && !t.keyed() {
		return nil, invalid("%s has no keys for its %ss: their ids are indexes", g.object, t.noun())
	}
	return t, err
}

// Lookup returns the nodes of a type that have the given keys. An unknown key is
// store.ErrNotFound.
func (g *Graph) Lookup(nodeType string, keys []string) ([]int64, error) {
	t, err := g.keyedType(nodeType)
	if err != nil {
		return nil, err
	}
	nodes := make([]int64, len(keys))
	err = g.read(func() error {
		fill(nodes, -1)
		var key []byte
		t.findAll(nodes, func(i int) []byte {
			key = append(key[:0], keys[i]...)
			return key
		})
		if i := slices.Index(nodes, -1); i >= 0 {
			return notFound("%s has no %s with the key %.100q", g.object, t.noun(), keys[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

// NodeTimes returns the times of the given nodes of a type, as they are stored.
func (g *Graph) NodeTimes(nodeType string, nodes []int64) ([]int64, error) {
	t, err := g.nodeType(nodeType)
	if err != nil {
		return nil, err
	}
	if !t.Timed {
		return nil, invalid("%s has no times for its %ss", g.object, t.noun())
	}
	if err := g.checkNodes(t, nodes); err != nil {
		return nil, err
	}
	times := make([]int64, len(nodes))
	return times, g.read(func() error {
		t.loadTimes(nodes)
		for i, node := range nodes {
			times[i] = t.time(node)
		}
		return nil
	})
}

// Keys returns the keys of the given nodes of a type.
func (g *Graph) Keys(nodeType string, nodes []int64) ([]string, error) {
	t, err := g.keyedType(nodeType)
	if err == nil {
		err = g.checkNodes(t, nodes)
	}
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(nodes))
	err = g.read(func() error {
		t.loadKeys(nodes)
		var key []byte
		for i, node := range nodes {
			key = t.appendKey(key[:0], node)
			keys[i] = string(key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}
