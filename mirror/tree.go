package mirror

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/engine/memory"
)

// A tree holds a list of refs. Each node is some refs end to end, to the items or to the nodes below. A node ends
// after a ref whose key says so, which does not depend on its place. So a change to the list changes only the nodes
// above it, and the next push shares the rest.

const (
	meanFanout = 32
	maxFanout  = 1024
	maxDepth   = 32
)

// A root names a tree. Its ref is empty if there are no items, and is the one item itself at the depth 0.
type root struct {
	Ref   []byte `json:"ref"`
	Depth int    `json:"depth"`
	Count int64  `json:"count"`
}

func hashOf(blob []byte) key { return xxh3.Hash128(blob).Bytes() }

// writeTree has store keep each node.
func writeTree(refs []ref, store func(node []byte) (ref, error)) (root, error) {
	top := root{Count: int64(len(refs))}
	for ; len(refs) > 1; top.Depth++ {
		var above []ref
		var node []byte
		for i, r := range refs {
			node = r.appendTo(node)
			if n := len(node) / refBytes; i == len(refs)-1 || n == maxFanout || n > 1 && r.key[len(r.key)-1]%meanFanout == 0 {
				stored, err := store(node)
				if err != nil {
					return top, err
				}
				above, node = append(above, stored), node[:0]
			}
		}
		refs = above
	}
	for _, r := range refs {
		top.Ref = r.appendTo(nil)
	}
	return top, nil
}

// readTree returns the items and the nodes of a tree. It adds what it reads to *fetched.
func (s *site) readTree(top root, fetched *int64) (items, nodes []ref, err error) {
	if top.Count == 0 {
		return nil, nil, nil
	}
	if len(top.Ref) != refBytes || top.Depth > maxDepth || top.Count < 0 || top.Count > 1<<32 {
		return nil, nil, s.damaged("a push describes its content wrongly")
	}
	if err := memory.Check(4 * refBytes * top.Count); err != nil {
		return nil, nil, err
	}
	items = []ref{readRef(top.Ref)}
	for range top.Depth {
		var below []ref
		n, err := s.fetch(items, func(r ref, node []byte) error {
			if hashOf(node) != r.key || len(node)%refBytes != 0 || int64(len(below)+len(node)/refBytes) > top.Count {
				return s.damaged("%s has a wrong checksum", r.pack.key())
			}
			for one := range slices.Chunk(node, refBytes) {
				below = append(below, readRef(one))
			}
			return nil
		})
		if *fetched += n; err != nil {
			return nil, nil, err
		}
		nodes, items = append(nodes, items...), below
	}
	if int64(len(items)) != top.Count {
		return nil, nil, s.damaged("a push has %d of its %d parts", len(items), top.Count)
	}
	return items, nodes, nil
}

// content has the refs of one push.
type content struct {
	segments, chunks, nodes []ref
	fetched                 int64 // to read those
}

func (s *site) readContent(r *record) (c content, err error) {
	var more []ref
	if c.segments, c.nodes, err = s.readTree(r.Rows, &c.fetched); err == nil {
		c.chunks, more, err = s.readTree(r.Chunks, &c.fetched)
	}
	c.nodes = append(c.nodes, more...)
	return c, err
}

func (c content) all() []ref { return slices.Concat(c.segments, c.chunks, c.nodes) }
