package graph

import (
	"slices"

	"github.com/ladle/ladle/store"
)

// A manifest describes a graph, as in docs/internals/graph-format.md. A log record is a
// manifest too, of only the node types and relations that it changes.
type manifest struct {
	TimeUnit string `msgpack:"time_unit,omitempty"`
	// Overwrites counts the times that a relation's edges have been replaced.
	Overwrites int64          `msgpack:"overwrites,omitempty"`
	NodeTypes  []nodeTypeSpec `msgpack:"node_types"`
	Relations  []relationSpec `msgpack:"relations"`
}

// A list keeps the first Keep items of the one that it replaces, and adds Items.
type list[T any] struct {
	Keep  int64 `msgpack:"keep,omitempty"`
	Items []T   `msgpack:"items,omitempty"`
}

// An idKind says what a node type's ids are.
type idKind string

const (
	indexKind idKind = "index"
	keyKind   idKind = "key"
	// numberKind is keys that AutoIDs found to be sparse whole numbers, so that
	// 7.0 in a later file still means 7.
	numberKind idKind = "number"
)

type nodeTypeSpec struct {
	Name  string             `msgpack:"name"`
	IDs   idKind             `msgpack:"ids"`
	Timed bool               `msgpack:"timed,omitempty"`
	Parts list[nodePartSpec] `msgpack:"parts"`
}

// A nodePartSpec describes a run of nodes, which follows the part before.
type nodePartSpec struct {
	Count int64      `msgpack:"count"`
	Keys  *keysSpec  `msgpack:"keys,omitempty"`
	Times *timesSpec `msgpack:"times,omitempty"`
	// Digest is the sum of a hash of each node's time, for Check.
	Digest uint64 `msgpack:"digest,omitempty"`
}

type keysSpec struct {
	Bytes   arraySpec `msgpack:"bytes"`   // every key, in node order
	Offsets arraySpec `msgpack:"offsets"` // where each starts, then the end
	Index   arraySpec `msgpack:"index"`   // (CRC32C of the key, place in the part), sorted
}

// A timesSpec holds each time as a number of steps after the first.
type timesSpec struct {
	First int64     `msgpack:"first"`
	Last  int64     `msgpack:"last"`
	Step  uint64    `msgpack:"step"`
	Steps arraySpec `msgpack:"steps"`
}

// A relationSpec describes the edges of Base and Added, less those of Deleted.
type relationSpec struct {
	Src  string `msgpack:"src"`
	Name string `msgpack:"name"`
	Dst  string `msgpack:"dst"`
	// IDs is the number of edge ids given out.
	IDs int64 `msgpack:"ids"`
	// Undirected says that every edge but a self-loop is stored in both
	// directions. A stored id is then twice the id, plus one for the reverse.
	Undirected bool `msgpack:"undirected,omitempty"`
	// Interleaved says that an undirected relation stores self-loops twice too, and
	// lists each reverse right after its edge.
	Interleaved bool `msgpack:"interleaved,omitempty"`
	Timed       bool `msgpack:"timed,omitempty"`
	Weighted    bool `msgpack:"weighted,omitempty"`
	// Of is the name of the relation whose edges this one has, reversed. Reverse says
	// that it has their times and weights too, and OwnIDs that it numbers them
	// differently. In format 1, Of is left out, and Name is it with "rev_" in front.
	Of      string `msgpack:"of,omitempty"`
	Reverse bool   `msgpack:"reverse,omitempty"`
	OwnIDs  bool   `msgpack:"own_ids,omitempty"`
	// Digest is the sum of a hash of each edge, for Check.
	Digest uint64 `msgpack:"digest"`

	Base    *edgesSpec      `msgpack:"base,omitempty"` // nil in a record that keeps it
	Added   list[edgesSpec] `msgpack:"added"`
	Deleted list[edgesSpec] `msgpack:"deleted"`
}

func (r *relationSpec) edgeType() EdgeType { return EdgeType{Src: r.Src, Name: r.Name, Dst: r.Dst} }

// An edgesSpec describes edges sorted by destination, time and stored id.
type edgesSpec struct {
	// A base has Columns: where each destination's edges start, then the end.
	// Changes have Targets instead: the destination of each edge.
	Columns *arraySpec `msgpack:"columns,omitempty"`
	Targets *arraySpec `msgpack:"targets,omitempty"`
	// Edges has (source, stored id), together so that a draw costs one cache miss.
	Edges arraySpec `msgpack:"edges"`
	// Times has the later of each edge's own time and its source's, of those that
	// exist. OwnTimes is there only if both do.
	Times    *timesSpec `msgpack:"times,omitempty"`
	OwnTimes *timesSpec `msgpack:"own_times,omitempty"`
	Weights  *arraySpec `msgpack:"weights,omitempty"` // float32 bits
	// Sums has, in a base, the exact sum of the weights before every sumEvery-th.
	Sums *arraySpec `msgpack:"sums,omitempty"`
}

// An arraySpec is an array of records whose fields are unsigned integers.
type arraySpec struct {
	Len    int64   `msgpack:"len"`
	Widths []int64 `msgpack:"widths"` // of each field, in bytes
	// First and Chunks select its run of the entry's chunks.
	First  int64 `msgpack:"first"`
	Chunks int64 `msgpack:"chunks"`

	chunks []store.Chunk // that run
}

// arrays lists every array of the manifest.
func (m *manifest) arrays() (all []*arraySpec) {
	add := func(arrays ...*arraySpec) {
		for _, a := range arrays {
			if a != nil {
				all = append(all, a)
			}
		}
	}
	addEdges := func(e *edgesSpec) {
		add(e.Columns, e.Targets, &e.Edges, e.Times.array(), e.OwnTimes.array(), e.Weights, e.Sums)
	}
	for _, t := range m.NodeTypes {
		for _, part := range t.Parts.Items {
			add(part.Times.array())
			if part.Keys != nil {
				add(&part.Keys.Bytes, &part.Keys.Offsets, &part.Keys.Index)
			}
		}
	}
	for _, r := range m.Relations {
		if r.Base != nil {
			addEdges(r.Base)
		}
		for _, sets := range [...][]edgesSpec{r.Added.Items, r.Deleted.Items} {
			for i := range sets {
				addEdges(&sets[i])
			}
		}
	}
	return all
}

func (t *timesSpec) array() *arraySpec {
	if t == nil {
		return nil
	}
	return &t.Steps
}

// The methods below report whether two specs, perhaps of different versions, describe the same stored data.

func (r *relationSpec) sameBase(other *relationSpec) bool {
	return r.Undirected == other.Undirected && r.Interleaved == other.Interleaved && r.Timed == other.Timed && r.Base.equal(other.Base)
}

func (p *nodePartSpec) sameTimes(other *nodePartSpec) bool { return p.Times.equal(other.Times) }

func (e *edgesSpec) equal(other *edgesSpec) bool {
	return e.Columns.equal(other.Columns) && e.Targets.equal(other.Targets) && e.Edges.equal(&other.Edges) &&
		e.Times.equal(other.Times) && e.OwnTimes.equal(other.OwnTimes) && e.Weights.equal(other.Weights)
}

func (t *timesSpec) equal(other *timesSpec) bool {
	if t == other || t == nil || other == nil {
		return t == other
	}
	return t.First == other.First && t.Last == other.Last && t.Step == other.Step && t.Steps.equal(&other.Steps)
}

func (a *arraySpec) equal(other *arraySpec) bool {
	if a == other || a == nil || other == nil {
		return a == other
	}
	return a.Len == other.Len && slices.Equal(a.Widths, other.Widths) && slices.Equal(a.chunks, other.chunks)
}
