package graph

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An EdgeType names a relation: the edges called Name, from nodes of the type Src
// to nodes of the type Dst. Where a call takes one, the zero value means the
// graph's only relation, not counting a reverse.
type EdgeType struct{ Src, Name, Dst string }

// defaultType is the type of a graph that was given none.
var defaultType = EdgeType{Src: "node", Name: "edge", Dst: "node"}

// ParseEdgeType reads "SRC:NAME:DST".
func ParseEdgeType(text string) (EdgeType, error) {
	parts := strings.Split(text, ":")
	if len(parts) != 3 {
		return EdgeType{}, invalid("the edge type %.100q is not SRC:REL:DST, as in user:buys:item", text)
	}
	t := EdgeType{Src: parts[0], Name: parts[1], Dst: parts[2]}
	return t, t.validate()
}

// String gives the form that ParseEdgeType reads.
func (t EdgeType) String() string { return t.Src + ":" + t.Name + ":" + t.Dst }

// Reversed is the type of the reverses of t's edges, named as in PyG.
func (t EdgeType) Reversed() EdgeType { return EdgeType{Src: t.Dst, Name: "rev_" + t.Name, Dst: t.Src} }

func (t EdgeType) validate() error {
	if !validName(t.Src) || !validName(t.Name) || !validName(t.Dst) {
		return invalid("the edge type %.100q is malformed: each of its three names %s", t, nameRule)
	}
	return nil
}

var nameRule = fmt.Sprintf(`is 1 to %d bytes of text, without : = , " or a space at either end`, maxNameBytes)

func validName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && name == strings.TrimSpace(name) &&
		!strings.ContainsAny(name, `:=,"`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// A NodeType describes the nodes of one type. They are numbered from 0.
type NodeType struct {
	Name  string
	Count int64
	Keyed bool
	Timed bool
}

// A Relation describes the edges of one type.
type Relation struct {
	Type EdgeType
	// Edges counts directed edges, so most of an undirected relation's count twice.
	Edges int64
	// IDs counts the edge ids given out, which includes those of deleted edges.
	IDs        int64
	Undirected bool
	Timed      bool
	Weighted   bool
	// Reverse says that this relation mirrors another, and changes with it.
	Reverse bool
	// Opposite is the relation that holds the reverses of these edges, if any does.
	// Paired says that the two are kept in step, and SharesIDs that an edge and its
	// reverse have one id. Otherwise only its name makes it the opposite.
	Opposite          EdgeType
	Paired, SharesIDs bool
}

// listed joins a few names for a message.
func listed[T any](items []T, name func(T) string) string {
	const shown = 12
	var names []string
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, name(item))
	}
	if len(items) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
